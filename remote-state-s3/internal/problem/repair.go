package problem

import (
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// UnknownKeep is for a -keep that names no configured bucket.
func (s Store) UnknownKeep(bucket string) *Problem {
	return newf(UnknownBucket, "-keep names bucket %q, which is not one of this configuration's buckets %q. Nothing was changed",
		bucket, s.Buckets)
}

// NothingToKeep is for a -keep that names a bucket with no usable state.
func (s State) NothingToKeep(c Copy) *Problem {
	return newf(NothingToKeep, "bucket %q holds %s under the key %q, so there is nothing to keep. Nothing was changed.\n%s",
		c.Bucket, describe(c.Doc), s.Key, wayBack)
}

// NoQuorumOfOldList is for a new list of buckets that has too few of the stored one.
func (s State) NoQuorumOfOldList(stored []string, holder string) *Problem {
	return newf(ListDiffers, "state %q is replicated to the buckets %q, and too few of them are in this configuration "+
		"to show which version is current. Nothing was changed.\nChange one bucket at a time, or accept what one bucket holds with: %s",
		s.Key, stored, keepCommand(holder))
}

// ListNeedsEveryBucket is for a change of the list during an outage.
func (s State) ListNeedsEveryBucket(failures error) *Problem {
	return newf(TooFewBuckets, "%w: every bucket must answer before state %q adopts a changed list:\n%w", ErrNoQuorum, s.Key, failures)
}

// HomeFailed is for a repair that cannot read the bucket that it would write.
func (s State) HomeFailed(cause error) *Problem {
	return newf(BucketUnreachable, "%w\n%s", cause, s.Store.duringOutage())
}

// A step is one line of a repair's plan.

// StepsToClear lists what is forgotten with a record.
func StepsToClear(record statemgr.Record) (steps []string) {
	if record.Open {
		steps = append(steps, "Mark the interrupted run as finished.")
	}
	for _, op := range record.Doubtful() {
		step := fmt.Sprintf("Forget the interrupted %s of %s.", text.Plain(string(op.Action)), text.Plain(op.Address))
		if op.Action == statemgr.Create {
			step += " If its object exists, import it first."
		}
		steps = append(steps, step)
	}
	if record.Omitted > 0 {
		steps = append(steps, fmt.Sprintf("Forget %d more interrupted operations, whose addresses are not on record.", record.Omitted))
	}
	return steps
}

// StepRetireDigest ends a roll-out of lock_id_prefix.
func StepRetireDigest(id string) string {
	return fmt.Sprintf("Remove the old digest %q, from before lock_id_prefix. "+
		"Pipelines without lock_id_prefix will no longer be locked out, so all of them must have it.", id)
}

// StepStopReplicating goes back to one bucket, home.
func StepStopReplicating(stored []string, home string) string {
	var dropped []Target
	for _, bucket := range stored {
		if bucket != home {
			dropped = append(dropped, Target{Name: bucket})
		}
	}
	return fmt.Sprintf("Stop replicating to %s. What is there stays, and is no longer kept up. Only bucket %q is written from now on.", Stores(dropped), home)
}

// StepCopy brings a standby's state to the bucket that runs write.
func StepCopy(from, to Copy) string {
	return fmt.Sprintf("Copy %s from bucket %q to %q, which holds %s.", brief(from.Doc), from.Bucket, to.Bucket, beside(to.Doc, from.Doc))
}

// StepsToMoveDigest sets a digest that says which state is current.
func StepsToMoveDigest(d Digest, kept *stamp.Document) []string {
	steps := []string{fmt.Sprintf("Set the digest %q to match the stored state, %s. At present it names %s.", d.ID, brief(kept), d.names())}
	if d.Serial > kept.Serial {
		steps = append(steps, fmt.Sprintf("Accept the loss of everything after serial %d, up to serial %d.", kept.Serial, d.Serial))
	}
	return steps
}

// StepSetDigest sets a digest that only other programs go by.
func StepSetDigest(id string, kept *stamp.Document) string {
	return fmt.Sprintf("Set the digest %q to match the stored state, %s.", id, brief(kept))
}

// StepRemoveDigest forgets a state that is gone.
func StepRemoveDigest(d Digest) string {
	return fmt.Sprintf("Remove the digest %q, which names %s. There is no state, so the next apply creates everything anew.", d.ID, d.names())
}

// StepKeep overrules the other buckets.
func StepKeep(kept Copy) string {
	return fmt.Sprintf("Keep %s from bucket %q.", describe(kept.Doc), kept.Bucket)
}

// StepAdoptList moves to the configured buckets.
func (s Store) StepAdoptList(stored []string) string {
	return fmt.Sprintf("Use the bucket list %q in place of %q.", s.Buckets, stored)
}

// StepSetAside replaces a version that the kept one does not descend from.
func StepSetAside(a Aside) string {
	return fmt.Sprintf("Copy %s in bucket %q aside to %q, and replace it. %s", describe(a.Doc), a.Bucket, a.Key, a.atStake())
}

// StepCatchUp replaces a version that it does descend from, which may have the very same content.
func StepCatchUp(c Copy, kept *stamp.Document) string {
	held := c.Doc
	if !held.Usable() || held.Sum != kept.Sum {
		return fmt.Sprintf("Bring bucket %q up to date with %s. It holds %s.", c.Bucket, brief(kept), beside(held, kept))
	}
	var why string
	switch {
	case c.Replicated:
		why = "was copied there by S3 replication, and not by s3ha"
	case held.Replication() == nil:
		why = "does not list the replicas yet"
	case held.Record().Open && !kept.Record().Open:
		why = "does not show that the last run has ended"
	case !held.Record().Open && kept.Record().Open:
		why = "does not show that a later run began"
	default:
		why = "missed a later write that changed none of them"
	}
	return fmt.Sprintf("Store the state again in bucket %q. Its copy has the same resources, but %s.", c.Bucket, why)
}

// brief is describe without the lineage.
func brief(doc *stamp.Document) string {
	if !doc.Usable() {
		return describe(doc)
	}
	return fmt.Sprintf("serial %d", doc.Serial)
}

// beside describes held by what tells it from current. Several writes can share a serial.
func beside(held, current *stamp.Document) string {
	switch {
	case !held.Usable() || !current.Usable():
		return brief(held)
	case held.Lineage != current.Lineage:
		return fmt.Sprintf("serial %d of another lineage, %q", held.Serial, text.Plain(held.Lineage))
	case held.Serial != current.Serial:
		return brief(held)
	case held.Sum == current.Sum:
		return "another write of the same resources"
	}
	return "other content under the same serial"
}
