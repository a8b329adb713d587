package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

var syncCommand = &Command{
	Name:     "sync",
	synopsis: "Seed and catch up the state's copies, and lose nothing",
	description: `Seed replicas and catch them up, take a dead run's journal into the state,
bring the digest up to date, and remove locks that have expired.

It never forgets an interrupted operation, settles a fork, or waits for a
run that holds the lock. With nothing to do it writes nothing. It needs the
"s3" backend.

The exit code is 0 if every copy is in step, 2 if something had to be left
as it was, and 1 after a failure.`,
	flags:   []string{"all", "prefix", "backend-config", "auto-approve", "input", "json", "no-color"},
	failure: "Failed to sync the state",
	run:     runSync,
}

func runSync(s *session) error {
	if s.opts.json && !s.opts.autoApprove {
		return failf("Invalid arguments", "-json leaves no place to ask for approval, so it needs -auto-approve. Nothing was changed.")
	}
	if s.opts.all {
		return s.syncAll()
	}
	status, err := s.examine()
	if err != nil {
		return err
	}
	out := s.printer
	if s.opts.json {
		out.print = func(string) {}
	}
	switch plan := status.Sync; {
	case plan.Due():
		if len(s.opts.backendConfig) > 0 {
			s.warnOfNoTable()
		}
		out.say(bold, "The sync of state %q of workspace %q will:", s.key, s.workspace)
		out.bullets(plan.Steps)
		out.blank()
		if err := s.approve("Do you want to make this sync?"); err != nil {
			return err
		}
		done, err := syncUnderLock(s.state, plan, s.wait)
		if err != nil {
			return after("The sync stopped, and nothing is lost. Run it again to see what is left.", err)
		}
		if done {
			out.say(bold+good, "Sync complete.")
		} else {
			out.say(bold+amiss, "Another run holds the lock, so the state was left alone.")
		}
		if status, err = s.examine(); err != nil {
			return err
		}
	case plan.Withheld != "":
		out.say(bold+amiss, "State %q of workspace %q was left alone. %s", s.key, s.workspace, plan.Withheld)
	default:
		out.say(bold, "Nothing to sync in state %q of workspace %q.", s.key, s.workspace)
	}

	out.showRemaining(status)
	if s.opts.json {
		if err := s.document(statusDocument(s.workspace, status, promises(s.stack.Settings, status))); err != nil {
			return err
		}
	}
	if !inStep(status) {
		return errAttention
	}
	return nil
}

// warnOfNoTable is for a sync whose configuration need not be the stack's own. Nothing
// in a bucket shows that a state has a table.
func (s *session) warnOfNoTable() {
	if s.stack.Settings.Table == "" {
		s.stack.Console.Warn("This sync updates no digest", "Its configuration has no dynamodb_table. If no stack has one, there is nothing to do.\n\n"+
			"If a stack has one, this sync does not see the lock there, and leaves the digest out of date, so that stock Terraform refuses to read the state. "+
			"Run the sync with that dynamodb_table too.")
	}
}

// inStep reports whether nothing is amiss but the record of an interrupted run, which a sync is to keep.
func inStep(status *remotestate.Status) bool {
	return len(status.Sync.Steps) == 0 &&
		!slices.ContainsFunc(status.Codes, func(code string) bool { return code != codeUnfinished && code != codeInterrupted })
}

// waiter runs one call to the store, as session.wait does.
type waiter func(patience console.Patience, what string, call func(context.Context) error) error

// syncUnderLock carries a plan out under the lock, whatever -lock says. It reports false if another run has that.
func syncUnderLock(state *remotestate.State, plan remotestate.SyncPlan, wait waiter) (done bool, err error) {
	info := tfstatemgr.NewLockInfo()
	info.Operation = "state-sync"
	err = wait(console.Locking, "the lock on", func(ctx context.Context) error { return state.TryLock(ctx, remotestate.LockInfo(*info)) })
	if _, held := errors.AsType[*remotestate.LockedError](err); held {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	err = wait(console.Writing, "the sync of", func(ctx context.Context) error {
		return state.Sync(ctx, plan, func(content []byte) error {
			if _, err := decode(content); err != nil {
				return fmt.Errorf("the state cannot be decoded, so it was not copied: %w", err)
			}
			return nil
		})
	})
	err = errors.Join(err, wait(console.Writing, "the release of the lock on", state.Unlock))
	return err == nil, err
}
