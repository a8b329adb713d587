package backend

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Each attempt at the last write has the SDK's retries. A store that fails
// quickly gets further attempts, at growing intervals, for this long.
const lastWriteWindow = 5 * time.Second

// checkpoint stores a copy of the live state, and returns its size. The writer
// calls it, or abandon once the writer has stopped, so calls do not overlap.
func (a *apply) checkpoint() (size int, err error) {
	if !a.walk.begun() {
		return 0, nil
	}
	var next snapshot
	var inFlight []statemgr.Operation
	err = background.Catch(func() (err error) {
		var state *states.State
		state, inFlight = a.walk.resumableState()
		next, err = a.remote.nextSnapshot(state, a.remote.latest().meta)
		return err
	})
	if err != nil {
		trace.Printf("checkpoint of %s: not encoded: %q", a.remote.name, err)
		a.checkpointFailed(err, nil)
		return 0, err
	}

	record := a.recordWith(inFlight)
	record.Open = true
	err = a.write("checkpoint", next, record)
	if err != nil {
		a.checkpointFailed(err, next.content)
	}
	return len(next.content), err
}

// checkpointFailed halts the apply if it must, keeps content in the rescue file,
// and warns. content is nil if the state could not be encoded.
func (a *apply) checkpointFailed(err error, content []byte) {
	advice := "The run goes on, and the save is tried again."
	if a.haltsOn(err) {
		a.halt(err)
		advice = "No further resource is started."
	}
	if content != nil {
		advice += " " + a.rescue.keep(content, err)
	}
	a.rescue.warnOnce(err, advice)
}

// recordWith returns the record for a write of this apply: its own operations in
// flight, and the interrupted creates of earlier runs that it has not imported.
func (a *apply) recordWith(inFlight []statemgr.Operation) statemgr.Record {
	earlier := a.remote.latest().record
	earlier.InFlight = nil // these are from this apply's previous checkpoint
	record := earlier.Inherit(a.imported)
	record.InFlight = inFlight
	return record
}

// write stores next with record, unless the apply has been overtaken. kind names
// the write in the log.
func (a *apply) write(kind string, next snapshot, record statemgr.Record) error {
	if reason := a.halted(); overtaken(reason) {
		return reason
	}
	err := background.Catch(func() error { return a.remote.write(console.Applying, next, record) })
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
		a.rescue.discard()
	}
	return err
}

// finish stores the apply's result. This last write follows the last checkpoint.
func (a *apply) finish(result *states.State) error {
	a.ended = true
	a.writer.Stop()
	next, err := a.remote.nextSnapshot(result, a.remote.latest().meta)
	if err != nil {
		return err
	}
	record := a.recordWith(a.walk.unknownOutcomes())
	deadline := time.Now().Add(lastWriteWindow)
	for pause := time.Second; ; pause *= 2 {
		err := a.write("last write", next, record)
		mayPass := errors.Is(err, storage.ErrUnreachable) && !superseded(err)
		if !mayPass || time.Until(deadline) < pause {
			return err
		}
		time.Sleep(pause)
	}
}

// abandon ends an apply whose result Terraform has not handed over. If the walk
// has begun it stores a last checkpoint. If not, it marks the run as finished.
func (a *apply) abandon() {
	a.ended = true
	a.halt(statemgr.ErrStopped)
	a.writer.Stop()
	if a.walk.begun() {
		_, _ = a.checkpoint() // it warns, and writes the rescue file if it can
		a.rescue.printUnsaved()
		return
	}
	fenced := a.remote.latest()
	record := fenced.record
	record.Open = false
	if err := a.write("last write", fenced, record); err != nil {
		a.remote.console.Warn("The run could not be marked as finished",
			fmt.Sprintf("%s\n\nNothing was changed, but the next run may call this one interrupted.", err))
	}
}
