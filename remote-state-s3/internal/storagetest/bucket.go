package storagetest

import (
	"context"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Bucket is an empty bucket, and the means to act on it from outside.
type Bucket struct {
	storage.Bucket
	// Named is the name that the bucket was given.
	Named     string
	Versioned bool

	// The rest is optional.
	Faults Faults
	// Advance moves the store's clock forward.
	Advance func(time.Duration)
	// Tags returns the tags of the current version of key.
	Tags func(key string) map[string]string
	// Replicate stores an object as S3 replication would.
	Replicate func(key, body string)
}

// TestBucket checks the contract of storage.Bucket.
func TestBucket(t *testing.T, open Open[Bucket]) {
	run(t, open, map[string]func(*testing.T, Bucket){
		"name":               func(t *testing.T, b Bucket) { equal(t, "name", b.Name(), b.Named) },
		"bodies":             bodies,
		"whole versions":     wholeVersions,
		"limit":              limit,
		"first bytes":        firstBytes,
		"metadata":           metadata,
		"tags":               tags,
		"age":                age,
		"replica":            replica,
		"listing":            listing,
		"awkward keys":       awkwardKeys,
		"versions":           versions,
		"deleted object":     deletedObject,
		"conditional put":    conditionalPut,
		"conditional delete": conditionalDelete,
		"ETags":              etags,
		"unknown ETag":       unknownETag,
		"race":               bucketRace,
		"sent twice":         bucketSentTwice,
		"lost replies":       bucketLostReplies,
		"refused conditions": bucketRefusesConditions,
		"ignored conditions": bucketIgnoresConditions,
		"no ETags":           noETags,
		"refused extras":     refusedExtras,
		"cancelled": func(t *testing.T, b Bucket) {
			b.put(t, key, "before")
			b.calls().refuseCancelledContext(t)
			b.holds(t, "before")
		},
		"no answer": func(t *testing.T, b Bucket) {
			b.Faults.start(t, Hang)
			b.calls().endWithContext(t)
		},
		"outage": func(t *testing.T, b Bucket) {
			b.Faults.start(t, Outage)
			b.calls().allGive(t.Context(), t, storage.ErrUnreachable)
		},
		"denied": func(t *testing.T, b Bucket) {
			b.Faults.start(t, Deny)
			b.calls().allGive(t.Context(), t, storage.ErrDenied)
		},
	})
}

// key is the object of every case that needs only one.
const key = "app.tfstate"

func (b Bucket) calls() calls {
	return calls{
		"Get": func(ctx context.Context) error {
			_, err := b.Get(ctx, key, storage.GetOptions{})
			return err
		},
		"Put": func(ctx context.Context) error {
			_, err := b.Put(ctx, key, storage.Put{})
			return err
		},
		"Delete": func(ctx context.Context) error { return b.Delete(ctx, key, "") },
		"List": func(ctx context.Context) error {
			_, err := b.List(ctx, "")
			return err
		},
		"Versions": func(ctx context.Context) error {
			_, err := b.Versions(ctx, key)
			return err
		},
	}
}

func parts(body string) [][]byte { return [][]byte{[]byte(body)} }

// put stores an object without a condition, and returns its ETag.
func (b Bucket) put(t *testing.T, key, body string) string {
	t.Helper()
	etag, err := b.Put(t.Context(), key, storage.Put{Body: parts(body)})
	wantKind(t, err, nil)
	return etag
}

// write makes a Put to key that must give an error of that kind, or an ETag if kind is nil.
func (b Bucket) write(t *testing.T, put storage.Put, kind error) string {
	t.Helper()
	etag, err := b.Put(t.Context(), key, put)
	wantKind(t, err, kind)
	if err == nil && etag == "" {
		t.Fatal("Put returned no ETag")
	}
	return etag
}

// read makes a Get of key that must give an error of that kind, or succeed if kind is nil.
func (b Bucket) read(t *testing.T, opts storage.GetOptions, kind error) *storage.Object {
	t.Helper()
	obj, err := b.Get(t.Context(), key, opts)
	wantKind(t, err, kind)
	return obj
}

// holds checks the body of key, and returns the object.
func (b Bucket) holds(t *testing.T, body string) *storage.Object {
	t.Helper()
	obj := b.read(t, storage.GetOptions{}, nil)
	equal(t, "body", string(obj.Body), body)
	return obj
}

// isDeleted checks that key is gone. Only a versioned bucket can tell that it was there.
func (b Bucket) isDeleted(t *testing.T) {
	t.Helper()
	if b.Versioned {
		b.read(t, storage.GetOptions{}, storage.ErrDeleted)
	} else {
		b.read(t, storage.GetOptions{}, storage.ErrNotFound)
	}
}
