package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const (
	seatAttempts = 6
	seatPause    = 20 * time.Millisecond
	// plainDeleteAfter refusals of a condition that held, a delete goes without.
	plainDeleteAfter = 3
)

// seat is one run's dealings with one slot. Requests to a slow slot outlive the
// round that began them, so the fields below turn belong to whoever has it.
type seat struct {
	Member
	stage *Stage
	info  Info
	ttl   time.Duration

	turn    reach.Turn
	mine    *Record // our lock as last seen there; nil if we do not hold it
	touched bool    // a write of ours may have landed since the last release
	writes  uint64
	watched *Record // somebody else's leased lock, and when it expires
	expiry  time.Time
}

// occupy takes or renews the slot, and returns the lock that it replaced, if
// any. It replaces a lock that has expired, and a leased one that oust picks.
func (s *seat) occupy(ctx context.Context, renewals uint64, oust func(*Record) bool) (*Record, error) {
	over, ousted := s.mine, (*Record)(nil)
	var cause error
	for attempt := range seatAttempts {
		lease := s.nextLease(renewals)
		touched := s.touched
		s.touched = true
		written, err := s.Slot.write(ctx, s.info, lease, over)
		if err == nil {
			s.mine = written
			return ousted, nil
		}
		conflict := errors.Is(err, storage.ErrConflict)
		if !conflict && !s.worthReadingBack(err) {
			s.touched = touched || errors.Is(err, storage.ErrUnreachable) || reach.Cancelled(err)
			return nil, err
		}

		cause = err
		found, err := s.Slot.Read(ctx)
		switch {
		case conflict && errors.Is(err, storage.ErrDenied):
			// Without s3:ListBucket, a lock that has just been released reads as denied.
			cause = errors.Join(cause, err)
		case err != nil:
			return nil, err
		case found.heldBy(s.info.ID):
			if s.mine = found; lease == nil || found.same(written) {
				return ousted, nil
			}
			over = found
		case !conflict:
			return nil, cause
		case found != nil && found.Copied && found.Info.ID == s.info.ID && len(s.stage.Members) > 1:
			return nil, fmt.Errorf("%w: the %s is a copy", ErrReplicated, s.Slot)
		case found != nil && found.Copied && s.stage.IgnoreCopies:
			over = found
		case s.mine != nil:
			s.mine, s.touched = nil, false
			if found == nil {
				return nil, fmt.Errorf("%s: %w", s.Slot, errGone)
			}
			return nil, &HeldError{Holder: found, Slot: s.Slot}
		case found == nil:
			over = nil
		case found.Lease != nil && (s.expired(found) || oust(found)):
			over, ousted = found, found
		default:
			s.touched = touched
			return nil, &HeldError{Holder: found, Slot: s.Slot, cause: cause, expiry: s.expiry}
		}
		if err := reach.Sleep(ctx, time.Duration(attempt)*seatPause); err != nil {
			return nil, err
		}
	}
	if s.mine != nil {
		return nil, cause
	}
	unknown := &Record{Info: Info{ID: "unknown", Info: "The lock changed hands while it was being read."}}
	return nil, &HeldError{Holder: unknown, Slot: s.Slot, cause: cause}
}

// worthReadingBack: a request that got no answer may have landed. With other
// regions to go on with, finding out is not worth a second timeout.
func (s *seat) worthReadingBack(err error) bool {
	return errors.Is(err, storage.ErrUnreachable) && s.Down == nil
}

func (s *seat) nextLease(renewals uint64) *Lease {
	if s.ttl == 0 {
		return nil
	}
	s.writes++
	return &Lease{Format: leaseFormat, TTLMillis: s.ttl.Milliseconds(), Renewals: renewals, Write: s.writes}
}

// expired notes a sighting of a leased lock, and judges it.
func (s *seat) expired(found *Record) bool {
	if !found.same(s.watched) {
		s.watched, s.expiry = found, time.Now().Add(found.remaining())
	}
	return !time.Now().Before(s.expiry)
}

// vacate removes our lock, and no other. It gives errGone if it can tell that
// the lock had been taken from us.
func (s *seat) vacate(ctx context.Context) error {
	if !s.touched {
		return nil
	}
	found, held := s.mine, s.mine != nil
	// Some stores ignore the condition on a delete, so a file is looked at first.
	if !held || found.item == nil {
		var err error
		if found, err = s.Slot.Read(ctx); err != nil {
			return err
		}
	}
	s.mine = nil
	if held && !found.heldBy(s.info.ID) && (found == nil || !found.Copied) {
		s.touched = false
		return fmt.Errorf("%s: %w", s.Slot, errGone)
	}
	err := s.evict(ctx, found, func(r *Record) bool { return r.heldBy(s.info.ID) })
	s.touched = !vacated(err)
	if !held && vacated(err) {
		return nil
	}
	return err
}

// evict removes the lock found for as long as it is one that target picks. It
// gives errGone if it is certain that somebody else removed it first.
func (s *seat) evict(ctx context.Context, found *Record, target func(*Record) bool) error {
	for attempt := 1; target(found); attempt++ {
		cause := s.Slot.remove(ctx, found)
		if attempt == 1 && errors.Is(cause, storage.ErrRejected) {
			return fmt.Errorf("%s: %w", s.Slot, errGone)
		}
		again := errors.Is(cause, storage.ErrConflict) || (attempt == 1 && s.worthReadingBack(cause))
		if !again || attempt == seatAttempts {
			return cause
		}
		refused := found.etag
		var err error
		if found, err = s.Slot.Read(ctx); err != nil && !errors.Is(err, storage.ErrDenied) {
			return err
		}
		if attempt >= plainDeleteAfter && found != nil && found.etag == refused {
			found.etag = ""
		}
	}
	return nil
}

// probe sends two writes that the store must refuse while we hold the file.
func (s *seat) probe(ctx context.Context) error {
	if s.mine == nil || s.mine.item != nil {
		return nil
	}
	overs := []*Record{nil, {etag: storage.NoSuchETag}}
	for _, reply := range reach.Ask(len(overs), func(i int) (*Record, error) {
		written, err := s.Slot.write(ctx, s.info, s.mine.Lease, overs[i])
		if err == nil && overs[i] == nil {
			// A force-unlock may have emptied the slot. Now it is certainly occupied.
			return s.Slot.write(ctx, s.info, s.mine.Lease, nil)
		}
		return written, err
	}, nil) {
		if reply.Err == nil || errors.Is(reply.Err, storage.ErrUnsupported) {
			return fmt.Errorf("%w: it did not refuse a write to the %s whose condition was false", ErrNoConditions, s.Slot)
		}
	}
	return nil
}
