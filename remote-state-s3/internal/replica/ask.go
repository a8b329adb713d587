package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// gracesPerTimeout sets how long a quorum waits for a bucket that it does not need.
const gracesPerTimeout = 3

// Gather asks every bucket at once. Once the replies suffice, it waits a short
// grace for the wanted buckets that are thought to be up.
func Gather[T any](s *Set, call func(*Bucket) (T, error), suffice func([]reach.Reply[T]) bool, wanted func(*Bucket) bool) []reach.Reply[T] {
	n := len(s.Buckets)
	sufficed, over := make(chan struct{}), make(chan struct{})
	startGrace := sync.OnceFunc(func() { close(sufficed) })
	defer close(over)
	// The grace is one more target, which replies when it has run out.
	return reach.Ask(n+1, func(i int) (none T, err error) {
		if i < n {
			return call(s.Buckets[i])
		}
		select {
		case <-over:
		case <-sufficed:
			select {
			case <-over:
			case <-time.After(s.Config.FailoverTimeout / gracesPerTimeout):
			}
		}
		return none, nil
	}, func(replies []reach.Reply[T]) bool {
		if reach.Heard(replies[:n], func(int) bool { return false }) {
			return true
		}
		if !suffice(replies[:n]) {
			return false
		}
		startGrace()
		return replies[n].Err == nil || reach.Heard(replies[:n], func(i int) bool { return s.Down(i) || !wanted(s.Buckets[i]) })
	})[:n]
}

// Failures joins the errors among the replies of a Set's buckets.
func Failures[T any](s *Set, replies []reach.Reply[T]) error {
	var errs []error
	for i, reply := range replies {
		errs = append(errs, s.Buckets[i].Explain(reply.Err))
	}
	return errors.Join(errs...)
}

// Listing is one bucket's objects under a prefix.
type Listing = reach.Reply[[]storage.Entry]

// List returns the listings of enough buckets to include every committed state.
func (s *Set) List(ctx context.Context, prefix string) ([]Listing, error) {
	// A majority meets the quorum of every write. Otherwise all writes go through
	// the primary, and a replica stands in for it only in an outage.
	byMajority := s.Config.ClientReplication && s.Group.ByMajority()
	group := s.Group
	if !byMajority {
		group = group.AnyOne()
	}
	enough := func(listings []Listing) bool {
		return group.Met(func(i int) bool { return listings[i].Err == nil })
	}
	list := func(b *Bucket) ([]storage.Entry, error) { return b.Objects.List(ctx, prefix) }
	listings := Gather(s, list, func(listings []Listing) bool {
		// A state that predates its replicas is only in the primary.
		return enough(listings) && (reach.Heard(listings, s.Down) || (byMajority && listings[0].Err == nil))
	}, func(*Bucket) bool { return false })

	switch primary := listings[0].Err; {
	case primary != nil && (s.Group.Alone() || (!reach.Unreachable(primary) && !byMajority)):
		return nil, primary
	case !enough(listings):
		return nil, problem.TooFewToList(Failures(s, listings))
	case primary != nil:
		s.Warn(s.Problems.ListedWithoutPrimary(prefix))
	}
	return listings, nil
}
