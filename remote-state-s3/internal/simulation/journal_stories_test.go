package simulation

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

var everyLayout = []string{"A", "AB", "ABC"}

// journalStories plays a story in each layout, on a state that has the resource "s".
func journalStories(t *testing.T, layouts []string, play func(s *stage)) {
	t.Helper()
	stories(t, layouts, func(s *stage) {
		s.journaling = true
		s.apply("s")
		play(s)
	})
}

// scribe is a run that keeps a journal. It takes no lock, so that it can outlive its turn.
type scribe struct {
	*run
	base state
}

// opens reads as an apply does, and opens the journal.
func (r *run) opens() *run {
	r.t.Helper()
	r.ExpectApply()
	r.read()
	opened, err := r.OpenJournal(r.ctx)
	if r.must(err); !opened {
		r.t.Fatal("the journal was not opened")
	}
	return r
}

func (r *run) scribe() *scribe {
	r.t.Helper()
	r.must(r.opens().Fence(r.ctx, stateOf().encode(), statemgr.Record{Open: true, Complete: true}))
	return &scribe{r, r.current}
}

func (r *scribe) tryToRecord(resource string) error {
	r.current = r.current.with(resource)
	return r.Append(r.ctx, entryOf(r.base, r.current, open))
}

func (r *scribe) records(resources ...string) *scribe {
	r.t.Helper()
	for _, resource := range resources {
		r.must(r.tryToRecord(resource))
		time.Sleep(10 * latency) // for the bucket that the append did not wait for
	}
	return r
}

func journalIn(buckets string) func(memstore.Call) bool {
	return func(call memstore.Call) bool { return call.Key == journalKey && strings.Contains(buckets, call.Store) }
}

// before runs meanwhile ahead of the first request that matches, and holds up the others that do.
func (r *run) before(match func(memstore.Call) bool, meanwhile func()) {
	var first sync.Once
	done := make(chan struct{})
	r.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
		if match(call) {
			first.Do(func() { go func() { defer close(done); meanwhile() }() })
			<-done
		}
		return commit()
	})
}

// journal returns the body of a bucket's journal, or nil.
func (s *stage) journal(bucket string) []byte {
	obj, err := s.buckets[bucket].Get(s.ctx, journalKey, storage.GetOptions{})
	if err != nil {
		return nil
	}
	return obj.Body
}

func (s *stage) putJournal(bucket string, body []byte) {
	s.t.Helper()
	_, err := s.buckets[bucket].Put(s.ctx, journalKey, storage.Put{Body: [][]byte{body}})
	s.must(err)
}

// nextApplySees expects the resources that an apply would start from, and those that it would name.
func (s *stage) nextApplySees(resources, named string) *remotestate.Version {
	s.t.Helper()
	r := s.start()
	r.ExpectApply()
	v := r.read()
	if got := strings.Join(shownBy(v)[len(r.current.Resources):], " "); summary(v) != resources || got != named {
		s.t.Fatalf("an apply sees %q and names %q, want %q and %q", summary(v), got, resources, named)
	}
	return v
}

func TestAKilledRunsJournalIsTakenInAndRemoved(t *testing.T) {
	journalStories(t, everyLayout, func(s *stage) {
		s.start().scribe().records("a", "b").kill()
		if v := s.start().read(); summary(v) != "s a b" || v.Serial != 3 || !v.Run.Complete {
			s.t.Fatalf("read %q at serial %d, with %+v", summary(v), v.Serial, v.Run)
		}
		s.hold(s.layout, "s")
		s.apply("c")
		s.settled("s a b c")
		for bucket := range s.buckets {
			if s.journal(bucket) != nil {
				s.t.Fatalf("bucket %s still has a journal", bucket)
			}
		}
	})
}

func TestABucketThatMissedTheOpeningJoinsLater(t *testing.T) {
	journalStories(t, []string{"ABC"}, func(s *stage) {
		r := s.start()
		r.lose(func(call memstore.Call) bool { return call.Writes() && journalIn("C")(call) })
		x := r.scribe()
		x.intercept(nil)
		x.records("a", "b")
		s.outage("A")
		x.records("c").kill()
		s.nextApplySees("s a b c", "")
	})
}

func TestAStaleWriterRecordsNothingAfterItsSuccessorHasFinished(t *testing.T) {
	journalStories(t, everyLayout, func(s *stage) {
		x := s.start().scribe().records("a")
		s.start().scribe().records("b").finish()
		for range 3 {
			s.fails(x.tryToRecord("late"), remotestate.ErrOvertaken)
		}
		s.nextApplySees("s a b", "")
	})
}

// The stale run has B, which its successor never reached, and finds C empty.
func TestAStaleWriterCannotMakeAQuorumWithABucketThatItJoinsLate(t *testing.T) {
	journalStories(t, []string{"ABC"}, func(s *stage) {
		r := s.start()
		r.lose(journalIn("C"))
		x := r.scribe().records("a")
		y := s.start()
		y.lose(journalIn("B"))
		y.scribe().finish()
		x.intercept(nil)
		for range 4 {
			s.fails(x.tryToRecord("late"), nil)
		}
	})
}

func TestAnAppendFollowsOneWhoseReplyWasLost(t *testing.T) {
	journalStories(t, everyLayout, func(s *stage) {
		x := s.start().scribe()
		x.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			return errors.Join(commit(), unreachable(call))
		})
		s.fails(x.tryToRecord("a"), storage.ErrUnreachable)
		x.intercept(nil)
		s.must(x.checkpoint("b"))
		x.records("c").kill()
		s.nextApplySees("s a b c", "")
	})
}

func TestALeftoverAfterAStockWriteIsNamedAndNotApplied(t *testing.T) {
	journalStories(t, []string{"A"}, func(s *stage) {
		s.start().scribe().records("a", "b").kill()
		s.stockWrites("A", stateOf("s", "a", "stock").encode())
		s.nextApplySees("s a stock", "b")

		// A run that dies between its opening and its fence has not made the leftover vanish.
		y := s.start()
		y.ExpectApply()
		y.read()
		_, err := y.OpenJournal(s.ctx)
		s.must(err)
		y.kill()
		s.nextApplySees("s a stock", "b")
	})
}

func TestACopyThatAFinishedRunLeftInOneReplicaMeansNothing(t *testing.T) {
	journalStories(t, []string{"AB", "ABC"}, func(s *stage) {
		x := s.start().scribe().records("undone")
		x.lose(journalIn("B"))
		x.current = x.base
		x.finish()
		if s.journal("B") == nil {
			s.t.Fatal("no copy was left")
		}
		s.nextApplySees("s", "")
		y := s.start()
		y.lose(journalIn("B"))
		y.scribe().records("b").finish()
		s.nextApplySees("s b", "")
	})
}

func TestAnUnreadableJournalIsLeftAsItIs(t *testing.T) {
	var newer bytes.Buffer
	packer := gzip.NewWriter(&newer)
	_, err := packer.Write([]byte(`{"format": 2, "entries": "secret"}`))
	if err = errors.Join(err, packer.Close()); err != nil {
		t.Fatal(err)
	}
	for flaw, body := range map[string][]byte{"not a journal": []byte("secret"), "a later release": newer.Bytes()} {
		journalStories(t, []string{"A"}, func(s *stage) {
			s.start().scribe().records("a").kill()
			s.putJournal("A", body)
			r := s.start()
			r.ExpectApply()
			if v := r.read(); summary(v) != "s" || v.Run.Complete {
				s.t.Fatalf("read %q, with %+v", summary(v), v.Run)
			}
			s.says(r.warned(), "The journal could not be read", flaw)
			opened, err := r.OpenJournal(s.ctx)
			s.must(errors.Join(err, r.fence()))
			r.finish()
			if opened || !bytes.Equal(s.journal("A"), body) || strings.Contains(r.warned(), "secret") {
				s.t.Fatalf("opened: %t. The journal is now %q. Warnings:\n%s", opened, s.journal("A"), r.warned())
			}
		})
	}
}

// S3 replication copies two keys in any order.
func TestAJournalThatArrivesBeforeItsBaseWaitsForIt(t *testing.T) {
	journalStories(t, []string{"A"}, func(s *stage) {
		stored := func() []byte {
			obj, err := s.buckets["A"].Get(s.ctx, key, storage.GetOptions{})
			s.must(err)
			return obj.Body
		}
		x := s.start().scribe()
		fence := stored()
		s.must(x.checkpoint("a"))
		x.base = x.current
		x.records("b").kill()
		base := stored()

		s.stockWrites("A", fence)
		if s.nextApplySees("s", "b").Run.Complete {
			s.t.Fatal("the record is called complete without the checkpoint")
		}
		s.stockWrites("A", base)
		s.nextApplySees("s a b", "")
	})
}

func TestAJournalThatArrivesAfterTheNextWriteIsNamed(t *testing.T) {
	journalStories(t, []string{"A"}, func(s *stage) {
		s.start().scribe().records("a").kill()
		late := s.journal("A")
		s.must(s.buckets["A"].Delete(s.ctx, journalKey, ""))
		s.apply("b")
		s.putJournal("A", late)
		s.nextApplySees("s b", "a")
	})
}

func TestAReadIsNotTornByARunThatGoesOn(t *testing.T) {
	for name, goOn := range map[string]func(x *scribe){
		"it finishes": func(x *scribe) {
			x.lose(journalIn("C"))
			x.finish()
		},
		"it rebases": func(x *scribe) {
			x.must(x.checkpoint("c"))
			x.base = x.current
			x.records("d")
		},
	} {
		t.Run(name, func(t *testing.T) {
			journalStories(t, everyLayout, func(s *stage) {
				x := s.start().scribe().records("a")
				x.lose(journalIn("C"))
				x.records("b")
				r := s.start()
				r.before(journalIn("ABC"), func() { goOn(x) })
				if v := r.read(); !slices.Contains(r.current.Resources, "b") || v.Unverified {
					s.t.Fatalf("read %q (unverified: %t), which lacks an append from before the read", summary(v), v.Unverified)
				}
			})
		})
	}
}

func TestALateRemovalSparesTheNextRunsJournal(t *testing.T) {
	journalStories(t, []string{"A"}, func(s *stage) {
		x := s.start().scribe()
		x.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			return errors.Join(commit(), unreachable(call))
		})
		s.fails(x.tryToRecord("a"), storage.ErrUnreachable)
		// The first removal is refused, since the run does not know that its append has landed.
		removals := 0
		x.before(func(call memstore.Call) bool {
			if call.Op == memstore.Delete {
				removals++
			}
			return call.Op == memstore.Delete && removals == 2
		}, func() { s.start().scribe().records("b").kill() })
		x.finish()
		s.nextApplySees("s a b", "")
	})
}

func TestARunOnThePrimarySparesAFailoversJournal(t *testing.T) {
	journalStories(t, []string{"AB"}, func(s *stage) {
		s.outage("A")
		s.failover = []string{"B"}
		s.start().scribe().records("f").kill()
		s.failover = nil
		s.outage("")
		r := s.start()
		r.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Store == "B" {
				return storage.ErrDenied
			}
			return commit()
		})
		x := r.scribe()
		x.intercept(nil)
		x.records("a", "b", "c").finish()
		s.says(s.repair("A"), "create of f")
	})
}

func TestAFailoverHidesNothingThatOnlyThePrimaryRecorded(t *testing.T) {
	journalStories(t, []string{"AB"}, func(s *stage) {
		x := s.start().scribe().records("a")
		x.lose(journalIn("B"))
		x.records("b").kill()
		s.outage("A")
		s.failover = []string{"B"}
		s.start().scribe().kill()
		s.outage("")
		s.nextApplySees("s a", "b")
	})
}

// Both claim the same term. The loser's claim is in the primary, which wins a tie.
func TestARivalsFailedFenceDoesNotHideTheJournal(t *testing.T) {
	journalStories(t, []string{"ABC"}, func(s *stage) {
		rival, r := s.start(), s.start()
		// Only a run that has heard every bucket fences with a claim alone.
		rival.slow("A", latency)
		r.slow("A", latency)
		rival.read()
		rival.reachOnly("A")
		r.before(writesState, func() { s.fails(rival.fence(), nil) })
		r.scribe().records("a").kill()
		s.start().reads("s a")
	})
}

func TestTheRecordStaysCompleteThroughRunsThatDieBeforeTheirFence(t *testing.T) {
	journalStories(t, everyLayout, func(s *stage) {
		opened := func() *run {
			r := s.start()
			r.ExpectApply()
			r.read()
			_, err := r.OpenJournal(s.ctx)
			s.must(err)
			return r
		}
		first := opened()
		s.must(first.Fence(s.ctx, stateOf().encode(), statemgr.Record{Open: true, Complete: true}))
		time.Sleep(time.Second)
		first.kill()
		for range 2 {
			opened().kill()
			if v := s.start().read(); !v.Run.Open || !v.Run.Complete {
				s.t.Fatalf("the record is %+v, though the run's journal was sealed with nothing in it", v.Run)
			}
		}
	})
}

func TestAnEmptiedJournalDoesNotVouchForAnOlderCheckpoint(t *testing.T) {
	journalStories(t, []string{"A"}, func(s *stage) {
		x := s.start().scribe().records("a")
		x.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Op == memstore.Delete {
				return storage.ErrDenied
			}
			return commit()
		})
		r := s.start()
		r.before(journalIn("A"), func() { x.must(x.Write(s.ctx, x.current.encode(), finished)) })
		if v := r.read(); !slices.Contains(r.current.Resources, "a") {
			s.t.Fatalf("read %q, which lacks an append from before the read", summary(v))
		}
	})
}

func TestTheRecordStaysCompleteWhenAFenceLandsAfterTheNextRead(t *testing.T) {
	journalStories(t, everyLayout, func(s *stage) {
		s.apply("one")
		late, next := s.start(), s.start()
		late.ExpectApply()
		next.ExpectApply()
		late.read()
		_, err := late.OpenJournal(s.ctx)
		s.must(err)
		next.read()
		s.must(late.Fence(s.ctx, stateOf().encode(), statemgr.Record{Open: true, Complete: true}))
		late.kill()
		_, err = next.OpenJournal(s.ctx)
		s.must(err)
		next.kill()
		if v := s.start().read(); !v.Run.Open || !v.Run.Complete {
			s.t.Fatalf("the record is %+v, though the run's journal was sealed with nothing in it", v.Run)
		}
	})
}
