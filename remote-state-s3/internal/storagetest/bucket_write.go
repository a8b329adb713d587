package storagetest

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func conditionalPut(t *testing.T, b Bucket) {
	b.write(t, storage.Put{Body: parts("0"), IfMatch: storage.NoSuchETag}, storage.ErrConflict)
	first := b.write(t, storage.Put{Body: parts("1"), IfAbsent: true}, nil)
	b.write(t, storage.Put{Body: parts("2"), IfAbsent: true}, storage.ErrConflict)
	b.write(t, storage.Put{Body: parts("3"), IfMatch: storage.NoSuchETag}, storage.ErrConflict)
	b.holds(t, "1")
	b.write(t, storage.Put{Body: parts("4"), IfMatch: first}, nil)
	b.write(t, storage.Put{Body: parts("5"), IfMatch: first}, storage.ErrConflict)
	b.holds(t, "4")
	wantKind(t, b.Delete(t.Context(), "never written", ""), nil)
}

func conditionalDelete(t *testing.T, b Bucket) {
	stale, current := b.put(t, key, "1"), b.put(t, key, "2")
	wantKind(t, b.Delete(t.Context(), key, stale), storage.ErrConflict)
	wantKind(t, b.Delete(t.Context(), key, storage.NoSuchETag), storage.ErrConflict)
	b.holds(t, "2")
	wantKind(t, b.Delete(t.Context(), key, current), nil)
	b.isDeleted(t)
	// The contract would allow success too, but the model must give what S3 does.
	wantKind(t, b.Delete(t.Context(), key, current), storage.ErrConflict)
}

func etags(t *testing.T, b Bucket) {
	first := b.put(t, key, "1")
	equal(t, "ETag", b.holds(t, "1").ETag, first)
	if b.put(t, key, "2") == first {
		t.Error("two bodies have the same ETag")
	}
	// An ETag names the content, so an old one matches again when its body returns.
	b.put(t, key, "1")
	b.write(t, storage.Put{Body: parts("3"), IfMatch: first}, nil)
}

func unknownETag(t *testing.T, b Bucket) {
	b.put(t, key, "1")
	b.write(t, storage.Put{Body: parts("2"), IfMatch: storage.UnknownETag}, storage.ErrNoETags)
	wantKind(t, b.Delete(t.Context(), key, storage.UnknownETag), storage.ErrNoETags)
	b.holds(t, "1")
}

func bucketRace(t *testing.T, b Bucket) {
	creator := race(t, storage.ErrConflict, func(writer string) error {
		_, err := b.Put(t.Context(), key, storage.Put{Body: parts(writer), IfAbsent: true})
		return err
	})
	etag := b.holds(t, creator).ETag
	replacer := race(t, storage.ErrConflict, func(writer string) error {
		_, err := b.Put(t.Context(), key, storage.Put{Body: parts("then " + writer), IfMatch: etag})
		return err
	})
	b.holds(t, "then "+replacer)
}

// A conditional write that is sent twice collides with itself, and has landed.
func bucketSentTwice(t *testing.T, b Bucket) {
	b.Faults.start(t, SendTwice)
	b.write(t, storage.Put{Body: parts("1"), IfAbsent: true}, storage.ErrConflict)
	etag := b.holds(t, "1").ETag

	b.Faults.start(t, SendTwice)
	b.write(t, storage.Put{Body: parts("2"), IfMatch: etag}, storage.ErrConflict)
	b.holds(t, "2")

	b.Faults.start(t, SendTwice)
	etag = b.put(t, key, "3")
	if b.Versioned {
		equal(t, "history", b.history(t, key), []string{"3", "3", "2", "1"})
	}

	b.Faults.start(t, SendTwice)
	wantKind(t, b.Delete(t.Context(), key, etag), storage.ErrConflict)
	b.isDeleted(t)
}

func bucketLostReplies(t *testing.T, b Bucket) {
	b.Faults.start(t, LoseReplies)
	b.write(t, storage.Put{Body: parts("landed"), IfAbsent: true}, storage.ErrUnreachable)
	b.holds(t, "landed")
}

func bucketRefusesConditions(t *testing.T, b Bucket) {
	b.Faults.start(t, RefuseConditions)
	b.write(t, storage.Put{Body: parts("1"), IfAbsent: true}, storage.ErrUnsupported)
	etag := b.put(t, key, "2")
	b.write(t, storage.Put{Body: parts("3"), IfMatch: etag}, storage.ErrUnsupported)
	wantKind(t, b.Delete(t.Context(), key, etag), storage.ErrUnsupported)
	b.holds(t, "2")
}

func bucketIgnoresConditions(t *testing.T, b Bucket) {
	b.Faults.start(t, IgnoreConditions)
	b.write(t, storage.Put{Body: parts("1"), IfMatch: storage.NoSuchETag}, nil)
	b.write(t, storage.Put{Body: parts("2"), IfAbsent: true}, nil)
	b.holds(t, "2")
	wantKind(t, b.Delete(t.Context(), key, storage.NoSuchETag), nil)
	b.isDeleted(t)
}

func noETags(t *testing.T, b Bucket) {
	b.Faults.start(t, OmitETags)
	equal(t, "ETag of the write", b.put(t, key, "1"), storage.UnknownETag)
	equal(t, "ETag of the read", b.holds(t, "1").ETag, storage.UnknownETag)
}

func refusedExtras(t *testing.T, b Bucket) {
	b.Faults.start(t, RefuseExtras)
	b.write(t, storage.Put{
		Body:     parts("1"),
		Metadata: map[string]string{"Writer": "me"},
		Tags:     map[string]string{storage.CheckpointTag: "true", "team": "core"},
	}, nil)
	equal(t, "entries of metadata", len(b.holds(t, "1").Metadata), 0)
	equal(t, "tags", b.Tags(key), map[string]string{"team": "core"})
}
