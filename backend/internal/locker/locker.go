// Package locker adapts the store's lock to Terraform's types. The state manager
// and the operator commands both lock through it.
package locker

import (
	"context"
	"errors"
	"fmt"
	"time"

	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// Locker takes and releases the lock of one state.
type Locker struct {
	State *remotestate.State
	// Wait runs one call to the store, as Console.Wait does. It adds the state's name to what.
	Wait func(patience console.Patience, what string, call func(context.Context) error) error
}

// NoRetry is the timeout of a single attempt.
const NoRetry time.Duration = 0

// Acquire takes the lock and returns its ID. While another run holds it, Acquire
// tries again until timeout, and then returns a bare *tfstatemgr.LockError, which
// is the one error that Terraform retries. After an interrupt it returns another.
func (l Locker) Acquire(info *tfstatemgr.LockInfo, timeout time.Duration) (id string, err error) {
	var interrupted bool
	err = l.Wait(console.Locking, "the lock on", func(ctx context.Context) (err error) {
		retries, stop := context.WithTimeout(ctx, timeout)
		defer stop()
		id, err = tfstatemgr.LockWithContext(retries, attempt{ctx: ctx, state: l.State}, info)
		interrupted = ctx.Err() != nil
		return err
	})
	if held, ok := errors.AsType[*tfstatemgr.LockError](err); ok && !interrupted {
		return "", held
	}
	return id, err
}

const releaseOf = "the release of the lock on"

// Release gives up the lock that Acquire took.
func (l Locker) Release() error { return l.Wait(console.Writing, releaseOf, l.State.Unlock) }

// ForceRelease removes the lock with the given ID, whoever took it.
func (l Locker) ForceRelease(id string) error {
	return l.Wait(console.Writing, releaseOf, func(ctx context.Context) error { return l.State.ForceUnlock(ctx, id) })
}

// attempt is the tfstatemgr.Locker that Terraform's retry loop calls.
type attempt struct {
	ctx   context.Context
	state *remotestate.State
}

func (a attempt) Lock(info *tfstatemgr.LockInfo) (string, error) {
	if err := a.ctx.Err(); err != nil {
		return "", err
	}
	ours := remotestate.LockInfo(*info)
	if ours.ID == "" {
		ours.ID = tfstatemgr.NewLockInfo().ID
	}
	err := a.state.Lock(a.ctx, ours)
	if locked, ok := errors.AsType[*remotestate.LockedError](err); ok {
		// The line break sets the message apart from the Lock Info that Terraform adds.
		return "", &tfstatemgr.LockError{Info: (*tfstatemgr.LockInfo)(&locked.Holder), Err: fmt.Errorf("%w%s", err, "\n")}
	}
	if err != nil {
		return "", err
	}
	return ours.ID, nil
}

func (a attempt) Unlock(string) error { return a.state.Unlock(a.ctx) }
