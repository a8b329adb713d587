package lock

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// CorruptID stands in for the ID of a lock that cannot be read.
const CorruptID = "unreadable-lock"

// unknownID stands in for the ID of a lock that changed hands too often to be read.
const unknownID = "unknown"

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
	// Renewals rises only once its writer holds the whole lock. It is zero in a slot
	// that was just acquired, perhaps by a contender that will release it again.
	Renewals uint64 `json:"renewals"`
	// Write rises with each of the holder's writes, so that no two bodies are equal.
	Write uint64 `json:"write"`
	// NeedsPrimary is set in a pair of buckets by a run that may not fail over. Its
	// lock in the replica means nothing to whoever has the one in the primary.
	NeedsPrimary bool `json:"needs_primary,omitempty"`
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
	// Corrupt says that the slot holds something that names no holder.
	Corrupt bool
	// Copied says that S3 replication brought the lock file from another bucket.
	Copied bool
	// Age is the time since the last write by the store's clock, or zero if unknown.
	Age time.Duration

	// A write or delete of this record is conditional on etag for a File, and on item for an Item.
	etag string
	item storage.Item
}

// corrupt returns the record of a lock that names no holder. The note tells users why.
func corrupt(note string) *Record {
	return &Record{Corrupt: true, Info: Info{ID: CorruptID, Info: note}}
}

// parse decodes a lock and its lease. It never fails: what it cannot understand
// counts as a lock that never expires, which is the safe side to err on.
func parse(info, lease []byte) *Record {
	// A lock that a script has written still names its holder if it has a byte
	// order mark, or a date in another form.
	var holder struct {
		Info
		Created json.RawMessage
	}
	info = bytes.TrimPrefix(info, []byte("\ufeff"))
	if err := json.Unmarshal(info, &holder); err != nil || holder.ID == "" {
		return corrupt(problem.LockNoteCorrupt)
	}
	r := &Record{Info: holder.Info, Lease: parseLease(lease)}
	_ = r.Info.Created.UnmarshalJSON(holder.Created) // the date is only shown, so a bad one is ignored
	for _, field := range []*string{&r.Info.ID, &r.Info.Operation, &r.Info.Info, &r.Info.Who, &r.Info.Version, &r.Info.Path} {
		*field = text.Plain(*field)
	}
	return r
}

// parseLease returns nil for anything but a lease of the known format with a plausible TTL.
func parseLease(encoded []byte) *Lease {
	var lease Lease
	if err := json.Unmarshal(encoded, &lease); err != nil || lease.Format != leaseFormat {
		return nil
	}
	if lease.TTLMillis <= 0 || lease.TTLMillis > maxLease.Milliseconds() {
		return nil
	}
	return &lease
}

// inTable reports whether the record is an Item's.
func (r *Record) inTable() bool { return r.item != nil }

// isCopy reports whether S3 replication brought the record. It is false for nil.
func (r *Record) isCopy() bool { return r != nil && r.Copied }

// hasID reports whether the lock has the ID, given as it was stored or as it was printed.
func (r *Record) hasID(id string) bool { return r.Info.ID == id || r.Info.ID == text.Plain(id) }

// heldBy reports whether the run with that ID holds the slot. It is false for nil.
func (r *Record) heldBy(id string) bool {
	return r != nil && !r.Corrupt && !r.Copied && r.hasID(id)
}

// sameLeaseHolder reports whether both records are leases of one holder. Either may be nil.
func (r *Record) sameLeaseHolder(o *Record) bool {
	return r != nil && o != nil && r.Lease != nil && o.Lease != nil && r.Info.ID == o.Info.ID
}

// same reports whether two reads found the same lease, with no write in between.
func (r *Record) same(o *Record) bool { return r.sameLeaseHolder(o) && *r.Lease == *o.Lease }

// renews reports whether r is a later renewal of the lease in earlier.
func (r *Record) renews(earlier *Record) bool {
	return r.sameLeaseHolder(earlier) && r.Lease.Renewals > earlier.Lease.Renewals
}

// ageSlack is how far a Record's Age may be too high. A store's dates are whole
// seconds, and the date of its reply may come from another clock than the object's.
const ageSlack = 2 * time.Second

// remaining is how long a leased lock must stay unchanged, from the moment it
// was seen, to have expired. It compares no two machines' clocks: the age is by
// the store's, and the rest is timed by the watcher's.
func (r *Record) remaining() time.Duration {
	return max(0, r.Lease.TTL()-max(0, r.Age-ageSlack))
}
