package replica

import (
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
	objects := s.newTarget(problem.Target{Name: b.Name, Region: b.Region})
	b.Objects, b.Health = observedBucket{site.Bucket, objects}, objects.Health
	if site.Table != nil {
		table := s.newTarget(problem.Target{Name: site.Table.Name(), Region: b.Region, IsTable: true})
		b.Table, b.TableHealth = observedTable{site.Table, table}, table.Health
	}
	if site.Outage != nil {
		b.Health.Observe(site.Outage)
		if b.Table != nil && s.Config.ClientReplication {
			// Client replication can do without the table, so it is not worth a second timeout.
			b.TableHealth.Observe(site.Outage)
		}
	}
	return b
}
