package problem

import (
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// What goes wrong with one state of many.
const (
	NotExamined Code = "not_examined"
	SyncFailed  Code = "sync_failed"
)

// FoundUnexamined is for a key that could not be read.
func FoundUnexamined(cause error) *Problem {
	return newf(NotExamined, "It could not be examined. Cause: %s", text.Plain(text.Spaced(cause.Error())))
}

// FoundSyncFailed is for a sync that ended with an error.
func FoundSyncFailed(cause error) *Problem {
	return newf(SyncFailed, "The sync failed, and nothing is lost. Run it again. Cause: %s", text.Plain(text.Spaced(cause.Error())))
}

// FoundOtherList is for a state of an estate that has other buckets than the rest.
func (s Store) FoundOtherList(stored []string) *Problem {
	return newf(ListDiffers, "The state is replicated to the buckets %q, and not to %q, so -all leaves it alone. "+
		"To give it the added buckets, run this for it alone: terraform state sync", stored, s.Buckets)
}

// SyncUnverified is for a read that may have missed a newer version.
func (s State) SyncUnverified() *Problem {
	return newf(Unverified, "a newer version of state %q may exist than the one that could be read, so nothing was copied", s.Key)
}

// SyncMeetsLock says why a sync leaves a locked state alone.
func SyncMeetsLock(who string) string {
	return fmt.Sprintf("It is locked by %q, who may be at work. Sync again once that run has ended.", who)
}

// SyncWithoutLock says why a sync leaves an unfinished run alone.
func SyncWithoutLock() string {
	return "Its last run has not finished, and took no lock, so it may still be at work. If it is dead, apply again or run: terraform state repair"
}

// SyncWithoutTable says why a sync leaves a state alone whose table cannot be read.
func SyncWithoutTable() string {
	return "Its table could not be read, so the sync could neither see a lock there nor update the digest. Sync again once the table answers."
}

// StepSetAsideAndCatchUp replaces a version that the current one does not descend from.
func StepSetAsideAndCatchUp(c Copy, current *stamp.Document) string {
	return fmt.Sprintf("Bring bucket %q up to date with %s. It holds %s, which is first set aside as a copy.", c.Bucket, brief(current), beside(c.Doc, current))
}

// StepRemoveJournal is for a journal that adds no result to the state.
func StepRemoveJournal() string {
	return "Remove the journal of an earlier run. Any create that only it names is kept as an interrupted create."
}

// StepRemoveLock is for a lease that has run out or blocks nothing.
func StepRemoveLock(slot string, expired bool) string {
	if expired {
		return fmt.Sprintf("Remove the expired %s.", slot)
	}
	return fmt.Sprintf("Remove the leftover %s.", slot)
}

// UnseenLock is for a lock file that may only be absent.
func UnseenLock(slot string) string {
	return fmt.Sprintf("The %s. This role may not list the bucket, so S3 gives the same refusal for no lock "+
		"as for one that the role may not read. To see it, allow s3:ListBucket.", slot)
}

// UnseenMD5 is for a digest beside an object that was not downloaded.
func UnseenMD5(id string) string {
	return fmt.Sprintf("Whether the digest %q matches. The store does not give this object's MD5, so only a status of this state alone compares them.", id)
}
