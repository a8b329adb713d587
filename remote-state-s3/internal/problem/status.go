package problem

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// A finding is one line of a status. It is a whole sentence, and says what to do.

const findGoodVersion = "Find a good version with `terraform state history`, and bring it back with `terraform state restore VERSION`"

// failedWords ends a sentence. An outage has many symptoms, which would bury the rest.
func failedWords(err error) string {
	if unreachable(err) {
		return "is unreachable."
	}
	return "could not be read. To find the cure, run `terraform state check`. Cause: " + text.Plain(err.Error())
}

// FoundBucketFailing is for a bucket that gave an error.
func FoundBucketFailing(c Copy) *Problem {
	code := BucketRefused
	if unreachable(c.Err) {
		code = BucketUnreachable
	}
	return newf(code, "Bucket %q in %s %s", c.Bucket, c.Region, failedWords(c.Err))
}

// FoundTableFailing is for a table that gave an error.
func FoundTableFailing(table, region string, cause error) *Problem {
	code := TableRefused
	if unreachable(cause) {
		code = TableUnreachable
	}
	return newf(code, "Table %q in %s %s", table, region, failedWords(cause))
}

// FoundFlaw is for an object that is no usable state.
func FoundFlaw(c Copy) *Problem {
	const format = "The object in bucket %q cannot be used: %v. %s."
	if errors.Is(c.Doc.Flaw, stamp.ErrEncrypted) {
		return newf(StateEncrypted, format, c.Bucket, c.Doc.Flaw, decryptFirst)
	}
	return newf(StateUnreadable, format, c.Bucket, c.Doc.Flaw, findGoodVersion)
}

// FoundUndecodable is for a state that only Terraform can tell is damaged.
func FoundUndecodable(cause error) *Problem {
	return newf(StateUnreadable, "The current state cannot be decoded. %s.\nCause: %v", findGoodVersion, cause)
}

// FoundDeleted is for a delete marker on the default workspace.
func FoundDeleted() *Problem {
	return newf(StateDeleted, "The state was deleted. %s.", findGoodVersion)
}

// FoundStandbyBehind is for a bucket that S3 replication has yet to catch up.
func FoundStandbyBehind(bucket string, held, current *stamp.Document) *Problem {
	return newf(BucketBehind, "Bucket %q is behind: it holds %s, and the current state is %s. "+
		"If S3 replication does not catch it up, check its rules with: terraform state check", bucket, beside(held, current), brief(current))
}

// FoundReplicaBehind is for a bucket that client replication has yet to catch up.
func FoundReplicaBehind(bucket string) *Problem {
	return newf(BucketBehind, "Bucket %q lacks the current state. The next apply catches it up, and so does: terraform state sync", bucket)
}

// FoundFork is for buckets that hold different histories.
func FoundFork() *Problem {
	return newf(Forked, "The state has forked: the buckets hold different histories, and no run can use it. Choose the bucket to keep, and run: terraform state repair -keep=BUCKET")
}

// FoundTooFew is for answers that prove nothing. failed is the number of buckets that gave none.
func (s Store) FoundTooFew(failed int) *Problem {
	advice := "`terraform plan` says how to go on"
	if failed > 1 {
		advice = s.whenTooFew()
	}
	return newf(TooFewBuckets, "Too few buckets answered with a copy to tell which state is current. "+
		"Those that did may be out of date. %s.", advice)
}

// FoundMismatch is for a digest that does not accept the state.
// If the buckets decide without it, setting it gives nothing up.
func FoundMismatch(d Digest, region string, bucketsDecide bool) *Problem {
	command := "repair"
	if bucketsDecide {
		command = "sync"
	}
	return newf(DigestMismatch, "The digest in %s does not match the state: LockID %q names %s. If that lasts, run: terraform state %s",
		region, d.ID, d.names(), command)
}

// FoundOnlyDigest is for a digest that names a state, where there is none.
func FoundOnlyDigest(d Digest, region string) *Problem {
	return newf(DigestMismatch, "The state is missing: the digest in %s, LockID %q, names %s. %s. If it was deleted on purpose, run: terraform state repair",
		region, d.ID, d.names(), findGoodVersion)
}

// FoundDigestOpen is for an open digest beside a finished run.
func FoundDigestOpen() *Problem {
	return newf(DigestOpen, "The digest is unfinished: a run stored the state, and stopped before it had updated the digest. "+
		"Nothing is lost. The next apply updates it, and so does: terraform state sync")
}

// FoundLockFailing is for a slot that could not be read.
func FoundLockFailing(slot string, cause error) *Problem {
	return newf(LockUnreadable, "The %s %s", slot, failedWords(cause))
}

// FoundLeftoverLock is for a lease in fewer slots than a quorum.
func FoundLeftoverLock(slot string) *Problem {
	return newf(LockLeftover, "The %s is a leftover, and blocks nothing. The next run that takes the lock removes it, and so does: terraform state sync", slot)
}

// FoundLease is for a lock that expires.
func FoundLease(who string, ttl time.Duration) *Problem {
	return newf(LockHeld, "The state is locked by %s. If that run is dead, the next one takes over once its lease of %s has expired.", who, ttl)
}

// FoundExpiredLease is for a lock that has done so. Its code is that of any lock, as scripts expect.
func FoundExpiredLease(who string, ttl time.Duration) *Problem {
	return newf(LockHeld, "The lock of %s has expired: its lease of %s was not renewed. "+
		"It blocks nothing. The next run takes it over. To remove it now, run: terraform state sync", who, ttl)
}

// FoundLock is for a lock that never expires.
func FoundLock(id string) *Problem {
	return newf(LockHeld, "The state is locked, with no lease, so the lock does not expire. If its holder is dead, run: terraform force-unlock %s", text.Word(id))
}

// FoundRunMaybeAtWork is for an unfinished run beside a lock.
func FoundRunMaybeAtWork() *Problem {
	return newf(RunUnfinished, "The last run has not finished: it is still at work, or was interrupted.")
}

// FoundRunUnfinished is for an unfinished run with no lock.
func FoundRunUnfinished() *Problem {
	return newf(RunUnfinished, "The last run did not finish. Apply again. Or, to leave the state as it is, run: terraform state repair")
}

// FoundInterrupted is for operations whose outcome is unknown.
func FoundInterrupted(count int) *Problem {
	subject := "1 operation was"
	if count != 1 {
		subject = fmt.Sprintf("%d operations were", count)
	}
	return newf(OperationsInterrupted, "%s interrupted, so objects may exist that the state lacks. `terraform plan` says what to look for. "+
		"Import what you find, or if there is nothing, run: terraform state repair", subject)
}
