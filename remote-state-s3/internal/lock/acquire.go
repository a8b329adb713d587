package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Config describes one state's lock.
type Config struct {
	// Stages are won in this order.
	Stages []Stage
	// TTL makes the lock a lease. Zero: it never expires.
	TTL time.Duration
	// Rand gives jitter.
	Rand func() uint64
	// Watching is told when Acquire begins to wait for a lease to run out.
	Watching func(holder *Record, atMost time.Duration)
	// Skipped is told of a slot that failed while the others sufficed.
	Skipped func(slot Slot, err error)
}

const (
	maxPoll      = time.Second
	firstJitter  = 100 * time.Millisecond
	maxJitter    = 2 * time.Second
	rollbackTime = 3 * time.Second
)

// Acquire takes the lock. If it meets a lease it watches that until it is
// renewed, released or runs out. A live holder gives a *HeldError.
func Acquire(ctx context.Context, config Config, info Info) (*Lock, error) {
	l := &Lock{config: config, info: info, stop: make(chan struct{}), probed: make(chan struct{})}
	a := &attempt{Lock: l}
	for _, stage := range config.Stages {
		a.all = append(a.all, newStanding(stage, info, config.TTL))
	}
	for jitter := firstJitter; ; jitter = min(2*jitter, maxJitter) {
		blockers, err := a.takeAll(ctx)
		if err == nil && len(blockers) == 0 {
			l.keep(context.WithoutCancel(ctx))
			return l, nil
		}
		// Holding a part while waiting for the rest could deadlock two contenders.
		if rollback := a.rollBack(ctx); rollback != nil {
			return nil, fmt.Errorf("%v\nThe part of the lock that this run had taken remains: %w\nRemove it with: terraform force-unlock %s",
				errors.Join(err, joinHeld(blockers)), rollback, text.Word(info.ID))
		}
		if errors.Is(err, errRemovedMeanwhile) {
			err = nil
		} else if err == nil {
			err = a.watch(ctx, blockers)
		}
		if err == nil {
			err = reach.Sleep(ctx, time.Duration(config.Rand()%uint64(jitter)))
		}
		if err != nil {
			return nil, err
		}
	}
}

// attempt is what Acquire remembers from one try to the next.
type attempt struct {
	*Lock
	all []*standing
	// ousted holds the holders from whom this try has won a stage. A holder needs
	// every stage, so theirs in later stages are leftovers too.
	ousted map[string]bool
	told   string
}

// takeAll returns the leased locks that are in the way, or why there is no
// point in waiting.
func (a *attempt) takeAll(ctx context.Context) ([]*HeldError, error) {
	a.stages, a.ousted = nil, map[string]bool{}
	for _, st := range a.all {
		needed, err := true, error(nil)
		if st.Optional && st.down(0) {
			continue
		}
		if st.Needed != nil {
			needed, err = st.Needed(ctx)
		}
		var blockers []*HeldError
		if needed && err == nil {
			a.stages = append(a.stages, st)
			blockers, err = a.take(ctx, st)
		}
		if err != nil && st.Optional && !taken(err) && !reach.Cancelled(err) {
			a.config.Skipped(st.seats[0].Slot, err)
		} else if err != nil || len(blockers) > 0 {
			return blockers, err
		}
	}
	return nil, nil
}

func (a *attempt) take(ctx context.Context, st *standing) ([]*HeldError, error) {
	began, ousted := time.Now(), maps.Clone(a.ousted)
	outcomes := st.each(func(s *seat) (*Record, error) {
		s.mine = nil // what an earlier try failed to give back may be gone by now
		return s.occupy(ctx, 0, func(r *Record) bool { return ousted[r.Info.ID] })
	}, st.heard)

	var blockers []*HeldError
	for i, outcome := range outcomes {
		var held *HeldError
		switch {
		case errors.As(outcome.Err, &held) && held.Holder.Lease == nil:
			return nil, held
		case held != nil:
			blockers = append(blockers, held)
		case errors.Is(outcome.Err, ErrReplicated):
			return nil, outcome.Err
		case errors.Is(outcome.Err, storage.ErrUnsupported):
			return nil, fmt.Errorf("%w, which the %s needs: %v", ErrNoConditions, st.seats[i].Slot, outcome.Err)
		}
	}
	if !st.quorum(outcomes, succeeded) || (len(blockers) > 0 && len(st.seats) < 3) {
		if len(blockers) > 0 && st.quorum(outcomes, func(err error) bool { return err == nil || taken(err) }) {
			return blockers, nil
		}
		failed := slices.DeleteFunc(outcomes, func(o reach.Reply[*Record]) bool { return taken(o.Err) })
		return nil, cmp.Or(failures(failed), errRemovedMeanwhile)
	}

	st.renewed.Store(&began)
	st.failedOver.Store(len(st.seats) == 2 && outcomes[0].Err != nil)
	for i, outcome := range outcomes {
		if outcome.Value != nil {
			a.ousted[outcome.Value.Info.ID] = true
		} else if outcome.Err != nil && !taken(outcome.Err) {
			a.config.Skipped(st.seats[i].Slot, outcome.Err)
		}
	}
	if len(blockers) > 0 {
		// With two of three in hand, the lock in the third is a leftover. Were it
		// left, losing one of the two would cost the next run a lease.
		a.ousted[blockers[0].Holder.Info.ID] = true
		st.each(func(s *seat) (*Record, error) {
			if s.mine != nil {
				return nil, nil
			}
			return s.occupy(ctx, 0, func(*Record) bool { return true })
		}, st.heard)
	}
	return nil, nil
}

// rollBack gives back what was taken. It outlasts an interrupt by rollbackTime.
func (a *attempt) rollBack(interruptible context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(interruptible))
	defer cancel()
	defer context.AfterFunc(interruptible, func() { time.AfterFunc(rollbackTime, cancel) })()

	var errs []error
	for _, st := range a.stages {
		// Only a won stage is known to hold anything; the rest is cleared in passing.
		won := st.renewed.Swap(nil) != nil
		outcomes := st.each(func(s *seat) (*Record, error) {
			if s.mine == nil && st.down(slices.Index(st.seats, s)) {
				return nil, nil
			}
			return nil, s.vacate(ctx)
		}, func(outcomes replies) bool { return reach.Heard(outcomes, st.down) })
		if won && !st.Optional && a.config.TTL == 0 && !st.quorum(outcomes, vacated) {
			errs = append(errs, failures(outcomes))
		}
	}
	return errors.Join(errs...)
}

// watch returns nil when it is worth trying again: a blocker has expired, gone
// or changed hands. It returns a *HeldError when a blocker shows that it lives.
func (a *attempt) watch(ctx context.Context, blockers []*HeldError) error {
	first := slices.MinFunc(blockers, func(x, y *HeldError) int { return x.expiry.Compare(y.expiry) })
	poll := min(first.Holder.Lease.TTL()/10, maxPoll)
	for {
		if err := reach.Sleep(ctx, min(poll, time.Until(first.expiry))); err != nil {
			return err
		}
		if !time.Now().Before(first.expiry) {
			return nil
		}
		changed := false
		for i, sighting := range reach.Ask(len(blockers), func(i int) (*Record, error) { return blockers[i].Slot.Read(ctx) }, nil) {
			before, now := blockers[i].Holder, sighting.Value
			if now != nil && now.Info.ID == before.Info.ID && now.Lease != nil && now.Lease.Renewals > before.Lease.Renewals {
				return blockers[i]
			}
			changed = changed || !now.same(before)
		}
		if changed {
			return nil
		}
		if a.told != first.Holder.Info.ID {
			a.told = first.Holder.Info.ID
			a.config.Watching(first.Holder, time.Until(first.expiry))
		}
	}
}

func joinHeld(blockers []*HeldError) error {
	if len(blockers) == 0 {
		return nil
	}
	return blockers[0]
}
