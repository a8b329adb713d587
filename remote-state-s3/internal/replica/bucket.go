package replica

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Bucket is one member of a Set, and the table as its region sees it. Every
// request through Objects or Table updates the matching Health.
type Bucket struct {
	Index        int
	Name, Region string

	Objects storage.Bucket
	Health  *reach.Health
	// Table and TableHealth are nil if no table is configured.
	Table       storage.Table
	TableHealth *reach.Health
}

// IsPrimary reports whether b is the first bucket.
func (b *Bucket) IsPrimary() bool { return b.Index == 0 }

// Explain names the bucket in the one error that does not: that of a request
// which was not waited for.
func (b *Bucket) Explain(err error) error {
	if errors.Is(err, reach.ErrPending) {
		return problem.NoAnswer(b.Name, b.Region, err)
	}
	return err
}

func (s *Set) newBucket(index int, site Site) *Bucket {
	b := &Bucket{Index: index, Name: site.Bucket.Name(), Region: site.Region}
	b.Health = s.Config.Memory.healthOf(b.Region + " bucket " + b.Name)
	b.Objects = observedBucket{site.Bucket, func(err error) { s.observeBucket(b, err) }}
	if site.Table != nil {
		b.TableHealth = s.Config.Memory.healthOf(b.Region + " table " + site.Table.Name())
		b.Table = observedTable{site.Table, func(err error) { s.observeTable(b, err) }}
	}
	return b
}

// knownOutage takes note of a region that failed before the Set was made.
func (s *Set) knownOutage(b *Bucket, err error) {
	s.observeBucket(b, err)
	if b.Table != nil && s.Config.ClientReplication {
		// Client replication can do without the table, so it is not worth a second timeout.
		s.observeTable(b, err)
	}
}

func (s *Set) observeBucket(b *Bucket, err error) {
	b.Health.Observe(err)
	s.ReportOutage(b, err)
}

func (s *Set) observeTable(b *Bucket, err error) {
	b.TableHealth.Observe(err)
	if reach.Unreachable(err) && !s.Group.Alone() {
		s.Warn(s.Problems.TableOut(s.outage(b, err)))
	}
}

// ReportOutage warns if err says that b is unreachable. With no replicas the
// command cannot go on, so its error says that instead.
func (s *Set) ReportOutage(b *Bucket, err error) {
	if reach.Unreachable(err) && !s.Group.Alone() {
		s.Warn(s.Problems.BucketOut(s.outage(b, err)))
	}
}

func (s *Set) outage(b *Bucket, cause error) problem.Outage {
	o := problem.Outage{Bucket: b.Name, Region: b.Region, Cause: cause}
	for _, other := range s.Buckets {
		if other != b && other.Health.Down() {
			o.AlsoOut = append(o.AlsoOut, other.Name)
		}
	}
	return o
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
