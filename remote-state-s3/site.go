package remotestate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// site is a Site whose every request is observed.
type site struct {
	index        int
	name, region string

	bucket                    storage.Bucket
	table                     storage.Table
	bucketHealth, tableHealth *reach.Health
}

func (s *cluster) newSite(index int, configured Site) *site {
	at := &site{index: index, name: configured.Bucket.Name(), region: configured.Region}
	at.bucketHealth = s.opts.Memory.healthOf(at.region + " bucket " + at.name)
	bucket := observedBucket{configured.Bucket, func(err error) {
		at.bucketHealth.Observe(err)
		s.reportOutage(at, err, s.withoutBucket)
	}}
	at.bucket = bucket
	if configured.Outage != nil {
		bucket.observe(configured.Outage)
	}
	if configured.Table != nil {
		at.tableHealth = s.opts.Memory.healthOf(at.region + " table " + configured.Table.Name())
		table := observedTable{configured.Table, func(err error) {
			at.tableHealth.Observe(err)
			s.reportOutage(at, err, s.withoutTable)
		}}
		at.table = table
		if configured.Outage != nil && s.mode() == ClientCopies {
			// The table is a courtesy in this mode, and not worth a second timeout.
			table.observe(configured.Outage)
		}
	}
	return at
}

func unreachable(err error) bool { return errors.Is(err, storage.ErrUnreachable) }

// gracesPerTimeout sets how long a quorum waits for a bucket that it does not need.
const gracesPerTimeout = 3

// gather asks every site at once. Once the replies suffice, it waits a short
// grace for the wanted sites that are thought to be up.
func gather[T any](s *cluster, call func(*site) (T, error), suffice func([]reach.Reply[T]) bool, wanted func(*site) bool) []reach.Reply[T] {
	n := len(s.sites)
	sufficed, over := make(chan struct{}), make(chan struct{})
	startGrace := sync.OnceFunc(func() { close(sufficed) })
	defer close(over)
	// The grace is one more target, which replies when it has run out.
	return reach.Ask(n+1, func(i int) (none T, err error) {
		if i < n {
			return call(s.sites[i])
		}
		select {
		case <-over:
		case <-sufficed:
			select {
			case <-over:
			case <-time.After(s.opts.FailoverTimeout / gracesPerTimeout):
			}
		}
		return none, nil
	}, func(replies []reach.Reply[T]) bool {
		if reach.Heard(replies[:n], func(int) bool { return false }) {
			return true
		}
		if !suffice(replies[:n]) {
			return false
		}
		startGrace()
		return replies[n].Err == nil || reach.Heard(replies[:n], func(i int) bool { return s.down(i) || !wanted(s.sites[i]) })
	})[:n]
}

func (s *cluster) down(i int) bool { return s.sites[i].bucketHealth.Down() }

// firstAnswer returns the index of the first reply that is no error, or -1.
func firstAnswer[T any](replies []reach.Reply[T]) int {
	return slices.IndexFunc(replies, func(r reach.Reply[T]) bool { return r.Err == nil })
}

// failures joins the errors among the sites' replies.
func failures[T any](s *cluster, replies []reach.Reply[T]) error {
	var errs []error
	for i, reply := range replies {
		errs = append(errs, s.sites[i].explain(reply.Err))
	}
	return errors.Join(errs...)
}

// explain names the bucket in the one error that does not.
func (at *site) explain(err error) error {
	if errors.Is(err, reach.ErrPending) {
		return fmt.Errorf("S3 bucket %q in %s gave %w", at.name, at.region, err)
	}
	return err
}

type observedBucket struct {
	storage.Bucket
	observe func(error)
}

func (b observedBucket) Get(ctx context.Context, key string, opts storage.GetOptions) (*storage.Object, error) {
	obj, err := b.Bucket.Get(ctx, key, opts)
	b.observe(err)
	return obj, err
}

func (b observedBucket) Put(ctx context.Context, key string, put storage.Put) (string, error) {
	etag, err := b.Bucket.Put(ctx, key, put)
	b.observe(err)
	return etag, err
}

func (b observedBucket) Delete(ctx context.Context, key, ifMatch string) error {
	err := b.Bucket.Delete(ctx, key, ifMatch)
	b.observe(err)
	return err
}

func (b observedBucket) List(ctx context.Context, prefix string) ([]storage.Entry, error) {
	entries, err := b.Bucket.List(ctx, prefix)
	b.observe(err)
	return entries, err
}

func (b observedBucket) Versions(ctx context.Context, key string) ([]storage.ObjectVersion, error) {
	versions, err := b.Bucket.Versions(ctx, key)
	b.observe(err)
	return versions, err
}

type observedTable struct {
	storage.Table
	observe func(error)
}

func (t observedTable) Get(ctx context.Context, id string) (storage.Item, error) {
	item, err := t.Table.Get(ctx, id)
	t.observe(err)
	return item, err
}

func (t observedTable) Put(ctx context.Context, id string, item, expect storage.Item) error {
	err := t.Table.Put(ctx, id, item, expect)
	t.observe(err)
	return err
}

func (t observedTable) Delete(ctx context.Context, id string, expect storage.Item) error {
	err := t.Table.Delete(ctx, id, expect)
	t.observe(err)
	return err
}
