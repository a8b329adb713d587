package problem

import "time"

// A doubt is a warning that a newer state may exist than the one that was read.

func (s State) doubt(format string, args ...any) *Problem {
	return newf(Unverified, format, args...).warning("The state that was read may be out of date", s.in(s.Store.Buckets[0]))
}

// DoubtWithoutDigest is for a table that failed.
func (s State) DoubtWithoutDigest(read Copy, cause error) *Problem {
	risk := "If the store is lagging, this is not the newest state."
	if read.Doc.Live() == nil {
		risk = "There is no such state, and Terraform goes on as if nothing had been created. " +
			"Only the digest could show that there used to be one."
	}
	return s.doubt("The digest of %s could not be read. %s\n\nCause: %v", s.in(read.Bucket), risk, cause)
}

// DoubtUnvouchedReplica is for a standby's copy that no digest names.
func (s State) DoubtUnvouchedReplica(bucket string) *Problem {
	return s.doubt("The table has no digest for state %q, so nothing shows whether the replica %q has caught up with the primary.",
		s.Key, bucket)
}

// DoubtLaggingTable is for a standby's copy that only another region's table prefers to the primary's.
func (s State) DoubtLaggingTable(read, primary Copy, cause error) *Problem {
	return s.doubt("State %q was read from the replica %q, which holds %s. The primary %q holds %s. "+
		"The table in the primary's region could not be read, so one in another region chose between them, and it may be lagging.\n\nCause: %v",
		s.Key, read.Bucket, brief(read.Doc.Live()), primary.Bucket, beside(primary.Doc, read.Doc.Live()), cause)
}

// DoubtOtherList is ListDiffers for a read, which goes on.
func (s State) DoubtOtherList(stored []string) *Problem { return s.doubt("%v.", s.ListDiffers(stored)) }

// DoubtWithoutPrimary is for a read from the replica of two.
func (s State) DoubtWithoutPrimary(read Copy) *Problem {
	return s.doubt("The primary did not answer, so state %q was read from the replica %q: serial %d, written %s ago. "+
		"If the replica missed a write, the primary has a newer state.", s.Key, read.Bucket, read.Doc.Serial, read.Age.Round(time.Second))
}

// DoubtUncommitted is for a version that no quorum is known to hold. cause, if
// not nil, is why this run could not commit it.
func (s State) DoubtUncommitted(bucket string, cause error) *Problem {
	const format = "The newest version of state %q was found only in bucket %q. Its write may have been cut short, " +
		"and until a run that holds the lock has copied it, a later read can miss it."
	if cause != nil {
		return s.doubt(format+" This run could not copy it to the others.\n\nCause: %v", s.Key, bucket, cause)
	}
	return s.doubt(format, s.Key, bucket)
}
