package simulation

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Long runs of the simulation found these interleavings. A seed's history
// changes with the code, so each is kept as a story.

// around calls instead in place of the nth request, from 1, that match picks.
func (r *run) around(n int, match func(memstore.Call) bool, instead func(commit func() error) error) {
	r.intercept(nth(n, match, instead, nil))
}

// nth is the hook of around. The other requests go to rest, if that is not nil.
func nth(n int, match func(memstore.Call) bool, instead func(commit func() error) error, rest memstore.Hook) memstore.Hook {
	var mu sync.Mutex
	return func(ctx context.Context, call memstore.Call, commit func() error) error {
		mu.Lock()
		if match(call) {
			n--
		}
		picked := match(call) && n == 0
		mu.Unlock()
		switch {
		case picked:
			return instead(commit)
		case rest != nil:
			return rest(ctx, call, commit)
		}
		return commit()
	}
}

func isPut(call memstore.Call) bool { return call.Op == memstore.Put }

func readsDigest(call memstore.Call) bool {
	return call.Op == memstore.Get && call.Key == "A/"+key+"-md5"
}

func TestLeaseThatIsForceUnlockedAsItIsTakenIsTakenAgain(t *testing.T) {
	stories(t, []string{"A", "AT"}, func(s *stage) {
		r := s.start()
		// The first write lands late and unanswered, so the second finds its own
		// lock. Before the third can renew that, an operator removes it.
		var late func() error
		third := nth(1, isPut, func(commit func() error) error {
			s.must(s.start().ForceUnlock(s.ctx, r.id))
			return commit()
		}, nil)
		second := nth(1, isPut, func(commit func() error) error { return errors.Join(late(), commit()) }, third)
		r.intercept(nth(1, isPut, func(commit func() error) error {
			late = commit
			return storage.ErrConflict
		}, second))

		r.lock().reads(noState)
		err := s.start().Lock(s.ctx, remotestate.LockInfo{ID: "rival"})
		if _, locked := errors.AsType[*remotestate.LockedError](err); !locked {
			s.t.Fatalf("a rival's attempt to lock gave %v", err)
		}
	})
}

func TestForceUnlockBeforeTheProbeDoesNotBlameTheStore(t *testing.T) {
	story(t, "A", func(s *stage) {
		r := s.start()
		r.around(1, isPut, func(commit func() error) error {
			return errors.Join(commit(), s.start().ForceUnlock(s.ctx, r.id))
		})
		r.lock().reads(noState)
	})
}

func TestRepairSparesTheDigestOfAStateThatIsBeingCreated(t *testing.T) {
	story(t, "AT", func(s *stage) {
		unlocked, rival := s.start().reads(noState), s.start()
		// Between the digest and the object, a repair runs, and a rival announces a write too.
		unlocked.around(1, writesState, func(commit func() error) error {
			s.repair("")
			rival.reads(noState).reachOnly("")
			s.fails(rival.fence(), storage.ErrUnreachable)
			return commit()
		})
		s.must(unlocked.fence())
		unlocked.kill()
		s.start().reads("")
	})
}

func TestDigestOpenedOnARunningWritersStateAcceptsItsLaterWrites(t *testing.T) {
	story(t, "AT", func(s *stage) {
		unlocked := s.start().reads(noState)
		s.must(unlocked.fence())
		s.must(s.table.Delete(s.ctx, "A/"+key+"-md5", nil))
		rival := s.start().lock().reads("")
		unlocked.lose(func(call memstore.Call) bool { return call.Store == tableName })
		s.must(unlocked.checkpoint("one"))
		s.fails(rival.fence(), remotestate.ErrOvertaken)
		s.start().reads("one")
	})
}

func TestRepairThatSawAnOldObjectAndANewDigestLeavesTheStateReadable(t *testing.T) {
	story(t, "AT", func(s *stage) {
		s.stockWrites("A", stateOf("stock").encode())
		repairer := s.start()
		repairer.around(1, readsDigest, func(commit func() error) error {
			time.Sleep(latency) // the object has been read by now
			s.apply()
			return commit()
		})
		plan, err := repairer.PlanRepair(s.ctx, "")
		s.must(err)
		s.fails(plan.Apply(s.ctx), remotestate.ErrOvertaken)
		s.stockCanRead()
		s.start().reads("stock")
	})
}

func TestWriterThatCannotReadTheDigestDoesNotSpoilItsSuccessors(t *testing.T) {
	story(t, "AT", func(s *stage) {
		s.apply("one")
		blind := s.start()
		blind.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			if readsDigest(call) {
				return storage.ErrDenied
			}
			return commit()
		})
		blind.doubts("one")
		s.apply("two")
		s.fails(blind.fence(), remotestate.ErrOvertaken)
		s.stockCanRead()
		s.start().reads("one two")
	})
}

// The rival reads the state, and the journal in A and C, before the run begins. B answers it
// after the run's append. So a quorum seems to be without an entry that a quorum has.
func TestAnOpeningKeepsAnEntryThatOnlyItsSlowestReadSaw(t *testing.T) {
	journalStories(t, []string{"ABC"}, func(s *stage) {
		rival := s.start()
		rival.before(journalIn("B"), func() {
			time.Sleep(latency)
			r := s.start()
			r.lose(journalIn("C"))
			r.scribe().records("a").kill()
		})
		rival.ExpectApply()
		rival.reads("s")
		rival.lose(journalIn("A"))
		_, err := rival.OpenJournal(s.ctx)
		s.must(err)
		s.fails(rival.fence(), remotestate.ErrOvertaken)
		rival.kill()
		s.outage("A")
		s.nextApplySees("s a", "")
	})
}

// leaveStaleCopy ends two runs with the state "s b", while B keeps the first one's journal, which names "undone".
func (s *stage) leaveStaleCopy() {
	x := s.start().scribe().records("undone")
	x.lose(journalIn("B"))
	x.current = x.base
	x.finish()
	y := s.start()
	y.lose(journalIn("B"))
	y.scribe().records("b").finish()
}

func TestAFenceSettlesTheStaleCopyThatItsOpeningKept(t *testing.T) {
	journalStories(t, []string{"AB", "ABC"}, func(s *stage) {
		s.leaveStaleCopy()
		s.start().scribe().kill()
		s.nextApplySees("s b", "")
	})
}

// The resource "undone" has left the state since B's copy was written, so nothing may bring it back.
func TestAnOpeningDoesNotSpreadAStaleCopy(t *testing.T) {
	journalStories(t, []string{"AB", "ABC"}, func(s *stage) {
		s.leaveStaleCopy()
		for range 2 {
			s.start().opens().kill()
			s.nextApplySees("s b", "")
		}
	})
}

// A and C answer for the journal before the run begins. B does so, and all answer for the
// state, after a program that knows no journal has written over that run's stamp.
func TestAJournalThatWasReadBeforeTheStateIsReadAgain(t *testing.T) {
	journalStories(t, []string{"ABC"}, func(s *stage) {
		r := s.start()
		r.before(func(call memstore.Call) bool { return !journalIn("AC")(call) }, func() {
			time.Sleep(latency)
			s.start().scribe().records("a").kill()
			old := s.start()
			old.State = remotestate.New(s.options(s.layout, old.send)).State(key)
			old.read()
			s.must(old.fence())
			old.finish()
		})
		r.ExpectApply()
		if got := strings.Join(shownBy(r.read()), " "); got != "s a" {
			s.t.Fatalf("the apply sees or names %q, want %q", got, "s a")
		}
	})
}

// The checkpoint that has "a" is in B alone, so it is no reason to drop the entry from A.
func TestAnOpeningKeepsAnEntryThatOnlyAnUncommittedVersionHas(t *testing.T) {
	journalStories(t, []string{"AB"}, func(s *stage) {
		x := s.start().scribe().records("a")
		x.reachOnly("B")
		s.fails(x.checkpoint("b"), nil)
		x.kill()
		r := s.start().lock()
		plan, err := r.PlanRepair(s.ctx, "")
		s.must(err)
		r.reachOnly("")
		s.fails(plan.Apply(s.ctx), nil)
		r.kill()
		s.outage("B")
		s.start().reads("s a")
	})
}

// The run has opened the journal when the rival reads. It fences and appends when only B has yet to answer the second read.
func TestAnOpeningKeepsAnEntryThatOnlyTheEndOfItsSecondReadSaw(t *testing.T) {
	journalStories(t, []string{"ABC"}, func(s *stage) {
		r, rival := s.start().opens(), s.start()
		reads := 0
		rival.before(func(call memstore.Call) bool {
			if !journalIn("B")(call) {
				return false
			}
			reads++
			return reads == 2
		}, func() {
			time.Sleep(latency)
			r.lose(journalIn("C"))
			s.must(r.fence())
			(&scribe{r, r.current}).records("a").kill()
		})
		rival.ExpectApply()
		if got := shownBy(rival.read()); len(got) != 1 {
			s.t.Fatalf("the rival sees or names %q, so no quorum seemed to be without the entry", got)
		}
		_, err := rival.OpenJournal(s.ctx)
		s.must(err)
		s.fails(rival.fence(), remotestate.ErrOvertaken)
		rival.kill()
		s.outage("A")
		s.nextApplySees("s a", "")
	})
}

// The run may append before the journal is read again, and an entry cannot be laid over the start of a state.
func TestASkimDoesNotJudgeAJournalThatIsOpen(t *testing.T) {
	journalStories(t, []string{"ABC"}, func(s *stage) {
		s.start().opens()
		estate, err := s.start().store.Estate(s.ctx, "")
		s.must(err)
		status, err := estate.Skim(s.ctx, key)
		if s.must(err); !status.NeedsContent {
			s.t.Fatal("the skim does not ask for the whole state")
		}
	})
}

// The run moves on in the other buckets while the reader is between the state and the journal. After that
// the reader hears only B, whose unchanged copy does not show that the run has stood still.
func TestOneReplicaDoesNotConfirmThatAReadIsWhole(t *testing.T) {
	journalStories(t, []string{"AB", "ABC"}, func(s *stage) {
		x := s.start().scribe().records("a")
		s.failover = []string{"B"}
		r := s.start()
		var moved atomic.Bool
		moveOn := sync.OnceFunc(func() {
			x.reachOnly("AC")
			s.must(x.checkpoint("b"))
			x.base = x.current
			x.records("c")
			moved.Store(true)
		})
		r.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			switch {
			case journalIn("B")(call):
				moveOn()
			case journalIn("AC")(call):
				time.Sleep(100 * latency)
			case moved.Load() && call.Store != "B":
				return unreachable(call)
			}
			return commit()
		})
		if v, err := r.Read(r.ctx); err == nil && !v.Unverified && !strings.HasPrefix(summary(v), "s a") {
			s.t.Fatalf("the read gives %q, with no warning", summary(v))
		}
	})
}

// Only the replica has the state, and the journal there is of a run that never fenced.
func TestAReadAfterAFailoverIsConfirmed(t *testing.T) {
	journalStories(t, []string{"AB"}, func(s *stage) {
		s.outage("A")
		s.failover = []string{"B"}
		s.start().scribe().records("a").kill()
		s.start().opens().kill()
		s.failover = nil
		s.outage("")
		s.start().reads("s a")
	})
}
