package backend

import (
	"context"
	"errors"

	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// Lock makes one attempt. It returns "" if no kind of lock is configured.
func (m *Manager) Lock(info *tfstatemgr.LockInfo) (string, error) {
	if !m.stack.Locks() {
		return "", nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	ours := remotestate.LockInfo(*info)
	if ours.ID == "" {
		ours.ID = tfstatemgr.NewLockInfo().ID
	}
	var interrupted bool
	err := m.stored.call(console.Locking, "the lock on", func(ctx context.Context) error {
		err := ctx.Err()
		if err == nil {
			err = m.stored.remote.Lock(ctx, ours)
		}
		interrupted = ctx.Err() != nil
		return err
	})
	if locked, ok := errors.AsType[*remotestate.LockedError](err); ok && !interrupted {
		// Terraform tries again only for this very type, unwrapped.
		return "", &tfstatemgr.LockError{Info: (*tfstatemgr.LockInfo)(&locked.Holder), Err: err}
	}
	if err != nil {
		return "", err
	}
	m.lockID = ours.ID
	return ours.ID, nil
}

// Unlock releases this manager's lock, after its last checkpoint. With any
// other ID it is force-unlock.
func (m *Manager) Unlock(id string) error {
	m.StopCheckpoints()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stored.call(console.Writing, "the release of the lock on", func(ctx context.Context) error {
		if id != m.lockID || (id == "" && m.stack.Locks()) {
			return m.stored.remote.ForceUnlock(ctx, id)
		}
		m.lockID = ""
		return m.stored.remote.Unlock(ctx)
	})
}

func (m *Manager) withLock(operation string, f func() error) error {
	info := tfstatemgr.NewLockInfo()
	info.Operation = operation
	id, err := m.Lock(info)
	if err != nil {
		return err
	}
	return errors.Join(f(), m.Unlock(id))
}
