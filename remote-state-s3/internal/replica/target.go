package replica

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// target is one bucket, or the table in one region. Every request to it gets its
// time limit here, and is noted in its Health.
type target struct {
	problem.Target
	Health      *reach.Health
	set         *Set
	outstanding atomic.Int32
}

func (s *Set) newTarget(name problem.Target) *target {
	t := &target{Target: name, Health: s.Config.Memory.healthOf(name), set: s}
	s.targets = append(s.targets, t)
	return t
}

// limit is how long the next request may stall.
func (t *target) limit() time.Duration {
	s := t.set
	switch {
	case !t.Health.Down():
		return time.Duration(s.limit.Load())
	case s.Group.Alone() || s.Group.Met(func(i int) bool { return !s.Down(i) }):
		return s.Policy.DownLimit()
	}
	// Regions that fail together point to the client's link, and a release must still get through.
	return s.Policy.FirstLimit()
}

func (t *target) do(ctx context.Context, request func(context.Context) error) error {
	if t.set.Policy.MaxAttempts > 0 {
		ctx = patience.WithLimit(ctx, t.limit())
	}
	t.outstanding.Add(1)
	defer t.outstanding.Add(-1)
	err := request(ctx)
	t.Health.Observe(err)
	return err
}

func ask[T any](ctx context.Context, t *target, request func(context.Context) (T, error)) (result T, err error) {
	err = t.do(ctx, func(ctx context.Context) (err error) {
		result, err = request(ctx)
		return err
	})
	return result, err
}

type observedBucket struct {
	storage.Bucket
	target *target
}

func (b observedBucket) Get(ctx context.Context, key string, opts storage.GetOptions) (*storage.Object, error) {
	return ask(ctx, b.target, func(ctx context.Context) (*storage.Object, error) { return b.Bucket.Get(ctx, key, opts) })
}

func (b observedBucket) Put(ctx context.Context, key string, put storage.Put) (string, error) {
	return ask(ctx, b.target, func(ctx context.Context) (string, error) { return b.Bucket.Put(ctx, key, put) })
}

func (b observedBucket) Delete(ctx context.Context, key, ifMatch string) error {
	return b.target.do(ctx, func(ctx context.Context) error { return b.Bucket.Delete(ctx, key, ifMatch) })
}

func (b observedBucket) List(ctx context.Context, prefix string) ([]storage.Entry, error) {
	return ask(ctx, b.target, func(ctx context.Context) ([]storage.Entry, error) { return b.Bucket.List(ctx, prefix) })
}

func (b observedBucket) Versions(ctx context.Context, key string) ([]storage.ObjectVersion, error) {
	return ask(ctx, b.target, func(ctx context.Context) ([]storage.ObjectVersion, error) { return b.Bucket.Versions(ctx, key) })
}

type observedTable struct {
	storage.Table
	target *target
}

func (t observedTable) Get(ctx context.Context, id string) (storage.Item, error) {
	return ask(ctx, t.target, func(ctx context.Context) (storage.Item, error) { return t.Table.Get(ctx, id) })
}

func (t observedTable) Put(ctx context.Context, id string, item, expect storage.Item) error {
	return t.target.do(ctx, func(ctx context.Context) error { return t.Table.Put(ctx, id, item, expect) })
}

func (t observedTable) Delete(ctx context.Context, id string, expect storage.Item) error {
	return t.target.do(ctx, func(ctx context.Context) error { return t.Table.Delete(ctx, id, expect) })
}
