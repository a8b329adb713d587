package quorum

import "testing"

// tally reads a vote from each letter: y, n, or ? for none yet.
func tally(g Group, votes string) Result {
	return g.Tally(func(member int) Vote { return map[byte]Vote{'y': Yes, 'n': No}[votes[member]] })
}

func TestTally(t *testing.T) {
	for votes, want := range map[string]Result{
		"y": Won, "?": Pending, "n": Lost,
		"yn": Won, "y?": Won, "?y": Pending, "?n": Pending, "ny": Lost, "n?": Lost,
		"yy?": Won, "nyy": Won, "y??": Pending, "yn?": Pending, "nn?": Lost, "ynn": Lost,
	} {
		if got := tally(Of(len(votes)), votes); got != want {
			t.Errorf("%s: got %d, want %d", votes, got, want)
		}
	}
	for votes, want := range map[string]Result{"ny": Won, "n?": Pending, "nn": Lost, "nny": Won} {
		if got := tally(Of(len(votes)).AnyOne(), votes); got != want {
			t.Errorf("any one of %s: got %d, want %d", votes, got, want)
		}
	}
}

func TestAnyTwoQuorumsMeet(t *testing.T) {
	for size := 1; size <= 3; size++ {
		isQuorum := func(set int) bool { return Of(size).Met(func(member int) bool { return set>>member&1 == 1 }) }
		for a := range 1 << size {
			for b := range 1 << size {
				if isQuorum(a) && isQuorum(b) && a&b == 0 {
					t.Errorf("%03b and %03b are both quorums of %d", a, b, size)
				}
			}
		}
	}
}
