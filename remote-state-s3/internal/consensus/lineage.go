package consensus

import (
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// Standing is how one bucket's copy relates to a version.
type Standing string

// The standings, from harmless to harmful.
const (
	// Current: it is that version.
	Current Standing = "current"
	// Empty: the bucket has no copy.
	Empty Standing = "empty"
	// Behind: the version descends from it, so replacing it loses nothing.
	Behind Standing = "behind"
	// Superseded: a write that no quorum took, and that later runs went on
	// without. It is set aside before it is replaced.
	Superseded Standing = "superseded"
	// Forked: history that the protocol did not order. Only an operator may replace it.
	Forked Standing = "forked"
)

// Relate says how held, which is nil for an empty bucket, relates to winner.
func Relate(held, winner *stamp.Document) Standing {
	if held == nil {
		return Empty
	}
	if held == winner {
		return Current
	}
	h, w := held.Replication(), winner.Replication()
	related := h != nil && w != nil && h.Origin == w.Origin
	switch {
	case related && h.Accepted == w.Accepted:
		return Current
	case held.Deleted() || Covers(winner, held):
		return Behind
	case related && h.Accepted.Epoch == w.Accepted.Epoch:
		return Superseded
	}
	return Forked
}

// Covers reports whether winner is held or descends from it, by its writer or by
// its very content.
func Covers(winner, held *stamp.Document) bool {
	h := held.Replication()
	return slices.ContainsFunc(lineageOf(winner), func(a stamp.Ancestor) bool {
		return a.Sum == held.Sum || (h != nil && a.Writer != "" && a.Writer == h.Accepted.Writer && a.Seq >= h.Accepted.Seq)
	})
}

// lineageOf returns doc's history with doc itself at the end.
func lineageOf(doc *stamp.Document) []stamp.Ancestor {
	r := doc.Replication()
	if r == nil {
		return []stamp.Ancestor{{Sum: doc.Sum}}
	}
	return append(slices.Clone(r.History), stamp.Ancestor{Writer: r.Accepted.Writer, Seq: r.Accepted.Seq, Sum: doc.Sum})
}

// historyEnd is how many ancestors are kept at each end of a long history. The
// oldest are what a bucket holds after a long outage, the newest after a short
// one. A copy from in between counts as superseded, which loses nothing.
const historyEnd = 32

// History returns the history of a write that descends from parent. If every
// bucket holds parent, nothing older is needed any more.
func History(everywhere bool, parent *stamp.Document) []stamp.Ancestor {
	history := lineageOf(parent)
	if everywhere {
		return history[len(history)-1:]
	}
	return capped(history)
}

// Merge returns the history of a write that replaces all of parents.
func Merge(parents ...*stamp.Document) []stamp.Ancestor {
	var history, heads []stamp.Ancestor
	for _, parent := range parents {
		lineage := lineageOf(parent)
		for _, ancestor := range lineage[:len(lineage)-1] {
			if !slices.Contains(history, ancestor) {
				history = append(history, ancestor)
			}
		}
		heads = append(heads, lineage[len(lineage)-1])
	}
	return capped(append(history, slices.Compact(heads)...))
}

func capped(history []stamp.Ancestor) []stamp.Ancestor {
	if len(history) > 2*historyEnd {
		return slices.Delete(history, historyEnd, len(history)-historyEnd)
	}
	return history
}

// promised returns the lowest term from which the bucket takes writes. A
// tombstone's promise binds the writers of every origin: one that began before
// the deletion must be refused, and one that has seen the tombstone outbids it.
func promised(held *stamp.Document) uint64 {
	if h := held.Replication(); h != nil {
		return h.Promised
	}
	return 0
}

// MayClaim reports whether a bucket that holds held can promise term. The term
// must be strictly higher, so that no two writers win the same one.
func MayClaim(held *stamp.Document, term uint64) bool { return promised(held) < term }

// MayAccept reports whether a bucket that holds held can take a write of term.
// An equal promise is the writer's own, or that of a rival who got no quorum.
func MayAccept(held *stamp.Document, term uint64) bool { return promised(held) <= term }

// Outdates reports whether a bucket that has just promised shows a later
// version than base, which the claimant read before. Only after the claim can
// no older writer add another, so only then is base known to be the winner.
func Outdates(held, base *stamp.Document) bool {
	h, b := held.Replication(), base.Replication()
	return h != nil && b != nil && h.Origin == b.Origin && h.Accepted.Compare(b.Accepted) > 0
}
