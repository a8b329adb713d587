package problem

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/message"
)

// WatchingLease is a line of progress.
func (s State) WatchingLease(who, id string, atMost time.Duration) string {
	return fmt.Sprintf("State %q is locked by %s (ID %s). Waiting up to %s to see whether its lease is renewed or expires...",
		s.Key, who, id, atMost.Round(time.Second))
}

// PartOfLockRefused warns of a slot that the run can do without.
func PartOfLockRefused(slot string, cause error) *Problem {
	return newf(LockRefused, "The state was locked without the %s. This is not an outage, and will not pass until its cause is mended.",
		slot).because(cause).warning("Part of the lock was refused", slot)
}

// AlreadyLocked is for a second Lock by the holder.
func (s State) AlreadyLocked(id string) *Problem {
	return newf(LockHeld, "this run already holds the lock of state %q, with ID %q", s.Key, id)
}

// NothingToUnlock is for a force-unlock with no kind of lock configured.
func (s State) NothingToUnlock() *Problem {
	return newf(LockNotConfigured, "state %q has no lock to remove, because neither use_lockfile nor dynamodb_table is set", s.Key)
}

// NotReleased is for a release that failed.
func (s State) NotReleased(id string, cause error) *Problem {
	verdict, remedy := "The lock may remain.", "If it does, remove it with"
	if s.Store.LockTTL > 0 {
		verdict += fmt.Sprintf(" Its lease runs out within %s, and the next run then takes it over.", s.Store.LockTTL)
		remedy = "To remove it sooner"
	}
	return newf(LockRemains, "%s\n\n%w", verdict, message.Remedy(remedy+":\n  "+unlockCommand(id))).because(cause)
}

// NotLocked adds what to do next to an error from package lock, if there is advice for it.
func (s State) NotLocked(cause error) error {
	switch {
	case errors.Is(cause, ErrLockReplicated):
		return newf(MixedReplication, "%w\n\n%s", cause, useServiceCopies)
	case errors.Is(cause, ErrNoConditions) && s.Store.LockTTL > 0:
		return newf(NoConditionalWrites, "%w\n\n%s", cause, s.Store.needsConditions())
	case errors.Is(cause, ErrNoConditions):
		return newf(NoConditionalWrites, "%w\n\nRemove use_lockfile, and lock with dynamodb_table", cause)
	case unreachable(cause) && !s.Store.group().Alone():
		return newf(LockUnavailable, "state %q could not be locked because of an outage.\n\n%s.", s.Key, s.Store.duringOutage()).because(cause)
	case unreachable(cause):
		return newf(LockUnavailable, "state %q could not be locked, because the store does not answer. "+
			"The state was not changed. Try again when the store answers.", s.Key).because(cause)
	}
	return cause
}
