package backend

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/configs"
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
	lost     func() error
	stopping atomic.Bool

	// mu may be taken under the live state's lock, but not the other way round.
	mu      sync.Mutex
	live    *states.SyncState // nil before the walk
	flights []flight
	// unknown holds the operations that ended without an answer.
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
	// What Core announced and never concluded has not reached a provider, or has failed.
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
	// Core stores a result before it concludes the operation. With both copied
	// under the state's lock, each operation shows in at least one of them.
	state := live.Lock().DeepCopy()
	r.mu.Lock()
	flights, unknown := slices.Clone(r.flights), slices.Clone(r.unknown)
	r.mu.Unlock()
	live.Unlock()

	state.RootOutputValues = r.outputs
	return state, append(unknown, settle(state, r.prior, flights)...)
}

func (r *run) unanswered() []statemgr.Operation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.unknown)
}

// depart puts an operation on record, unless Core is about to refuse it.
func (r *run) depart(addr addrs.AbsResourceInstance, action statemgr.Action) bool {
	live := r.liveState()
	if live == nil || r.stopping.Load() {
		return false
	}
	f := flight{Operation: statemgr.Operation{Address: addr.String(), Action: action}, addr: addr}
	if action == statemgr.Create {
		instance := live.ResourceInstance(addr)
		f.provisioned = hasCreateProvisioners(r.config, addr)
		f.replaces = newlyDeposed(instance, r.prior.ResourceInstance(addr))
		f.occupied = instance.HasCurrent()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flights = append(r.flights, f)
	return true
}

// provisioning notes that the object at addr is the new one.
func (r *run) provisioning(addr addrs.AbsResourceInstance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, f := range r.flights {
		if f.addr.Equal(addr) {
			r.flights[i].occupied = false
		}
	}
}

// conclude ends an operation on addr, and reports whether there was one. Core
// does not say which it means, and a deposed object's delete may be in flight
// beside a change to the current one: deleted tells them apart.
func (r *run) conclude(addr addrs.AbsResourceInstance, deleted, unanswered bool) bool {
	address := addr.String()
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.flights, func(f flight) bool {
		return f.Address == address && (f.Action == statemgr.Delete) == deleted
	})
	if i < 0 && !deleted { // a delete that failed
		i = slices.IndexFunc(r.flights, func(f flight) bool { return f.Address == address })
	}
	if i < 0 {
		return false
	}
	if unanswered {
		r.unknown = append(r.unknown, r.flights[i].Operation)
	}
	r.flights = slices.Delete(r.flights, i, i+1)
	return true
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
