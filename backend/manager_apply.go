package backend

import (
	"fmt"

	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/internal/terraform"
	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Hook returns the hook that must come first in an operation on this state.
func (m *Manager) Hook() terraform.Hook { return m.hook }

// ExpectApply says that the next read is the one that an apply starts from.
func (m *Manager) ExpectApply() { m.remote.store.ExpectApply() }

// StartCheckpoints fences the state and begins to save the apply of plan. After
// an error nothing may be applied. A plan without changes needs neither.
func (m *Manager) StartCheckpoints(plan *plans.Plan, config *configs.Config) error {
	if !plan.Applyable {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	persist := m.stack.Settings.Persist
	started, err := startApply(plan, config, applyOptions{
		author:   m.stack.Options.Author,
		remote:   m.remote,
		rescue:   newRescue(m.stack.Console, m.workspace),
		policy:   statemgr.Policy{Off: persist.Off, Adaptive: persist.Adaptive, Interval: persist.Interval},
		journal:  m.stack.Settings.Journal,
		unlocked: m.stack.Locks() && m.lockID == "",
		imported: m.hook.imported,
	})
	if err != nil {
		return err
	}
	m.apply = started
	m.hook.apply.Store(started)
	return nil
}

// StopCheckpoints ends an apply that made no last write. If the graph was
// walked, or still is after a second interrupt, a last checkpoint is stored.
// Failures are warnings, because the apply has failed already.
func (m *Manager) StopCheckpoints() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.apply.running() {
		m.apply.abandon()
	}
}

// RescueState keeps the working state in a local file after an apply's last
// write has failed with cause. If it cannot, it prints the state.
func (m *Manager) RescueState(cause error) (diags tfdiags.Diagnostics, kept bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A plan without changes starts no checkpoints, but its write can fail too.
	rescue := newRescue(m.stack.Console, m.workspace)
	var unknown []statemgr.Operation
	follows := m.meta()
	if m.apply != nil {
		rescue, follows = m.apply.rescue, m.apply.resultFollows()
		unknown = m.apply.walk.unknownOutcomes()
	}

	var advice string
	result, err := m.remote.nextSnapshot(m.working, follows)
	if err != nil {
		advice = fmt.Sprintf("No local copy could be made either, so import what the stored state lacks: %s", err)
	} else {
		advice = rescue.keep(result.content, cause)
		kept = rescue.unsaved == nil
		rescue.printUnsaved()
	}
	detail := message.Advise(fmt.Sprintf("Error saving state: this run's last write of %s failed.", m.remote.name),
		cause, advice+cutShortAdvice(unknown))
	return diags.Append(tfdiags.Sourceless(tfdiags.Error, "Failed to persist state to backend", detail)), kept
}
