package remotestate

import (
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/engine"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Status is what the store holds for one state. Its text is safe to print,
// except for Content and the addresses in Run.
type Status struct {
	Key  string
	Mode Mode
	// Buckets has the primary first.
	Buckets []BucketStatus
	// Digests has an entry for each digest item in each region's table.
	Digests []DigestStatus
	// Locks has an entry for each place that holds a lock or could not be read.
	Locks []LockStatus
	// Content is the current state, or nil. Only its first lines have been checked.
	Content []byte
	// Run is the record of the run that wrote the current state.
	Run statemgr.Record
	// Problems is empty if the state is healthy. Each says what to do.
	Problems []string
	// Codes has a stable name for the kind of each of Problems. docs/commands.md lists them.
	Codes []string
	// Unseen names what could not be looked at, where nothing suggests that it is amiss.
	Unseen []string
	// Sync is what a sync would do.
	Sync SyncPlan
	// NeedsContent: this is a skim that settles nothing. Only whole copies can.
	NeedsContent bool

	// gone: the buckets agree that there is no state.
	gone bool
}

// Standing is how a bucket's copy, or a digest, relates to the current state.
type Standing string

// The standings. docs/commands.md explains them.
const (
	Current              = Standing(consensus.Current)
	Empty                = Standing(consensus.Empty)
	Behind               = Standing(consensus.Behind)
	Superseded           = Standing(consensus.Superseded)
	Forked               = Standing(consensus.Forked)
	Deleted     Standing = "deleted"
	Unreadable  Standing = "unreadable"
	Mismatch             = Standing(engine.Mismatch)
	Open        Standing = "open"
	Unreachable Standing = "unreachable"
	Refused     Standing = "refused"
	Unchecked   Standing = "unchecked"
)

// BucketStatus is one bucket's copy.
type BucketStatus struct {
	Bucket, Region string
	Standing       Standing
	// HasState says that the fields below are set.
	HasState           bool
	Serial             uint64
	Lineage, VersionID string
	Size               int64
	// Age is by the store's clock.
	Age time.Duration
	// Error says why the bucket is Unreachable, Refused or Unreadable.
	Error string
}

// DigestStatus is one digest item. Its standing is Current, Open, Empty,
// Mismatch, Unchecked, Unreachable or Refused.
type DigestStatus struct {
	Table, Region, LockID string
	Standing              Standing
	// MD5 is empty while the item is open.
	MD5   string
	Error string
}

// LockStatus is one lock file or lock item.
type LockStatus struct {
	Where string
	// Holder has no ID if Error is set.
	Holder LockInfo
	// TTL is zero unless the lock is a lease.
	TTL time.Duration
	// Age is the time since the last renewal, or zero if the store does not say.
	Age   time.Duration
	Error string
	// Unreachable: Error is an outage, and no refusal.
	Unreachable bool
	// Leftover: the lock is a lease in too few places to block anything.
	Leftover bool
	// Expired: the lock is a lease that was not renewed in time. A table does not
	// date a lease, so one that is only there is never known to have expired.
	Expired bool

	// isFile: the lock is no table's item.
	isFile bool
}
