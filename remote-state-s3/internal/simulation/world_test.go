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
	// stock: some processes are stock Terraform, which waives the same as a failover.
	stock bool
	// relisting: the state exists, and an operator changes its bucket list to and fro.
	relisting bool
	// needsState: the state exists, since none can be created while the primary is out.
	needsState bool
	// copiedByS3: replication_mode is "s3", with a global table.
	copiedByS3 bool
	// faults, if not nil, takes the place of the storm, and every run must get through
	// them. All processes of a seed then take the same layout.
	faults func(*world)
}

var (
	usual      = []command{apply, apply, apply, forcedApply, forcedApply, unlockedApply, unlockedApply, plan, repair("")}
	three      = scenario{name: "three buckets", layouts: []string{"ABC"}, commands: usual, mishaps: allMishaps}
	lockedOnly = []command{apply, apply, apply, plan, repair("")}
	// With these, no write lands after its run has lost the lock.
	punctual = except(landsLate, pause, grey)
	deleting = []command{apply, apply, forcedApply, unlockedApply, deletion, deletion, forcedDeletion, plan}
)

func except(some ...mishap) []mishap {
	return slices.DeleteFunc(slices.Clone(allMishaps), func(m mishap) bool { return slices.Contains(some, m) })
}

// A seed's scenario is this table's entry at the seed modulo its length.
var scenarios = []scenario{
	three, three, three, three,
	{name: "three buckets and a table", layouts: []string{"ABCT"}, commands: usual, mishaps: allMishaps},
	{name: "two buckets", layouts: []string{"AB"}, commands: usual, mishaps: allMishaps},
	{name: "two buckets with failovers", layouts: []string{"AB"}, commands: usual, mishaps: allMishaps, failover: true},
	{name: "stock writes too", layouts: []string{"ABC"}, commands: append([]command{stockApply, stockApply}, lockedOnly...), mishaps: allMishaps, stock: true, needsState: true},
	{name: "one bucket and a table", layouts: []string{"AT"}, commands: usual, mishaps: allMishaps},
	{name: "a third bucket is added", layouts: []string{"AB", "ABC"}, commands: usual, mishaps: allMishaps},
	{name: "buckets are replaced", layouts: []string{"ABC", "BCD", "ABD"}, commands: append([]command{repair(""), repair(""), repair("")}, usual...), mishaps: allMishaps, relisting: true},
	{name: "deletions", layouts: []string{"ABC"}, commands: deleting, mishaps: allMishaps},
	// The primary of two takes a state's first write for a new state, if that is late by two deletions.
	{name: "deletions with two buckets", layouts: []string{"AB"}, commands: deleting, mishaps: except(landsLate)},
	{name: "S3 replication", layouts: []string{"ABT"}, commands: usual, mishaps: allMishaps, copiedByS3: true},
	{name: "S3 replication with failovers", layouts: []string{"ABT"}, commands: lockedOnly, mishaps: punctual, copiedByS3: true, failover: true},
	{name: "blips", layouts: []string{"A", "AT", "AB", "ABT", "ABC", "ABCT"}, faults: (*world).blips},
	{name: "blips under S3 replication", layouts: []string{"ABT"}, faults: (*world).blips, copiedByS3: true},
	{name: "a bad minority", layouts: []string{"AB", "ABC", "ABC", "ABCT"}, faults: (*world).badMinority, needsState: true},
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
	stockAdopted     = "seeds that built on a write by stock"
	forks            = "forks"
	namesCleared     = "names cleared after a failover"
	lossesAccepted   = "standbys kept by a repair"
)

type tally map[string]int

// The ways in which a seed can fail.
var (
	errOrder    = errors.New("the history is not linearizable")
	errLost     = errors.New("a committed write is lost")
	errRecovery = errors.New("the state did not recover")
	errStale    = errors.New("a finished run's work was missed")
	errProgress = errors.New("a run did not get through")
	errPanic    = errors.New("a command panicked")
)

// world is one seed's simulation.
type world struct {
	scenario
	*cloud
	*network
	initial string
	// pace is the longest that a process waits to start, or thinks between calls.
	pace time.Duration
	// attempts is every process's max_retries.
	attempts int
	// storming is false before and after the faults, where all goes well.
	storming bool
	// bad is the bucket that is bad for good, if any.
	bad string
	// journaling: the runs keep journals.
	journaling bool
	// The fields below are guarded by the network's mutex.
	calls    []call
	failures []error
	// acknowledged has the appends, shown the verified reads, and dismissed what an operator has removed.
	acknowledged, shown, dismissed []sighting
}

// fail makes err, unless it is nil, a failure of the seed.
func (w *world) fail(kind, err error) {
	if err == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = append(w.failures, fmt.Errorf("%w: %w", kind, err))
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
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
			w.fail(errPanic, err)
		}
	}()
	return do()
}

// simulate plays a seed, and says which promises it saw broken.
func simulate(t *testing.T, seed uint64) (w *world, err error) {
	synctest.Test(t, func(*testing.T) {
		w = &world{scenario: scenarioOf(seed), cloud: newCloud(), network: newNetwork(rand.New(rand.NewPCG(seed, 0))), initial: noState}
		w.pace = []time.Duration{shortTimeout / 2, shortTimeout, shortLease / 2}[w.rand.IntN(3)]
		// With one attempt a fault ends a call at once, which leaves more behind for others to meet.
		w.attempts = []int{0, 1, 1, 2}[w.rand.IntN(4)]
		w.journaling = w.rand.IntN(2) == 0
		faults := (*world).storm
		if w.faults != nil {
			faults, w.attempts = w.faults, defaultAttempts
			w.layouts = []string{w.layouts[w.rand.IntN(len(w.layouts))]}
		}
		if w.copiedByS3 {
			w.copyByS3()
		}
		if err = w.prepare(); err == nil {
			w.storming = true
			faults(w)
			err = w.recover()
		}
		time.Sleep(time.Hour) // lets what is left of the dead processes end
	})
	w.fail(errRecovery, err)
	w.check()
	return w, errors.Join(w.failures...)
}

func (w *world) dice() *rand.Rand { return rand.New(rand.NewPCG(w.rand.Uint64(), 0)) }

// calmly runs one process, alone and with no mishap.
func (w *world) calmly(name, layout string, do command) (err error) {
	w.storming, w.rate, w.downUntil, w.spells = false, 0, map[string]time.Time{}, nil
	dice := w.dice()
	w.run(func() { err = w.execute(name, layout, dice, do) })
	return err
}

// prepare starts from no state, a stock state or a replicated one.
func (w *world) prepare() error {
	switch start := w.rand.IntN(4); {
	case start > 1 || w.relisting || w.needsState:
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
	w.run(w.lane("x", 2, w.commands), w.lane("y", 2, w.commands), w.lane("z", 2, w.commands), w.lane("r", 8, []command{look}))
}

// lane is a pipeline, which runs one process after another.
func (w *world) lane(name string, processes int, commands []command) func() {
	dice := w.dice()
	return func() {
		for i := range processes {
			time.Sleep(time.Duration(dice.Int64N(int64(w.pace))))
			layout, do := w.layouts[dice.IntN(len(w.layouts))], commands[dice.IntN(len(commands))]
			_ = w.execute(fmt.Sprint(name, i+1), layout, dice, do) // the history has what counts
		}
	}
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
	last := locking(false, catchUp)
	if w.copiedByS3 {
		last = apply // only a write sends a standby the state again
		if w.failover {
			last = locking(false, applyAfterFailover)
		}
	}
	err := w.calmly("last", layout, last)
	if w.failover && w.copiedByS3 && errors.Is(err, problem.DigestMismatch) {
		// A late copy has replaced the newest state in both buckets. The operator accepts the loss.
		w.count(lossesAccepted)
		defer func(before []call) { w.calls = before }(w.calls) // later reads rightly lack that state
		err = w.calmly("repair", layout, repair("A"))
	}
	if (w.failover || w.stock) && errors.Is(err, problem.Forked) {
		w.count(forks)
		err = w.calmly("repair", layout, repair([]string{"A", "B"}[w.rand.IntN(2)]))
	}
	if err != nil {
		return err
	}
	return w.calmly("status", layout, checkHealth)
}

func (w *world) check() {
	w.checkJournal()
	if w.copiedByS3 {
		w.fail(errStale, staleCall(w.calls))
		if w.failover {
			return // a failover may lack any checkpoint that S3 had not delivered
		}
	}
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
	ordered := slices.DeleteFunc(slices.Clone(w.calls), func(c call) bool { return c.standby })
	if w.stock && slices.ContainsFunc(w.calls, builtOnStock) {
		w.count(stockAdopted)
	}
	if w.failover || w.stock {
		survivors = append(survivors, asides...)
	} else if !linearizable(w.initial, ordered) {
		w.failures = append(w.failures, errOrder)
	}
	w.fail(errLost, lostWrite(w.calls, survivors))
}
