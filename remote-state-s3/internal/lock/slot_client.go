package lock

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const (
	// A write or a delete that meets a conflict is tried up to slotAttempts times.
	slotAttempts = 6
	// The pause between writes grows by slotPause each time.
	slotPause = 20 * time.Millisecond
	// Some stores refuse every conditional delete. After plainDeleteAfter refusals,
	// if the lock file is unchanged, the delete is sent without a condition.
	plainDeleteAfter = 3
)

// slotClient is one run's access to a slot, and what the run knows of that slot.
type slotClient struct {
	slot Slot
	// regionDown is nil if there are no replicas.
	regionDown func() bool
	// hasPeers says that the stage has other slots.
	hasPeers     bool
	ignoreCopies bool
	needsPrimary bool
	info         Info
	ttl          time.Duration

	// turn guards the fields below. Requests to a slow slot outlive the round that
	// began them, so the next round may find the slot busy.
	turn reach.Turn
	// mine is this run's lock as last seen in the slot, or nil if the run does not hold it.
	mine *Record
	// needsRelease says that a write of this run may have landed since the last release.
	needsRelease bool
	// writes is the last Lease.Write that was used.
	writes uint64
	// watched is somebody else's lease as last seen in the slot. It expires at expiry.
	watched *Record
	expiry  time.Time
}

func (s *slotClient) down() bool { return s.regionDown != nil && s.regionDown() }

// acquire acquires the slot. It takes over a lease that has expired or that
// isLeftover picks, and returns that lease's record.
func (s *slotClient) acquire(ctx context.Context, isLeftover func(*Record) bool) (*Record, error) {
	s.mine = nil // a lock that an earlier try failed to release may be gone by now
	return s.renew(ctx, 0, isLeftover)
}

// renew writes the renewal with the given number. If the run does not hold the
// slot, renew acquires it, and its result is that of acquire.
func (s *slotClient) renew(ctx context.Context, number uint64, isLeftover func(*Record) bool) (*Record, error) {
	held := s.mine != nil
	takenOver, err := s.write(ctx, number, isLeftover)
	switch {
	case takenOver != nil:
		trace.Printf("lock %q: took over the %s from %q (%q)", s.info.ID, s.slot, takenOver.Info.ID, takenOver.Info.Who)
	case !held && err == nil:
		trace.Printf("lock %q: acquired the %s", s.info.ID, s.slot)
	case !held:
		trace.Printf("lock %q: did not acquire the %s: %q", s.info.ID, s.slot, err)
	}
	return takenOver, err
}

// write puts this run's lock in the slot with a conditional write. If that is
// refused or unanswered, it reads the slot to learn why, and may try again.
func (s *slotClient) write(ctx context.Context, renewals uint64, isLeftover func(*Record) bool) (*Record, error) {
	over := s.mine // what the write expects to replace
	var takenOver *Record
	var cause error
	for attempt := range slotAttempts {
		lease := s.nextLease(renewals)
		neededRelease := s.needsRelease
		s.needsRelease = true
		written, err := s.slot.write(ctx, s.info, lease, over)
		if err == nil {
			s.mine = written
			return takenOver, nil
		}
		conflict := errors.Is(err, storage.ErrConflict)
		if !conflict && !s.worthReadingBack(err) {
			mayHaveLanded := !answered(err) || reach.Cancelled(err)
			s.needsRelease = neededRelease || mayHaveLanded
			return nil, err
		}

		cause = err
		found, err := s.slot.Read(ctx)
		switch {
		case conflict && errors.Is(err, storage.ErrDenied):
			// Without s3:ListBucket, a lock that has just been released reads as denied.
			cause = errors.Join(cause, err)
		case err != nil:
			return nil, err
		case found.heldBy(s.info.ID):
			// A write of this run landed, and its reply was lost. If it was an
			// earlier write than this one, the lease has yet to be extended.
			s.mine = found
			if lease == nil || found.same(written) {
				return takenOver, nil
			}
			over = found
		case !conflict:
			// The write got no answer, and has not landed so far.
			return nil, cause
		case found.isCopy() && found.Info.ID == s.info.ID && s.hasPeers:
			return nil, problem.LockIsACopy(s.slot)
		case found.isCopy() && s.ignoreCopies:
			over = found
		case s.mine != nil:
			// The run held the slot, and has lost it.
			s.mine = nil
			s.needsRelease = false
			if found == nil {
				return nil, problem.LockRemovedFrom(s.slot)
			}
			return nil, &HeldError{Holder: found, Slot: s.slot}
		case found == nil:
			// The holder released the slot between the write and the read.
			over = nil
		case found.Lease != nil && (s.expired(found) || isLeftover(found)):
			over = found
			takenOver = found
		default:
			s.needsRelease = neededRelease
			return nil, &HeldError{Holder: found, Slot: s.slot, cause: cause, expiry: s.expiry}
		}
		if err := reach.Sleep(ctx, time.Duration(attempt)*slotPause); err != nil {
			return nil, err
		}
	}
	if s.mine != nil {
		return nil, cause
	}
	unknown := &Record{Info: Info{ID: unknownID, Info: problem.LockNoteChangedHands}}
	return nil, &HeldError{Holder: unknown, Slot: s.slot, cause: cause}
}

// worthReadingBack reports whether to read the slot after a request failed with err.
// A request that got no answer may have landed. But if there are other regions to
// go on with, finding out is not worth a second timeout.
func (s *slotClient) worthReadingBack(err error) bool {
	return !answered(err) && s.regionDown == nil
}

// nextLease returns the lease for the next write, or nil if the lock has none.
func (s *slotClient) nextLease(renewals uint64) *Lease {
	if s.ttl == 0 {
		return nil
	}
	s.writes++
	return &Lease{Format: leaseFormat, TTLMillis: s.ttl.Milliseconds(), Renewals: renewals, Write: s.writes, NeedsPrimary: s.needsPrimary}
}

// expired reports whether somebody else's lease has stayed unchanged for long enough
// to be taken over. If the lease is new to this run, expired starts to time it.
func (s *slotClient) expired(found *Record) bool {
	if !found.same(s.watched) {
		s.watched = found
		s.expiry = time.Now().Add(found.remaining())
	}
	return !time.Now().Before(s.expiry)
}

// release removes this run's lock, and no other. It gives a problem.LockGone if
// the run held the slot, and somebody else has removed or replaced its lock.
func (s *slotClient) release(ctx context.Context) error {
	if !s.needsRelease {
		return nil
	}
	held := s.mine != nil
	found := s.mine
	// Some stores ignore the condition on a delete, so a lock file is always read first.
	if !held || !found.inTable() {
		var err error
		found, err = s.slot.Read(ctx)
		if err != nil {
			return err
		}
	}
	s.mine = nil
	isMine := func(r *Record) bool { return r.heldBy(s.info.ID) }
	if held && !isMine(found) && !found.isCopy() {
		s.needsRelease = false
		return problem.LockRemovedFrom(s.slot)
	}
	err := s.remove(ctx, found, isMine)
	s.needsRelease = !cleared(err)
	if !held && cleared(err) {
		return nil
	}
	return err
}

// remove deletes found, if isTarget picks it. After a conflict it reads the slot,
// and tries again if that still holds a target. It gives a problem.LockGone if it
// is certain that somebody else removed the lock first.
func (s *slotClient) remove(ctx context.Context, found *Record, isTarget func(*Record) bool) error {
	for attempt := 1; isTarget(found); attempt++ {
		cause := s.slot.remove(ctx, found)
		// After the first attempt, it may be this run's own delete that removed the lock.
		if attempt == 1 && errors.Is(cause, storage.ErrRejected) {
			return problem.LockRemovedFrom(s.slot)
		}
		again := errors.Is(cause, storage.ErrConflict) || (attempt == 1 && s.worthReadingBack(cause))
		if !again || attempt == slotAttempts {
			return cause
		}
		refusedETag := found.etag
		var err error
		found, err = s.slot.Read(ctx)
		// Without s3:ListBucket, a lock file that is gone reads as denied.
		if err != nil && !errors.Is(err, storage.ErrDenied) {
			return err
		}
		if attempt >= plainDeleteAfter && found != nil && found.etag == refusedETag {
			found.etag = ""
		}
	}
	return nil
}
