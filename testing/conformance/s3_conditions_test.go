package conformance

const otherETag = `"00000000000000000000000000000000"`

var conditionProbes = []probe[object]{
	{"create absent", "ok, new", func(o object) string { return o.tryPut(ifNoneMatch("*")) }},
	{"create live", "412 PreconditionFailed, old", func(o object) string {
		o.seed("old")
		return o.tryPut(ifNoneMatch("*"))
	}},
	{"create deleted", "ok, new", func(o object) string {
		o.seedDeleted()
		return o.tryPut(ifNoneMatch("*"))
	}},
	{"swap match", "ok, new", func(o object) string { return o.tryPut(ifMatch(o.seed("old"))) }},
	{"swap mismatch", "412 PreconditionFailed, old", func(o object) string {
		o.seed("old")
		return o.tryPut(ifMatch(otherETag))
	}},
	{"swap absent", "404 NoSuchKey, absent", func(o object) string { return o.tryPut(ifMatch(otherETag)) }},
	{"swap deleted", "404 NoSuchKey, absent", func(o object) string { return o.tryPut(ifMatch(o.seedDeleted())) }},
	{"swap misses A-B-A", "ok, new", func(o object) string {
		etag := o.seed("a")
		o.seed("b")
		o.seed("a")
		return o.tryPut(ifMatch(etag))
	}},
	{"put if match any", "501 NotImplemented, old", func(o object) string {
		o.seed("old")
		return o.tryPut(ifMatch("*"))
	}},
	{"put if none match an ETag", "501 NotImplemented, old", func(o object) string {
		o.seed("old")
		return o.tryPut(ifNoneMatch(otherETag))
	}},
	{"delete match", "ok, absent", func(o object) string { return o.tryDelete(o.seed("old")) }},
	{"delete mismatch", "412 PreconditionFailed, old", func(o object) string {
		o.seed("old")
		return o.tryDelete(otherETag)
	}},
	{"delete absent", "404 NoSuchKey, absent", func(o object) string { return o.tryDelete(otherETag) }},
	{"delete deleted", "404 NoSuchKey, absent", func(o object) string { return o.tryDelete(o.seedDeleted()) }},
	{"plain delete absent", "ok", func(o object) string { return outcome(o.remove(nil)) }},

	{"race to create", oneWinner, func(o object) string {
		return raceToPut(o, func(object) putOption { return ifNoneMatch("*") })
	}},
	{"race to swap", oneWinner, func(o object) string {
		return raceToPut(o, func(o object) putOption { return ifMatch(o.seed("old")) })
	}},
	{"race to delete", oneWinner, func(o object) string {
		return race(o.racers, func(round string) (func(string) (string, error), func() string) {
			o := o.sibling(round)
			etag := o.seed("old")
			return func(string) (string, error) { return "absent", o.remove(&etag) }, o.stored
		})
	}},
}

func raceToPut(o object, prepare func(object) putOption) string {
	return race(o.racers, func(round string) (func(string) (string, error), func() string) {
		o := o.sibling(round)
		condition := prepare(o)
		return func(racer string) (string, error) {
			_, err := o.put(racer, condition)
			return racer, err
		}, o.stored
	})
}
