package problem

import (
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/text"
)

// ErrMayBeUnseeded marks a read that the primary's outage leaves with empty replicas.
var ErrMayBeUnseeded = errors.New("only the primary can tell whether there is a state")

// howToCreate gives the deliberate acts that start a state during the primary's outage.
func (s Store) howToCreate() string {
	replica := s.Standby
	if replica == "" {
		replica = s.Buckets[1]
	}
	failover := "TF_S3_FAILOVER=" + text.Word(replica)
	return fmt.Sprintf("If the state may exist, wait for the primary: an apply from an empty state would create everything twice.\n\n"+
		"If you know that it is new, start it in the replicas, which must all answer. For a new stack or the selected workspace:\n"+
		"  %[1]s %[2]s\n"+
		"For a new workspace:\n"+
		"  %[1]s terraform workspace new NAME\n\n"+
		"An init that stops at this error has not finished, so run it again afterwards. "+
		"With TF_S3_FAILOVER set, it has saved the backend's settings, which is all that these two commands need.",
		failover, keepCommand(replica))
}

// MayBeUnseeded is for a read that finds the replicas empty while the primary is out.
func (s State) MayBeUnseeded(failures error) *Problem {
	return newf(TooFewBuckets, "%w to read state %q. No replica that answered has a copy, and %w. Nothing was changed.\n\n%s",
		ErrNoQuorum, s.Key, ErrMayBeUnseeded, s.Store.howToCreate()).because(failures)
}

// NotCreatedWithoutPrimary is for a first write during the primary's outage.
func (s State) NotCreatedWithoutPrimary(cause error) *Problem {
	return newf(TooFewBuckets, "%w: state %q does not exist, and is not created while the primary is out.\n\n%s",
		ErrNoQuorum, s.Key, s.Store.howToCreate()).because(cause)
}

// StepCreateWithoutPrimary starts a state on the operator's word.
func (s State) StepCreateWithoutPrimary() string {
	return fmt.Sprintf("Start an empty state in %q, without the primary %q. "+
		"If the primary has a state under this key, the next apply creates its resources a second time.",
		s.Store.Buckets[1:], s.Store.Buckets[0])
}

// CreatedWithoutPrimary says what follows from that.
func (s State) CreatedWithoutPrimary() *Problem {
	return newf(FailingOver, "State %q was started in %q. The first apply after %q returns catches it up. "+
		"If that bucket turns out to have a state under this key, both are kept, and show as a fork.",
		s.Key, s.Store.Buckets[1:], s.Store.Buckets[0]).warning("The state was created without the primary", s.Key)
}

// NothingToKeepWithoutPrimary is for a -keep that would start a state, without TF_S3_FAILOVER.
func (s State) NothingToKeepWithoutPrimary(bucket string) *Problem {
	return newf(NothingToKeep, "bucket %q holds no state under the key %q, so there is nothing to keep, and %w. Nothing was changed.\n\n%s",
		bucket, s.Key, ErrMayBeUnseeded, s.Store.howToCreate())
}
