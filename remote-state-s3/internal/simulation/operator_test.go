package simulation

import (
	"strings"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
)

// These stories need an operator: changed bucket lists, forks and restores.

func TestAddedBucketIsAdoptedWhenAllAnswer(t *testing.T) {
	story(t, "AB", func(s *stage) {
		s.apply("one")
		s.layout = "ABC"
		s.outage("C")
		s.apply("two")
		s.outage("A")
		r := s.start().lock().doubts("one two")
		s.fails(r.fence(), remotestate.ErrNoQuorum)
		r.exit()

		s.outage("")
		s.apply().quiet()
		s.settled("one two")
		s.outage("A")
		s.apply("three")

		s.outage("")
		s.layout = "AB"
		s.fails(s.start().lock().doubts("one two three").fence(), nil, "Correct replica_buckets")
	})
}

func TestAdoptionKilledMidwayIsTakenUpAgain(t *testing.T) {
	for _, order := range []string{"AB", "BC", "AC"} {
		t.Run(order+" are slow", func(t *testing.T) {
			atEveryKillPoint(t, []string{"AB"}, func(s *stage, writes int) bool {
				s.apply("one")
				s.layout = "ABC"
				r := s.start().lock().reads("one")
				died := r.dieAfter(writes)
				r.slow(order, latency/3)
				_ = r.fence() // fails if the run dies
				killed := died()
				r.kill()
				s.readsOneOf("one")
				s.apply()
				s.settled("one")
				s.outage("A")
				s.apply("two")
				return killed
			})
		})
	}
}

func TestOtherListsNeedARepair(t *testing.T) {
	for _, layout := range []string{"ABD", "AB", "BAC", "BCD"} {
		t.Run(layout, func(t *testing.T) {
			story(t, "ABC", func(s *stage) {
				s.apply("one")
				s.layout = layout
				r := s.start().lock().doubts("one")
				s.fails(r.fence(), nil, "terraform state repair")
				s.outage(layout[len(layout)-1:])
				_, err := r.PlanRepair(s.ctx, "")
				s.fails(err, remotestate.ErrNoQuorum, "every bucket must answer")
				s.outage("")
				r.exit()

				s.says(s.repair(""), "Use the bucket list")
				s.settled("one")
				s.apply("two")
				s.settled("one two")

				// To a pipeline with the old list, a shorter one has merely yet to grow.
				if s.layout = "ABC"; layout != "AB" {
					s.fails(s.start().lock().doubts("one two").fence(), nil, "Correct replica_buckets")
				}
			})
		})
	}
}

func TestListWithoutAQuorumOfTheOldNeedsKeep(t *testing.T) {
	for _, layout := range []string{"AD", "A"} {
		t.Run(layout, func(t *testing.T) {
			story(t, "ABC", func(s *stage) {
				s.apply("one")
				s.layout = layout
				r := s.start().lock().doubts("one")
				_, err := r.PlanRepair(s.ctx, "")
				s.fails(err, nil, "repair -keep=A")
				r.exit()
				s.repair("A")
				s.settled("one")
			})
		})
	}
}

func TestReplicaThatHoldsAnotherStateIsNeverOverwritten(t *testing.T) {
	foreign := state{Version: 4, Serial: 9, Lineage: "theirs", Resources: []string{"foreign"}}
	for name, prepare := range map[string]func(*stage){
		"no state":         func(*stage) {},
		"a stock state":    func(s *stage) { s.stockWrites("A", stateOf("one").encode()) },
		"two live buckets": func(s *stage) { s.apply("one") },
	} {
		t.Run(name, func(t *testing.T) {
			story(t, "AB", func(s *stage) {
				prepare(s)
				s.stockWrites("C", foreign.encode())
				s.layout = "ABC"
				s.fails(s.start().lock().fence(), nil, "forked", `"theirs"`, "listed by mistake")
				s.hold("C", "foreign")
			})
		})
	}
	t.Run("unseen at the read", func(t *testing.T) {
		story(t, "ABC", func(s *stage) {
			s.stockWrites("C", foreign.encode())
			s.outage("C")
			r := s.start().begin()
			s.outage("")
			for range 2 {
				s.must(r.checkpoint("one"))
				time.Sleep(lease)
			}
			s.says(r.finish().warned(), "not being kept up")
			s.hold("C", "foreign")
		})
	})
}

func TestRepairSettlesAForkEitherWay(t *testing.T) {
	forks := map[string]struct {
		layout string
		fork   func(*stage)
	}{
		"a stock write": {"ABCT", func(s *stage) {
			s.apply("replica")
			s.stockWrites("A", stateOf("base", "primary").encode())
		}},
		"a failover from a lagging replica": {"AB", func(s *stage) {
			s.outage("B")
			s.apply("primary")
			s.outage("A")
			s.failover = []string{"B"}
			s.apply("replica")
			s.outage("")
		}},
		"a primary that went on during a failover": {"AB", func(s *stage) {
			s.outage("A")
			s.failover = []string{"B"}
			s.apply("replica")
			s.outage("B")
			s.apply("primary")
			s.outage("")
		}},
	}
	for name, f := range forks {
		for _, choice := range []struct{ keep, kept, other, lost string }{{"A", "primary", "B", "replica"}, {"B", "replica", "A", "primary"}} {
			t.Run(name+"/keep "+choice.keep, func(t *testing.T) {
				story(t, f.layout, func(s *stage) {
					s.apply("base")
					f.fork(s)
					r := s.start().lock()
					s.fails(r.readError(), nil, "forked", "repair -keep="+choice.keep)
					_, err := r.PlanRepair(s.ctx, "")
					s.fails(err, nil, "forked")
					r.exit()

					s.says(s.repair(choice.keep), "aside", "\n  "+choice.lost)
					s.keptAside(choice.other, "base "+choice.lost)
					s.settled("base " + choice.kept)
					s.stockCanRead()
					s.apply("more").quiet()
				})
			})
		}
	}
}

func TestRepairOfAForkKilledMidwayLosesNeitherSide(t *testing.T) {
	for keep, other := range map[string]string{"A": "B", "B": "A"} {
		t.Run("keep "+keep, func(t *testing.T) {
			atEveryKillPoint(t, []string{"ABC", "AB"}, func(s *stage, writes int) bool {
				s.apply("B")
				s.stockWrites("A", stateOf("A").encode())
				r := s.start().lock()
				plan, err := r.PlanRepair(s.ctx, keep)
				s.must(err)
				died := r.dieAfter(writes)
				_ = plan.Apply(s.ctx) // fails if the run dies
				killed := died()
				r.kill()
				s.repair(keep)
				s.settled(keep)
				s.keptAside(other, other)
				return killed
			})
		})
	}
}

func TestRepairCatchesUpAndClosesAnInterruptedRun(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.apply("one")
		s.outage("B")
		killed := s.start().begin()
		s.must(killed.checkpoint("two"))
		killed.kill()
		s.outage("")
		s.says(s.repair(""), `Bring bucket "B"`, "interrupted run")
		s.settled("one two")
		if steps := s.repair(""); steps != "" {
			s.t.Fatalf("a second repair did:\n%s", steps)
		}
	})
}

func TestOverwriteReplacesWhateverSalvageFound(t *testing.T) {
	junk := []byte("<html>")
	for name, damage := range map[string]func(*stage){
		"a sound state":       func(*stage) {},
		"a fork":              func(s *stage) { s.stockWrites("A", stateOf("x", "y", "z").encode()) },
		"junk in the primary": func(s *stage) { s.stockWrites("A", junk) },
		"zero bytes":          func(s *stage) { s.stockWrites("B", nil) },
		"junk everywhere": func(s *stage) {
			for _, bucket := range []string{"A", "B", "C"} {
				s.stockWrites(bucket, junk)
			}
		},
		"a deleted state": func(s *stage) { s.must(s.start().Delete(s.ctx)) },
	} {
		t.Run(name, func(t *testing.T) {
			stories(t, replicated, func(s *stage) {
				s.apply("one", "two")
				damage(s)
				r := s.start().lock()
				found, err := r.Salvage(s.ctx)
				s.must(err)
				for _, bucket := range []string{"A", "B"} {
					if doc := s.stored(bucket); doc != nil && doc.Serial > found.Serial {
						s.t.Errorf("salvaged serial %d, but %s holds %d", found.Serial, bucket, doc.Serial)
					}
				}
				s.must(r.Overwrite(s.ctx, stateOf("restored").encode(), finished))
				r.exit()
				s.settled("restored")
			})
		})
	}
}

func TestOverwriteSparesAWriteMadeSinceTheSalvage(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.apply("one")
		late := s.start()
		_, err := late.Salvage(s.ctx)
		s.must(err)
		s.apply("two")
		s.fails(late.Overwrite(s.ctx, stateOf("restored").encode(), finished), remotestate.ErrOvertaken)
		s.hold("AB", "one two")
	})
}

func TestRepairThatIsOvertakenLeavesTheStateReadable(t *testing.T) {
	stories(t, []string{"AT", "ABCT"}, func(s *stage) {
		unlocked := s.start().reads(noState)
		s.must(unlocked.checkpoint("one"))
		repairer := s.start().lock()
		plan, err := repairer.PlanRepair(s.ctx, "")
		s.must(err)
		s.must(unlocked.checkpoint("two"))
		unlocked.finish()
		s.fails(plan.Apply(s.ctx), remotestate.ErrOvertaken)
		repairer.exit()
		s.stockCanRead()
		s.start().reads("one two")
	})
}

func TestInterruptedChangeOfListIsFinishedBeforeTheNext(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		s.apply("one")
		// Each repair gets its new list to B and D only, of which ABC needs neither.
		for _, layout := range []string{"ABD", "BCD"} {
			s.layout = layout
			r := s.start().lock()
			plan, err := r.PlanRepair(s.ctx, "")
			s.must(err)
			claimed := map[string]bool{}
			r.lose(func(call memstore.Call) bool {
				s.mu.Lock()
				defer s.mu.Unlock()
				lost := claimed[call.Store] && strings.Contains("AC", call.Store)
				claimed[call.Store] = claimed[call.Store] || writesState(call)
				return lost && writesState(call)
			})
			s.fails(plan.Apply(s.ctx), remotestate.ErrNoQuorum)
			r.exit()
		}
		s.layout = "ABC"
		s.outage("B")
		s.apply("two")
		s.outage("")
		s.layout = "BCD"
		s.repair("")
		s.settled("one two")
	})
}
