//go:build speedups

package speedups

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

const defaultSeeds = 20

var (
	firstSeed = flag.Int("seed", 1, "the first seed")
	seeds     = flag.Int("seeds", defaultSeeds, "how many seeds to run")
)

// written are the features that the generator notes.
var written = []string{
	"count", "for_each", "depends_on", "count on a module", "for_each on a module", "depends_on on a module", "nested module",
	"whole", "splat", "fixed instance", "[count.index]", "[each.key]", "whole of a module", "fixed instance of a module",
	"local", "sensitive", "conditions", "check", "external provider", "grow", "shrink", "shrink to zero", "switch of repetition",
	"moved resource", "moved instance", "moved module", "removed block", "create_before_destroy unset",
	"-target", "-replace", "-refresh-only", "-destroy",
}

// planned are the features that show in a plan, and the text by which they do.
var planned = map[string]string{
	"update":                 `"actions":["update"]`,
	"replace, destroy first": `"actions":["delete","create"]`,
	"replace, create first":  `"actions":["create","delete"]`,
	"forget":                 `"actions":["forget"]`,
	"read at apply":          `"actions":["read"]`,
	"move":                   `"previous_address"`,
	"deposed":                `"deposed"`,
	"tainted":                `"replace_because_tainted"`,
	"replace_triggered_by":   `"replace_by_triggers"`,
	"triggers_replace":       `"replace_because_cannot_update"`,
	"replace by request":     `"replace_by_request"`,
	"orphan resource":        `"delete_because_no_resource_config"`,
	"orphan module instance": `"delete_because_no_module"`,
	"orphan index":           `"delete_because_count_index"`,
	"orphan key":             `"delete_because_each_key"`,
	"dozens of indexes":      `"index":24`,
	"dozens of keys":         `"index":"k24"`,
}

// A tally counts what the histories exercised.
type tally struct {
	sync.Mutex
	seeds, steps, applied, unsteady, planEdges, applyEdges, orderedPairs int
	features                                                             map[string]int
}

func (c *tally) count(s step, o *outcome, orderedPairs, unsteady int) {
	c.Lock()
	defer c.Unlock()
	c.steps++
	c.unsteady += unsteady
	c.orderedPairs += orderedPairs
	c.planEdges += len(edge.FindAllString(o.planGraph.Stdout, -1))
	c.applyEdges += len(edge.FindAllString(o.applyGraph.Stdout, -1))
	if !o.applied() {
		return
	}
	c.applied++
	features := maps.Clone(s.features)
	for _, option := range s.options {
		name, _, _ := strings.Cut(option, "=")
		features.add(name)
	}
	for name, text := range planned {
		if strings.Contains(o.shown.Stdout, text) {
			features.add(name)
		}
	}
	for name := range features {
		c.features[name]++
	}
}

func (c *tally) check(t *testing.T) {
	t.Logf("%d of %d steps applied. Compared %d edges of plan graphs, %d of apply graphs, and the order of %d pairs of changes.\nSteps by feature: %v",
		c.applied, c.steps, c.planEdges, c.applyEdges, c.orderedPairs, c.features)
	if c.seeds < defaultSeeds || t.Failed() {
		return
	}
	if c.applied*3 < c.steps*2 {
		t.Error("fewer than two thirds of the steps applied")
	}
	if c.unsteady*20 > c.steps {
		t.Errorf("the plain binary disagreed with itself %d times, which leaves too much uncompared", c.unsteady)
	}
	if min(c.planEdges, c.applyEdges, c.orderedPairs) < c.steps {
		t.Error("too few edges or changes were recognized: has Terraform's output changed?")
	}
	for _, name := range slices.AppendSeq(slices.Clone(written), maps.Keys(planned)) {
		if c.features[name] == 0 {
			t.Errorf("no step that applied had the feature %q", name)
		}
	}
}

func TestSpeedUpsChangeNothing(t *testing.T) {
	plain := os.Getenv("S3HA_TERRAFORM_PLAIN")
	if plain == "" || *seeds < 1 {
		t.Fatal("this needs S3HA_TERRAFORM_PLAIN and at least one seed: run `make test-speed-ups`")
	}
	counts := &tally{features: map[string]int{}}
	t.Cleanup(func() { counts.check(t) })
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			counts.seeds++
			t.Parallel()
			runHistory(t, seed, plain, counts)
		})
	}
}

func runHistory(t *testing.T, seed int, plainBinary string, counts *tally) {
	r, err := rig.New(1)
	if err != nil {
		t.Fatal(err)
	}
	f := newFolder(t, r)
	defer func() { f.must(r.Close()) }()
	var before world
	var current string
	defer func() {
		if t.Failed() {
			t.Logf("Replay with: make test-speed-ups SEED=%d SEEDS=1\n%s", seed, current)
		}
	}()
	for i, s := range history(seed) {
		current = fmt.Sprintf("Step %d: terraform plan %s\n%s", i, strings.Join(s.options, " "), listing(s.files))
		f.restore(before)
		f.write(s.files)
		_, err := f.dir.Do(t.Context(), "init")
		f.must(err)

		plain, quick := f.plan(plainBinary, "plain.tfplan", s), f.plan(r.Terraform, "quick.tfplan", s)
		forPlain, forQuick := plain.planFile, quick.planFile
		if (seed+i)%2 == 0 {
			forPlain, forQuick = forQuick, forPlain
		}
		f.apply(plain, forPlain, before)
		f.apply(quick, forQuick, before)

		want, got := f.aspects(plain, before), f.aspects(quick, before)
		unsteady := 0
		for j := range want {
			if slices.Equal(want[j].lines, got[j].lines) {
				continue
			}
			difference := fmt.Sprintf("%s (-plain +quick):\n%s", want[j].name, cmp.Diff(want[j].lines, got[j].lines))
			if f.steady(plainBinary, forPlain, s, before, want[j]) {
				t.Fatalf("step %d: the binaries differ in %s", i, difference)
			}
			unsteady++
			t.Logf("step %d %q: the plain binary disagrees with itself on %s", i, s.options, difference)
			// The later aspects follow from this one.
			break
		}
		early, pairs := parseGraph(plain.applyGraph.Stdout).checkOrder(f.messages(quick.apply))
		if len(early) > 0 && unsteady == 0 {
			t.Fatalf("step %d: the quick binary broke the plain one's order:\n%s", i, strings.Join(early, "\n"))
		}
		counts.count(s, plain, pairs, unsteady)
		if !plain.applied() {
			t.Logf("step %d %q failed in both: %s", i, s.options, firstError(plain))
		}
		before = plain.after
	}
}

// steady repeats a step, and reports whether one aspect comes out as it did every time.
func (f folder) steady(binary, planFile string, s step, before world, first aspect) bool {
	const repeats = 12
	for range repeats {
		f.restore(before)
		again := f.plan(binary, "again.tfplan", s)
		f.apply(again, planFile, before)
		for _, a := range f.aspects(again, before) {
			if a.name == first.name && !slices.Equal(a.lines, first.lines) {
				return false
			}
		}
	}
	return true
}

func firstError(o *outcome) string {
	_, rest, _ := strings.Cut(o.plan.Stdout+o.apply.Stdout, `"@message":"Error: `)
	summary, _, _ := strings.Cut(rest, `","`)
	return fmt.Sprintf("%.100s", summary+o.plan.Stderr+o.apply.Stderr)
}

func listing(files map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "-- %s --\n%s", name, files[name])
	}
	return text.String()
}
