package problem

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// TooLargeToWrite is for content over the limit.
func (s State) TooLargeToWrite(size int) *Problem {
	return newf(StateTooLarge, "state %q is %d bytes, and with what s3ha adds to it may be at most 2 GiB. Nothing was written", s.Key, size)
}

// ContentRefused is for content that is no state.
func (s State) ContentRefused(flaw error) *Problem {
	return newf(StateUnreadable, "the new content of state %q was refused, because %w", s.Key, flaw)
}

// NewerStamp is for a state that a later release wrote.
func (s State) NewerStamp(c Copy) *Problem {
	return newf(NewerFormat, "%s was written by a newer release of s3ha (format %d). "+
		"This release can read it but not change it, so upgrade", s.Where(c), c.Doc.Stamp.Format)
}

// NewerDigest is for a digest item that a later release wrote.
func NewerDigest(table, id string) *Problem {
	return newf(NewerFormat, "item %q in table %q was written by a newer release of s3ha; upgrade to write this state", id, table)
}

// Overtaken is for a bucket that holds somebody else's write, or has lost the object.
func (s State) Overtaken(found Copy) *Problem {
	if found.Doc == nil {
		return newf(Overtaken, "%w: %s was deleted after this run read it", ErrOvertaken, s.in(found.Bucket))
	}
	return newf(Overtaken, "%w: %s is now serial %d, which this run did not write. It was left as it is",
		ErrOvertaken, s.Where(found), found.Doc.Serial)
}

// Outbid is for a bucket that has promised a later term.
func (s State) Outbid(found Copy) *Problem {
	return newf(Overtaken, "%w: a later run has taken over %s. It was left as it is", ErrOvertaken, s.Where(found))
}

// ForkedMeanwhile is for a fork that a write meets.
func (s State) ForkedMeanwhile(found Copy) *Problem {
	return newf(Forked, "%w: %s holds %s, which this run's state does not descend from. It was left as it is.\n"+
		"Compare the buckets with `terraform state status`, and choose one with: %s",
		ErrOvertaken, s.Where(found), describe(found.Doc), keepCommand(found.Bucket))
}

// CopiedByS3 is for an object that S3 replication brought under client replication.
func (s State) CopiedByS3(c Copy) *Problem {
	return newf(MixedReplication, "%s was put there by S3 replication. Nothing was changed.\n%s", s.Where(c), useServiceCopies)
}

// HomeUnreachable is for a write to the one bucket that a run may write.
func (s State) HomeUnreachable(cause error) *Problem {
	return newf(TooFewBuckets, "%w to change state %q.\n\n%s.", ErrNoQuorum, s.Key, s.Store.duringOutage()).because(cause)
}

// TooFewToChange is for a write whose read had no quorum.
func (s State) TooFewToChange(failures error) *Problem {
	return newf(TooFewBuckets, "%w to change state %q.\n\n%s.", ErrNoQuorum, s.Key, s.Store.duringOutage()).because(failures)
}

// TooFewToSave is for a write that an outage kept from a quorum.
func (s State) TooFewToSave(failures error) *Problem {
	return newf(TooFewBuckets, "%w to save state %q.\n\n%s.", ErrNoQuorum, s.Key, s.Store.duringOutage()).because(failures)
}

// SaveRefused is for a write that refusals kept from a quorum.
func (s State) SaveRefused(failures error) *Problem {
	return newf(WriteRefused, "state %q could not be saved to enough buckets.", s.Key).because(failures)
}

// FailingOver warns that the replica of two decides alone.
func (s State) FailingOver(serial uint64, standby Copy) *Problem {
	return newf(FailingOver, "This run goes on from serial %d of state %q in bucket %q, written %s ago. "+
		"If the primary has a newer state, the two will have forked when it returns, and `terraform state repair` settles that.",
		serial, s.Key, standby.Bucket, standby.Age.Round(time.Second)).warning("Failing over to the replica", s.Key)
}

// ConditionRefused is for a store without conditions, under a setting that needs them.
func (s State) ConditionRefused(bucket string, cause error) *Problem {
	return newf(NoConditionalWrites, "%w: bucket %q refused a condition that held.\n\n%s.",
		ErrNoConditions, bucket, s.Store.needsConditions()).quoting(cause.Error())
}

// ConditionIgnored is the same for a store that lets a false condition pass.
func (s State) ConditionIgnored(bucket string) *Problem {
	return newf(NoConditionalWrites, "%w: it did not refuse a write to %s whose condition was false\n%s",
		ErrNoConditions, s.in(bucket), s.Store.needsConditions())
}

func (s Store) needsConditions() string {
	if s.ClientReplication {
		return "Client replication is unsafe on such a store. Remove replica_buckets, or use buckets that honour If-Match and If-None-Match"
	}
	return "A lease is unsafe on such a store. Remove lock_ttl (and TF_S3_LOCK_TTL), and lock with dynamodb_table"
}

// PlainWrites warns that the run goes on without conditions.
func (s State) PlainWrites(bucket string, cause error) *Problem {
	return newf(NoConditionalWrites, "State %q is saved to bucket %q with plain writes, as stock Terraform saves it. "+
		"So a run that has lost its lock can overwrite its successor's state.",
		s.Key, bucket).because(cause).warning("The store does not support conditional writes", bucket)
}

// NotSetAside is for a copy aside that failed.
func (s State) NotSetAside(bucket string, cause error) *Problem {
	return newf(WriteRefused, "%s holds a version that must be copied aside before it is replaced, and that failed.", s.in(bucket)).because(cause)
}

// Aside is a version that has to give way, and where it is kept.
type Aside struct {
	Bucket, Key string
	Doc         *stamp.Document
	// OnlyHere lists the resources that the current state lacks.
	OnlyHere []string
}

// WasSetAside warns of a copy that was made.
func WasSetAside(a Aside) *Problem {
	return newf(SetAside, "Bucket %q held %s, which the current state does not descend from. It is kept there as %q.\n\n%s",
		a.Bucket, describe(a.Doc), a.Key, a.atStake()).warning("A version of the state was set aside", a.Bucket+"/"+a.Key)
}

// maxNamed bounds a list of resources in a message.
const maxNamed = 50

func (a Aside) atStake() string {
	switch {
	case a.Doc.Flaw != nil:
		return "Which resources it had cannot be told."
	case len(a.OnlyHere) == 0:
		return "The current state has a resource at each of its addresses, though perhaps with other values."
	}
	lines := []string{"Only that version has these resources. They may exist, so import or delete them:"}
	for _, name := range a.OnlyHere[:min(len(a.OnlyHere), maxNamed)] {
		lines = append(lines, text.Plain(name))
	}
	if more := len(a.OnlyHere) - maxNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n  ")
}

const tombstoneSummary = "The deleted state leaves a marker"

// TombstonesKept warns of a deletion that some bucket missed.
func (s State) TombstonesKept() *Problem {
	return newf(TombstoneRemains, "State %q is deleted. Not every bucket could be told, so the others keep a small object under that key "+
		"which says so. It holds no resources. To be rid of the primary's, create and delete the workspace again when all buckets answer.",
		s.Key).warning(tombstoneSummary, s.Key)
}

// TombstoneNotRemoved warns of a clean-up that failed.
func (s State) TombstoneNotRemoved(cause error) *Problem {
	return newf(TombstoneRemains, "State %q is deleted. A small object that says so remains under that key, and does no harm.",
		s.Key).because(cause).warning(tombstoneSummary, s.Key)
}
