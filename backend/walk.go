package backend

import (
	"context"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/providers"
	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/s3ha/backend/internal/changes"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// walk follows Terraform's walk of an apply's graph: the live state, and the
// provider calls in flight. It stores nothing, and refuses nothing.
type walk struct {
	config *configs.Config
	// prior is the state that the walk starts from.
	prior *states.State
	// outputs are those of the last finished run, which checkpoints keep.
	outputs map[string]*states.OutputValue

	// mu may be taken under the live state's lock, but not the other way round.
	mu       sync.Mutex
	live     *states.SyncState // nil before the walk
	inFlight []*providerCall
	// unknown holds the operations that have ended, and may have done more than the state shows.
	unknown []statemgr.Operation
	// changed lists the instances that no stored checkpoint shows as they are, oldest first, apart
	// from those in flight. forgotten counts the earlier ones.
	changed   []addrs.AbsResourceInstance
	forgotten uint64
}

func (w *walk) begin(live *states.SyncState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.live = live
}

func (w *walk) begun() bool { return w.liveState() != nil }

// end lets go of the live state. A copy takes its place, in case a second
// interrupt keeps Terraform from handing over the result.
func (w *walk) end() {
	state, calls, unknown := w.capture()
	// Core does not end a call whose result it could not put in the state.
	unknown = append(unknown, makeResumable(state, w.prior, calls)...)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.live = state.SyncWrapper()
	w.inFlight = nil
	w.unknown = unknown
}

func (w *walk) liveState() *states.SyncState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.live
}

// inspect calls read while nothing writes to the live state, and holds mu.
func (w *walk) inspect(read func(*states.State)) {
	locked := func(state *states.State) {
		w.mu.Lock()
		defer w.mu.Unlock()
		read(state)
	}
	live := w.liveState()
	// With the speed-ups, core takes a Lock for a write, and drops the values that it shares.
	if reader, ok := any(live).(interface{ Inspect(func(*states.State)) }); ok {
		reader.Inspect(locked)
		return
	}
	defer live.Unlock()
	locked(live.Lock())
}

// capture copies the live state, the calls in flight and the unknown outcomes, all
// under the state's lock. Core puts a result in the state before it ends the
// call, so each operation shows in at least one of the copies.
func (w *walk) capture() (state *states.State, calls []providerCall, unknown []statemgr.Operation) {
	w.inspect(func(live *states.State) {
		state, calls, unknown = live.DeepCopy(), w.calls(), slices.Clone(w.unknown)
	})
	return state, calls, unknown
}

// calls copies the calls in flight. The caller holds mu.
func (w *walk) calls() (calls []providerCall) {
	for _, call := range w.inFlight {
		calls = append(calls, *call)
	}
	return calls
}

// resumableChanges is resumableState for the journal. It copies only the instances
// that are in flight, or have changed since the last checkpoint that was stored.
func (w *walk) resumableChanges() (set changes.Set, unknown []statemgr.Operation) {
	w.inspect(func(live *states.State) {
		addresses := slices.Clone(w.changed)
		for _, call := range w.inFlight {
			addresses = append(addresses, call.addr)
		}
		set = changes.Of(live, addresses)
		unknown = slices.Concat(w.unknown, makeResumable(set.State, w.prior, w.calls()))
	})
	return set, unknown
}

// mark counts the changes so far. A copy of the live state that follows has them all.
func (w *walk) mark() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.forgotten + uint64(len(w.changed))
}

// forgetChanges follows the storing of a copy that was taken at mark.
func (w *walk) forgetChanges(mark uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed, w.forgotten = w.changed[mark-w.forgotten:], mark
}

// resumableState returns the state for a checkpoint, and the operations whose
// outcome it does not show. The walk must have begun.
func (w *walk) resumableState() (*states.State, []statemgr.Operation) {
	state, calls, unknown := w.capture()
	state.RootOutputValues = w.outputs
	return state, append(unknown, makeResumable(state, w.prior, calls)...)
}

func (w *walk) unknownOutcomes() []statemgr.Operation {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.unknown)
}

// addCall notes a call that is about to be made.
func (w *walk) addCall(addr addrs.AbsResourceInstance, op statemgr.Operation) *providerCall {
	call := &providerCall{Operation: op, addr: addr}
	if op.Action == statemgr.Create {
		instance := w.liveState().ResourceInstance(addr)
		call.hasProvisioners = hasCreateProvisioners(w.config, addr)
		call.deposed = newlyDeposed(instance, w.prior.ResourceInstance(addr))
		call.oldMayBeCurrent = instance.HasCurrent()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight = append(w.inFlight, call)
	return call
}

// dropCall forgets a call that was never made.
func (w *walk) dropCall(call *providerCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight = without(w.inFlight, call)
}

// endCall forgets a call, unless it may have done more than the live state
// shows. stop is done once the run is cancelled.
func (w *walk) endCall(stop context.Context, call *providerCall, reply providers.ApplyResourceChangeResponse) {
	known := w.showsOutcome(stop, call, reply)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight = without(w.inFlight, call)
	w.changed = append(w.changed, call.addr)
	if !known {
		w.unknown = append(w.unknown, call.Operation)
	}
}

// showsOutcome reports whether the live state shows all that an ended call has done.
func (w *walk) showsOutcome(stop context.Context, call *providerCall, reply providers.ApplyResourceChangeResponse) bool {
	failed := reply.Diagnostics.HasErrors()
	switch {
	case call.Action == statemgr.Create && !reply.NewState.IsNull():
		// Core discards an object that does not fit its schema, and keeps the old one, if any.
		return call.objectWasKept(w.liveState().ResourceInstance(call.addr), w.prior.ResourceInstance(call.addr))
	case reply.NewState.Type() == cty.NilType:
		// A plugin that crashed or was killed gives no value, not even a null one.
		return false
	case failed && stop.Err() != nil:
		// A cancelled provider stops waiting for its request, which may still land.
		// It then returns an error like any other.
		return false
	case call.Action == statemgr.Create && !failed:
		// The provider claims success, but has returned no object.
		return false
	}
	return true
}

// markCreated notes that the current object at addr is the new one.
func (w *walk) markCreated(addr addrs.AbsResourceInstance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, call := range w.inFlight {
		if call.addr.Equal(addr) {
			call.oldMayBeCurrent = false
		}
	}
}

func without(calls []*providerCall, call *providerCall) []*providerCall {
	return slices.DeleteFunc(calls, func(other *providerCall) bool { return other == call })
}
