package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/internal/terraform"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/backend/internal/locker"
	"github.com/hashicorp/terraform/s3ha/backend/internal/stack"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// session is one run of a command, on one workspace's state.
type session struct {
	printer
	opts  options
	input terraform.UIInput
	// interrupt ends at the first interrupt. Calls to the store get theirs from wait.
	interrupt context.Context

	stack          *stack.Stack
	workspace, key string
	state          *remotestate.State
}

func (c *Command) open(ctx context.Context, host Host, opts options) (*session, error) {
	s3, workspace, err := c.load(host, opts)
	if err != nil {
		return nil, err
	}
	key, err := s3.Stack().Key(workspace)
	if err != nil {
		return nil, err
	}
	return &session{
		printer: printer{host.Print, host.Color}, opts: opts, input: host.Input, interrupt: ctx,
		stack: s3.Stack(), workspace: workspace, key: key, state: s3.Stack().Store.State(key),
	}, nil
}

// wait runs one call to the store, and says what it waits for if that takes long.
func (s *session) wait(patience console.Patience, what string, call func(context.Context) error) error {
	return s.stack.Console.Wait(patience, fmt.Sprintf("%s state %q", what, s.key), call)
}

// read is wait for a call that changes nothing, and so ends at an interrupt.
func read[T any](s *session, what string, call func(context.Context) (T, error)) (result T, err error) {
	err = s.wait(console.Locking, what, func(ctx context.Context) (err error) {
		result, err = call(ctx)
		return err
	})
	return result, err
}

// locked runs f under the state lock, unless -lock=false says otherwise.
func (s *session) locked(operation string, f func() error) error {
	if !s.opts.lock {
		return f()
	}
	info := tfstatemgr.NewLockInfo()
	info.Operation = operation
	lock := locker.Locker{State: s.state, Wait: s.wait}
	if _, err := lock.Acquire(info, s.opts.lockTimeout); err != nil {
		advice := "Nothing was changed."
		if _, held := errors.AsType[*tfstatemgr.LockError](err); held {
			advice += ` -lock-timeout waits for a run that is at work, and "terraform force-unlock" removes the lock of one that is dead.`
		}
		return failf("Error acquiring the state lock", "%s\n\n%s", sentence(err.Error()), advice)
	}

	err := f()
	unlockErr := lock.Release()
	switch {
	case unlockErr == nil:
		return err
	case err == nil:
		return failf("Error releasing the state lock", "%s", sentence(unlockErr.Error()))
	}
	s.stack.Console.Warn("The state lock was not released", sentence(unlockErr.Error()))
	return err
}

// decode reads a whole state. The store looks only at its first lines.
func decode(content []byte) (*statefile.File, error) {
	file, err := statefile.Read(bytes.NewReader(content))
	if err != nil {
		return nil, errors.New(text.Plain(err.Error()))
	}
	return file, nil
}
