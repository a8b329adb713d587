package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// scenario is a set-up, and what may happen in it.
type scenario struct {
	name string
	// Each process takes one of layouts. The last is the one that stays.
	layouts  []string
	commands []command
	mishaps  []mishap
	// failover: most processes have TF_S3_FAILOVER, which waives the order of
	// reads and writes, but not that every committed write is kept somewhere.
	failover bool
	// relisting: the state exists, and an operator changes its bucket list to and fro.
	relisting bool
}

var (
	usual    = []command{apply, apply, apply, forcedApply, forcedApply, unlockedApply, unlockedApply, plan, repair("")}
	three    = scenario{name: "three buckets", layouts: []string{"ABC"}, commands: usual, mishaps: allMishaps}
	deleting = []command{apply, apply, forcedApply, unlockedApply, deletion, deletion, forcedDeletion, plan}
)

// A seed's scenario is this table's entry at the seed modulo its length.
var scenarios = []scenario{
	three, three, three, three, three,
	{name: "three buckets and a table", layouts: []string{"ABCT"}, commands: usual, mishaps: allMishaps},
	{name: "two buckets", layouts: []string{"AB"}, commands: usual, mishaps: allMishaps},
	{name: "two buckets with failovers", layouts: []string{"AB"}, commands: usual, mishaps: allMishaps, failover: true},
	{name: "one bucket and a table", layouts: []string{"AT"}, commands: usual, mishaps: allMishaps},
	{name: "a third bucket is added", layouts: []string{"AB", "ABC"}, commands: usual, mishaps: allMishaps},
	{name: "buckets are replaced", layouts: []string{"ABC", "BCD", "ABD"}, commands: append([]command{repair(""), repair(""), repair("")}, usual...), mishaps: allMishaps, relisting: true},
	{name: "deletions", layouts: []string{"ABC"}, commands: deleting, mishaps: allMishaps},
	{name: "deletions with two buckets", layouts: []string{"AB"}, commands: deleting, mishaps: allMishaps},
}

func scenarioOf(seed uint64) scenario { return scenarios[seed%uint64(len(scenarios))] }

// The counts that show whether a simulation did anything. Each mishap has one too.
const (
	appliesBegun     = "applies begun"
	appliesCommitted = "applies committed"
	verifiedReads    = "verified reads"
	unverifiedReads  = "unverified reads"
	overtakenWrites  = "writes refused as overtaken"
	forcedUnlocks    = "force-unlocks"
	setAside         = "versions set aside"
	forks            = "forks"
)

type tally map[string]int

// The ways in which a seed can fail.
var (
	errOrder    = errors.New("the history is not linearizable")
	errLost     = errors.New("a committed write is lost")
	errRecovery = errors.New("the state did not recover")
)

// world is one seed's simulation.
type world struct {
	scenario
	*cloud
	*network
	initial string
	// pace is the longest that a process waits to start, or thinks between calls.
	pace time.Duration
	// calls and panics are guarded by the network's mutex.
	calls  []call
	panics []error
}

func (w *world) record(began time.Time, c call) {
	c.from, c.to = int64(began.Sub(w.began)), int64(time.Since(w.began))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, c)
}

// survive runs a process's command, and turns a panic into a failure of the seed.
func (w *world) survive(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			w.mu.Lock()
			defer w.mu.Unlock()
			w.panics = append(w.panics, err)
		}
	}()
	return do()
}

// simulate plays a seed, and says which promises it saw broken.
func simulate(t *testing.T, seed uint64) (w *world, err error) {
	synctest.Test(t, func(*testing.T) {
		w = &world{scenario: scenarioOf(seed), cloud: newCloud(), network: newNetwork(rand.New(rand.NewPCG(seed, 0))), initial: noState}
		w.pace = []time.Duration{shortTimeout / 2, shortTimeout, shortLease / 2}[w.rand.IntN(3)]
		if err = w.prepare(); err == nil {
			w.storm()
			err = w.recover()
		}
		time.Sleep(time.Hour) // lets what is left of the dead processes end
	})
	if err != nil {
		err = fmt.Errorf("%w: %v", errRecovery, err)
	}
	return w, errors.Join(w.check(), err, errors.Join(w.panics...))
}

func (w *world) stormy() bool { return w.rate > 0 }

func (w *world) dice() *rand.Rand { return rand.New(rand.NewPCG(w.rand.Uint64(), 0)) }

// calmly runs one process, alone and with no mishap.
func (w *world) calmly(name, layout string, do command) (err error) {
	w.rate, w.downUntil = 0, map[string]time.Time{}
	dice := w.dice()
	w.run(func() { err = w.execute(name, layout, dice, do) })
	return err
}

// prepare starts from no state, a stock state or a replicated one.
func (w *world) prepare() error {
	switch start := w.rand.IntN(4); {
	case start > 1 || w.relisting:
		return w.calmly("first", w.layouts[0], apply)
	case start == 1:
		w.initial = "stock"
		_, err := w.buckets["A"].Put(context.Background(), key, storage.Put{Body: [][]byte{stateOf(w.initial).encode()}})
		return err
	}
	return nil
}

// storm runs three pipelines and a reader at once. Each seed has its own
// selection of mishaps, since some faults show only where others are absent.
func (w *world) storm() {
	w.network.mishaps = slices.DeleteFunc(slices.Clone(w.scenario.mishaps), func(mishap) bool { return w.rand.IntN(3) == 0 })
	w.network.mishaps = append(w.network.mishaps, slowRequest)
	w.rate = []float64{0.01, 0.03, 0.08}[w.rand.IntN(3)]
	lane := func(name string, processes int, commands []command) func() {
		dice := w.dice()
		return func() {
			for i := range processes {
				time.Sleep(time.Duration(dice.Int64N(int64(w.pace))))
				layout, do := w.layouts[dice.IntN(len(w.layouts))], commands[dice.IntN(len(commands))]
				_ = w.execute(fmt.Sprint(name, i+1), layout, dice, do) // the history has what counts
			}
		}
	}
	w.run(lane("x", 2, w.commands), lane("y", 2, w.commands), lane("z", 2, w.commands), lane("r", 8, []command{look}))
}

// recover expects that one apply brings every bucket up to date. Only what an
// operator has done may need a repair first.
func (w *world) recover() error {
	layout := w.layouts[len(w.layouts)-1]
	if w.relisting {
		if err := w.calmly("repair", layout, repair("")); err != nil {
			return err
		}
	}
	err := w.calmly("last", layout, locking(false, catchUp))
	if w.failover && errors.Is(err, problem.Forked) {
		w.count(forks)
		err = w.calmly("repair", layout, repair([]string{"A", "B"}[w.rand.IntN(2)]))
	}
	if err != nil {
		return err
	}
	return w.calmly("status", layout, checkHealth)
}

func (w *world) check() error {
	var survivors, asides []string
	for name := range w.buckets {
		for _, s := range w.asides(name) {
			w.count(setAside)
			asides = append(asides, s.String())
		}
	}
	if doc := w.stored("A"); doc != nil {
		survivors = append(survivors, decode(doc.Content).String())
	}
	var errs []error
	if w.failover {
		survivors = append(survivors, asides...)
	} else if !linearizable(w.initial, w.calls) {
		errs = append(errs, errOrder)
	}
	if err := lostWrite(w.calls, survivors); err != nil {
		errs = append(errs, fmt.Errorf("%w: %v", errLost, err))
	}
	return errors.Join(errs...)
}
