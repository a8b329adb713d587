package simulation

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
)

type verb string

const (
	reads   verb = "reads"
	fences  verb = "fences"
	writes  verb = "writes"
	deletes verb = "deletes"
)

// call is one operation on the state. Every write adds a resource of its own to
// what its process had, so a value shows all that it descends from.
type call struct {
	who  string
	verb verb
	// value is what was read or written, or what a deletion meant to remove.
	value string
	// done: the call succeeded. Any other may take effect at any later time, or never.
	done     bool
	from, to int64
	// standby: under S3 replication, a read gave the standby's copy.
	standby bool
	// inDigest: under S3 replication, a run's last write was done with no warning about the digest.
	inDigest bool
}

// register is the state as users should see it.
type register struct {
	value string
	// writer has fenced out all who wrote before it.
	writer string
	// retired lists the earlier writers.
	retired string
}

func extends(value, base string) bool {
	return base == noState || base == "" || value == base || strings.HasPrefix(value, base+" ")
}

// step returns what the register may be after c, which is nothing if c is illegal.
func (r register) step(c call) []register {
	if c.verb == reads {
		if c.value != r.value {
			return nil
		}
		return []register{r}
	}
	next := r
	if next.value = c.value; c.verb == deletes {
		next.value = noState
	}
	switch legal := extends(c.value, r.value); {
	case !c.done && legal:
		return []register{r, next}
	case !c.done:
		return []register{r}
	case !legal || slices.Contains(strings.Fields(r.retired), c.who):
		return nil
	}
	if c.who != r.writer {
		retired := append(strings.Fields(r.retired), r.writer)
		slices.Sort(retired)
		next.writer, next.retired = c.who, strings.Join(retired, " ")
	}
	return []register{next}
}

// linearizable reports whether the calls fit one order in which every read gives
// the latest write, every write extends the one before, and no run succeeds
// again once another has.
func linearizable(initial string, calls []call) bool {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{register{value: initial}} },
		Step: func(state, input, _ any) (next []any) {
			for _, r := range state.(register).step(input.(call)) {
				next = append(next, r)
			}
			return next
		},
	}
	var operations []porcupine.Operation
	for _, c := range calls {
		// A call that begins as another returns comes after it.
		op := porcupine.Operation{Input: c, Call: 2*c.from + 1, Return: max(2*c.to, 2*c.from+1)}
		if !c.done {
			op.Return = math.MaxInt64
		}
		// A failed write that no read shows can be taken to have had no effect.
		if c.done || c.verb == deletes || slices.ContainsFunc(calls, func(o call) bool { return o.verb == reads && o.value == c.value }) {
			operations = append(operations, op)
		}
	}
	return porcupine.CheckOperations(model.ToModel(), operations)
}

// lostWrite names a committed write that is in none of the survivors, and that
// nobody meant to delete.
func lostWrite(calls []call, survivors []string) error {
	for _, c := range calls {
		if c.verb == deletes {
			survivors = append(survivors, c.value)
		}
	}
	for _, c := range calls {
		if c.done && c.verb == writes && !slices.ContainsFunc(survivors, func(s string) bool { return extends(s, c.value) }) {
			return fmt.Errorf("%s committed [%s], and all that is left is %q", c.who, c.value, survivors)
		}
	}
	return nil
}

func TestLinearizableTellsGoodHistoriesFromBad(t *testing.T) {
	ok := func(who string, v verb, value string) call { return call{who: who, verb: v, value: value, done: true} }
	failed := func(who string, v verb, value string) call { return call{who: who, verb: v, value: value} }
	for name, test := range map[string]struct {
		calls []call
		want  bool
	}{
		"one run after another":          {[]call{ok("x", writes, "a"), ok("y", writes, "a b"), ok("r", reads, "a b")}, true},
		"a failed write that lands late": {[]call{failed("x", writes, "a"), ok("r", reads, noState), ok("r", reads, "a")}, true},
		"a deletion and a new life":      {[]call{ok("x", writes, "a"), ok("y", deletes, "a"), ok("z", writes, "b")}, true},
		"a stale read":                   {[]call{ok("x", writes, "a"), ok("x", writes, "a b"), ok("r", reads, "a")}, false},
		"a read that goes back":          {[]call{failed("x", writes, "a"), ok("r", reads, "a"), ok("r", reads, noState)}, false},
		"a lost update":                  {[]call{ok("x", writes, "a"), ok("y", writes, "b")}, false},
		"a write after the next fence":   {[]call{ok("x", fences, ""), ok("y", fences, ""), ok("x", writes, "a")}, false},
		"a state that comes back":        {[]call{ok("x", writes, "a"), ok("y", deletes, "a"), ok("r", reads, "a")}, false},
	} {
		for i := range test.calls {
			test.calls[i].from, test.calls[i].to = int64(i), int64(i+1)
		}
		if got := linearizable(noState, test.calls); got != test.want {
			t.Errorf("%s: linearizable = %t", name, got)
		}
	}
}
