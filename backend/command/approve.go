package command

import (
	"fmt"
	"os"
	"os/signal"

	"github.com/hashicorp/terraform/internal/terraform"
)

// approve returns nil if the change just shown may be made.
func (s *session) approve(question string) error {
	if !s.opts.autoApprove {
		if err := s.ask(question); err != nil {
			return err
		}
	}
	if s.interrupt.Err() != nil {
		return errInterrupted
	}
	return nil
}

var errInterrupted = failf("Interrupted", "Nothing was changed.")

func (s *session) ask(question string) error {
	const unanswered = "This change needs approval, but %s. Nothing was changed.\n\nRun the command in a terminal, or add -auto-approve."
	if s.input == nil || !s.opts.input {
		return failf("No approval", unanswered, "-input=false or TF_INPUT forbids asking for it")
	}

	// Terraform's prompt catches Ctrl-C itself, and can return before s.interrupt
	// ends. Its errors have no types, so watch for the same signal to tell them apart.
	ctrlC := make(chan os.Signal, 1)
	signal.Notify(ctrlC, os.Interrupt)
	answer, err := s.input.Input(s.interrupt, &terraform.InputOpts{
		Id: "approve", Query: question, Description: "Only 'yes' will be accepted to approve.",
	})
	signal.Stop(ctrlC) // waits for a signal that is being delivered

	switch {
	case len(ctrlC) > 0 || s.interrupt.Err() != nil:
		return errInterrupted
	case err != nil:
		return failf("No approval", unanswered, fmt.Sprintf("standard input has no answer (%v)", err))
	case answer != "yes":
		return failf("Cancelled", "The answer was not 'yes'. Nothing was changed.")
	}
	return nil
}
