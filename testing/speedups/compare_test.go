package speedups

import (
	"slices"
	"strings"
	"testing"
)

func TestStatesDifferInAllButWhatIsRandom(t *testing.T) {
	const (
		kept  = "00000000-0000-0000-0000-000000000000"
		one   = "11111111-1111-1111-1111-111111111111"
		two   = "22222222-2222-2222-2222-222222222222"
		three = "33333333-3333-3333-3333-333333333333"
		state = `{"lineage": "x", "outputs": {"o": {"value": ["` + one + `", "last"]}}, "resources": [{"name": "a", "instances": [
{"index_key": 0, "attributes": {"id": "` + one + `"}, "dependencies": ["b", "c"], "create_before_destroy": true},
{"index_key": 1, "attributes": {"id": "` + two + `"}},
{"index_key": 1, "deposed": "0123abcd", "attributes": {"id": "` + kept + `"}}]}]}`
	)
	normal := func(text string) []string {
		n, err := newNormalizer(kept, text)
		if err != nil {
			t.Fatal(err)
		}
		lines, err := n.document(text)
		if err != nil {
			t.Fatal(err)
		}
		return lines
	}
	for _, test := range []struct {
		old, new string
		equal    bool
	}{
		{`"x"`, `"y"`, true},
		{one, three, true},
		{"0123abcd", "4567cdef", true},
		{kept, three, false},
		{`["` + one, `["` + two, false},
		{`"` + one + `", "last"`, `"last", "` + one + `"`, false},
		{`"b", `, "", false},
		{`, "create_before_destroy": true`, "", false},
		{`"deposed": "0123abcd", `, "", false},
	} {
		if got := slices.Equal(normal(state), normal(strings.ReplaceAll(state, test.old, test.new))); got != test.equal {
			t.Errorf("with %q for %q, equal is %t", test.new, test.old, got)
		}
	}
}

func TestAnEarlyChangeIsFound(t *testing.T) {
	g := parseGraph(`
		"[root] b[\"k\"] (destroy)" -> "[root] local.x (expand)"
		"[root] local.x (expand)" -> "[root] a"
`)
	const (
		startA = `{"type": "apply_start", "hook": {"action": "create", "resource": {"addr": "a"}}}` + "\n"
		endA   = `{"type": "apply_complete", "hook": {"action": "create", "resource": {"addr": "a"}}}` + "\n"
		startB = `{"type": "apply_start", "hook": {"action": "delete", "resource": {"addr": "b[\"k\"]"}}}` + "\n"
	)
	for stdout, want := range map[string]int{startA + endA + startB: 0, startA + startB + endA: 1, startB + startA + endA: 1} {
		messages, err := parseMessages(stdout)
		if err != nil {
			t.Fatal(err)
		}
		if early, pairs := g.checkOrder(messages); len(early) != want || pairs != 1 {
			t.Errorf("found %q in %d pairs of\n%s", early, pairs, stdout)
		}
	}
}
