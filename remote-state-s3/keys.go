package remotestate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// parallelReads bounds the reads of a listing or a history.
const parallelReads = 32

// Keys lists, sorted, the keys under prefix that match and hold a state.
func (s *Store) Keys(ctx context.Context, prefix string, match func(key string) bool) ([]string, error) {
	listings, err := s.list(ctx, prefix)
	if err != nil {
		return nil, err
	}
	// A key is in doubt if it may be a tombstone, or a replica's leftover.
	doubtful := map[string]bool{}
	for i, listing := range listings {
		for _, entry := range listing.Value {
			if match(entry.Key) {
				doubt, known := doubtful[entry.Key]
				doubtful[entry.Key] = doubt || entry.Size == stamp.TombstoneSize || (!known && i > 0 && listings[0].Err == nil)
			}
		}
	}
	keys := slices.Sorted(maps.Keys(doubtful))
	var readers errgroup.Group
	readers.SetLimit(parallelReads)
	for i, key := range keys {
		if doubtful[key] {
			readers.Go(func() error {
				// What cannot be read is listed, and gives its error when it is opened.
				if version, err := s.State(key).Read(ctx); err == nil && version.Content == nil {
					keys[i] = ""
				}
				return context.Cause(ctx)
			})
		}
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" }), nil
}

// list returns the listings of enough buckets to include every committed state.
func (s *cluster) list(ctx context.Context, prefix string) ([]reach.Reply[[]storage.Entry], error) {
	need := 1
	if s.mode() == ClientCopies && len(s.sites) == 3 {
		need = 2
	}
	enough := func(listings []reach.Reply[[]storage.Entry]) bool {
		count := 0
		for _, listing := range listings {
			if listing.Err == nil {
				count++
			}
		}
		return count >= need
	}
	listings := gather(s, func(at *site) ([]storage.Entry, error) { return at.bucket.List(ctx, prefix) },
		func(listings []reach.Reply[[]storage.Entry]) bool {
			// A state that predates its replicas is only in the primary.
			return enough(listings) && (reach.Heard(listings, s.down) || (need == 2 && listings[0].Err == nil))
		}, func(*site) bool { return false })

	switch primary := listings[0].Err; {
	case primary != nil && (len(s.sites) == 1 || (!unreachable(primary) && need == 1)):
		return nil, primary
	case !enough(listings):
		return nil, fmt.Errorf("%w to list the workspaces:\n%w", ErrNoQuorum, failures(s, listings))
	case primary != nil:
		s.warn(prefix, "The list of workspaces may be incomplete", fmt.Sprintf(
			"It was made without the primary %q. A workspace that has never been copied to the replicas is missing from it.", s.sites[0].name))
	}
	return listings, nil
}
