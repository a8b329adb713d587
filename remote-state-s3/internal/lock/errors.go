package lock

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrLost says that a lock that was held no longer is.
	ErrLost = errors.New("this run has lost the state lock")
	// ErrNoConditions says that a lock file cannot exclude anybody in this store.
	ErrNoConditions = errors.New("the store does not honour conditional writes")
	// ErrReplicated says that S3 replication copies locks between a stage's buckets.
	ErrReplicated = errors.New("S3 replication copies lock files between the buckets")

	errGone    = errors.New("the lock was removed")
	errNotHeld = errors.New("the lock is not held there")
	// errRemovedMeanwhile: a force-unlock removed a lock while it was being taken.
	// Nobody is in the way, so Acquire tries again.
	errRemovedMeanwhile = fmt.Errorf("%w while it was being taken", errGone)
)

// HeldError says that somebody else has the lock. Trying again may help.
type HeldError struct {
	// Holder always has an ID, though it may be a placeholder.
	Holder *Record
	Slot   Slot
	// cause is the store's refusal, whose words scripts match.
	cause error
	// expiry is when a leased lock that stays as it is may be taken over.
	expiry time.Time
}

func (e *HeldError) Error() string {
	msg := fmt.Sprintf("%s is taken", e.Slot)
	if e.cause != nil {
		msg += ": " + e.cause.Error()
	}
	if e.Holder.Corrupt {
		msg += fmt.Sprintf("\nIf no run is active, remove it with: terraform force-unlock %s", CorruptID)
	}
	return msg
}

// taken reports whether err proves that a seat is not ours.
func taken(err error) bool {
	var held *HeldError
	return errors.Is(err, errGone) || errors.As(err, &held)
}
