package lock

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Stage is one part of a lock: a single slot, or one lock file in each of two
// or three buckets. It is won with the only slot, the first of two, or any two
// of three.
type Stage struct {
	Members []Member
	// Failover lets the second of two members win the stage when the first is unreachable.
	Failover bool
	// IgnoreCopies treats a lock file that S3 replication brought as no lock.
	IgnoreCopies bool
	// Optional: a holder there is respected, but a failure stops nothing.
	Optional bool
	// Needed, if set, is asked before the stage is taken.
	Needed func(ctx context.Context) (bool, error)
}

// Member is a slot, and with replicas whether its region is known to be down.
type Member struct {
	Slot Slot
	Down func() bool
}

// standing is a stage as one run stands in it.
type standing struct {
	Stage
	seats      []*seat
	failedOver atomic.Bool
	// renewed is when the last write that a quorum took was sent.
	renewed atomic.Pointer[time.Time]
}

func newStanding(stage Stage, info Info, ttl time.Duration) *standing {
	st := &standing{Stage: stage}
	// Terraform tries again under the same ID. Were every try to count from zero,
	// a watcher could take a new lock for the one that it has seen expire.
	writes := uint64(time.Now().UnixMicro())
	for _, member := range stage.Members {
		st.seats = append(st.seats, &seat{Member: member, stage: &st.Stage, info: info, ttl: ttl, turn: reach.NewTurn(), writes: writes})
	}
	return st
}

type replies = []reach.Reply[*Record]

// quorum reports whether the seats whose outcome passes make up the stage.
func (st *standing) quorum(outcomes replies, passes func(error) bool) bool {
	count := 0
	for _, outcome := range outcomes {
		if passes(outcome.Err) {
			count++
		}
	}
	if len(outcomes) == 2 {
		failover := st.failedOver.Load() || (st.Failover && errors.Is(outcomes[0].Err, storage.ErrUnreachable))
		return passes(outcomes[0].Err) || (failover && count == 1)
	}
	return 2*count > len(outcomes)
}

// forfeited reports whether so many seats proved to be taken that the rest
// cannot make up the stage.
func (st *standing) forfeited(outcomes replies) bool {
	if st.failedOver.Load() && outcomes[0].Err != nil {
		return taken(outcomes[1].Err)
	}
	return !st.quorum(outcomes, func(err error) bool { return !taken(err) })
}

func succeeded(err error) bool { return err == nil }

func (st *standing) down(i int) bool { return st.seats[i].Down != nil && st.seats[i].Down() }

// heard is content once every seat that is up has answered, provided that
// those which are down could not change the outcome.
func (st *standing) heard(outcomes replies) bool {
	answered := func(err error) bool { return !errors.Is(err, storage.ErrUnreachable) }
	return reach.Heard(outcomes, st.down) && st.quorum(outcomes, answered)
}

// each does something at every seat at once, each in its turn. A seat that is
// still busy with an earlier request when enough is content is left out.
func (st *standing) each(do func(*seat) (*Record, error), enough func(replies) bool) replies {
	over := make(chan struct{})
	defer close(over)
	return reach.Ask(len(st.seats), func(i int) (*Record, error) {
		s := st.seats[i]
		if !s.turn.Take(over) {
			return nil, reach.ErrPending
		}
		defer s.turn.Release()
		return do(s)
	}, enough)
}

// failures joins the errors among outcomes.
func failures(outcomes replies) error {
	var errs []error
	for _, outcome := range outcomes {
		errs = append(errs, outcome.Err)
	}
	return errors.Join(errs...)
}
