package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/quorum"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// stageClient is one run's access to a stage. It sends rounds of requests to the
// stage's slots, and judges their outcomes.
type stageClient struct {
	config Stage
	group  quorum.Group
	slots  []*slotClient
	policy patience.Policy
	clock  clock

	// failedOver says that the stage is a pair, and was won without its primary.
	failedOver atomic.Bool
	// rival is a lock without a lease, such as stock Terraform's, that acquire met in
	// any slot. It counts even if that slot answered after the round had been won.
	rival atomic.Pointer[HeldError]
	// releaseAnswered says that a quorum has answered a release, if only with a refusal.
	releaseAnswered atomic.Bool
	// renewed is when the last round began whose writes a quorum accepted. It is
	// nil if the stage has not been won.
	renewed atomic.Pointer[instant]
}

func newStageClient(stage Stage, info Info, config Config) *stageClient {
	st := &stageClient{config: stage, group: quorum.Of(len(stage.Members)), policy: config.Policy, clock: clock{config.Wall}}
	// Terraform calls Acquire again under the same ID. If each call counted its writes
	// from zero, a watcher could mistake a new lease for one that it has seen expire.
	writes := uint64(time.Now().UnixMicro())
	for _, member := range stage.Members {
		st.slots = append(st.slots, &slotClient{
			slot:         member.Slot,
			regionDown:   member.Down,
			hasPeers:     !st.group.Alone(),
			ignoreCopies: stage.IgnoreCopies,
			needsPrimary: st.group.IsPair() && !stage.Failover,
			info:         info,
			ttl:          config.TTL,
			turn:         reach.NewTurn(),
			writes:       writes,
		})
	}
	return st
}

// firstSlot stands for the whole stage in messages.
func (st *stageClient) firstSlot() Slot { return st.slots[0].slot }

// down reports whether the region of slot i is known to be down.
func (st *stageClient) down(i int) bool { return st.slots[i].down() }

// skippable reports whether the stage is optional and down, and so not worth waiting for.
func (st *stageClient) skippable() bool { return st.config.Optional && st.down(0) }

// valid reports whether enough of the stage's lease is left to start work.
func (st *stageClient) valid(ttl time.Duration) bool {
	if ttl == 0 {
		return true
	}
	renewed := st.renewed.Load()
	return renewed != nil && st.clock.since(*renewed) < ttl-ttl/marginsPerTTL
}

// replies are the outcomes of a round, one for each slot.
type replies = []reach.Reply[*Record]

// round calls do for every slot at once, each call with its slot's turn. Once a
// quorum has succeeded, the other slots get a grace.
func (st *stageClient) round(do func(*slotClient) (*Record, error)) replies {
	return st.run(context.Background(), reach.Round[*Record]{Enough: st.heard, Wait: always(reach.Grace)}, do)
}

// acquire is a round that takes every slot. An optional stage is given up as soon
// as another request shows that its region is down.
func (st *stageClient) acquire(ctx context.Context, isLeftover func(*Record) bool) replies {
	acquire := func(s *slotClient) (*Record, error) {
		takenOver, err := s.acquire(ctx, isLeftover)
		if held, ok := errors.AsType[*HeldError](err); ok && held.Holder.Lease == nil {
			st.rival.Store(held)
		}
		return takenOver, err
	}
	if !st.config.Optional {
		return st.round(acquire)
	}
	round := reach.Round[*Record]{Enough: func(replies) bool { return true }, Wait: always(reach.Answer)}
	return st.run(context.Background(), round, acquire)
}

// release is a round that removes this run's lock from every slot.
func (st *stageClient) release(ctx context.Context) replies {
	round := reach.Round[*Record]{Enough: st.heard, Wait: always(reach.Grace), LastChance: true}
	return st.run(context.Background(), round, func(s *slotClient) (*Record, error) { return nil, s.release(ctx) })
}

func always(wait reach.Wait) func(int, replies) reach.Wait {
	return func(int, replies) reach.Wait { return wait }
}

// run sends a round to the slots. Calls that have begun run on when it returns. A
// slot that is still busy with an earlier round by then, or when ctx ends, is left out.
func (st *stageClient) run(ctx context.Context, round reach.Round[*Record], do func(*slotClient) (*Record, error)) replies {
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	round.Policy = st.policy
	for i, s := range st.slots {
		round.Members = append(round.Members, reach.Member{Health: st.config.Members[i].Health, Down: s.down})
	}
	round.Call = func(i int) (*Record, error) {
		s := st.slots[i]
		if !s.turn.Take(waiting.Done()) {
			return nil, reach.ErrPending
		}
		defer s.turn.Release()
		return do(s)
	}
	return round.Run()
}

// heard reports whether a round can do without the replies that it lacks: a quorum
// has succeeded, or every slot that is up has replied and a quorum has answered.
func (st *stageClient) heard(outcomes replies) bool {
	if st.group.Met(func(i int) bool { return outcomes[i].Err == nil }) {
		return true
	}
	return reach.Heard(outcomes, st.down) && st.met(outcomes, answered)
}

// overrules reports whether a run that has won the stage may take over a lease that
// it finds in another slot. A majority may. In a pair, the lease in the replica may
// be that of a live run which has failed over, unless it says otherwise.
func (st *stageClient) overrules(found *Record) bool {
	return st.group.ByMajority() || (found.Lease.NeedsPrimary && !st.failedOver.Load())
}

// voters returns the group that decides a round. During a failover, either slot of a pair will do.
func (st *stageClient) voters(outcomes replies) quorum.Group {
	if !st.group.IsPair() {
		return st.group
	}
	if st.failedOver.Load() || (st.config.Failover && !answered(outcomes[0].Err)) {
		return st.group.AnyOne()
	}
	return st.group
}

// met reports whether the slots whose outcome passes make a quorum.
func (st *stageClient) met(outcomes replies, passes func(error) bool) bool {
	return st.voters(outcomes).Met(func(i int) bool { return passes(outcomes[i].Err) })
}

// lost reports whether a renewal found so many slots taken that the rest cannot
// make a quorum. A slot that merely failed may still be this run's.
func (st *stageClient) lost(outcomes replies) bool {
	if st.failedOver.Load() && outcomes[0].Err != nil {
		// The run won with the replica alone, so the primary cannot make up for it.
		return taken(outcomes[1].Err)
	}
	result := st.voters(outcomes).Tally(func(i int) quorum.Vote {
		switch err := outcomes[i].Err; {
		case err == nil:
			return quorum.Yes
		case taken(err):
			return quorum.No
		}
		return quorum.Undecided
	})
	return result == quorum.Lost
}

// describe lists each slot's outcome, for TF_LOG.
func (st *stageClient) describe(outcomes replies) string {
	parts := make([]string, len(outcomes))
	for i, outcome := range outcomes {
		result := "ok"
		if outcome.Err != nil {
			result = fmt.Sprintf("%q", outcome.Err)
		}
		parts[i] = fmt.Sprintf("%s: %s", st.slots[i].slot, result)
	}
	return strings.Join(parts, "; ")
}

// failures joins the errors among outcomes.
func failures(outcomes replies) error { return failuresExcept(outcomes, succeeded) }

// failuresExcept joins the errors among outcomes, but for those that ignore picks.
func failuresExcept(outcomes replies, ignore func(error) bool) error {
	var errs []error
	for _, outcome := range outcomes {
		if !ignore(outcome.Err) {
			errs = append(errs, outcome.Err)
		}
	}
	return errors.Join(errs...)
}
