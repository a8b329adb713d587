// Package consensus makes the decisions of client replication, and does no I/O.
//
// The protocol is Paxos with each bucket as an acceptor. A writer claims a term
// by raising the promise in a quorum, and a write is committed once a quorum
// has accepted it. remote-state-s3/REPLICATION.md tells the whole story.
package consensus

import (
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/quorum"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// Rule says which sets of buckets can decide.
type Rule = quorum.Rule

// RuleOf returns the rule that a stamp was written under.
func RuleOf(r *stamp.Replication) Rule { return Rule{Buckets: r.Buckets, Previous: r.Previous} }

// Change is how a configured bucket list differs from a stored one.
type Change int

// The order of the replicas is no difference. Another primary is.
const (
	Same Change = iota
	Grown
	Different
)

// CompareLists says how configured differs from stored.
func CompareLists(stored, configured []string) Change {
	missing := func(bucket string) bool { return !slices.Contains(configured, bucket) }
	switch {
	case len(stored) == 0 || stored[0] != configured[0] || slices.ContainsFunc(stored, missing):
		return Different
	case len(stored) < len(configured):
		return Grown
	}
	return Same
}
