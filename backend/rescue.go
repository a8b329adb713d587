package backend

import (
	"fmt"
	"strings"

	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// rescue keeps a state that the store would not take in a local file, and tells
// the user what to do with it. Like the saves that it follows, calls do not overlap.
type rescue struct {
	console *console.Console
	file    *localCopy
	// unsaved is the newest state, if neither the store nor the file has it.
	unsaved []byte
	// The user is warned once with the advice to push the file, and once with the advice not to.
	warnedToPush, warnedNotToPush bool
	// announced is set once the user has been told of the file that there is now.
	announced bool
}

func newRescue(c *console.Console, workspace string) *rescue {
	return &rescue{console: c, file: newLocalCopy(workspace)}
}

// write puts content in the file. If it cannot, it holds on to content for printUnsaved.
func (r *rescue) write(content []byte) error {
	earlier := r.file.path
	if err := r.file.keep(content); err != nil {
		r.unsaved = content
		return err
	}
	r.unsaved = nil
	if earlier != "" && earlier != r.file.path {
		r.console.Progress("The local copy of the state is now: " + text.Plain(r.file.path))
	}
	return nil
}

// keepMeanwhile writes the local copy of a state that the store may yet take,
// because the job may be killed during the wait. news says what has happened.
func (r *rescue) keepMeanwhile(content []byte, news string) {
	_ = r.write(content) // keep reports this, if the store fails for good
	r.announce(news)
}

// announce gives one line for each outage.
func (r *rescue) announce(news string) {
	if r.announced {
		return
	}
	r.announced = true
	if r.file.path != "" {
		news += " In case this run is killed first, its state is kept in: " + text.Plain(r.file.path)
	}
	r.console.Progress(news)
}

// keep writes the local copy of a state that the store refused with cause, and
// returns advice for the user in either case.
func (r *rescue) keep(content []byte, cause error) string {
	if err := r.write(content); err != nil {
		return noFileAdvice(cause, err, r.file.path)
	}
	// Terraform does not wrap an indented line, so the path stays whole.
	advice := fmt.Sprintf("This run's state is kept in:\n  %s\n\n", text.Plain(r.file.path))
	if superseded(cause) {
		return advice + doNotPush
	}
	return advice + "If that file is still there when this run has ended, the store lacks some of its work, " +
		"and another apply would repeat that work. Mend the cause, remove this run's lock if it remains, and first run:\n" +
		"  terraform state push " + text.Word(r.file.path) + "\n\n" + deleteAfterPush
}

const deleteAfterPush = "After the push, delete the file. It holds the state's secrets, and the push does not remove it."

const doNotPush = "Do NOT push that file: this run has lost the state to another, whose work the push would erase. " +
	`Compare it with "terraform state pull", and import the resources that only the file has.`

// noFileAdvice is for a state that no file could take. outdated is the path of
// an older copy, if there is one.
func noFileAdvice(cause, writeErr error, outdated string) string {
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

// printUnsaved prints a state that is saved nowhere, as the last resort of a run that is ending.
func (r *rescue) printUnsaved() {
	if r.unsaved == nil {
		return
	}
	r.console.Progress("This run's state could be neither stored nor written to a file. This is the only copy:")
	r.console.Progress(string(r.unsaved))
}

// discard removes the local copy, now that the store has something newer.
func (r *rescue) discard() {
	r.unsaved = nil
	r.announced = false
	path := r.file.path
	if r.file.discard() {
		r.console.Progress("The state is stored again, so the local copy was removed: " + text.Plain(path))
	}
}

// checkpointFailed keeps content, unless it is nil. It warns of the first failed
// checkpoint, and again only if the advice turns from pushing the local copy to
// not pushing it. A later outage gets one line.
func (r *rescue) checkpointFailed(content []byte, cause error, outlook string) {
	detail := message.Explain(outlook, cause)
	if content != nil {
		detail = message.Advise(outlook, cause, r.keep(content, cause))
	}
	warned := &r.warnedToPush
	if superseded(cause) {
		warned = &r.warnedNotToPush
	}
	if *warned {
		r.announce("Another checkpoint could not be saved. " + outlook)
		return
	}
	*warned = true
	r.announced = true
	r.console.Warn("A checkpoint could not be saved", detail)
}

// cutShortAdvice lists the creates among operations whose outcome is unknown. A
// local copy has no record, so this may be the only mention of them.
func cutShortAdvice(unknown []statemgr.Operation) string {
	creates := statemgr.Record{InFlight: unknown}.Inherit(noneImported).Interrupted
	if len(creates) == 0 {
		return ""
	}
	return "\n\nThese were cut short, and may have left objects that no state knows. Look for each, and import it if it exists:\n" +
		listOperations(creates, 0)
}
