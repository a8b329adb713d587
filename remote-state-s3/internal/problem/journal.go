package problem

import (
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// JournalUnreadable is the code of a journal that cannot be taken in.
const JournalUnreadable Code = "journal_unreadable"

// JournalUnusable is for an object under a journal's key that this release cannot read.
func (s State) JournalUnusable(bucket, key string, flaw error) *Problem {
	return newf(JournalUnreadable, "object %q in bucket %q cannot be used, and is left as it is: %w", key, bucket, flaw)
}

// JournalOvertaken is for a journal that another run has written since it was read.
func (s State) JournalOvertaken(bucket string) *Problem {
	return newf(Overtaken, "%w: another run has written the journal of %s since this run read it. "+
		"Wait for that run to end, and then plan again", ErrOvertaken, s.in(bucket))
}

// JournalNotOpened is for an outage at a run's first write.
func (s State) JournalNotOpened(cause error) error {
	switch {
	case s.Store.ClientReplication:
		return s.TooFewToSave(cause)
	case !s.Store.group().Alone():
		return s.HomeUnreachable(cause)
	}
	return cause
}

// JournalNotRead is for the journal of an unfinished run, which a command goes on without.
func (s State) JournalNotRead(key string, cause error) *Problem {
	return newf(JournalUnreadable, "State %q is shown as of its last checkpoint. What its unfinished run did after that is in %q, "+
		"which could not be read, so an apply may repeat that work. Nothing was removed. "+
		"If this role lacks s3:GetObject on that key, use one that has it.",
		s.Key, key).quoting(text.Plain(cause.Error())).warning("The journal could not be read", s.Key)
}

// DoubtMoving is for a state that changed each time that its journal was read.
func (s State) DoubtMoving() *Problem {
	return s.doubt("Another run kept writing state %q while it was read. What was read is a checkpoint, and may lack that run's latest work.", s.Key)
}

// GoingWithoutJournal is one line, for a run whose journal the store refuses.
func GoingWithoutJournal(key string, cause error) string {
	why := text.Plain(cause.Error())
	switch {
	case errors.Is(cause, storage.ErrDenied):
		why = fmt.Sprintf("it needs s3:GetObject, s3:PutObject and s3:DeleteObject on %q", key)
	case errors.Is(cause, storage.ErrUnsupported):
		why = "the store cannot make the conditional writes that it needs"
	}
	return fmt.Sprintf("This run keeps no journal, so a kill can leave objects that the next run is not told of: %s. To accept that, set TF_S3_JOURNAL=false.", why)
}

// StepTakeInJournal is a step of a repair.
func StepTakeInJournal(serial uint64) string {
	return fmt.Sprintf("Store the results that the interrupted run has in its journal, as serial %d.", serial)
}
