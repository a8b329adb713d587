package region

import (
	"net/http"
	"strings"
	"time"
)

// racyWindow is how long a store with RacyConditions takes from judging a write to making it.
const racyWindow = 25 * time.Millisecond

// conditionally returns a commit that runs write if the request's condition and the store's rate
// limit allow it.
func (x *exchange) conditionally(b *Bucket, write commit) commit {
	judge := func() *reply { return x.judge(b) }
	x.cloud.mu.Lock()
	racy := b.has(RacyConditions) && x.conditional()
	if racy {
		early := x.judge(b)
		judge = func() *reply { return early }
	}
	x.cloud.mu.Unlock()
	if racy {
		x.sleep(racyWindow)
	}
	return func() reply {
		if b.has(OneWriteASecond) && x.region.now().Sub(b.lastWrite[x.req.Key].at) < time.Second {
			return x.fail(Error{http.StatusTooManyRequests, "TooManyRequests", "Reduce your concurrent request rate for the same object."})
		}
		if refusal := judge(); refusal != nil {
			return *refusal
		}
		return write()
	}
}

func (x *exchange) conditional() bool {
	return x.req.Header.Get("If-Match") != "" || x.req.Header.Get("If-None-Match") != ""
}

// judge returns the refusal that a write's or delete's condition earns, or nil.
func (x *exchange) judge(b *Bucket) *reply {
	h := x.req.Header
	ifMatch, ifNoneMatch := h.Get("If-Match"), h.Get("If-None-Match")
	isDelete := x.req.Op == "DeleteObject"
	current := b.live(x.req.Key)
	switch {
	case b.has(IgnoreConditions), isDelete && b.has(IgnoreDeleteConditions):
		return nil
	case h.Get("X-Amz-If-Match-Size") != "", h.Get("X-Amz-If-Match-Last-Modified-Time") != "":
		return new(x.fail(errNotImplemented))
	case !x.conditional():
		return nil
	case b.has(RejectConditions),
		ifNoneMatch != "" && (ifNoneMatch != "*" || ifMatch != "" || isDelete),
		ifMatch == "*" && !isDelete:
		return new(x.fail(errNotImplemented))
	case ifNoneMatch != "":
		if current != nil {
			return new(preconditionFailed("If-None-Match"))
		}
		return nil
	case current == nil && !b.has(MissingIs412):
		return new(x.fail(errNoSuchKey))
	case current == nil, !etagMatches(ifMatch, current), b.has(UnquotedETags) && strings.HasPrefix(ifMatch, `"`):
		return new(preconditionFailed("If-Match"))
	}
	return nil
}

func etagMatches(condition string, o *Object) bool {
	return condition == "*" || strings.Trim(condition, `"`) == strings.Trim(o.ETag, `"`)
}

func preconditionFailed(header string) reply {
	e := s3Error{Code: "PreconditionFailed", Message: "At least one of the pre-conditions you specified did not hold", Condition: header}
	rep := xmlReply(http.StatusPreconditionFailed, e)
	rep.code = e.Code
	return rep
}
