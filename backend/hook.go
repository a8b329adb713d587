package backend

import (
	"fmt"
	"reflect"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/internal/providers"
	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/terraform"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Hook tells a run what Terraform Core does. It comes before every other hook,
// so that it can hold back a "complete" line. Without a run it notes only imports.
//
// It always returns HookActionContinue, because only an error stops work.
type Hook struct {
	terraform.NilHook
	run     atomic.Pointer[run]
	imports sync.Map // of addresses
}

const proceed = terraform.HookActionContinue

// WatchState lends the hook the live state for the length of a graph walk.
func (h *Hook) WatchState(live *states.SyncState) (done func()) {
	r := h.run.Load()
	if r == nil {
		return func() {}
	}
	r.beginWalk(live)
	return r.endWalk
}

var actions = map[plans.Action]statemgr.Action{
	plans.Create: statemgr.Create, plans.Update: statemgr.Update, plans.Delete: statemgr.Delete,
}

// PreApply puts an operation on record. Core has split each replacement into a
// create and a delete by now.
func (h *Hook) PreApply(id terraform.HookResourceIdentity, _ addrs.DeposedKey, planned plans.Action, _, _ cty.Value) (terraform.HookAction, error) {
	r := h.run.Load()
	action, changes := actions[planned]
	if r == nil || !changes {
		return proceed, nil
	}
	err := r.mayStart()
	if err == nil && r.depart(id.Addr, action) {
		if err = r.changed(); err != nil {
			r.conclude(id.Addr, action == statemgr.Delete, false)
		}
	}
	if err != nil {
		return proceed, fmt.Errorf("the %s of %s was not started: %w", action, id.Addr, err)
	}
	return proceed, nil
}

// unanswered matches the summaries that Terraform gives to a failed call to a
// plugin, which may or may not have done its work.
var unanswered = regexp.MustCompile(`(?m)^(- )?(Plugin did not respond|Request cancelled|Plugin error)\b`)

// PostApply takes an operation off the record. Its result is in the live state already.
func (h *Hook) PostApply(id terraform.HookResourceIdentity, _ addrs.DeposedKey, result cty.Value, failure error) (terraform.HookAction, error) {
	r := h.run.Load()
	if r == nil {
		return proceed, nil
	}
	deleted := failure == nil && result.IsNull()
	if !r.conclude(id.Addr, deleted, failure != nil && unanswered.MatchString(failure.Error())) {
		return proceed, nil
	}
	if err := r.changed(); err != nil {
		return proceed, fmt.Errorf("the outcome for %s is not stored yet: %w", id.Addr, err)
	}
	return proceed, nil
}

// PreProvisionInstance is the only sign that a new object is in the live state
// while its provisioners run. A failed save stops later work, not these.
func (h *Hook) PreProvisionInstance(id terraform.HookResourceIdentity, _ cty.Value) (terraform.HookAction, error) {
	if r := h.run.Load(); r != nil {
		r.provisioning(id.Addr)
		_ = r.changed()
	}
	return proceed, nil
}

// StartAction is the same sign for the actions that follow a change.
func (h *Hook) StartAction(terraform.HookActionIdentity) (terraform.HookAction, error) {
	return h.PostStateUpdate(nil)
}

// CompleteAction drops an operation that a failed action keeps from starting.
// No PostApply follows then.
func (h *Hook) CompleteAction(id terraform.HookActionIdentity, failure error) (terraform.HookAction, error) {
	r := h.run.Load()
	trigger, ok := id.ActionTrigger.(*plans.ResourceActionTrigger)
	if r != nil && failure != nil && ok && prevents(trigger) && r.conclude(trigger.TriggeringResourceAddr, false, false) {
		r.writer.Changed()
	}
	return proceed, nil
}

// prevents reports whether the provider is certain not to be called if the
// action fails. A destroy may go on regardless, as may anything under
// on_failure, whose field Terraform 1.15 does not have.
func prevents(trigger *plans.ResourceActionTrigger) bool {
	onFailure := reflect.ValueOf(*trigger).FieldByName("ActionOnFailure")
	event := trigger.TriggerEvent()
	return (event == configs.BeforeCreate || event == configs.BeforeUpdate) && (!onFailure.IsValid() || onFailure.IsZero())
}

// PostStateUpdate runs under the state's lock, so it must never wait.
func (h *Hook) PostStateUpdate(*states.State) (terraform.HookAction, error) {
	if r := h.run.Load(); r != nil {
		r.writer.Changed()
	}
	return proceed, nil
}

// Stopping says that Core calls no further provider, whatever it announces.
func (h *Hook) Stopping() {
	if r := h.run.Load(); r != nil {
		r.stopping.Store(true)
		r.writer.Hurry()
	}
}

// PostImportState is called by terraform import.
func (h *Hook) PostImportState(id terraform.HookResourceIdentity, _ []providers.ImportedResource) (terraform.HookAction, error) {
	h.imports.Store(id.Addr.String(), true)
	return proceed, nil
}

// PostApplyImport is called for each import block, before the walk.
func (h *Hook) PostApplyImport(id terraform.HookResourceIdentity, _ plans.ImportingSrc) (terraform.HookAction, error) {
	return h.PostImportState(id, nil)
}

func (h *Hook) imported(address string) bool {
	_, found := h.imports.Load(address)
	return found
}
