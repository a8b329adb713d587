package backend

import (
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/terraform/internal/states"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Once a run is interrupted, a last write that is failing begins new tries only
// for interruptedRideOut. With the unlock's own few seconds, that fits the 7.5 s of
// GitHub Actions. A try under way also gets the time of an upload at 1 Mbit/s.
const (
	interruptedRideOut = 3 * time.Second
	slowUploadPerByte  = time.Second / 125_000
)

func interruptGrace(upload snapshot) time.Duration {
	return interruptedRideOut + time.Duration(len(upload.content))*slowUploadPerByte
}

// checkpoint stores a copy of the live state, and returns its size. The writer
// calls it, or abandon once the writer has stopped.
func (a *apply) checkpoint() (size int, err error) {
	return a.saveCheckpoint(a.synchronous && !a.failing.Load())
}

// saveCheckpoint is patient only if workers wait for it, and it is the first to meet an
// outage. Any other gives up at once: its writer tries again with a newer copy.
func (a *apply) saveCheckpoint(patient bool) (size int, err error) {
	a.saving.Lock()
	defer a.saving.Unlock()
	if !a.walk.begun() {
		return 0, nil
	}
	stored := a.remote.latest().meta
	var copied wholeCopy
	var next snapshot
	err = background.Catch(func() (err error) {
		copied = a.copyWhole(stored)
		next, err = a.remote.nextSnapshot(copied.state, copied.follows)
		return err
	})
	if err != nil {
		trace.Printf("checkpoint of %s: not encoded: %q", a.remote.name, err)
		a.checkpointFailed(err, nil, patient)
		return 0, err
	}

	record := a.openRecord(copied.inFlight)
	if patient && a.halted() == nil {
		err = a.rideOut(next, record, stored)
	} else {
		err = a.tryOnce(next, record)
	}
	if err == nil {
		a.rebase(copied, next.meta.Serial)
	}
	return len(next.content), err
}

// tryOnce writes a checkpoint, and gives up at the first sign of an outage.
func (a *apply) tryOnce(next snapshot, record statemgr.Record) error {
	wait := outageWait{
		interrupt: a.remote.console.Interrupt(),
		grace:     interruptGrace(next),
		begun:     a.failing.Load(),
		failed:    func() bool { return false },
	}
	err := wait.end(a.write("checkpoint", next, record, wait.watch))
	if err != nil {
		a.checkpointFailed(err, next.content, a.synchronous)
	}
	return err
}

// rideOut writes a checkpoint with all the store's patience, or until an interrupt.
// Running operations finish meanwhile, so each failed try renews the rescue file.
func (a *apply) rideOut(next snapshot, record statemgr.Record, stored tfstatemgr.SnapshotMeta) error {
	newest := func() []byte {
		var copied snapshot
		err := background.Catch(func() (err error) {
			c := a.copyWhole(stored)
			copied, err = encode(c.state, tfstatemgr.SnapshotMeta{Lineage: stored.Lineage, Serial: c.follows.Serial + 1})
			return err
		})
		if err != nil {
			return next.content
		}
		return copied.content
	}

	wait := outageWait{interrupt: a.remote.console.Interrupt(), failed: func() bool {
		a.failing.Store(true)
		a.rescue.keepMeanwhile(newest(), "A checkpoint is not saved yet, so new operations wait.")
		return true
	}}
	err := wait.end(a.write("checkpoint", next, record, wait.watch))
	if err != nil {
		a.checkpointFailed(err, newest(), true)
	}
	return err
}

// checkpointFailed keeps content in the rescue file, and tells the user what
// follows. content is nil if the state could not be encoded. awaited says that workers wait for it.
func (a *apply) checkpointFailed(err error, content []byte, awaited bool) {
	a.failing.Store(true)
	var outlook string
	switch {
	case a.halted() != nil:
		outlook = "No further resource is started."
	case superseded(err):
		outlook = "No resource is started while this run lacks the lock."
	case a.synchronous:
		outlook = "The save is tried again. Until it succeeds, each resource whose turn comes fails without being started."
	case awaited:
		outlook = "The save is tried again. Until it succeeds, each create whose turn comes fails without being started."
	default:
		outlook = "The run goes on, and the save is tried again."
	}
	a.rescue.checkpointFailed(content, err, outlook)
}

// recordWith returns the record for a write of this apply: its own operations in
// flight, and the interrupted creates of earlier runs that it has not imported.
func (a *apply) recordWith(inFlight []statemgr.Operation) statemgr.Record {
	record := a.inherited.Inherit(a.imported)
	record.InFlight = inFlight
	return record
}

// openRecord is recordWith for a checkpoint or the journal.
func (a *apply) openRecord(inFlight []statemgr.Operation) statemgr.Record {
	record := a.recordWith(inFlight)
	record.Open, record.Complete, record.Unlocked = true, a.inherited.Complete, a.inherited.Unlocked
	record.OpenedBy = a.inherited.OpenedBy
	return record
}

// write stores next with record, unless the apply has been overtaken. kind names
// the write in the log.
func (a *apply) write(kind string, next snapshot, record statemgr.Record, watch watcher) error {
	if reason := a.halted(); overtaken(reason) {
		return reason
	}
	err := background.Catch(func() error { return a.remote.write(console.Applying, next, record, watch) })
	outcome := "saved"
	if err != nil {
		outcome = fmt.Sprintf("failed: %q", err)
	}
	trace.Printf("%s of %s: serial %d, %d bytes, %d in flight: %s",
		kind, a.remote.name, next.meta.Serial, len(next.content), len(record.InFlight), outcome)

	if overtaken(err) {
		a.halt(err)
	}
	if err == nil {
		a.writer.Recovered()
		a.journal.recovered()
		a.failing.Store(false)
		a.rescue.discard()
	}
	return err
}

// finish stores the apply's result. This last write follows the last checkpoint.
func (a *apply) finish(result *states.State) error {
	a.ended = true
	a.stopWriting()
	next, err := a.remote.nextSnapshot(result, a.resultFollows())
	if err != nil {
		return err
	}
	record := a.recordWith(a.walk.unknownOutcomes())
	keep := sync.OnceFunc(func() { a.rescue.keepMeanwhile(next.content, "The result of this run is not saved yet.") })
	interrupt := a.remote.console.Interrupt()
	began := time.Now()
	wait := outageWait{
		interrupt: interrupt,
		grace:     interruptGrace(next),
		begun:     a.failing.Load(),
		failed: func() bool {
			keep()
			return interrupt.Err() == nil || time.Since(began) < interruptedRideOut
		},
	}
	if wait.begun {
		keep() // the file holds an older checkpoint, and a silent store takes long to fail
	}
	return wait.end(a.write("last write", next, record, wait.watch))
}

// abandon ends an apply whose result Terraform has not handed over. If the walk
// has begun it stores a last checkpoint. If not, it marks the run as finished.
func (a *apply) abandon() {
	a.ended = true
	a.halt(statemgr.ErrStopped)
	a.stopWriting()
	if a.walk.begun() {
		_, _ = a.checkpoint() // it warns, and writes the rescue file if it can
		a.rescue.printUnsaved()
		return
	}
	fenced := a.remote.latest()
	record := fenced.record
	record.Open, record.OpenedBy, record.Complete, record.Unlocked = false, nil, false, false
	if err := a.write("last write", fenced, record, unwatched); err != nil {
		a.remote.console.Warn("The run could not be marked as finished",
			message.Explain("Nothing was changed, but the next run may call this one interrupted.", err))
	}
}
