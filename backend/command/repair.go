package command

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

var repairCommand = &Command{
	Name:     "repair",
	synopsis: "Mend what state status finds and a sync cannot",
	description: `Show what a repair would change, and ask before changing it. It holds the
state lock. A repair can catch replicas up, mend the digest, settle a fork,
adopt a changed list of buckets, forget interrupted operations, and remove
the old digest after a move to lock_id_prefix.

It changes no resource. Where a newer state could be lost, it stops and
asks for -keep. It needs the "s3" backend.`,
	flags:   []string{"keep", "auto-approve", "input", "lock", "lock-timeout", "no-color"},
	failure: "Failed to repair the state",
	run:     runRepair,
}

func runRepair(s *session) error {
	if err := s.locked("state-repair", s.repair); err != nil {
		return err
	}
	// A repair cannot mend everything, an outage for one, so say what is left.
	status, err := s.examine()
	if err != nil {
		s.stack.Console.Warn("The state could not be examined afterwards", sentence(err.Error()))
		return nil
	}
	s.showRemaining(status)
	return nil
}

func (s *session) repair() error {
	plan, err := read(s, "the buckets and digest of", func(ctx context.Context) (*remotestate.Repair, error) {
		return s.state.PlanRepair(ctx, s.opts.keep)
	})
	if err != nil {
		return err
	}
	if plan.Content != nil {
		if _, err := decode(plan.Content); err != nil {
			return fmt.Errorf("the copy of state %q that a repair would keep cannot be decoded. Nothing was changed.\n\n"+
				"If it is damaged, find a good version with `terraform state history`, and bring it back with `terraform state restore VERSION`.\n\nCause: %w", s.key, err)
		}
	}
	if len(plan.Steps) == 0 {
		s.say(bold, "Nothing to repair in state %q of workspace %q.", s.key, s.workspace)
		return nil
	}

	s.say(bold, "The repair of state %q of workspace %q will:", s.key, s.workspace)
	s.bullets(plan.Steps)
	s.blank()
	s.showReplaced(plan.Replaced, plan.Content)
	if err := s.approve("Do you want to make this repair?"); err != nil {
		return err
	}
	if err := s.wait(console.Writing, "the repair of", plan.Apply); err != nil {
		return after("The repair stopped, and part of it may be done. Run it again to see what is left.", err)
	}
	s.say(bold+good, "Repair complete.")
	return nil
}
