package problem

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/internal/text"
)

// The codes of package lock's failures.
const (
	LockLost         Code = "lock_lost"
	LockLapsed       Code = "lock_lapsed"
	LockNoConditions Code = "lock_no_conditions"
	LockReplicated   Code = "lock_replicated"
	LockGone         Code = "lock_gone"
	LockSlotNotHeld  Code = "lock_slot_not_held"
	LockSlotTaken    Code = "lock_slot_taken"
	LockPartLeft     Code = "lock_part_left"
	LockWrongID      Code = "lock_wrong_id"
	LockAbsent       Code = "lock_absent"
)

var (
	// ErrLockLost says that a lock that was held no longer is.
	ErrLockLost error = newf(LockLost, "this run has lost the state lock")
	// ErrNoConditions says that a lock file cannot exclude anybody in this store.
	ErrNoConditions error = newf(LockNoConditions, "the store does not honour conditional writes")
	// ErrLockReplicated says that S3 replication copies lock files between the buckets that should each have their own.
	ErrLockReplicated error = newf(LockReplicated, "S3 replication copies lock files between the buckets")
)

// These notes are shown as the Info of a lock whose holder is not known.
const (
	LockNoteCorrupt      = "The lock is empty or corrupt and names no holder."
	LockNoteTooLarge     = "The lock file is over the limit of 1 MiB and was not read."
	LockNoteChangedHands = "The lock changed hands while it was being read."
)

// LockFileName is how messages name a lock file.
func LockFileName(bucket, key string) string {
	return fmt.Sprintf("lock file %q in bucket %q", key, bucket)
}

// LockItemName is how messages name a lock in a DynamoDB table.
func LockItemName(table, id string) string {
	return fmt.Sprintf("LockID %q in table %q", id, table)
}

// LockTakenAt says that somebody else's lock is in slot. The cause, if there is
// one, is the store's refusal. Scripts match its words, so it is shown.
func LockTakenAt(slot fmt.Stringer, cause error) *Problem {
	switch {
	case cause == nil:
		return newf(LockSlotTaken, "%s is taken", slot)
	case errors.Is(cause, LockWrongID):
		return newf(LockSlotTaken, "%v, so it was not removed. The %s is taken under another ID.", cause, slot)
	}
	return newf(LockSlotTaken, "the state is locked by another run: %s is taken.", slot).quoting(message.Reason(cause))
}

// LockCorruptAt is LockTakenAt for a lock that names no holder. Force-unlock knows it by id.
func LockCorruptAt(slot fmt.Stringer, cause error, id string) *Problem {
	return newf(LockSlotTaken, "%v\n\nIf no run is active, remove the lock:\n  terraform force-unlock %s", LockTakenAt(slot, cause), id)
}

// LockNeverExpires adds to taken that the lock has no lease. Nothing shows whether its holder
// lives, so the user gets its age to judge by: storeAge, or if that is zero, the time since created.
func LockNeverExpires(taken error, id string, storeAge time.Duration, created time.Time) *Problem {
	age := "The lock's age is not known."
	if storeAge > 0 {
		age = fmt.Sprintf("The lock is %s old.", text.Age(storeAge))
	} else if since := time.Since(created); !created.IsZero() && since >= 0 {
		age = fmt.Sprintf("The lock is %s old, by the date that its holder wrote.", text.Age(since))
	}
	return newf(LockSlotTaken, "%w\n\n%s It has no lease, so it stays even if its run was killed. "+
		"If you are sure that the run has ended, remove the lock:\n  terraform force-unlock %s\n"+
		"A run that has lock_ttl set takes a lock that expires by itself after a kill.", taken, age, text.Word(id))
}

// LockRemovedFrom says that somebody else removed the lock from slot.
func LockRemovedFrom(slot fmt.Stringer) *Problem {
	return newf(LockGone, "%s: the lock was removed", slot)
}

// LockRemovedWhileAcquiring says that a force-unlock removed a lock before its run had acquired all of it.
func LockRemovedWhileAcquiring() *Problem {
	return newf(LockGone, "the lock was removed while it was being taken")
}

// LockNotHeldThere says that a slot was not renewed, because the run does not hold it.
func LockNotHeldThere() *Problem {
	return newf(LockSlotNotHeld, "the lock is not held there")
}

// LockNotRenewed is an ErrLockLost: the lease ran out. A renewal may yet bring it back.
func LockNotRenewed(slot fmt.Stringer, ttl time.Duration) *Problem {
	return newf(LockLapsed, "%w: the lease on the %s could not be renewed within lock_ttl (%s)", ErrLockLost, slot, ttl)
}

// LockTakenAway is an ErrLockLost: the lock was found removed or replaced.
func LockTakenAway(cause error) *Problem {
	return newf(LockLost, "%w, by force-unlock or by expiry: %v", ErrLockLost, cause)
}

// LockNotRolledBack says that a run failed to lock because of cause, and then failed to release the part that it had acquired.
func LockNotRolledBack(id string, cause, rollback error) *Problem {
	return newf(LockPartLeft, "the state could not be locked, and the part of the lock that this run had taken remains. "+
		"Remove it with:\n  %s", unlockCommand(id)).quoting(cause.Error()).because(rollback)
}

// LockConditionsUnsupported is an ErrNoConditions: the store says that it has none.
func LockConditionsUnsupported(slot fmt.Stringer, cause error) *Problem {
	return newf(LockNoConditions, "%w, which the %s needs.", ErrNoConditions, slot).quoting(cause.Error())
}

// LockConditionsIgnored is an ErrNoConditions: the store accepted a write that it should have refused.
func LockConditionsIgnored(slot fmt.Stringer) *Problem {
	return newf(LockNoConditions, "%w: it did not refuse a write to the %s whose condition was false", ErrNoConditions, slot)
}

// LockIsACopy is an ErrLockReplicated: slot holds a copy of this run's lock file from another bucket.
func LockIsACopy(slot fmt.Stringer) *Problem {
	return newf(LockReplicated, "%w: the %s is a copy", ErrLockReplicated, slot)
}

// LockIDMismatch says that force-unlock was given another ID than the holder's.
func LockIDMismatch(id string) *Problem {
	return newf(LockWrongID, "lock ID %q does not match the existing lock", id)
}

// LockNothingToForce says that force-unlock found no lock in any of the slots.
func LockNothingToForce(slots []fmt.Stringer) *Problem {
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = "the " + slot.String()
	}
	return newf(LockAbsent, "the state is not locked, so nothing was changed. Looked for %s", strings.Join(names, " and for "))
}
