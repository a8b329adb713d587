package simulation

import (
	"context"
	"strings"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
)

// delete is a whole run that deletes the state.
func (s *stage) delete() {
	s.t.Helper()
	r := s.start().lock()
	r.read()
	s.must(r.Delete(s.ctx))
	r.exit().quiet()
}

// deleted expects nothing in the primary, which is what stock Terraform lists,
// and a tombstone in each replica.
func (s *stage) deleted() {
	s.t.Helper()
	if left, _ := s.buckets["A"].List(s.ctx, ""); len(left) > 0 {
		s.t.Fatalf("the primary has %v", left)
	}
	s.start().reads(noState).quiet()
	s.lists()
	for _, replica := range strings.Split(strings.TrimSuffix(s.layout, tableName), "")[1:] {
		if !s.stored(replica).Deleted() {
			s.t.Fatalf("bucket %s has no tombstone", replica)
		}
	}
}

func TestLateSeedingDoesNotReviveADeletedState(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.stockWrites("A", stateOf("old").encode())
		seeder := s.start().lock().reads("old")
		var late func() error
		seeder.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			if writesState(call) && call.Store == "B" {
				late = commit
				return unreachable(call)
			}
			return commit()
		})
		seeder.finish()
		s.delete()
		_ = late() // what counts is what the buckets hold afterwards
		s.deleted()
	})
}

func TestRunThatOutlivesADeletionDoesNotReviveTheState(t *testing.T) {
	for _, unseen := range []string{"A", "C"} {
		t.Run(unseen+" is first met afterwards", func(t *testing.T) {
			story(t, "ABC", func(s *stage) {
				s.apply("old")
				s.outage(unseen)
				unlocked := s.start().reads("old")
				s.must(unlocked.fence())
				s.outage("")
				s.delete()
				s.fails(unlocked.checkpoint("more"), remotestate.ErrOvertaken)
				s.deleted()
			})
		})
	}
}

func TestRunThatOutlivesTwoDeletionsDoesNotReviveTheState(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("old")
		unlocked := s.start().reads("old")
		s.must(unlocked.fence())
		s.delete()
		s.stockWrites("A", stateOf("stock").encode())
		s.delete()
		s.fails(unlocked.checkpoint("more"), remotestate.ErrOvertaken)
		s.deleted()
	})
}

func TestPrimaryOfTwoKeepsACreationThatWasPausedOverAWholeLife(t *testing.T) {
	story(t, "AB", func(s *stage) {
		s.apply("first")
		s.delete()
		paused := s.start().reads(noState)
		s.apply("second")
		s.delete()
		s.must(paused.checkpoint("third"))
		paused.finish()
		s.start().reads("third")
		s.apply()
		s.settled("third")
	})
}

func TestReadThatStraddlesADeletionDoesNotRefillThePrimary(t *testing.T) {
	stories(t, []string{"AB", "ABC"}, func(s *stage) {
		s.apply("old")
		unlocked := s.start().lock()
		s.must(s.start().ForceUnlock(s.ctx, unlocked.id))
		readsPrimary := func(call memstore.Call) bool { return call.Op == memstore.Get && call.Store == "A" && call.Key == key }
		unlocked.around(1, readsPrimary, func(commit func() error) error {
			time.Sleep(latency) // the replicas have been read by now
			s.delete()
			return commit()
		})
		_ = unlocked.readError() // what counts is what the buckets hold afterwards
		s.deleted()
	})
}

func TestDeletedStateStaysOutOfThePrimaryWhileAReplicaIsOut(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("old")
		s.delete()
		s.outage("C")
		s.start().reads(noState).lock().reads(noState).exit()
		s.outage("")
		s.deleted()
	})
}

func TestStockCanCreateADeletedStateAgain(t *testing.T) {
	for _, resource := range []string{"new", "old"} {
		t.Run(resource, func(t *testing.T) {
			stories(t, replicated, func(s *stage) {
				s.apply("old")
				s.delete()
				s.stockWrites("A", stateOf(resource).encode())
				s.lists(key)
				s.apply("more").quiet()
				s.settled(resource + " more")
			})
		})
	}
}

func TestDeletedStateCanBeCreatedWhileAReplicaIsOut(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.apply("old")
		s.delete()
		s.outage("B")
		s.apply("new")
		s.outage("")
		s.lists(key)
		s.apply().quiet()
		s.settled("new")
	})
}

func TestDeletedStateCanBeCreatedUnderAnotherList(t *testing.T) {
	for _, change := range []string{"ABC ABD", "ABC AB", "ABC BCD", "AB ABC", "AB BA"} {
		t.Run(change, func(t *testing.T) {
			before, after, _ := strings.Cut(change, " ")
			story(t, before, func(s *stage) {
				s.apply("old")
				s.delete()
				s.layout = after
				s.lists()
				s.start().reads(noState).quiet()
				s.apply("new").quiet()
				s.settled("new")
			})
		})
	}
}

func TestListingReadsNoDeletedState(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.apply("old")
		s.delete()
		lister := s.start()
		lister.slow("A", latency) // so that every replica's listing counts
		lister.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Op != memstore.List {
				s.t.Errorf("the listing sent %s", call)
			}
			return commit()
		})
		keys, err := lister.store.Keys(s.ctx, "", func(string) bool { return true })
		if err != nil || len(keys) > 0 {
			s.t.Fatalf("the keys are %q, with the error %v", keys, err)
		}
	})
}
