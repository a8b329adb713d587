package problem

import (
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/internal/text"
)

// NoAnswer names the bucket in the error of a request that was not waited for.
func NoAnswer(bucket, region string, cause error) *Problem {
	return newf(BucketUnreachable, "S3 bucket %q in %s gave %w", bucket, region, cause)
}

// Outage is a region whose bucket or table is unreachable.
type Outage struct {
	Bucket, Region string
	Cause          error
	// AlsoOut lists the other buckets that are known to be out.
	AlsoOut []string
}

// BucketOut warns of an outage, and says what it means for the run.
func (s Store) BucketOut(o Outage) *Problem {
	return regionOut(BucketUnreachable, o, s.withoutBucket(o))
}

// TableOut is the same for a table. A region gets only one warning, so this one
// allows for the bucket being out too.
func (s Store) TableOut(o Outage) *Problem {
	return regionOut(TableUnreachable, o, "The DynamoDB table there does not answer. "+s.withoutTable(o))
}

func regionOut(code Code, o Outage, meaning string) *Problem {
	return newf(code, "%s", meaning).quoting(message.Reason(o.Cause)).warning(fmt.Sprintf("Region %s is unreachable", o.Region), "")
}

func (s Store) withoutBucket(o Outage) string {
	isReplica := o.Bucket != s.Buckets[0]
	switch {
	case len(o.AlsoOut) == len(s.Buckets)-1 || (s.ClientReplication && len(o.AlsoOut) > 0):
		return fmt.Sprintf("Bucket %q does not answer, and %q is out as well. "+
			"The state can be neither read nor changed until more buckets answer.", o.Bucket, o.AlsoOut[0])
	case s.ClientReplication && s.group().ByMajority():
		meaning := fmt.Sprintf("Bucket %q does not answer. A run can do without it if the other two answer and already have the state. "+
			"When it is back, an apply or `terraform state sync` catches it up.", o.Bucket)
		if !isReplica {
			meaning += " If a lock is left there, it blocks only stock Terraform, until s3ha next takes the lock."
		}
		return meaning
	case s.ClientReplication && isReplica:
		return fmt.Sprintf("Work goes on in the primary alone, and once %q returns, an apply or `terraform state sync` catches it up. "+
			"If runs have failed over to that replica and none has failed back yet, "+
			"the state read here is older than theirs: wait for the replica.", o.Bucket)
	case isReplica:
		return fmt.Sprintf("Work goes on in the primary. "+
			"The replica %q cannot take over until it is back and S3 replication has caught it up.", o.Bucket)
	case s.ClientReplication:
		return "Reads are served by the replica, if it has the state. " + s.withoutPrimary()
	}
	return "Reads are served by a replica that matches the digest. " + lateDigest + s.withoutPrimary()
}

const lateDigest = "Unless the global table is strongly consistent, its digest can lack the last moments before the outage. "

// withoutPrimary says how writing goes on where only the operator can move it.
func (s Store) withoutPrimary() string {
	if len(s.Failover) > 0 {
		return fmt.Sprintf("TF_S3_FAILOVER is set, so a run that begins during the outage fails over to %q. "+
			"One that can still reach the primary %q may not be locked out.", s.Failover[0], s.Buckets[0])
	}
	return fmt.Sprintf("To lock and write there, make sure that the primary %q is out for everybody, then set TF_S3_FAILOVER=%s.",
		s.Buckets[0], text.Word(s.Buckets[1]))
}

func (s Store) withoutTable(o Outage) string {
	switch {
	case o.Bucket != s.Buckets[0]:
		return "The primary's region does not depend on this replica of the table."
	case s.ClientReplication:
		return "Lock files exclude other runs of s3ha, but programs that lock only in the table are not locked out.\n\n" +
			"If the region's bucket is out too: " + s.withoutBucket(o)
	}
	return "Reads take the digest from a replica's region. " + lateDigest + s.withoutPrimary()
}

// waitOrLastBucket gives the two ways on when two of three buckets are out.
const waitOrLastBucket = "Wait and try again. If two buckets stay out, you can go on with the last one, " +
	`as the manual describes under "Two of three buckets are out" (docs/outage.md)`

// whenTooFew says how to go on after a read that too few buckets answered.
func (s Store) whenTooFew() string {
	if s.ClientReplication && s.group().ByMajority() {
		return waitOrLastBucket
	}
	return "Try again when more buckets answer"
}

// duringOutage says what can be done while too little answers to write.
func (s Store) duringOutage() string {
	switch {
	case s.ClientReplication && s.group().ByMajority():
		return "Two of the three buckets must answer. The stored state is safe. " + waitOrLastBucket
	case s.Standby != "":
		return fmt.Sprintf("The stored state is safe. A run fails over only as it begins, and only if %q answers: try again", s.Standby)
	}
	return "The stored state is safe, and `terraform plan -lock=false` can read it. " +
		fmt.Sprintf("If the primary is out for everybody, set TF_S3_FAILOVER=%s to go on in the replica", text.Word(s.Buckets[1]))
}

// NotKeptUp warns of a refusal from a bucket that the run can do without.
func (s State) NotKeptUp(bucket string, cause error) *Problem {
	return newf(BucketRefused, "Bucket %q refused a request, so its copy of state %q can fall behind. The other buckets are enough for this run. "+
		"This is not an outage: mend the cause, and then run `terraform state sync`.",
		bucket, s.Key).because(cause).warning("A bucket is not being kept up to date", s.in(bucket))
}

// ReplicaRefused is for a refusal from a replica that the run cannot do without.
// It has no code of its own, since callers go by the refusal.
func (s State) ReplicaRefused(bucket string, cause error) error {
	return message.Because(fmt.Errorf("the replica %q refused a request, and state %q cannot be used without it. This is not an outage. "+
		"Mend the cause, or correct the bucket's entry in replica_buckets or TF_S3_REPLICA_BUCKETS", bucket, s.Key), cause)
}

// TooFewToList is for a listing with no quorum.
func (s Store) TooFewToList(failures error) *Problem {
	return newf(TooFewBuckets, "%w to list the workspaces. %s.", ErrNoQuorum, s.whenTooFew()).because(failures)
}

// ListedWithoutPrimary warns of a listing that only replicas gave.
func (s Store) ListedWithoutPrimary(prefix string) *Problem {
	return newf(Unverified, "It was made without the primary %q. A workspace that has never been copied to the replicas is missing from it.",
		s.Buckets[0]).warning("The list of workspaces may be incomplete", prefix)
}
