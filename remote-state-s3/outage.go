package remotestate

import (
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/text"
)

// reportOutage says once for each region that it is unreachable, and what that
// means. With one site there is no going on, so the error says it.
func (s *cluster) reportOutage(at *site, err error, meaning func(*site) string) {
	if unreachable(err) && len(s.opts.Sites) > 1 {
		s.warn("", fmt.Sprintf("Region %s is unreachable", at.region), fmt.Sprintf("%v\n\n%s", err, meaning(at)))
	}
}

func (s *cluster) withoutBucket(at *site) string {
	var othersOut []string
	for _, other := range s.sites {
		if other != at && other.bucketHealth.Down() {
			othersOut = append(othersOut, other.name)
		}
	}
	switch client := s.mode() == ClientCopies; {
	case len(othersOut) == len(s.opts.Sites)-1 || (client && len(othersOut) > 0):
		return fmt.Sprintf("Bucket %q is out as well, so the state can be neither read nor changed until more buckets answer.", othersOut[0])
	case client && len(s.opts.Sites) == 3:
		return fmt.Sprintf("Work goes on without bucket %q for as long as the other two answer. The first apply after its return catches it up.", at.name)
	case client && at.index > 0:
		return fmt.Sprintf("Work goes on in the primary alone, and the first apply after %q returns catches it up. "+
			"If runs have failed over to that replica and none has failed back yet, the state read here is older than theirs: wait for the replica.", at.name)
	case at.index > 0:
		return fmt.Sprintf("The standby %q cannot take over until it is back and S3 replication has caught it up. The primary does not depend on it.", at.name)
	case client:
		return "Reads are served by the replica. " + s.withoutPrimary()
	}
	return "Reads are served by a replica that matches the digest. " + lateDigest + s.withoutPrimary()
}

const lateDigest = "Unless the global table is strongly consistent, its digest can lack the last moments before the outage. "

// withoutPrimary says how writing goes on where only the operator can move it.
func (s *cluster) withoutPrimary() string {
	primary := s.opts.Sites[0].Bucket.Name()
	if len(s.opts.Failover) > 0 {
		return fmt.Sprintf("TF_S3_FAILOVER is set, so a run that begins during the outage fails over to %q. One that can still reach the primary %q may not be locked out.",
			s.opts.Failover[0], primary)
	}
	return fmt.Sprintf("To lock and write there, make sure that the primary %q is out for everybody, then set TF_S3_FAILOVER=%s.",
		primary, text.Word(s.opts.Sites[1].Bucket.Name()))
}

// withoutTable is all that is said of its region, whose bucket may prove to be out too.
func (s *cluster) withoutTable(at *site) string {
	switch {
	case s.mode() == ClientCopies && at.index == 0:
		return "Lock files exclude other runs of this binary, but programs that lock only in the table are not locked out.\n\n" +
			"If the region's bucket is out too: " + s.withoutBucket(at)
	case at.index > 0:
		return "The primary's region does not depend on this replica of the table."
	}
	return "Reads take the digest from a replica's region. " + lateDigest + s.withoutPrimary()
}

// duringOutage says what can be done while too little answers to write.
func (s *State) duringOutage() string {
	switch standby := s.standby(); {
	case s.mode() == ClientCopies && len(s.sites) == 3:
		return "Two of the three buckets must answer. The stored state is safe: try again when they do"
	case standby != nil:
		return fmt.Sprintf("The stored state is safe. A run fails over only as it begins, and only if %q answers: try again", standby.name)
	}
	return fmt.Sprintf("The stored state is safe, and `terraform plan -lock=false` can read it. If the primary is out for everybody, set TF_S3_FAILOVER=%s to go on in the replica", text.Word(s.sites[1].name))
}
