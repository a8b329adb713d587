// Package engine is what the store asks of a way of keeping a state. Packages
// single and paxos implement it.
//
// An engine first observes: it reads and judges, and changes nothing. A read, a
// status and a repair all start from that one judgement. Writes go through a
// session, which is begun on an observation and replaces only what that saw.
package engine

import (
	"context"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Engine keeps one state. Calls must not overlap.
type Engine interface {
	// LockStages says what the state's lock consists of.
	LockStages(ctx context.Context) []lock.Stage
	// Observe fails only if there is nothing to judge.
	Observe(ctx context.Context, purpose Purpose) (Observation, error)
}

// Purpose says how long an observation waits, and for whom. It does not change
// how the answers are judged.
type Purpose int

// The purposes.
const (
	// ToRead returns as soon as the current version is known, and looks again for a
	// while where a write in progress could explain what it saw.
	ToRead Purpose = iota
	// ToWrite is ToRead for a run that is known to write, with or without the lock.
	ToWrite
	// ToSalvage and ToRepair look once, and give every bucket that is up a whole timeout.
	ToSalvage
	ToRepair
	// ToInspect looks once, and reports a bucket's refusal where it can go on without it.
	ToInspect
)

// Observation is what an engine saw, and what can be done from there.
type Observation interface {
	Judgement() *Judgement
	// Begin starts a session on the current version. There must be no Obstacle.
	Begin(ctx context.Context) (Start, error)
	// BeginSalvage starts a session whose Overwrite replaces whatever was seen.
	BeginSalvage() (Session, error)
	// PlanRepair writes nothing. keep, if not nil, is the bucket whose state is to prevail.
	PlanRepair(keep *replica.Bucket) (*RepairPlan, error)
}

// Creator is an Observation of an engine that can start a state while the primary is out.
type Creator interface {
	// PlanCreation writes nothing. It returns nil unless the operator has allowed a
	// failover, and only the primary could tell whether there is a state.
	PlanCreation() *RepairPlan
}

// Standing is how a bucket's copy relates to the current state.
type Standing = consensus.Standing

// Mismatch is the standing of a copy that the digest does not name.
const Mismatch Standing = "mismatch"

// Judgement is what an observation shows.
type Judgement struct {
	Copies replica.Copies
	// Current is the copy that counts. Its Doc is nil if there is no state, and may
	// be a tombstone or have a flaw.
	Current replica.Copy
	// Replaced is the copy that a write would take the place of. It differs from
	// Current where S3 replication has yet to bring that to the bucket that runs write.
	Replaced replica.Copy
	// Obstacle says why Current must not be read as the state, if so.
	Obstacle error
	// Provisional: a bucket that a write needs did not answer, or was not given its
	// whole timeout. The store must be observed again before the first write.
	Provisional bool
	// Uncommitted: no quorum was seen to hold Current, so a later read may return an older version.
	Uncommitted bool
	// HighestSerial is the highest in any copy or digest.
	HighestSerial uint64
	// Inherited is the record that Current would have, had stock Terraform not dropped it.
	Inherited statemgr.Record
	// Deciders are the buckets of which a write needs a quorum.
	Deciders []string

	// Buckets has an entry for each of Copies.
	Buckets []BucketJudgement
	// Digests has an entry for each region's table that was asked.
	Digests []Digest
	// Finding, if not nil, is what is amiss with the state as a whole.
	Finding *problem.Problem
}

// BucketJudgement is how one bucket stands.
type BucketJudgement struct {
	// Standing has a meaning only if the bucket holds a usable state.
	Standing Standing
	// Finding is nil unless the bucket needs to be caught up or overruled.
	Finding *problem.Problem
}

// Digest is what the table in one bucket's region answered.
type Digest struct {
	Bucket *replica.Bucket
	// View is nil if Err is not.
	View *digest.View
	Err  error
	// ShouldName is the object that the digest ought to accept.
	ShouldName *stamp.Document
}

// Start is a session on a version that was read.
type Start struct {
	Session Session
	// Doubts say why a newer version may exist.
	Doubts []*problem.Problem
	// Stale: a write would do good even if the content is unchanged.
	Stale bool
}

// Session is one run's writes. Each fails with problem.ErrOvertaken once another
// run has written. Calls must not overlap.
type Session interface {
	// Writable says why the state that was read may not be written, if so. It makes no request.
	Writable() error
	// Fence rewrites the version that was read, so that no earlier writer can write
	// again. If there is no state yet it stores empty.
	Fence(ctx context.Context, empty *stamp.Document, run statemgr.Record) error
	// Commit stores content. It is a checkpoint if run is open.
	Commit(ctx context.Context, content *stamp.Document, run statemgr.Record) error
	// Settle is Commit as the last write, even if run is open: it closes the digest, and
	// waits for every bucket that it writes and that is up.
	Settle(ctx context.Context, content *stamp.Document, run statemgr.Record) error
	// Overwrite is Commit on the operator's word, over a fork, junk or a digest that disagrees.
	Overwrite(ctx context.Context, content *stamp.Document, run statemgr.Record) error
	Delete(ctx context.Context) error
}

// RepairPlan is an engine's part of a repair.
type RepairPlan struct {
	// Kept is the state that will prevail, or nil.
	Kept  *stamp.Document
	Steps []string
	// Losers are the copies that it does not descend from, and replaces.
	Losers []replica.Copy
	// Creates: there is no Kept, and Apply must be given an empty state.
	Creates bool
	// Apply carries the steps out. If there is a Kept, it stores content, which is
	// Kept or follows from it, with run.
	Apply func(ctx context.Context, content *stamp.Document, run statemgr.Record) error
	// Digest is the one that the repair read, or nil.
	Digest *digest.View
}
