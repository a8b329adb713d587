package problem

const digestSummary = "The digest could not be updated"

// DigestMoved is for a digest that another writer has changed.
func (s State) DigestMoved(bucket string, cause error) *Problem {
	return newf(Overtaken, "%w: %w (%s)", ErrOvertaken, cause, s.in(bucket))
}

// DigestNotOpened is for a write that stopped because the digest would refuse it.
func (s State) DigestNotOpened(bucket string, cause error) *Problem {
	return newf(DigestNotWritten, "%s was not changed, because its digest could not be prepared for the write.", s.in(bucket)).because(cause)
}

// DigestLeftOpen warns of a write that the digest accepts and does not name.
func (s State) DigestLeftOpen(bucket, id string, cause error) *Problem {
	return s.digestNotRecorded(bucket, id, cause, "the state stays readable, but readers cannot tell whether they have the newest version", "sync")
}

// DigestUnknown warns of a write beside a digest that could be neither read nor written.
func (s State) DigestUnknown(bucket, id string, cause error) *Problem {
	return s.digestNotRecorded(bucket, id, cause, "a reader that can see an older digest there will refuse the state", "repair")
}

func (s State) digestNotRecorded(bucket, id string, cause error, cost, command string) *Problem {
	return newf(DigestNotWritten, "The %s is saved. Until the next apply or `terraform state %s` mends LockID %q, %s.",
		s.in(bucket), command, id, cost).because(cause).warning(digestSummary, id)
}

// DigestLeftBehind warns, under client replication, of a digest that only other programs need.
func (s State) DigestLeftBehind(cause error) *Problem {
	return newf(DigestNotWritten, "State %q is saved, and s3ha can read it. Stock Terraform and other programs that check the table cannot, "+
		"until an apply or `terraform state sync` mends the digest.", s.Key).because(cause).warning(digestSummary, s.Key)
}

// DigestNotRemoved warns of a digest that outlives its state.
func (s State) DigestNotRemoved(id string, cause error) *Problem {
	return newf(DigestNotWritten, "State %q is deleted. LockID %q remains, and does no harm.",
		s.Key, id).because(cause).warning("The digest could not be removed", id)
}
