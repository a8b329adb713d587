package consensus

import (
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/quorum"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// Copy is what one bucket said when asked for the state.
type Copy struct {
	Bucket   string
	Answered bool
	// Doc is nil if the bucket is empty or did not answer.
	Doc *stamp.Document
}

// Verdict is what a set of answers proves.
type Verdict struct {
	// Winner is the newest version seen, and From the index of a copy that has
	// it. Winner is nil if there is none, and may be a tombstone.
	Winner *stamp.Document
	From   int
	// Rule is the one that Winner was written under, or else the configured one.
	Rule Rule
	// Change compares the configured bucket list with Rule's.
	Change Change
	// Standings has an entry per copy, empty for a bucket that did not answer.
	Standings []Standing
	// Verified: no committed version can be newer than Winner.
	Verified bool
	// Agreed: Winner itself is committed.
	Agreed bool
	// Term is higher than every promise seen, and Epoch is the highest seen.
	Term, Epoch uint64
}

// Judge weighs the answers of the configured buckets, primary first.
func Judge(copies []Copy) Verdict {
	v := Verdict{From: choose(copies), Term: 1, Standings: make([]Standing, len(copies))}
	for _, c := range copies {
		v.Rule.Buckets = append(v.Rule.Buckets, c.Bucket)
		if r := c.Doc.Replication(); r != nil {
			v.Term, v.Epoch = max(v.Term, r.Promised+1), max(v.Epoch, r.Accepted.Epoch)
		}
	}
	if v.From >= 0 && beginsAnew(copies, copies[v.From].Doc, v.Rule.Buckets) {
		v.From = -1
	}
	if v.From >= 0 {
		v.Winner = copies[v.From].Doc
	}
	stamped := v.Winner.Replication()
	if stamped != nil {
		v.Change = CompareLists(stamped.Buckets, v.Rule.Buckets)
		v.Rule = RuleOf(stamped)
	}
	for i, c := range copies {
		switch {
		case !c.Answered:
		case v.Winner == nil && c.Doc.Live() != nil:
			v.Standings[i] = Forked
		default:
			v.Standings[i] = Relate(c.Doc, v.Winner)
		}
	}
	if quorum.Of(len(copies)).IsPair() && v.Standings[0] == Superseded {
		// The primary of two is a quorum by itself, so nothing it holds is a minority's.
		v.Standings[0] = Forked
	}

	where := func(test func(i int) bool) func(string) bool {
		return func(bucket string) bool {
			i := slices.IndexFunc(copies, func(c Copy) bool { return c.Bucket == bucket })
			return i >= 0 && copies[i].Answered && test(i)
		}
	}
	all := !slices.ContainsFunc(copies, func(c Copy) bool { return !c.Answered })
	if stamped == nil {
		// The first stamp goes to the primary first. So only the primary can say
		// that there is none yet, and then what it holds is the state.
		v.Verified = copies[0].Answered && v.Rule.Met(where(func(int) bool { return true }))
		v.Agreed = true
		return v
	}
	// A primary without the stamp that others have has lost it, and cannot
	// know what it had accepted. A replica without it may just be unseeded.
	v.Verified = (all && v.Change != Different) || v.Rule.Met(where(func(i int) bool {
		return i > 0 || copies[0].Doc.Replication() != nil || stamped.Deleted
	}))
	// The primary's tombstone is removed only once every bucket has taken it.
	removed := stamped.Deleted && v.Standings[0] == Empty
	v.Agreed = removed || v.Rule.Met(where(func(i int) bool { return v.Standings[i] == Current }))
	return v
}

// beginsAnew reports whether only tombstones are left, and they count as no state.
// The state is then created with a new origin. That is so in two cases:
//
//   - Their bucket list is no longer configured. No repair moves a tombstone.
//   - The primary of two is empty. It is a quorum by itself and has forgotten its
//     promises, so it may take a creation whose term is below the replica's.
func beginsAnew(copies []Copy, newest *stamp.Document, configured []string) bool {
	if slices.ContainsFunc(copies, func(c Copy) bool { return c.Doc.Live() != nil }) {
		return false
	}
	emptyPrimaryOfTwo := quorum.Of(len(copies)).IsPair() && copies[0].Answered && copies[0].Doc == nil
	return emptyPrimaryOfTwo || CompareLists(newest.Replication().Buckets, configured) == Different
}

// choose returns the index of the newest version, or -1.
func choose(copies []Copy) int {
	// A tombstone that outlived its workspace says nothing about the next life.
	living := slices.IndexFunc(copies, func(c Copy) bool { return c.Doc.Replication() != nil && !c.Doc.Deleted() })
	origin := ""
	if living >= 0 {
		origin = copies[living].Doc.Replication().Origin
	}
	best := -1
	for i, c := range copies {
		r := c.Doc.Replication()
		if r == nil {
			continue
		}
		if origin == "" {
			origin = r.Origin
		}
		if r.Deleted && r.Origin != origin {
			continue
		}
		if best < 0 || newer(r, copies[best].Doc.Replication()) {
			best = i
		}
	}
	// Beside tombstones, an object without a stamp is a state that was created anew.
	if primary := copies[0].Doc; primary != nil && primary.Replication() == nil && living < 0 {
		return 0
	}
	return best
}

// newer prefers, of two copies of one version, the one claimed last: a claim
// also records that a run has begun.
func newer(a, b *stamp.Replication) bool {
	if order := a.Accepted.Compare(b.Accepted); order != 0 {
		return order > 0
	}
	return a.Promised > b.Promised
}

// Everywhere reports whether every bucket holds the winner.
func (v Verdict) Everywhere() bool {
	return !slices.ContainsFunc(v.Standings, func(s Standing) bool { return s != Current })
}

// Forked reports whether some bucket holds history that the winner lacks and
// that only an operator may overrule.
func (v Verdict) Forked() bool { return slices.Contains(v.Standings, Forked) }
