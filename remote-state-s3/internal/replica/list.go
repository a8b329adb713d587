package replica

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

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
	listings := reach.Round[[]storage.Entry]{
		Policy:  s.Policy,
		Members: s.Members(),
		Call:    func(i int) ([]storage.Entry, error) { return s.Buckets[i].Objects.List(ctx, prefix) },
		Enough: func(listings []Listing) bool {
			return enough(listings) && (byMajority || reach.Heard(listings[:1], s.Down))
		},
		Wait: func(i int, _ []Listing) reach.Wait {
			// A state that predates its replicas is only in the primary, and one that was
			// created during a failover only in a replica.
			if i == 0 || !byMajority {
				return reach.Timeout
			}
			return reach.NoWait
		},
	}.Run()

	switch primary := listings[0].Err; {
	case primary != nil && (s.Group.Alone() || (!reach.Unreachable(primary) && !byMajority)):
		return nil, primary
	case !enough(listings):
		return nil, s.Problems.TooFewToList(Failures(s, listings))
	case primary != nil:
		s.Warn(s.Problems.ListedWithoutPrimary(prefix))
	}
	return listings, nil
}
