package backend

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// rescue deals with an apply's failed saves: it keeps the state locally and
// says what to do with it. Like saves, calls do not overlap.
type rescue struct {
	console *console.Console
	local   *localCopy
	// overtaken is the error that showed that another writer has the state.
	overtaken error
	// unkept is the newest state, if neither the store nor a file has it.
	unkept []byte
	// warned has a key for each value of superseded that the user has been told of.
	warned map[bool]bool
}

// superseded reports whether err means that another run may own the state now.
func superseded(err error) bool {
	return errors.Is(err, remotestate.ErrOvertaken) || errors.Is(err, remotestate.ErrLockLost)
}

// keep writes the local copy of a state that the store refused with cause, and
// returns advice for the user in either case.
func (r *rescue) keep(content []byte, cause error) string {
	earlier := r.local.path
	if err := r.local.keep(content); err != nil {
		r.unkept = content
		return unkeptAdvice(cause, err, earlier)
	}
	r.unkept = nil
	if earlier != "" && earlier != r.local.path {
		r.console.Progress("The local copy of the state is now: " + text.Plain(r.local.path))
	}
	// Terraform does not wrap an indented line, so the path stays whole.
	advice := fmt.Sprintf("This run's state is kept in:\n  %s\n\n", text.Plain(r.local.path))
	if superseded(cause) {
		return advice + doNotPush
	}
	return advice + "If that file is still there when this run has ended, the store lacks some of its work, " +
		"and another apply would repeat that work. Mend the cause, and first run:\n" +
		"  terraform state push " + text.Word(r.local.path)
}

const doNotPush = "Do NOT push that file: this run has lost the state to another, whose work the push would erase. " +
	`Compare it with "terraform state pull", and import the resources that only the file has.`

// unkeptAdvice is for a state that no file could take. outdated is the path of
// an older copy, if there is one.
func unkeptAdvice(cause, writeErr error, outdated string) string {
	advice := "No local copy could be written. A run that ends without storing its state prints it instead, secrets included. " +
		"Save that JSON, from its first { to its last }, in a file. "
	if superseded(cause) {
		advice += doNotPush
	} else {
		advice += "Mend the cause, and before another apply run:\n  terraform state push FILE"
	}
	if outdated != "" {
		advice += "\n\nThis earlier copy lacks the latest work:\n  " + text.Plain(outdated)
	}
	advice += "\n\nWriting the copy failed with:"
	for line := range strings.SplitSeq(writeErr.Error(), "\n") {
		advice += "\n  " + text.Plain(line)
	}
	return advice
}

// printUnkept is the last resort of a run that is ending. It reports whether
// there was a state to print.
func (r *rescue) printUnkept() bool {
	if r.unkept == nil {
		return false
	}
	r.console.Progress("This run's state could be neither stored nor written to a file. This is the only copy:")
	r.console.Progress(string(r.unkept))
	return true
}

// release removes the local copy, now that the store has something newer.
func (r *rescue) release() {
	r.unkept = nil
	path := r.local.path
	if r.local.discard() {
		r.console.Progress("The state is stored again, so the local copy was removed: " + text.Plain(path))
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
// write has failed with cause. If it cannot, it prints the state.
func (m *Manager) RescueState(cause error) (diags tfdiags.Diagnostics, kept bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var advice string
	if next, err := m.stored.successor(m.working, m.meta()); err != nil {
		advice = fmt.Sprintf("No local copy could be made either, so import what the stored state lacks: %s", err)
	} else {
		advice = m.rescue.keep(next.content, cause)
		kept = !m.rescue.printUnkept()
	}
	// A local copy has no record, so this may be the only mention of these.
	if r := m.hook.run.Load(); r != nil {
		record := statemgr.Record{InFlight: r.unknownOutcomes()}.Inherit(func(string) bool { return false })
		if len(record.Interrupted) > 0 {
			advice += "\n\nThese were cut short, and may have left objects that no state knows. Look for each, and import it if it exists:\n" +
				listOperations(record.Interrupted, 0)
		}
	}
	return diags.Append(tfdiags.Sourceless(tfdiags.Error, "Failed to persist state to backend",
		fmt.Sprintf("Error saving state: %s\n\n%s", cause, advice))), kept
}
