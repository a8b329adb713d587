// Package single keeps a state by writing one bucket. It serves a bucket alone,
// and buckets under S3 replication, where the table's digest says which of them
// holds the current state.
//
// A write is a compare-and-swap of the object. Around it the digest is opened
// and closed, so that a kill between the two leaves a state that can be read.
//
//	engine.go   which bucket and table a run uses
//	look.go     one look at every bucket and table
//	observe.go  what a look shows
//	session.go  writes
//	digest.go   the digest around them
//	repair.go   the plan of a repair
package single

import (
	"context"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Engine implements engine.Engine.
type Engine struct {
	set *replica.Set
	key *replica.Key
	// home is the bucket that this run locks and writes, and tableHome the one in
	// whose region it uses the table. Both are the primary, unless it fails over.
	home, tableHome *replica.Bucket
	// probed: the home bucket has shown that it judges conditions.
	probed bool
}

// New makes no request.
func New(key *replica.Key) *Engine { return &Engine{set: key.Set, key: key} }

// findHomes moves the writer only on the operator's word, and only as far as
// the primary's region really is out. It decides once.
func (e *Engine) findHomes(ctx context.Context) {
	if e.home != nil {
		return
	}
	primary := e.set.Primary()
	e.home, e.tableHome = primary, primary
	if e.set.Standby == nil {
		return
	}
	bucketOut, tableOut := primary.Health.Down(), primary.TableHealth.Down()
	background.All(func() {
		if !bucketOut {
			_, err := primary.Objects.Get(ctx, e.key.Name, storage.GetOptions{FirstBytes: 1})
			bucketOut = reach.Unreachable(err)
		}
	}, func() {
		if !tableOut {
			_, err := primary.Table.Get(ctx, e.key.LockID())
			tableOut = reach.Unreachable(err)
		}
	})
	if bucketOut {
		e.home = e.set.Standby
	}
	if tableOut {
		e.tableHome = e.set.Standby
	}
	trace.Printf("state %q: writing bucket %q, with the table in %s", e.key.Name, e.home.Name, e.tableHome.Region)
}

// LockStages implements engine.Engine.
func (e *Engine) LockStages(ctx context.Context) []lock.Stage {
	e.findHomes(ctx)
	var stages []lock.Stage
	if e.set.Config.LockFile {
		// Beside a table, a lock file that replication copied excludes nobody more.
		stages = append(stages, lock.Stage{Members: []lock.Member{e.key.LockFile(e.home)}, IgnoreCopies: e.set.HasTable()})
	}
	return append(stages, e.key.LockItems(e.tableHome)...)
}

// canDoWithoutDigest reports whether err only costs a check. With replicas the
// digest says which bucket is current, and an outage of the table will pass.
func (e *Engine) canDoWithoutDigest(err error) bool {
	return e.set.Group.Alone() && digest.Refused(err)
}
