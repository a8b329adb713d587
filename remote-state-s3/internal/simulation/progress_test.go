package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// The progress scenarios have the backend's default settings, and only faults
// that the store promises to ride out.
const (
	defaultAttempts = 5
	// A blip is shorter than the 10 s that the start of a command rides out.
	longestBlip = 9 * time.Second
	// minorityCost is the most that one bad bucket may add to a run, however bad it is, besides replicaCost.
	minorityCost = 3 * failoverTimeout
	// maxRereads is how often a read beside a running apply may ask for the state again.
	maxRereads = 5
	// healthyRun is more than the requests of a run take when all is well.
	healthyRun = 2 * time.Second
)

const finishedRuns = "runs that finished through a fault"

var patientCommands = []command{apply, apply, apply, plan}

// blips runs two pipelines and a reader, and makes stores bad for a moment as they work.
func (w *world) blips() {
	w.pace = []time.Duration{time.Second, 5 * time.Second, lease / 2}[w.rand.IntN(3)]
	// Blips are so far apart that no call meets two.
	at := w.upTo(2 * w.pace)
	for range 3 {
		w.after(at, func() {
			stores := everything
			if w.rand.IntN(3) == 0 {
				stores = w.anyOf(w.layouts[0])
			}
			w.afflict(w.anyAilment(), stores, w.upTo(longestBlip/2), w.upTo(longestBlip))
		})
		at += 5*longestBlip + w.upTo(w.pace)
	}
	w.run(w.lane("x", 3, patientCommands), w.lane("y", 1, patientCommands), w.lane("r", 3, []command{look}))
}

// badMinority runs one pipeline and a reader beside a bucket that no quorum
// needs, and that is bad from some moment on.
func (w *world) badMinority() {
	w.pace = []time.Duration{time.Second, 5 * time.Second}[w.rand.IntN(2)]
	w.bad = "B"
	if w.hasThreeBuckets() {
		w.bad = w.anyOf("ABC")
	}
	ailments := slices.DeleteFunc(slices.Clone(allAilments), func(a ailment) bool { return a == slowUplink })
	a := ailments[w.rand.IntN(len(ailments))]
	by := w.upTo([]time.Duration{failoverTimeout, time.Minute}[w.rand.IntN(2)])
	w.after(w.upTo(2*w.pace), func() { w.afflict(a, w.bad, by, time.Hour) })
	w.run(w.lane("x", 3, patientCommands), w.lane("r", 3, []command{look}))
}

func (w *world) anyOf(letters string) string { return string(letters[w.rand.IntN(len(letters))]) }

// expectProgress is called as a process starts. It returns the check for when the
// process has ended: it has finished or was locked out, has left no lock, and has
// not waited long for a bad minority.
func (p *process) expectProgress() func(outcome error) error {
	began := time.Now()
	// afflicted reports whether any of the stores has been bad since the process began.
	afflicted := func(stores string) bool {
		return slices.ContainsFunc(p.spells, func(s spell) bool { return s.until.After(began) && strings.ContainsAny(s.stores, stores) })
	}
	return func(outcome error) error {
		_, lockedOut := errors.AsType[*remotestate.LockedError](outcome)
		waited, locks := time.Since(began)-p.thought, p.locksLeft()
		// A bad bucket that no quorum needs is not waited for, and may miss the release.
		excused := len(locks) == 1 && afflicted(locks) && (locks == "B" || p.hasThreeBuckets() && locks != tableName)
		switch {
		case outcome != nil && (!lockedOut || p.bad != ""):
			return fmt.Errorf("%s failed: %w", p.name, outcome)
		case locks != "" && !excused:
			return fmt.Errorf("%s left its lock in %s", p.name, locks)
		case p.bad != "" && waited > healthyRun+minorityCost+p.replicaCost():
			return fmt.Errorf("%s waited %s with only bucket %s bad", p.name, waited, p.bad)
		}
		if outcome == nil && afflicted(everything) {
			p.count(finishedRuns)
		}
		return nil
	}
}

// replicaCost is what the replica of two may add on top, if it is slow but answers in time. A failover
// has nothing else, so each checkpoint and append waits for it, and so does each repetition of a read.
func (p *process) replicaCost() (cost time.Duration) {
	if p.hasThreeBuckets() || len(p.spells) == 0 {
		return 0
	}
	// slack is more than a quorum takes, which is part of a grace.
	const slack = 100 * time.Millisecond
	s := p.spells[0]
	rereads := min(max(0, p.stateReads.Load()-1), maxRereads)
	if (s.ailment == lag || s.ailment == trickleUp) && s.by <= failoverTimeout/3+slack {
		cost += time.Duration(p.saves) * s.by
	}
	if (s.ailment == lag || s.ailment == trickleDown) && s.by <= failoverTimeout {
		cost += time.Duration(rereads) * s.by
	}
	// A lag also holds up the journal, which is read anew at every second repetition.
	if s.ailment == lag && s.by <= failoverTimeout {
		cost += time.Duration(rereads/2) * s.by
	}
	return cost
}

// countingReads counts the process's reads of the primary's state on their way to next.
func (p *process) countingReads(next memstore.Hook) memstore.Hook {
	return func(ctx context.Context, call memstore.Call, commit func() error) error {
		if call.Op == memstore.Get && call.Key == key && call.Store == "A" {
			p.stateReads.Add(1)
		}
		return next(ctx, call, commit)
	}
}

func (w *world) hasThreeBuckets() bool { return strings.Contains(w.layouts[0], "C") }

// lockFile returns the text of a bucket's lock file, or "".
func (c *cloud) lockFile(bucket string) string {
	file, err := c.buckets[bucket].Get(context.Background(), key+".tflock", storage.GetOptions{})
	if err != nil {
		return ""
	}
	return string(file.Body)
}

// locksLeft has a letter for each store that holds the process's lock.
func (p *process) locksLeft() (stores string) {
	id := fmt.Sprintf(`"ID":%q`, p.name)
	for _, bucket := range []string{"A", "B", "C"} {
		if strings.Contains(p.lockFile(bucket), id) {
			stores += bucket
		}
	}
	if item, _ := p.table.Get(context.Background(), "A/"+key); strings.Contains(item["Info"], id) {
		stores += tableName
	}
	return stores
}
