// Package memstore is a bucket and a table in memory, for tests of the
// protocols. It starts no goroutine and takes its time from package time, so it
// works inside testing/synctest. Package storagetest checks that it behaves as
// package awsstore does.
package memstore

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Op is the method that was called.
type Op string

// The methods of a bucket. A table has only Get, Put and Delete.
const (
	Get      Op = "Get"
	Put      Op = "Put"
	Delete   Op = "Delete"
	List     Op = "List"
	Versions Op = "Versions"
)

// Call describes one request.
type Call struct {
	// Store is the name of the bucket or table.
	Store string
	Op    Op
	// Key is the object's key, the listing's prefix or the item's LockID.
	Key string
	// Put is what a bucket is asked to store.
	Put storage.Put
}

// Writes reports whether the call may change the store.
func (c Call) Writes() bool { return c.Op == Put || c.Op == Delete }

func (c Call) String() string { return fmt.Sprintf("%s %s/%s", c.Op, c.Store, c.Key) }

// Hook stands between a caller and the store, and runs with no mutex held.
// commit carries the request out, atomically, and returns the store's answer;
// the caller gets the error that the hook returns. A hook may wait before or
// after commit, skip it (a lost request), drop its answer (a lost reply), call
// it twice (a retry), or keep it for later (a request that lands late). It may
// return nil only if a commit returned nil.
type Hook func(ctx context.Context, call Call, commit func() error) error

// Fail is a Hook that refuses every request with err.
func Fail(err error) Hook {
	return func(_ context.Context, call Call, _ func() error) error { return fmt.Errorf("%s: %w", call, err) }
}

// client is what Bucket and Table have in common. All clients of one store share
// mu, which guards its data, and each has its own hook.
type client struct {
	name string
	mu   *sync.Mutex
	hook Hook
}

// Name is the name of the bucket or table.
func (c client) Name() string { return c.name }

// send runs apply under the mutex whenever the hook commits.
func send[T any](ctx context.Context, c client, call Call, apply func() (T, error)) (T, error) {
	var none, result T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	call.Store = c.name
	committed := false
	commit := func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		value, err := apply()
		if err != nil {
			return fmt.Errorf("%s: %w", call, err)
		}
		result, committed = value, true
		return nil
	}
	hook := c.hook
	if hook == nil {
		hook = func(_ context.Context, _ Call, commit func() error) error { return commit() }
	}
	if err := hook(ctx, call, commit); err != nil {
		return none, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !committed {
		panic(fmt.Sprintf("memstore: the hook reported success for %s without a commit", call))
	}
	return result, nil
}
