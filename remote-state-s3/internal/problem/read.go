package problem

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// Unusable is for an object with a flaw.
func (s State) Unusable(c Copy) *Problem {
	const format = "%s cannot be used: %w. It was left untouched.\n%s"
	if errors.Is(c.Doc.Flaw, stamp.ErrEncrypted) {
		return newf(StateEncrypted, format, s.Where(c), c.Doc.Flaw, decryptFirst)
	}
	return newf(StateUnreadable, format, s.Where(c), c.Doc.Flaw, wayBack+".\n"+pushOver)
}

// TooLargeToRead adds the limit to a store's error.
func TooLargeToRead(cause error) *Problem {
	return newf(StateTooLarge, "the state is too large: it may be at most 2 GiB. It was neither read nor changed.").because(cause)
}

// Deleted warns that "no state" is somebody's doing.
func (s State) Deleted(c Copy) *Problem {
	return newf(StateDeleted,
		"There is no %s, but a delete marker shows that there was one. Terraform goes on as if nothing had been created.\n\n%s.",
		s.Where(c), wayBack).warning("The state was deleted", s.Where(c))
}

// NoBucketAnswered is for a read that got only failures.
func (s State) NoBucketAnswered(failures error) *Problem {
	return newf(TooFewBuckets, "state %q could not be read from any bucket. Nothing was changed.", s.Key).because(failures)
}

// MaybeNotCopiedYet is for a primary that is out, beside empty standbys.
func (s State) MaybeNotCopiedYet(cause error) *Problem {
	return newf(StateMissing, "the primary does not answer. No replica has state %q, but it may not have been copied yet. Nothing was changed.\n\n"+
		"Try again when the primary answers. To start a new state in a replica, set TF_S3_FAILOVER. "+
		"An init that stops at this error has not finished, so run it again.", s.Key).because(cause)
}

// AbsenceUnproved is for an empty bucket beside a table that failed.
func (s State) AbsenceUnproved(bucket string, cause error) *Problem {
	return newf(StateMissing, "there is no %s, and the digest that would show whether there should be one could not be read.",
		s.in(bucket)).because(cause)
}

// OnlyInReplica is for an empty bucket beside a standby that has a state.
func (s State) OnlyInReplica(bucket string, holder Copy) *Problem {
	return newf(StateMissing, "there is no %s, but bucket %q holds %s. Nothing was changed.\nTo go on from that state, run: %s",
		s.in(bucket), holder.Bucket, describe(holder.Doc), keepCommand(holder.Bucket))
}

// WaitingForDigest is a line of progress.
func (s State) WaitingForDigest(table string) string {
	return fmt.Sprintf("State %q does not match its digest in table %q yet; "+
		"waiting up to %s (consistency_timeout) for the store to catch up...", s.Key, table, s.Store.ConsistencyTimeout)
}

// StoppedWaitingForDigest is for an interrupt during that wait.
func (s State) StoppedWaitingForDigest(cause error) *Problem {
	return newf(DigestMismatch, "stopped waiting for state %q to match its digest: %w", s.Key, cause)
}

// Mismatch says how the buckets and the digest disagree, and the ways out. home
// is the bucket that the run would write.
func (s State) Mismatch(digest Digest, copies []Copy, home string) *Problem {
	lines := []string{
		fmt.Sprintf("state %q and its digest disagree, and still did after %s (consistency_timeout). Nothing was changed.",
			s.Key, s.Store.ConsistencyTimeout),
		fmt.Sprintf("  LockID %q in table %q names %s", digest.ID, digest.Table, digest.names()),
	}
	var newest *Copy
	for _, c := range copies {
		switch {
		case c.Err != nil:
			lines = append(lines, fmt.Sprintf("  bucket %q did not answer", c.Bucket))
		case c.Doc.Live() == nil:
			lines = append(lines, fmt.Sprintf("  bucket %q holds no state", c.Bucket))
		default:
			lines = append(lines, fmt.Sprintf("  bucket %q holds serial %d, with MD5 %s", c.Bucket, c.Doc.Serial, c.Doc.MD5()))
			if newest == nil || c.Doc.Serial > newest.Doc.Serial {
				newest = &c
			}
		}
	}

	var advice string
	switch {
	case copies[0].Err != nil:
		if newest == nil {
			newest = &copies[slices.IndexFunc(copies, func(c Copy) bool { return c.Err == nil })]
		}
		advice = fmt.Sprintf("The newest state has not left the primary's region. Wait for that region, "+
			"or accept the loss with: TF_S3_FAILOVER=%s %s", text.Word(newest.Bucket), keepCommand(newest.Bucket))
	case newest == nil:
		advice = fmt.Sprintf("The state was deleted and its digest remains. %s.\nTo start again with no state, run: %s",
			wayBack, keepCommand(home))
	case !s.Store.group().Alone() || newest.Doc.Serial < digest.Serial:
		advice = "If replication is still catching up, try again or raise consistency_timeout. " +
			"To accept what the bucket holds, and lose anything newer, run: " + keepCommand(newest.Bucket)
	default:
		advice = "Either a client without the table has written the state, or the store is lagging. " +
			"If the bucket's state is the right one, run: terraform state repair"
	}
	return newf(DigestMismatch, "%s\n%s", strings.Join(lines, "\n"), advice)
}

// ListDiffers is for a state that was written with another list of buckets.
func (s State) ListDiffers(stored []string) *Problem {
	const format = "state %q is replicated to the buckets %q, but this configuration has client replication %s, so it may miss newer writes.\n%s"
	primary := s.Store.Buckets[0]
	if s.Store.ClientReplication {
		return newf(ListDiffers, format, s.Key, stored, fmt.Sprintf("to %q", s.Store.Buckets), fmt.Sprintf(
			"Correct replica_buckets or the entry for %q in TF_S3_REPLICA_BUCKETS, or switch to this configuration with `terraform state repair`", primary))
	}
	return newf(ListDiffers, format, s.Key, stored, "off", fmt.Sprintf(
		"Correct replica_buckets, or set TF_S3_REPLICA_BUCKETS as the stack's pipelines do, with an entry for %q. "+
			"Only to stop replicating for everybody, switch to this configuration with `terraform state repair`", primary))
}

// Shortfall is why the buckets that answered prove nothing.
type Shortfall int

// The shortfalls.
const (
	// NoQuorumAnswered is the plain case.
	NoQuorumAnswered Shortfall = iota
	// ReplicasUnseeded: the primary is out, and the replicas are empty.
	ReplicasUnseeded
	// PrimaryLostItsCopy: the primary is empty, and the replicas are not.
	PrimaryLostItsCopy
)

// TooFewToRead is for a read with no quorum.
func (s State) TooFewToRead(shortfall Shortfall, failures error) *Problem {
	why := "Two of the three buckets must answer"
	switch {
	case shortfall == ReplicasUnseeded:
		return s.MayBeUnseeded(failures)
	case shortfall == PrimaryLostItsCopy:
		why = "The primary has lost its copy, so both replicas must answer"
	case s.Store.group().IsPair():
		why = "The primary or its replica must answer"
	}
	return newf(TooFewBuckets, "%w to read state %q. %s. Nothing was changed.\n\n%s.",
		ErrNoQuorum, s.Key, why, s.Store.whenTooFew()).because(failures)
}

// Fork lists what each bucket holds. choices are the buckets that a repair could
// keep. unvouched: only replicas answered, and none has a stamp of this stack.
func (s State) Fork(copies []Copy, choices []string, unvouched bool) *Problem {
	lines := []string{fmt.Sprintf("state %q has forked: its buckets hold histories of which neither contains the other. "+
		"All are kept, and nothing was changed.", s.Key)}
	for _, c := range copies {
		if c.Err != nil {
			lines = append(lines, fmt.Sprintf("  bucket %q did not answer", c.Bucket))
		} else {
			lines = append(lines, fmt.Sprintf("  bucket %q holds %s%s", c.Bucket, describe(c.Doc), provenance(c)))
		}
	}
	if slices.ContainsFunc(copies, func(c Copy) bool { return c.Replicated }) {
		lines = append(lines, useServiceCopies+".")
	}
	switch {
	case unvouched:
		lines = append(lines, "Nothing shows that a replica's state is this stack's. "+
			"Check replica_buckets, and try again when the primary answers")
	case len(choices) == 0:
		lines = append(lines, wayBack)
	default:
		lines = append(lines, "If a bucket is listed by mistake, correct replica_buckets. "+
			"Otherwise choose what to keep; the rest is copied aside:")
		for _, bucket := range choices {
			lines = append(lines, "  "+keepCommand(bucket))
		}
	}
	return newf(Forked, "%s", strings.Join(lines, "\n"))
}

func provenance(c Copy) string {
	switch r := c.Doc.Replication(); {
	case c.Doc == nil || c.Doc.Flaw != nil:
		return ""
	case c.Replicated:
		return ", copied there by S3 replication"
	case r == nil:
		return ", written without client replication"
	default:
		return fmt.Sprintf(", written %s ago", c.Age.Round(time.Second))
	}
}

// NoVersionGiven is for a restore of the version "".
func NoVersionGiven() *Problem {
	return newf(VersionNotFound, "the version is empty. List the versions with: terraform state history")
}

// NoSuchVersion is for a version that no bucket has.
func (s State) NoSuchVersion(id string) *Problem {
	return newf(VersionNotFound, "no state was found as version %q of %q in the buckets %q: it is absent, or has expired. Nothing was changed. "+
		"A version is an ID, BUCKET:ID, or a serial such as 12. List the versions with: terraform state history", id, s.Key, s.Store.Buckets)
}
