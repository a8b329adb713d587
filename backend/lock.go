package backend

import (
	"errors"
	"fmt"

	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/locker"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// Lock makes one attempt. It returns "" if no kind of lock is configured.
func (m *Manager) Lock(info *tfstatemgr.LockInfo) (string, error) {
	if !m.stack.Locks() {
		return "", nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	id, err := m.locker().Acquire(info, locker.NoRetry)
	if err != nil {
		return "", err
	}
	m.lockID = id
	return id, nil
}

func (m *Manager) locker() locker.Locker {
	return locker.Locker{State: m.remote.store, Wait: m.remote.wait}
}

// Unlock releases this manager's lock, after its last checkpoint. With any
// other ID it is force-unlock.
//
// A release that fails is also shown as a warning, because Terraform drops the
// error in a migration, and in many commands that are failing already. Only the
// warning gives the command that removes the lock.
func (m *Manager) Unlock(id string) error {
	m.StopCheckpoints()
	m.mu.Lock()
	defer m.mu.Unlock()
	if id != m.lockID || (id == "" && m.stack.Locks()) {
		return m.locker().ForceRelease(id)
	}
	m.lockID = ""
	err := m.locker().Release()
	if err == nil {
		return nil
	}
	m.warnUnreleased(id, err)
	return message.WithoutRemedy(err)
}

func (m *Manager) warnUnreleased(id string, err error) {
	if errors.Is(err, remotestate.ErrLockLost) {
		m.stack.Console.Warn("The state lock was lost", message.Explain(fmt.Sprintf(
			"The lock on %s was removed or taken over while this command ran.", m.remote.name), err))
		return
	}
	outlook := "and can lock the next run out. To remove it"
	if ttl := m.stack.Settings.LockTTL; ttl > 0 {
		outlook = fmt.Sprintf("but it expires by itself within %s, and the next run of s3ha then takes it over. To remove it sooner", ttl)
	}
	// By now the folder may have another backend, or another workspace selected.
	m.stack.Console.Warn("The state lock was not released", message.Explain(fmt.Sprintf(
		"The lock on %s remains, %s, use a role that may delete it, "+
			"in a folder whose backend holds that state:\n  TF_WORKSPACE=%s terraform force-unlock %s",
		m.remote.name, outlook, text.Word(m.workspace), text.Word(id)), message.CauseOf(err)))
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
