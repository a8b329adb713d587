package memstore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/storagetest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func TestBucket(t *testing.T) {
	for name, newBucket := range map[string]func(string) *Bucket{"versioned": NewBucket, "unversioned": NewUnversionedBucket} {
		t.Run(name, func(t *testing.T) {
			storagetest.TestBucket(t, func(t *testing.T, test func(*testing.T, storagetest.Bucket)) {
				synctest.Test(t, func(t *testing.T) { test(t, bucketFixture(t, newBucket("state"))) })
			})
		})
	}
}

func bucketFixture(t *testing.T, b *Bucket) storagetest.Bucket {
	faults := faultsOf(&b.client)
	faults[storagetest.IgnoreConditions] = func() { b.IgnoreConditions = true }
	return storagetest.Bucket{
		Bucket:    b,
		Named:     "state",
		Versioned: !b.unversioned,
		Faults:    faults,
		Advance:   time.Sleep,
		Tags:      b.Tags,
		Replicate: func(key, body string) {
			_, err := b.Replica().Put(t.Context(), key, storage.Put{Body: [][]byte{[]byte(body)}})
			is(t, err, nil)
		},
	}
}

func TestTable(t *testing.T) {
	storagetest.TestTable(t, func(t *testing.T, test func(*testing.T, storagetest.Table)) {
		synctest.Test(t, func(t *testing.T) {
			table := NewTable("locks")
			test(t, storagetest.Table{Table: table, Named: "locks", Faults: faultsOf(&table.client)})
		})
	})
}

// faultsOf makes each fault with a hook, as the tests of the protocols do.
func faultsOf(c *client) storagetest.Faults {
	// afterNextCommit lets the next request land, and leaves its answer to then.
	afterNextCommit := func(then func(commit func() error) error) {
		c.hook = func(_ context.Context, _ Call, commit func() error) error {
			c.hook = nil
			_ = commit()
			return then(commit)
		}
	}
	return storagetest.Faults{
		storagetest.SendTwice:   func() { afterNextCommit(func(commit func() error) error { return commit() }) },
		storagetest.LoseReplies: func() { afterNextCommit(func(func() error) error { return storage.ErrUnreachable }) },
		storagetest.Outage:      func() { c.hook = Fail(storage.ErrUnreachable) },
		storagetest.Deny:        func() { c.hook = Fail(storage.ErrDenied) },
		storagetest.Hang: func() {
			c.hook = func(ctx context.Context, _ Call, _ func() error) error {
				<-ctx.Done()
				return ctx.Err()
			}
		},
	}
}
