package backend

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/internal/terraform"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Each attempt at the last write has the SDK's retries. A store that fails
// quickly gets further attempts, at growing intervals, for this long.
const lastWriteWindow = 5 * time.Second

// Hook returns the hook that must come first in an operation on this state.
func (m *Manager) Hook() terraform.Hook { return m.hook }

// StartCheckpoints fences the state and begins to save the apply of plan. After
// an error nothing may be applied. A plan without changes needs neither.
func (m *Manager) StartCheckpoints(plan *plans.Plan, config *configs.Config) error {
	if !plan.Applyable {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.stored.readOnce(); err != nil {
		return err
	}
	// An import is not stored yet, so the fence clears nothing.
	record := m.stored.current().record.Inherit(func(string) bool { return false })
	record.Open = true
	if err := m.stored.fence(record); err != nil {
		return fmt.Errorf("%w\n\nNo resource was changed", err)
	}

	persist := m.stack.Settings.Persist
	policy := statemgr.Policy{Off: persist.Off, Adaptive: persist.Adaptive, Interval: persist.Interval}
	fenced := m.stored.current()
	r := &run{
		config:      config,
		prior:       plan.PriorState,
		outputs:     fenced.state.RootOutputValues,
		synchronous: policy.Synchronous(),
		lost:        m.stored.remote.Lost,
	}
	r.writer = statemgr.Start(policy, len(fenced.content), func() (int, error) { return m.checkpoint(r) })
	m.run = r
	m.hook.run.Store(r)
	return nil
}

// checkpoint stores a snapshot, and returns its size. Calls do not overlap.
func (m *Manager) checkpoint(r *run) (int, error) {
	state, inFlight := r.snapshot()
	if state == nil {
		return 0, nil
	}
	next, err := m.stored.successor(state, m.stored.current().meta)
	if err != nil {
		m.rescue.warnOnce(err, "The run goes on, and the save is tried again.")
		return 0, err
	}
	err = m.write(next, m.record(true, inFlight))
	if err == nil {
		return len(next.content), nil
	}
	outlook := "The run goes on, and the save is tried again."
	if r.synchronous || superseded(err) || errors.Is(err, remotestate.ErrNoQuorum) {
		r.halt(err)
		outlook = "No further resource is started."
	}
	m.rescue.warnOnce(err, outlook+" "+m.rescue.keep(next.content, err))
	return len(next.content), err
}

// record returns the record of a write that holds this run's imports.
func (m *Manager) record(open bool, inFlight []statemgr.Operation) statemgr.Record {
	earlier := m.stored.current().record
	earlier.InFlight = nil // this run's own
	record := earlier.Inherit(m.hook.imported)
	record.Open, record.InFlight = open, inFlight
	return record
}

// write stores a version of a running apply.
func (m *Manager) write(v version, record statemgr.Record) error {
	if m.rescue.overtaken != nil {
		return m.rescue.overtaken
	}
	err := m.stored.write(console.Applying, v, record)
	if errors.Is(err, remotestate.ErrOvertaken) {
		m.rescue.overtaken = err
	}
	if err == nil {
		m.rescue.release()
	}
	return err
}

// finishRun makes an apply's last write, which follows its last checkpoint.
func (m *Manager) finishRun() error {
	r := m.run
	m.run = nil
	r.writer.Stop()
	next, err := m.stored.successor(m.working, m.meta())
	if err != nil {
		return err
	}
	record := m.record(false, r.unknownOutcomes())
	deadline := time.Now().Add(lastWriteWindow)
	for pause := time.Second; ; pause *= 2 {
		err := m.write(next, record)
		if !errors.Is(err, storage.ErrUnreachable) || superseded(err) || time.Until(deadline) < pause {
			return err
		}
		time.Sleep(pause)
	}
}

// StopCheckpoints ends an apply that made no last write. If the graph was
// walked, or still is after a second interrupt, a last checkpoint is stored.
// Failures are warnings, because the apply has failed already.
func (m *Manager) StopCheckpoints() {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.run
	if r == nil {
		return
	}
	m.run = nil
	r.halt(statemgr.ErrStopped)
	r.writer.Stop()
	if r.liveState() != nil {
		_, _ = m.checkpoint(r) // it warns, and keeps a local copy if it can
		m.rescue.printUnkept()
		return
	}
	fenced := m.stored.current()
	record := fenced.record
	record.Open = false
	if err := m.write(fenced, record); err != nil {
		m.stack.Console.Warn("The run could not be marked as finished",
			fmt.Sprintf("%s\n\nNothing was changed, but the next run may call this one interrupted.", err))
	}
}
