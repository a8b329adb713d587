package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// site is one log's dealings with one bucket.
//
// A bucket that missed the opening joins later. What it holds then may be a later
// run's journal, or its absence may be a later run's removal. So each step of joining
// waits for proof that this run was still the writer after the step before.
type site struct {
	log    *Log
	bucket *replica.Bucket
	line   reach.Line

	// The fields below belong to whoever has the turn.

	// held is what the bucket is last known to hold.
	held held
	// joined: the bucket has taken a write of this log. since is when that, or else held, became known.
	joined bool
	since  uint64
	// sealed is set once another run has replaced or removed this log's copy.
	sealed error
}

var errJoining = errors.New("the bucket has yet to join the journal")

func (s *site) name() string { return s.log.key.Name + Suffix }

func (s *site) open(ctx context.Context, w write) error {
	if !s.held.object.ownedBy(s.log.Run) && !s.log.view.covers(s.held.object) {
		return s.log.key.Problems.JournalOvertaken(s.bucket.Name) // as an earlier try has found
	}
	err := s.swap(ctx, w, s.log.view.covers)
	s.joined, s.since = err == nil, s.log.proof.now()
	if err == nil && s.held.etag == storage.UnknownETag {
		return storage.ErrNoETags
	}
	return err
}

func (s *site) append(ctx context.Context, w write) error {
	if s.sealed != nil {
		return s.sealed
	}
	if s.holdsAStranger() {
		return errJoining
	}
	proved := s.log.proof.after(s.since)
	if !s.joined && !proved {
		return errJoining
	}
	err := s.swap(ctx, w, func(*object) bool { return false })
	overtaken := errors.Is(err, problem.ErrOvertaken)
	switch {
	case s.joined && overtaken:
		s.sealed = err
	case !s.joined && (overtaken || err == nil):
		s.joined, s.since = err == nil, s.log.proof.now()
		return errJoining
	case err == nil && !proved:
		return errJoining
	}
	return err
}

// holdsAStranger reports whether the bucket has entries that were acknowledged by another
// list of buckets, as in a failover. This run's quorums prove nothing about that writer.
func (s *site) holdsAStranger() bool {
	o := s.held.object
	return len(o.entries()) > 0 && !slices.Equal(o.Buckets, s.log.buckets) && !s.log.view.covers(o)
}

// swap stores w over what the bucket was known to hold, over an earlier write of
// this log, or over another journal that mayReplace allows. Any other is left in held.
func (s *site) swap(ctx context.Context, w write, mayReplace func(*object) bool) error {
	key := s.log.key
	for attempt := 1; ; attempt++ {
		stored, err := w.over(s.held.object)
		if err != nil {
			return err
		}
		put := storage.Put{Body: [][]byte{stored.body}, Tags: key.CheckpointTags(), IfMatch: s.held.etag, IfAbsent: s.held.object == nil}
		etag, cause := s.bucket.Objects.Put(ctx, s.name(), put)
		if cause == nil {
			s.held = held{stored.object, etag}
			return nil
		}
		if !errors.Is(cause, storage.ErrConflict) {
			return cause
		}
		found, err := fetch(ctx, key, s.bucket)
		if err != nil {
			return err
		}
		ours, unchanged := found.object.ownedBy(s.log.Run), found.etag == s.held.etag
		s.held = found
		if !ours && !unchanged && !mayReplace(found.object) {
			return key.Problems.JournalOvertaken(s.bucket.Name)
		}
		if ours && found.object.Seq == w.object.Seq {
			return nil // a retry has collided with the attempt before it
		}
		if attempt == replica.SwapAttempts {
			return cause
		}
	}
}

// close removes this log's copy, or failing that leaves it empty.
func (s *site) close(ctx context.Context, empty write) error {
	if !s.joined || s.sealed != nil {
		return nil
	}
	set := s.log.key.Set
	wipe := func() error { return s.swap(ctx, empty, func(*object) bool { return false }) }
	// S3 replication need not carry a removal, so the replicas are sent an empty journal first.
	wiped := !set.Config.ClientReplication && !set.Group.Alone()
	if wiped {
		if err := wipe(); err != nil {
			return err
		}
	}
	err := s.remove(ctx)
	if reach.Refused(err) && !wiped {
		return wipe()
	}
	return err
}

// remove deletes on a condition wherever it can: a removal that lands late must spare the next run's journal.
func (s *site) remove(ctx context.Context) (cause error) {
	for range replica.SwapAttempts {
		if cause = s.bucket.Objects.Delete(ctx, s.name(), s.held.etag); !reach.Refused(cause) {
			return cause
		}
		found, err := fetch(ctx, s.log.key, s.bucket)
		if err != nil || !found.object.ownedBy(s.log.Run) {
			return err
		}
		if found.etag == s.held.etag { // many stores lack conditional deletes
			return s.bucket.Objects.Delete(ctx, s.name(), "")
		}
		s.held = found // an append has landed unanswered
	}
	return cause
}
