// Package paxos is client replication: Paxos with each bucket as an acceptor.
//
// A run reads a quorum and takes the newest version as its base. It claims a
// term, which fences every earlier writer, and then commits versions by having a
// quorum accept them. A bucket runs no code, so the writer applies the
// acceptor's rules itself, and a conditional write makes each step atomic.
//
// Stock Terraform, the unpatched program, knows nothing of this. It reads only the
// primary, and checks it against a digest in a DynamoDB table. So the digest is
// kept up for its sake, and what it writes shows as a fork unless
// the primary's versions prove that it follows the current one.
//
// The rules are pure functions in package consensus. This package does their
// I/O, and remote-state-s3/REPLICATION.md says why the whole is safe.
//
//	survey.go    asking the buckets what they hold
//	observe.go   what the answers show, and beginning a term on them
//	stock.go     adopting what stock Terraform has written
//	term.go      one writer's claim and commits
//	round.go     one request to every acceptor
//	acceptor.go  one bucket's promise and accepted version
//	create.go    a new state while the primary is out
//	delete.go    tombstones
//	repair.go    an operator overruling the quorum
package paxos

import (
	"context"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
)

// Engine implements engine.Engine.
type Engine struct {
	set  *replica.Set
	key  *replica.Key
	lock Lock
}

// Lock is this run's hold on the state's lock. Safety does not depend on it. It
// only says whether this run is the one that is expected to write.
type Lock interface {
	Held() bool
	// Lost returns an error once the lock has been taken away.
	Lost() error
}

// New makes no request.
func New(key *replica.Key, lock Lock) *Engine { return &Engine{set: key.Set, key: key, lock: lock} }

// LockStages implements engine.Engine. The lock is a quorum of lock files. The
// table's items only keep out programs that know nothing else.
func (e *Engine) LockStages(context.Context) []lock.Stage {
	files := lock.Stage{Failover: e.set.Standby != nil, IgnoreCopies: true}
	for _, b := range e.set.Buckets {
		files.Members = append(files.Members, e.key.LockFile(b))
	}
	stages := []lock.Stage{files}
	for _, item := range e.key.LockItems(e.set.Primary()) {
		item.Optional = true
		item.Members[0].Down = e.skipTable
		stages = append(stages, item)
	}
	return stages
}

// skipTable reports whether the table, if any, is not worth waiting for. It
// serves clients of the primary, and is in the same region.
func (e *Engine) skipTable() bool {
	primary := e.set.Primary()
	return primary.Table == nil || primary.TableHealth.Down() || primary.Health.Down()
}
