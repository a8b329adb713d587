// Package lock takes, renews and releases a state's lock, which may consist of
// lock files in several buckets and items in a table.
package lock

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// MaxBody is the size past which a lock file is not read.
const MaxBody = 1 << 20

// CorruptID stands in for the ID of a lock that cannot be read.
const CorruptID = "unreadable-lock"

// Info says who holds a lock. Its JSON is stock Terraform's, byte for byte:
// OpenTofu unlocks a table only if it can reproduce the stored text.
type Info struct {
	ID        string
	Operation string
	Info      string
	Who       string
	Version   string
	Created   time.Time
	Path      string
}

// Lease makes a lock expire unless its holder keeps changing it.
type Lease struct {
	Format    int   `json:"format"`
	TTLMillis int64 `json:"ttl_ms"`
	// Renewals is zero in a lock that was just taken, perhaps by a mere contender.
	Renewals uint64 `json:"renewals"`
	// Write rises with each of the holder's writes, so that no two bodies are equal.
	Write uint64 `json:"write"`
}

const (
	leaseFormat = 1
	maxLease    = 365 * 24 * time.Hour
)

// TTL is how long the lock lasts without a renewal.
func (l *Lease) TTL() time.Duration { return time.Duration(l.TTLMillis) * time.Millisecond }

// Record is a lock as found in one slot.
type Record struct {
	// Info is safe to print.
	Info Info
	// Lease is nil for a lock that never expires.
	Lease *Lease
	// Corrupt: the slot is occupied by something that names no holder.
	Corrupt bool
	// Copied: S3 replication brought the lock file from another bucket.
	Copied bool
	// Age is the time since the last write by the store's clock, or zero if unknown.
	Age time.Duration

	// What a conditional write needs, by the kind of slot.
	etag string
	item storage.Item
}

// parse never fails: what cannot be understood is a lock that never expires.
func parse(info, lease []byte) *Record {
	// A lock that a script has written still names its holder if it has a byte
	// order mark, or a date in another form.
	var holder struct {
		Info
		Created json.RawMessage
	}
	if json.Unmarshal(bytes.TrimPrefix(info, []byte("\ufeff")), &holder) != nil || holder.ID == "" {
		return &Record{Corrupt: true, Info: Info{ID: CorruptID, Info: "The lock is empty or corrupt and names no holder."}}
	}
	r := &Record{Info: holder.Info}
	_ = r.Info.Created.UnmarshalJSON(holder.Created) // it is only shown
	for _, field := range []*string{&r.Info.ID, &r.Info.Operation, &r.Info.Info, &r.Info.Who, &r.Info.Version, &r.Info.Path} {
		*field = text.Plain(*field)
	}
	var l Lease
	if json.Unmarshal(lease, &l) == nil && l.Format == leaseFormat && l.TTLMillis > 0 && l.TTLMillis <= maxLease.Milliseconds() {
		r.Lease = &l
	}
	return r
}

// hasID takes an ID as it was stored, or as it was printed.
func (r *Record) hasID(id string) bool { return r.Info.ID == id || r.Info.ID == text.Plain(id) }

// heldBy accepts a nil record.
func (r *Record) heldBy(id string) bool {
	return r != nil && !r.Corrupt && !r.Copied && r.hasID(id)
}

// same reports whether nothing was written between two sightings of a leased lock.
func (r *Record) same(o *Record) bool {
	return r != nil && o != nil && r.Info.ID == o.Info.ID && r.Lease != nil && o.Lease != nil && *r.Lease == *o.Lease
}

// ageSlack covers that a store's dates are whole seconds, and that its reply's
// date may come from another clock than the object's.
const ageSlack = 2 * time.Second

// remaining is how long a leased lock must stay unchanged, from the moment it
// was seen, to have expired. It compares no two machines' clocks: the age is by
// the store's, and the rest is timed by the watcher's.
func (r *Record) remaining() time.Duration {
	return max(0, r.Lease.TTL()-max(0, r.Age-ageSlack))
}
