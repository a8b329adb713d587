package simulation

import (
	"context"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

var replicated = []string{"ABC", "AB", "ABCT", "ABT"}

func TestFirstWriteReachesEveryBucket(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.start().reads(noState).quiet()
		s.lists()
		s.apply("one", "two").quiet()
		s.settled("one two")
		s.lists(key)
	})
}

func TestNoStackIsCreatedWhileThePrimaryIsOut(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		r := s.start().lock().reads(noState)
		s.outage("A")
		s.fails(r.fence(), remotestate.ErrNoQuorum)
		s.fails(r.readError(), remotestate.ErrNoQuorum)
		s.hold("ABC", noState)
	})
}

func TestApplyWithNoChangesSeedsTheReplicasOfAStockState(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.stockWrites("A", stateOf("stock").encode())
		if v := s.start().reads("stock").read(); !v.Stale {
			s.t.Fatal("the read does not call for a write")
		}
		s.hold("B", noState)
		s.apply().quiet()
		s.settled("stock")
	})
}

func TestSeedingKilledMidwayIsTakenUpAgain(t *testing.T) {
	atEveryKillPoint(t, replicated, func(s *stage, writes int) bool {
		s.stockWrites("A", stateOf("stock").encode())
		r := s.start().lock().reads("stock")
		died := r.dieAfter(writes)
		_ = r.fence() // fails if the run dies
		killed := died()
		r.kill()
		s.readsOneOf("stock")
		s.apply()
		s.settled("stock")
		return killed
	})
}

func TestReadingWritesNothing(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.apply("one")
		killed := s.start().begin()
		killed.reachOnly("B")
		s.fails(killed.checkpoint("two"), remotestate.ErrNoQuorum)
		reader := s.start()
		reader.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Writes() {
				s.t.Errorf("the reader sent %s", call)
			}
			return commit()
		})
		reader.doubts("one two")
	})
}

func TestAnyOneOfThreeMayFailMidRun(t *testing.T) {
	for _, down := range []string{"A", "B", "C", "AT"} {
		t.Run(down, func(t *testing.T) {
			story(t, "ABCT", func(s *stage) {
				r := s.start().begin()
				s.must(r.checkpoint("before"))
				s.outage(down)
				began := time.Now()
				s.must(r.checkpoint("during"))
				if took := time.Since(began); took >= failoverTimeout/10 {
					s.t.Errorf("a checkpoint waited %s for a bucket that it does not need", took)
				}
				time.Sleep(3 * lease)
				s.must(r.Lost())
				s.says(r.finish().warned(), "region-"+down[:1]+" is unreachable")
				s.start().reads("before during")
				s.apply("after")

				s.outage("")
				s.apply()
				s.settled("before during after")
				s.keptAside(down[:1])
			})
		})
	}
}

func TestOneSilentRegionCostsARunOneTimeout(t *testing.T) {
	for _, down := range []string{"A", "B", "AT"} {
		t.Run(down, func(t *testing.T) {
			story(t, "ABCT", func(s *stage) {
				s.apply("one")
				s.outage(down)
				began := time.Now()
				s.apply("two", "three")
				if took := time.Since(began); took > failoverTimeout+time.Second/2 {
					s.t.Fatalf("the run took %s", took)
				}
			})
		})
	}
}

func TestRunThatLosesItsQuorumSavesWhereItCan(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		r := s.start().begin()
		s.outage("AB")
		s.fails(r.checkpoint("one"), remotestate.ErrNoQuorum, "Two of the three")
		s.hold("C", "one")
		s.fails(s.start().readError(), remotestate.ErrNoQuorum)
		r.kill()
		s.outage("")
		s.apply()
		s.settled("one")
	})
}

func TestBucketThatLostItsCopyIsFilledAgain(t *testing.T) {
	for _, bucket := range []string{"A", "B"} {
		t.Run(bucket, func(t *testing.T) {
			stories(t, replicated, func(s *stage) {
				s.apply("one")
				s.must(s.buckets[bucket].Delete(s.ctx, key, ""))
				if got := summary(s.start().read()); got != "one" {
					s.t.Fatalf("read %q", got)
				}
				s.lists(key)
				s.apply()
				s.settled("one")
			})
		})
	}
}

func TestLostReplicaOfTwoCostsAWarning(t *testing.T) {
	story(t, "AB", func(s *stage) {
		s.apply("one")
		s.outage("B")
		s.says(s.apply("two").warned(), "region-B is unreachable")
		s.start().reads("one two")
		s.outage("")
		s.apply()
		s.settled("one two")
	})
}

func TestFailoverNeedsTheOperatorsWordAndFailbackDoesNot(t *testing.T) {
	stories(t, []string{"AB", "ABT"}, func(s *stage) {
		s.failover = []string{"B"}
		s.apply("one").quiet()
		s.failover = nil
		s.outage("AT")
		s.start().doubts("one")
		s.fails(s.start().Lock(s.ctx, remotestate.LockInfo{ID: "refused"}), storage.ErrUnreachable, "TF_S3_FAILOVER=B")
		s.fails(s.start().doubts("one").fence(), remotestate.ErrNoQuorum, "TF_S3_FAILOVER=B")

		s.failover = []string{"B"}
		s.apply("two")
		s.apply("three")
		s.hold("A", "one")
		s.outage("")
		s.apply().quiet()
		s.settled("one two three")
		s.keptAside("A")
	})
}

func TestDeletedStateCanBeCreatedAgain(t *testing.T) {
	stories(t, replicated, func(s *stage) {
		s.apply("old")
		r := s.start().lock().reads("old")
		s.must(r.Delete(s.ctx))
		r.exit().quiet()
		s.deleted()
		if item, _ := s.table.Get(s.ctx, "A/"+key+"-md5"); item != nil {
			s.t.Errorf("the table still has %v", item)
		}
		s.start().reads(noState)
		s.lists()
		s.apply("new").quiet()
		s.settled("new")
	})
}

func TestBucketThatMissedADeletionDoesNotReviveTheState(t *testing.T) {
	for _, missed := range []string{"A", "C"} {
		t.Run(missed, func(t *testing.T) {
			story(t, "ABC", func(s *stage) {
				s.apply("old")
				s.outage(missed)
				r := s.start().lock().reads("old")
				s.must(r.Delete(s.ctx))
				s.says(r.exit().warned(), "leaves a marker")
				s.outage("")
				s.hold(missed, "old")
				s.lists()
				s.outage("B")
				s.start().doubts(noState)
				s.lists()
				s.apply("new")
				s.outage("")
				s.apply()
				s.settled("new")
				s.keptAside(missed)
			})
		})
	}
}

func TestKeysAreTheUnionOverAQuorum(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		for name, down := range map[string]string{"b.tfstate": "B", "c.tfstate": "C"} {
			s.outage(down)
			r := s.start()
			r.State = r.store.State(name)
			r.begin().finish()
		}
		for _, down := range []string{"", "A", "B", "C"} {
			s.outage(down)
			s.lists("b.tfstate", "c.tfstate")
		}
		s.outage("BC")
		_, err := s.start().store.Keys(s.ctx, "", func(string) bool { return true })
		s.fails(err, remotestate.ErrNoQuorum)
	})
}

func TestTableIsKeptUpForOtherClients(t *testing.T) {
	story(t, "ABCT", func(s *stage) {
		r := s.start().begin()
		s.must(r.checkpoint("one"))
		s.stockCanRead()
		if item, _ := s.table.Get(s.ctx, "A/"+key); item == nil {
			s.t.Fatal("the run holds no lock in the table")
		}
		r.finish()
		if s.digest() != s.stored("A").MD5() {
			s.t.Fatal("the digest was not closed")
		}

		s.must(s.table.Put(s.ctx, "A/"+key, storage.Item{"Info": `{"ID":"stock"}`}, nil))
		s.fails(s.start().Lock(s.ctx, remotestate.LockInfo{ID: "refused"}), nil, "is taken")
		s.must(s.start().ForceUnlock(s.ctx, "stock"))

		s.outage(tableName)
		s.says(s.apply("two").warned(), "unreachable")
		s.outage("")
		r = s.start().reads("one two").lock()
		if !r.read().Stale {
			s.t.Fatal("the stale digest does not call for a write")
		}
		r.finish()
		s.stockCanRead()
		s.settled("one two")
	})
}
