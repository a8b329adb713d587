package remotestate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// LockInfo says who holds a lock.
type LockInfo = lock.Info

// LockedError says that somebody else holds the lock. Trying again may help.
type LockedError struct {
	// Holder is safe to print, and always has an ID.
	Holder LockInfo
	cause  error
}

func (e *LockedError) Error() string { return e.cause.Error() }

const digestSuffix = "-md5"

// lockID is the state's LockID in the table.
func (s *State) lockID() string {
	if s.opts.LockIDPrefix != "" {
		return s.opts.LockIDPrefix + "/" + s.key
	}
	return s.bucketLockID()
}

// bucketLockID is the LockID that pipelines without lock_id_prefix use.
func (s *State) bucketLockID() string { return s.sites[0].name + "/" + s.key }

// place says where the state's digest is in one region's table.
func (s *State) place(at *site) digest.Place {
	p := digest.Place{Table: at.table, ID: s.lockID() + digestSuffix, Bucket: s.sites[0].name}
	if s.lockID() != s.bucketLockID() {
		p.LegacyID = s.bucketLockID() + digestSuffix
	}
	return p
}

func (s *State) lockFile(at *site) lock.Member {
	member := lock.Member{Slot: lock.File{Bucket: at.bucket, Key: s.key + lock.FileSuffix, Tags: s.opts.LockTags}}
	if len(s.sites) > 1 {
		member.Down = at.bucketHealth.Down
	}
	return member
}

// tableStages returns the lock's items in one region's table, if there is a table.
func (s *State) tableStages(at *site, optional bool) []lock.Stage {
	if at.table == nil {
		return nil
	}
	stage := func(id string) lock.Stage {
		member := lock.Member{Slot: lock.Item{Table: at.table, ID: id}}
		if len(s.sites) > 1 {
			member.Down = at.tableHealth.Down
		}
		return lock.Stage{Members: []lock.Member{member}, Optional: optional}
	}
	stages := []lock.Stage{stage(s.lockID())}
	if s.lockID() == s.bucketLockID() {
		return stages
	}
	// Either bucket-named item shows that a pipeline without the prefix is about.
	legacy, ids := stage(s.bucketLockID()), []string{s.bucketLockID(), s.bucketLockID() + digestSuffix}
	legacy.Needed = func(ctx context.Context) (bool, error) {
		items := reach.Ask(len(ids), func(i int) (storage.Item, error) { return at.table.Get(ctx, ids[i]) }, nil)
		if items[0].Value != nil || items[1].Value != nil {
			return true, nil
		}
		return false, errors.Join(items[0].Err, items[1].Err)
	}
	return append(stages, legacy)
}

func (s *State) lockConfig(ctx context.Context) lock.Config {
	return lock.Config{
		Stages: s.engine.lockStages(ctx),
		TTL:    s.opts.LockTTL,
		Rand:   s.opts.Rand,
		Watching: func(holder *lock.Record, atMost time.Duration) {
			s.opts.Progress(fmt.Sprintf("State %q is locked by %s (ID %s). Waiting up to %s to see whether its lease is renewed or expires...",
				s.key, holder.Info.Who, holder.Info.ID, atMost.Round(time.Second)))
		},
		Skipped: func(slot lock.Slot, err error) {
			if !unreachable(err) && !reach.Cancelled(err) {
				s.warn(slot.String(), "Part of the lock was refused", fmt.Sprintf(
					"%v\n\nThis is not an outage, and will not pass by itself. The run goes on without the %s.", err, slot))
			}
		},
	}
}

// Lock takes the lock, if any is configured. It gives a *LockedError if
// somebody else has it.
func (s *State) Lock(ctx context.Context, info LockInfo) error {
	config := s.lockConfig(ctx)
	if len(config.Stages) == 0 {
		return nil
	}
	if held := s.held.Load(); held != nil {
		return fmt.Errorf("this run already holds the lock of state %q, with ID %q", s.key, held.ID())
	}
	info.Path = s.lockID()
	held, err := lock.Acquire(ctx, config, info)
	if err != nil {
		return s.lockError(err)
	}
	s.lossReported.Store(false)
	s.held.Store(held)
	return nil
}

// Unlock gives up the lock that Lock took. It may be called again after an error.
func (s *State) Unlock(ctx context.Context) error {
	held := s.held.Load()
	if held == nil {
		return nil
	}
	err := held.Release(ctx)
	if err != nil && !errors.Is(err, ErrLockLost) {
		remedy := "If it does, remove it with"
		if s.opts.LockTTL > 0 {
			remedy = fmt.Sprintf("Its lease runs out within %s, and the next run then takes it over. To remove it sooner", s.opts.LockTTL)
		}
		return fmt.Errorf("%w\nThe lock may remain. %s: terraform force-unlock %s", err, remedy, text.Word(held.ID()))
	}
	s.held.Store(nil)
	if s.lossReported.Load() {
		return nil
	}
	return err
}

// ForceUnlock removes the lock with the given ID, whoever took it.
func (s *State) ForceUnlock(ctx context.Context, id string) error {
	config := s.lockConfig(ctx)
	if len(config.Stages) == 0 {
		return fmt.Errorf("state %q has no lock to remove, because neither use_lockfile nor dynamodb_table is set", s.key)
	}
	return s.lockError(lock.Force(ctx, config, id))
}

// Lost returns nil while it is safe to start work. It makes no request.
func (s *State) Lost() error {
	held := s.held.Load()
	if held == nil {
		return nil
	}
	err := held.Err()
	if err != nil {
		s.lossReported.Store(true)
	}
	return err
}

func (s *State) locked() bool { return s.held.Load() != nil }

func (s *State) lockVerified(ctx context.Context) error {
	if held := s.held.Load(); held != nil {
		return s.lockError(held.Verified(ctx))
	}
	return nil
}

// lockError adds what to do next.
func (s *State) lockError(err error) error {
	var held *lock.HeldError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &held):
		return &LockedError{Holder: held.Holder.Info, cause: err}
	case errors.Is(err, lock.ErrReplicated):
		return fmt.Errorf("%w\n%s", err, useServiceCopies)
	case errors.Is(err, lock.ErrNoConditions) && s.opts.LockTTL > 0:
		return fmt.Errorf("%w\n%s", err, s.needsConditions())
	case errors.Is(err, lock.ErrNoConditions):
		return fmt.Errorf("%w\nRemove use_lockfile, and lock with dynamodb_table", err)
	case unreachable(err) && len(s.sites) > 1:
		return fmt.Errorf("state %q could not be locked:\n%w\n%s", s.key, err, s.duringOutage())
	}
	return err
}

const useServiceCopies = `Client replication cannot work beside S3 replication. Either set replication_mode = "s3", or remove the replication rules and run ` + "`terraform state repair`"
