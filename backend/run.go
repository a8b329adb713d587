package backend

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/providers"
	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// run follows one apply: which operations are in flight, and whether more may
// start. It takes the snapshots, and leaves storing them to its writer.
type run struct {
	config *configs.Config
	// prior is the state that the walk starts from.
	prior *states.State
	// outputs are those of the last finished run.
	outputs map[string]*states.OutputValue

	writer      *statemgr.Writer
	synchronous bool
	// lost returns an error once it is no longer safe to start work.
	lost func() error

	// mu may be taken under the live state's lock, but not the other way round.
	mu      sync.Mutex
	live    *states.SyncState // nil before the walk
	flights []*flight
	// unknown holds the operations that have ended, and may have done more than the state shows.
	unknown []statemgr.Operation
	halted  error
}

func (r *run) beginWalk(live *states.SyncState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live = live
}

// endWalk gives the live state back. A copy takes its place, in case a second
// interrupt keeps Terraform from handing over the result.
func (r *run) endWalk() {
	r.writer.Stop()
	live := r.liveState()
	last := live.Lock().DeepCopy()
	live.Unlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	// Core does not end a call whose result it could not put in the state.
	r.unknown = append(r.unknown, settle(last, r.prior, r.flights)...)
	r.live, r.flights = last.SyncWrapper(), nil
}

func (r *run) liveState() *states.SyncState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.live
}

// snapshot returns a state to store, and the operations whose outcome it does
// not show. The state is nil before the walk.
func (r *run) snapshot() (*states.State, []statemgr.Operation) {
	live := r.liveState()
	if live == nil {
		return nil, nil
	}
	// Core stores a result before it ends the call. With both copied under the
	// state's lock, each operation shows in at least one of them.
	state := live.Lock().DeepCopy()
	r.mu.Lock()
	unknown := slices.Clone(r.unknown)
	flights := make([]*flight, len(r.flights))
	for i, f := range r.flights {
		flights[i] = new(*f)
	}
	r.mu.Unlock()
	live.Unlock()

	state.RootOutputValues = r.outputs
	return state, append(unknown, settle(state, r.prior, flights)...)
}

func (r *run) unknownOutcomes() []statemgr.Operation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.unknown)
}

var errCancelled = errors.New("the run was cancelled")

// begin puts an operation on record. After an error it must not be sent.
func (r *run) begin(stop context.Context, addr addrs.AbsResourceInstance, action statemgr.Action) (*flight, error) {
	f := &flight{Operation: statemgr.Operation{Address: addr.String(), Action: action}, addr: addr}
	if action == statemgr.Create {
		instance := r.liveState().ResourceInstance(addr)
		f.provisioned = hasCreateProvisioners(r.config, addr)
		f.replaces = newlyDeposed(instance, r.prior.ResourceInstance(addr))
		f.occupied = instance.HasCurrent()
	}
	r.mu.Lock()
	r.flights = append(r.flights, f)
	r.mu.Unlock()

	// The checks come last, so that a halt or a cancel during the save is seen,
	// and a checkpoint that follows a halt has every operation that got past it.
	err := r.changed()
	if err == nil {
		err = r.mayStart()
	}
	if err == nil && stop.Err() != nil {
		err = errCancelled
	}
	if err != nil {
		r.remove(f, false)
		r.writer.Changed()
		return nil, err
	}
	return f, nil
}

// end takes an operation off the record, unless it may have done more than the
// live state shows.
func (r *run) end(f *flight, reply providers.ApplyResourceChangeResponse, cancelled bool) error {
	failed := reply.Diagnostics.HasErrors()
	// A plugin that crashed or was killed gives no value, not even a null one.
	answered := reply.NewState.Type() != cty.NilType
	// A cancelled provider stops waiting for its request, which may still land.
	// It then returns an error like any other.
	unknown := !answered || (failed && cancelled)

	if f.Action == statemgr.Create {
		if reply.NewState.IsNull() {
			unknown = unknown || !failed
		} else {
			// Core discards an object that does not fit its schema, and keeps the old one, if any.
			object := f.newObject(r.liveState().ResourceInstance(f.addr))
			old := r.prior.ResourceInstance(f.addr)
			unknown = object == nil || (f.occupied && old.HasCurrent() && bytes.Equal(object.AttrsJSON, old.Current.AttrsJSON))
		}
	}
	r.remove(f, unknown)
	return r.changed()
}

func (r *run) remove(f *flight, unknown bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flights = slices.DeleteFunc(r.flights, func(other *flight) bool { return other == f })
	if unknown {
		r.unknown = append(r.unknown, f.Operation)
	}
}

// provisioning notes that the object at addr is the new one.
func (r *run) provisioning(addr addrs.AbsResourceInstance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flights {
		if f.addr.Equal(addr) {
			f.occupied = false
		}
	}
}

// changed asks for a checkpoint. If checkpoints are synchronous it waits for
// that one, and a failure halts the run.
func (r *run) changed() error {
	r.writer.Changed()
	if !r.synchronous {
		return nil
	}
	err := r.writer.Sync()
	if err != nil {
		r.halt(err)
	}
	return err
}

// mayStart returns the first reason that there has been to start no more work.
func (r *run) mayStart() error {
	r.halt(r.lost())
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.halted
}

func (r *run) halt(reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.halted == nil {
		r.halted = reason
	}
}
