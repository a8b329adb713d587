package backend

import (
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// rescue deals with an apply's failed saves: it keeps the state locally and
// says what to do with it. Like saves, calls do not overlap.
type rescue struct {
	console *console.Console
	local   *localCopy
	// overtaken is the error that showed that another writer has the state.
	overtaken error
	// warned has a key for each value of superseded that the user has been told of.
	warned map[bool]bool
}

// superseded reports whether err means that another run may own the state now.
func superseded(err error) bool {
	return errors.Is(err, remotestate.ErrOvertaken) || errors.Is(err, remotestate.ErrLockLost)
}

// keep writes the local copy of a state that the store refused with cause, and
// returns advice for the user in either case.
func (r *rescue) keep(content []byte, cause error) (advice string, kept bool) {
	if err := r.local.keep(content); err != nil {
		return fmt.Sprintf("A local copy could not be written either: %s.", err), false
	}
	// Terraform does not wrap an indented line, so the path stays whole.
	advice = fmt.Sprintf("This run's state is kept in:\n  %s\n\n", r.local.path)
	if superseded(cause) {
		return advice + "Do NOT push that file: this run has lost the state to another, whose work the push would erase. " +
			`Compare it with "terraform state pull", and import the resources that only the file has.`, true
	}
	return advice + "If that file is still there when this run has ended, the store lacks some of its work, " +
		"and another apply would repeat that work. Mend the cause, and first run:\n" +
		"  terraform state push " + text.Word(r.local.path), true
}

// release removes the local copy, now that the store has something newer.
func (r *rescue) release() {
	if r.local.discard() {
		r.console.Progress("The state is stored again, so the local copy was removed: " + r.local.path)
	}
}

// warnOnce warns of the first failed checkpoint, and again only if the advice
// turns from pushing the local copy to not pushing it.
func (r *rescue) warnOnce(cause error, advice string) {
	if !r.warned[superseded(cause)] {
		r.warned[superseded(cause)] = true
		r.console.Warn("A checkpoint could not be saved", fmt.Sprintf("%s\n\n%s", cause, advice))
	}
}

// RescueState keeps the working state in a local file after an apply's last
// write has failed with cause. If it cannot, the caller must save it somehow.
func (m *Manager) RescueState(cause error) (diags tfdiags.Diagnostics, kept bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next, err := m.stored.successor(m.working, m.meta())
	if err != nil {
		return nil, false
	}
	advice, kept := m.rescue.keep(next.content, cause)
	if !kept && superseded(cause) {
		advice += " Whatever the messages below suggest, do NOT push this run's state: another run owns the stored one now."
	}
	return diags.Append(tfdiags.Sourceless(tfdiags.Error, "Failed to persist state to backend",
		fmt.Sprintf("Error saving state: %s\n\n%s", cause, advice))), kept
}
