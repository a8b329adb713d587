// Package quorum is the only code that counts buckets. Writes, locks and
// listings all decide by its one rule: a majority of three, or else the primary.
//
// Any two quorums of a group have a member in common. Everything that client
// replication promises rests on that.
package quorum

// Vote is one member's answer.
type Vote int

// A member that has yet to answer is Undecided.
const (
	Undecided Vote = iota
	Yes
	No
)

// Result is what the votes so far come to.
type Result int

// A tally is Pending for as long as the undecided members can turn it either way.
const (
	Pending Result = iota
	Won
	Lost
)

// Group is a number of members, known by their index. Member 0 is the primary.
type Group struct {
	size   int
	anyOne bool
}

// Of returns the group of that many members.
func Of(size int) Group { return Group{size: size} }

// AnyOne returns the group in which any one member decides. Two such quorums
// need not meet, so this is for an operator's failover, and for listings.
func (g Group) AnyOne() Group { return Group{size: g.size, anyOne: true} }

// Alone reports whether there are no replicas.
func (g Group) Alone() bool { return g.size == 1 }

// IsPair reports whether there is one replica. Two have no majority, so the
// primary decides, and only an operator can let the replica take over.
func (g Group) IsPair() bool { return g.size == 2 }

// ByMajority reports whether a quorum can do without any one member.
func (g Group) ByMajority() bool { return g.size >= 3 }

// Met reports whether the members for which has is true make a quorum.
func (g Group) Met(has func(member int) bool) bool {
	count := 0
	for member := range g.size {
		if has(member) {
			count++
		}
	}
	switch {
	case g.anyOne:
		return count > 0
	case g.ByMajority():
		return 2*count > g.size
	}
	return g.size > 0 && has(0)
}

// Tally counts the votes.
func (g Group) Tally(vote func(member int) Vote) Result {
	switch {
	case g.Met(func(member int) bool { return vote(member) == Yes }):
		return Won
	case g.Met(func(member int) bool { return vote(member) != No }):
		return Pending
	}
	return Lost
}

// Rule says which named buckets decide a state's writes.
type Rule struct {
	// Buckets lists the members, primary first.
	Buckets []string
	// Previous is set while the list changes. A quorum of it is needed as well.
	Previous []string
	// Standby, if set, decides alone, on the operator's word that the primary is out.
	Standby string
}

// Group returns the group of r.Buckets.
func (r Rule) Group() Group { return Of(len(r.Buckets)) }

// Met reports whether the buckets for which has is true make a quorum.
func (r Rule) Met(has func(bucket string) bool) bool {
	if r.Standby != "" {
		return has(r.Standby)
	}
	among := func(buckets []string) bool {
		return Of(len(buckets)).Met(func(member int) bool { return has(buckets[member]) })
	}
	return among(r.Buckets) && (len(r.Previous) == 0 || among(r.Previous))
}
