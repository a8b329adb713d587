package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// The times of a lease, as parts of its TTL.
const (
	renewalsPerTTL = 3
	retriesPerTTL  = 12
	// The holder starts no work in the last part, which also absorbs clocks
	// that run at slightly different rates.
	marginsPerTTL = 10

	minRenewalTimeout = 3 * time.Second
)

// Lock is a lock that was won.
type Lock struct {
	config Config
	info   Info
	stages []*standing

	stop chan struct{}
	lost atomic.Pointer[error]

	probed   chan struct{}
	probeErr error
}

// ID is the lock's ID.
func (l *Lock) ID() string { return l.info.ID }

// Err returns nil while it is safe to start work under the lock, and otherwise
// an ErrLost. A lease that ran out while nobody wanted it can come back.
func (l *Lock) Err() error {
	if lost := l.lost.Load(); lost != nil {
		return *lost
	}
	for _, st := range l.stages {
		if !st.Optional && !l.valid(st) {
			return fmt.Errorf("%w: the lease on the %s could not be renewed within lock_ttl (%s)", ErrLost, st.seats[0].Slot, l.config.TTL)
		}
	}
	return nil
}

func (l *Lock) valid(st *standing) bool {
	ttl, renewed := l.config.TTL, st.renewed.Load()
	return ttl == 0 || (renewed != nil && time.Since(*renewed) < ttl-ttl/marginsPerTTL)
}

// Verified waits for the test of the store's conditions, which a lease begins
// in the background so that it costs no round trip of its own.
func (l *Lock) Verified(ctx context.Context) error {
	select {
	case <-l.probed:
		return l.probeErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// keep starts what a lease needs while it is held.
func (l *Lock) keep(ctx context.Context) {
	if l.config.TTL == 0 {
		close(l.probed)
		return
	}
	for _, st := range l.stages {
		renewals := uint64(0)
		if !st.Optional && time.Since(*st.renewed.Load()) > l.config.TTL/renewalsPerTTL {
			// Waiting for a silent region has used up much of the lease.
			renewals++
			l.renew(ctx, st, renewals, true)
		}
		go l.keepRenewing(ctx, st, renewals)
	}
	go func() {
		defer close(l.probed)
		st := l.stages[0]
		for _, outcome := range st.each(func(s *seat) (*Record, error) { return nil, s.probe(ctx) }, st.heard) {
			if errors.Is(outcome.Err, ErrNoConditions) {
				l.probeErr = outcome.Err
			}
		}
	}()
}

func (l *Lock) keepRenewing(ctx context.Context, st *standing, renewals uint64) {
	for healthy := true; l.lost.Load() == nil; {
		wait := l.config.TTL / retriesPerTTL
		if renewed := st.renewed.Load(); healthy && renewed != nil {
			wait = l.config.TTL/renewalsPerTTL - time.Since(*renewed)
		}
		select {
		case <-l.stop:
			return
		case <-time.After(wait):
		}
		renewals++
		healthy = l.renew(ctx, st, renewals, healthy || st.Optional)
	}
}

// renew reports whether a quorum took the renewal. A holder in good standing
// also takes the seats that it lacks, so that it can afford to lose another.
func (l *Lock) renew(ctx context.Context, st *standing, renewals uint64, healthy bool) bool {
	began, expand := time.Now(), healthy && (st.Optional || l.valid(st))
	outcomes := st.each(func(s *seat) (*Record, error) {
		if l.stopped() || (s.mine == nil && !expand) {
			return nil, errNotHeld
		}
		ctx, cancel := context.WithTimeout(ctx, max(l.config.TTL/renewalsPerTTL, minRenewalTimeout))
		defer cancel()
		return s.occupy(ctx, renewals, func(*Record) bool { return len(st.seats) == 3 })
	}, func(outcomes replies) bool {
		return st.quorum(outcomes, succeeded) && (len(outcomes) != 2 || reach.Heard(outcomes[:1], st.down))
	})
	if st.quorum(outcomes, succeeded) {
		st.renewed.Store(&began)
		return true
	}
	// An optional stage that was never won cannot be lost.
	if st.renewed.Load() != nil && st.forfeited(outcomes) {
		lost := fmt.Errorf("%w, by force-unlock or by expiry: %v", ErrLost, failures(outcomes))
		l.lost.CompareAndSwap(nil, &lost)
	}
	return false
}

func (l *Lock) stopped() bool {
	select {
	case <-l.stop:
		return true
	default:
		return false
	}
}

func vacated(err error) bool { return err == nil || errors.Is(err, errGone) }

// Release gives the lock up. It never removes another's. It gives an ErrLost if
// it finds that the lock had been taken away. It may be called again after an error.
func (l *Lock) Release(ctx context.Context) error {
	if !l.stopped() {
		close(l.stop)
	}
	stages := reach.Ask(len(l.stages), func(i int) (*Record, error) {
		st := l.stages[i]
		outcomes := st.each(func(s *seat) (*Record, error) { return nil, s.vacate(ctx) }, st.heard)
		switch {
		case st.quorum(outcomes, succeeded):
			return nil, nil
		case st.quorum(outcomes, vacated):
			return nil, fmt.Errorf("%w, by force-unlock or by expiry: %v", ErrLost, failures(outcomes))
		case st.Optional:
			l.config.Skipped(st.seats[0].Slot, failures(outcomes))
			return nil, nil
		}
		return nil, failures(outcomes)
	}, func(stages replies) bool {
		return reach.Heard(stages, func(i int) bool { return l.stages[i].Optional && l.stages[i].down(0) })
	})
	for i, st := range l.stages {
		// What stays in a table that is down expires with its lease.
		if st.Optional && errors.Is(stages[i].Err, reach.ErrPending) {
			stages[i].Err = nil
		}
	}
	// A part that remains matters more than a part that was lost.
	lost := func(stage reach.Reply[*Record]) bool { return errors.Is(stage.Err, ErrLost) }
	return cmp.Or(failures(slices.DeleteFunc(slices.Clone(stages), lost)), failures(stages))
}
