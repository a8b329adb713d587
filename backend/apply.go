package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/internal/providers"
	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/s3ha/internal/author"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// apply owns one apply, from its fence to its last write: the checkpoint writer,
// the journal, the rescue file, and the reason to halt. Manager and Hook forward to it.
//
// This file decides whether work may start. checkpoints.go and journal.go have the writes.
type apply struct {
	remote *remoteState
	walk   *walk
	writer *statemgr.Writer
	rescue *rescue
	// journal is nil if the apply keeps none.
	journal *journal
	serials serials
	// inherited is the record that the fence has stored.
	inherited statemgr.Record
	// saving is held for the whole of each checkpoint.
	saving sync.Mutex
	// synchronous is set if each worker waits for the checkpoint of its change.
	synchronous bool
	// imported reports whether this run has imported an object to address.
	imported func(address string) bool

	// ended is set by finish and abandon. Manager.mu guards it.
	ended bool

	// failing is set from a failed try at a save until a save succeeds.
	failing atomic.Bool
	// leaseTurn lets one worker at a time wait for a lapsed lease, so that only one says so.
	leaseTurn sync.Mutex

	// mu guards haltReason. No other lock is taken under it.
	mu sync.Mutex
	// haltReason is why no operation may ever start again: the apply is overtaken
	// or abandoned. Whether the lock is lost is asked of the store at each start.
	haltReason error
}

// applyOptions is what an apply needs from its manager.
type applyOptions struct {
	author  *author.Author
	remote  *remoteState
	rescue  *rescue
	policy  statemgr.Policy
	journal bool
	// unlocked: a lock is configured, and this run has not taken it.
	unlocked bool
	imported func(address string) bool
}

// startApply fences the state and starts the checkpoint writer.
func startApply(plan *plans.Plan, config *configs.Config, opts applyOptions) (*apply, error) {
	if err := opts.remote.readOnce(); err != nil {
		return nil, err
	}
	changes, creates := outward(plan, config)
	var journaled bool
	var err error
	if opts.journal && changes && !opts.policy.Synchronous() {
		journaled, err = opts.remote.openJournal()
	}
	// The fence stores no import yet, so every interrupted create stays on record.
	earlier := opts.remote.latest().record
	record := earlier.Inherit(noneImported)
	record.Open, record.OpenedBy, record.Unlocked = true, opts.author, opts.unlocked
	record.Complete = (journaled || opts.policy.Synchronous() || !creates) && (earlier.Complete || !earlier.Open)
	if err == nil {
		err = opts.remote.fence(record)
	}
	if err != nil {
		return nil, message.Ordered(fmt.Errorf("%w\n\nNo resource was changed", err))
	}

	fenced := opts.remote.latest()
	trace.Printf("apply started: %s is fenced at serial %d", opts.remote.name, fenced.meta.Serial)
	a := &apply{
		remote:      opts.remote,
		walk:        &walk{config: config, prior: plan.PriorState, outputs: fenced.state.RootOutputValues, changed: rearranged(plan)},
		serials:     serials{stored: fenced.meta.Serial, checkpoint: fenced.meta.Serial},
		inherited:   record,
		rescue:      opts.rescue,
		synchronous: opts.policy.Synchronous(),
		imported:    opts.imported,
	}
	a.writer = statemgr.Start(opts.policy, len(fenced.content), a.checkpoint)
	if journaled {
		a.startJournal()
	}
	return a, nil
}

// stopWriting waits for the checkpoint and the journal write in progress, and starts no other.
func (a *apply) stopWriting() {
	a.journal.stop()
	a.writer.Stop()
}

// running reports whether the last write is still to come. a may be nil.
func (a *apply) running() bool { return a != nil && !a.ended }

// halt keeps further operations from starting. The first reason stands, unless
// the apply is then overtaken by another writer, which ends its writes as well.
func (a *apply) halt(reason error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.haltReason == nil || (overtaken(reason) && !overtaken(a.haltReason)) {
		a.haltReason = reason
		trace.Printf("apply halted: %q", reason)
	}
}

// halted returns the reason to halt, or nil.
func (a *apply) halted() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.haltReason
}

// mayStart returns nil if another operation may start, or else why not. It waits
// while the lease has lapsed, and while a synchronous save rides out an outage.
func (a *apply) mayStart() error {
	if a.synchronous && a.failing.Load() && a.halted() == nil {
		if err := a.writer.Sync(); err != nil {
			return err
		}
	}
	return a.awaitLock()
}

// awaitLock returns nil if the lock is good and the apply is not halted.
func (a *apply) awaitLock() error {
	a.leaseTurn.Lock()
	defer a.leaseTurn.Unlock()
	if reason := a.halted(); reason != nil {
		return reason
	}
	err := a.remote.awaitLock()
	return cmp.Or(a.halted(), err) // the apply may have halted during the wait
}

// overtaken reports whether err means that another writer has changed the state.
func overtaken(err error) bool { return errors.Is(err, remotestate.ErrOvertaken) }

// superseded reports whether err means that another run may own the state now.
func superseded(err error) bool { return overtaken(err) || errors.Is(err, remotestate.ErrLockLost) }

// beginWalk follows the live state until the function that it returns is called.
func (a *apply) beginWalk(live *states.SyncState) (end func()) {
	a.walk.begin(live)
	return func() {
		a.stopWriting() // nothing may read the live state once Terraform has it back
		a.walk.end()
	}
}

var errCancelled = errors.New("the run was cancelled")

// beginCall puts a call to a provider on record. After an error it must not be made.
func (a *apply) beginCall(stop context.Context, addr addrs.AbsResourceInstance, op statemgr.Operation) (*providerCall, error) {
	call := a.walk.addCall(addr, op)
	if err := a.admitCall(stop, call); err != nil {
		a.walk.dropCall(call)
		a.noteChange()
		a.noteInJournal(addr)
		return nil, err
	}
	return call, nil
}

// admitCall decides on a call that is on record already. In that order, any
// checkpoint that follows a halt lists every call that was admitted before it.
// The checks follow the save, so that they see a halt or a cancel during it.
func (a *apply) admitCall(stop context.Context, call *providerCall) error {
	if err := a.saveChange(); err != nil {
		return err
	}
	// An update or a delete need not wait: its object is in the state, so a refresh finds it.
	if a.journal == nil || call.Action != statemgr.Create || onlyInState(a.walk.config, call.addr) {
		a.noteInJournal(call.addr)
	} else if err := a.journal.record(stop); err != nil {
		return err
	}
	if err := a.awaitLock(); err != nil {
		return err
	}
	if stop.Err() != nil {
		return errCancelled
	}
	return nil
}

// endCall notes a provider's reply, whose result is in the live state by now.
func (a *apply) endCall(stop context.Context, call *providerCall, reply providers.ApplyResourceChangeResponse) error {
	a.walk.endCall(stop, call, reply)
	a.noteInJournal(call.addr)
	return a.saveChange()
}

// beginProvisioning saves the new object at addr before its provisioners run.
func (a *apply) beginProvisioning(addr addrs.AbsResourceInstance) {
	a.walk.markCreated(addr)
	a.noteInJournal(addr)
	_ = a.saveChange() // the object exists, so its provisioners run even if this fails
}

// noteChange asks for a checkpoint, and never waits.
func (a *apply) noteChange() { a.writer.Changed() }

// noteInJournal asks for a write of the journal, and never waits. A change that exists
// only in the state is not worth one, and goes with the next that is.
func (a *apply) noteInJournal(addr addrs.AbsResourceInstance) {
	if !onlyInState(a.walk.config, addr) {
		a.journal.changed()
	}
}

// saveChange asks for a checkpoint. If checkpoints are synchronous it waits for
// that one.
func (a *apply) saveChange() error {
	a.noteChange()
	if !a.synchronous {
		return nil
	}
	return a.writer.Sync()
}

// hurry saves every change at once from now on, because a kill may be near.
func (a *apply) hurry() { a.writer.Hurry() }
