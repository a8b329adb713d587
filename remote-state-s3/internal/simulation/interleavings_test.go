package simulation

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
)

// These are the interleavings that break simpler protocols. A is the primary.

func TestClaimOnALaggingBucketDoesNotPromoteItsOldVersion(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("v4")
		s.outage("C")
		s.apply("v5")
		s.outage("")

		killed := s.start().lock().reads("v4 v5")
		killed.reachOnly("C")
		s.fails(killed.fence(), remotestate.ErrNoQuorum)
		killed.kill()
		if b, c := s.stored("B").Replication(), s.stored("C").Replication(); c.Promised <= b.Promised {
			s.t.Fatalf("the claim did not reach C: it has promised %d, and B %d", c.Promised, b.Promised)
		}
		s.hold("C", "v4")

		s.outage("A")
		s.start().doubts("v4 v5")
		s.start().lock().reads("v4 v5")
		s.hold("BC", "v4 v5")
	})
}

func TestCommitBetweenASuccessorsReadAndClaimIsNotLost(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("v4")
		paused := s.start().begin()
		paused.lose(func(memstore.Call) bool { return true })
		successor := s.start().lock().reads("v4")

		paused.reachOnly("AB")
		s.must(paused.checkpoint("v5"))
		successor.slow("AB", time.Second)
		s.fails(successor.fence(), remotestate.ErrOvertaken)
		successor.exit()

		for _, down := range []string{"A", "B", "C"} {
			s.outage(down)
			s.start().lock().reads("v4 v5").exit()
		}
	})
}

func TestForceUnlockOfALiveRunLeavesOneWriter(t *testing.T) {
	layouts := []string{"ABC", "AB", "AT", "A"}
	forced := func(s *stage) (first, second *run) {
		s.apply("v5")
		first = s.start().begin()
		s.must(s.start().ForceUnlock(s.ctx, first.id))
		return first, s.start().lock().reads("v5")
	}
	t.Run("the checkpoint comes first", func(t *testing.T) {
		stories(t, layouts, func(s *stage) {
			first, second := forced(s)
			s.must(first.checkpoint("v6"))
			s.fails(second.fence(), remotestate.ErrOvertaken)
			s.start().reads("v5 v6")
		})
	})
	t.Run("the fence comes first", func(t *testing.T) {
		stories(t, layouts, func(s *stage) {
			first, second := forced(s)
			s.must(second.fence())
			s.fails(first.checkpoint("v6"), remotestate.ErrOvertaken)
			s.must(second.checkpoint("other"))
			s.fails(first.checkpoint("v7"), remotestate.ErrOvertaken)
			second.finish()
			s.settled("v5 other")
		})
	})
}

func TestReturnedPrimaryThatAnswersFirstDoesNotHideAFailover(t *testing.T) {
	story(t, "AB", func(s *stage) {
		s.apply("before")
		s.outage("A")
		s.failover = []string{"B"}
		s.says(s.apply("during").warned(), "Failing over", "serial 1")
		s.outage("")
		s.failover = nil

		reader := s.start()
		reader.slow("B", failoverTimeout-time.Second/2)
		reader.reads("before during")
		s.hold("A", "before")
		s.apply()
		s.settled("before during")
		s.keptAside("A")
	})
}

func TestFailoverThatChangesNothingKeepsASavedPlanValid(t *testing.T) {
	story(t, "AB", func(s *stage) {
		s.apply("before")
		planned := s.start().read()
		s.outage("A")
		s.failover = []string{"B"}
		s.apply()
		s.outage("")
		if now := s.start().lock().read(); now.Serial != planned.Serial || now.Lineage != planned.Lineage || now.Unverified {
			s.t.Fatalf("planned against %+v, and now read %+v", planned, now)
		}
	})
}

func TestDigestWriteDelayedPastTheNextRunHarmsNoReader(t *testing.T) {
	stories(t, []string{"AT", "ABCT"}, func(s *stage) {
		first := s.start().begin()
		s.must(first.checkpoint("one"))
		delayed := make(chan func() error, 1)
		first.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Op == memstore.Put && strings.HasSuffix(call.Key, "-md5") {
				delayed <- commit
				return unreachable(call)
			}
			return commit()
		})
		first.finish()
		s.start().reads("one")

		s.apply("two")
		_ = (<-delayed)() // whether the table takes it is what the reads below show
		s.stockCanRead()
		s.settled("one two")
	})
}

// atEveryKillPoint plays a story once for each write that its victim makes.
// play reports whether the victim died.
func atEveryKillPoint(t *testing.T, layouts []string, play func(s *stage, writes int) bool) {
	for _, layout := range layouts {
		writes := 0
		for died := true; died; writes++ {
			died = false
			t.Run(fmt.Sprintf("%s/after %d writes", layout, writes), func(t *testing.T) {
				story(t, layout, func(s *stage) { died = play(s, writes) })
			})
		}
		if writes < 2 {
			t.Errorf("%s: nothing was killed", layout)
		}
	}
}

// readsOneOf expects that a run under the lock reads one of the given states,
// and that from then on everybody reads the same.
func (s *stage) readsOneOf(states ...string) string {
	s.t.Helper()
	s.stockCanRead()
	unlocked := summary(s.start().read())
	r := s.start().lock()
	got := summary(r.read())
	r.exit()
	s.says(fmt.Sprintf("%q", states), fmt.Sprintf("%q", unlocked), fmt.Sprintf("%q", got))
	s.start().reads(got)
	return got
}

func TestForcedPushKilledBetweenObjectAndDigestStaysReadable(t *testing.T) {
	foreign := state{Version: 4, Serial: 9, Lineage: "theirs", Resources: []string{"pushed"}}
	for name, pushed := range map[string]state{"a lower serial": stateOf("pushed"), "another lineage": foreign} {
		t.Run(name, func(t *testing.T) {
			atEveryKillPoint(t, []string{"AT", "ABCT"}, func(s *stage, writes int) bool {
				s.apply("one", "two")
				r := s.start().lock().reads("one two")
				died := r.dieAfter(writes)
				err := r.Write(s.ctx, pushed.encode(), finished)
				if !died() {
					s.must(err)
					r.intercept(nil)
					r.exit()
					s.settled("pushed")
					return false
				}
				r.kill()
				s.readsOneOf("one two", "pushed")
				return true
			})
		})
	}
}

func TestNewStackKilledBetweenDigestAndObjectStaysReadable(t *testing.T) {
	atEveryKillPoint(t, []string{"AT", "ABT", "ABCT"}, func(s *stage, writes int) bool {
		r := s.start().lock().reads(noState)
		died := r.dieAfter(writes)
		_ = r.fence() // fails if the run dies
		killed := died()
		r.kill()
		s.readsOneOf(noState, "")
		s.apply("one")
		s.settled("one")
		return killed
	})
}

func TestMinorityWriteIsSetAsideAndItsResourcesAreNamed(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("v5")
		killed := s.start().begin()
		killed.reachOnly("A")
		s.fails(killed.checkpoint("orphan"), remotestate.ErrNoQuorum)
		killed.kill()
		s.outage("A")
		s.apply("v6")
		s.outage("")

		s.start().reads("v5 v6")
		s.says(s.apply().warned(), "set aside", "\n  orphan")
		s.keptAside("A", "v5 orphan")
		s.settled("v5 v6")
	})
}

func TestMissedReleaseAndALostPrimaryCostOneLease(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		r := s.start().begin()
		r.lose(func(call memstore.Call) bool { return call.Store == "C" && call.Op == memstore.Delete })
		r.finish()
		s.outage("A")
		began := time.Now()
		s.apply("one")
		if took := time.Since(began); took < lease/2 || took > lease+failoverTimeout {
			s.t.Fatalf("the run took %s, with a lease of %s", took, lease)
		}
		s.hold("BC", "one")
	})
}

func TestFirstWriteOnTwoBucketsSurvivesTheLossOfThePrimary(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.outage("C")
		s.apply("one")
		s.outage("A")
		s.start().doubts("one")
		s.lists(key)
		s.start().lock().reads("one").exit()
		s.apply("two")
		s.start().reads("one two")
		s.hold("BC", "one two")
	})
}

func TestUnseededReplicasAreNeverTakenForNoState(t *testing.T) {
	stories(t, []string{"ABC", "AB"}, func(s *stage) {
		s.stockWrites("A", stateOf("one").encode())
		s.outage("A")
		s.failover = []string{"B"}
		s.fails(s.start().readError(), remotestate.ErrNoQuorum, "only the primary can tell")
		r := s.start().lock()
		s.fails(r.readError(), remotestate.ErrNoQuorum)
		s.fails(r.fence(), remotestate.ErrNoQuorum)
		_, err := r.Salvage(s.ctx)
		s.fails(err, remotestate.ErrNoQuorum)
		s.hold("BC", noState)
	})
}

func TestStockWritesToALaggingPrimaryAreAFork(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("v5")
		s.outage("A")
		s.apply("v6", "v7")
		s.outage("")
		stock := stateOf("v5")
		for _, resource := range []string{"x", "y", "z"} {
			stock = stock.with(resource)
			s.stockWrites("A", stock.encode())
		}

		s.fails(s.start().readError(), nil, "forked", "repair -keep=A", "repair -keep=B")
		r := s.start().lock()
		s.fails(r.readError(), nil, "forked")
		s.fails(r.fence(), nil, "forked")
		s.hold("A", "v5 x y z")
		s.hold("BC", "v5 v6 v7")
	})
}

func TestDeletionKilledMidwayDoesNotComeBackHalfAlive(t *testing.T) {
	for _, down := range []string{"", "B", "C"} {
		t.Run("then without "+down, func(t *testing.T) {
			atEveryKillPoint(t, []string{"ABC", "ABCT", "AB"}, func(s *stage, writes int) bool {
				s.apply("old")
				r := s.start().lock().reads("old")
				died := r.dieAfter(writes)
				_ = r.Delete(s.ctx) // fails if the run dies
				killed := died()
				r.kill()

				s.outage(down)
				want := "old new"
				if s.readsOneOf("old", noState) == noState {
					want = "new"
					s.lists()
				} else {
					s.lists(key)
				}
				s.apply("new")
				s.outage("")
				s.start().reads(want)
				s.apply()
				s.settled(want)
				return killed
			})
		})
	}
}

func TestRivalFirstWritesLeaveOneState(t *testing.T) {
	stories(t, []string{"ABC", "AB"}, func(s *stage) {
		rivals := []*run{s.start().reads(noState), s.start().reads(noState)}
		rivals[0].slow("BC", time.Second/2)
		rivals[1].slow("A", time.Second/4)
		errs := make([]error, 2)
		var both sync.WaitGroup
		for i, r := range rivals {
			both.Go(func() { errs[i] = r.checkpoint(r.id) })
		}
		both.Wait()
		s.must(errs[0])
		s.fails(errs[1], remotestate.ErrOvertaken)
		rivals[0].finish()
		s.settled(rivals[0].id)
	})
}

func TestWriteThatOnlyTheReplicaOfTwoTookIsNotVouchedFor(t *testing.T) {
	story(t, "AB", func(s *stage) {
		s.apply("one")
		killed := s.start().begin()
		killed.reachOnly("B")
		s.fails(killed.checkpoint("two"), remotestate.ErrNoQuorum)
		killed.kill()
		s.start().doubts("one two")
		s.outage("B")
		s.start().reads("one")
	})
}

func TestFenceDuringAnOutageOutranksAnUnseenLastWrite(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("one")
		first := s.start().begin()
		first.reachOnly("A")
		s.fails(first.Write(s.ctx, stateOf("unseen").encode(), finished), remotestate.ErrNoQuorum)
		first.kill()
		s.outage("A")
		s.start().begin().kill()
		s.outage("")
		if v := s.start().lock().read(); !v.Run.Open {
			s.t.Fatalf("read %q, with no record of the second run's interruption", summary(v))
		}
	})
}

func TestReadAfterAnExpiredLeaseDoesNotFenceTheSuccessorOut(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("one")
		paused := s.start().lock()
		paused.lose(func(call memstore.Call) bool { return call.Key != key })
		successor := s.start().begin()
		successor.reachOnly("A")
		s.fails(successor.checkpoint("two"), remotestate.ErrNoQuorum)

		paused.slow("B", time.Second/2)
		s.fails(paused.readError(), remotestate.ErrLockLost)
		successor.intercept(nil)
		successor.finish()
		s.settled("one two")
	})
}

func TestWriterOfTheSameTermDoesNotUndoARepair(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("kept")
		s.outage("C")
		s.apply("dropped")
		s.outage("")
		repairer := s.start().lock()
		plan, err := repairer.PlanRepair(s.ctx, "C")
		s.must(err)

		s.must(s.start().ForceUnlock(s.ctx, repairer.id))
		rival := s.start().lock().reads("kept dropped")
		// The repair lands between the rival's claim and its write.
		repaired, claims := make(chan struct{}), 0
		rival.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			s.mu.Lock()
			if writesState(call) {
				claims++
			}
			late := claims > 3
			s.mu.Unlock()
			if late {
				<-repaired
			}
			return commit()
		})
		go func() {
			defer close(repaired)
			time.Sleep(time.Second)
			err = plan.Apply(s.ctx)
		}()
		fenced := rival.fence()
		<-repaired
		s.must(err)
		s.fails(fenced, remotestate.ErrOvertaken)
		rival.exit()
		s.settled("kept")
	})
}
