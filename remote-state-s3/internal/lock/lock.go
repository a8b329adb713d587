package lock

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// A holder starts no work in the last 1/marginsPerTTL of its lease. The margin
// also absorbs clocks that run at slightly different rates.
const marginsPerTTL = 10

// Lock is a lock that this run has acquired.
type Lock struct {
	id     string
	ttl    time.Duration
	config Config
	stages []*stageClient

	// renewals is idle if the lock has no lease.
	renewals *renewals

	// probeErr may be read once probed is closed.
	probed   chan struct{}
	probeErr error
}

// newLock returns the lock that consists of stages. If it is a lease, newLock
// starts its renewals and the probe, which make their requests under ctx.
func newLock(ctx context.Context, config Config, info Info, stages []*stageClient) *Lock {
	l := &Lock{
		id:       info.ID,
		ttl:      config.TTL,
		config:   config,
		stages:   stages,
		renewals: newRenewals(ctx, info.ID, config.TTL),
		probed:   make(chan struct{}),
	}
	if l.ttl == 0 {
		close(l.probed)
		return l
	}
	for _, stage := range stages {
		l.renewals.start(stage)
	}
	// The Lock owns this goroutine. It ends after one round, and Verified waits for it.
	background.Go(func() {
		defer close(l.probed)
		l.probeErr = stages[0].probe(ctx)
	})
	return l
}

// ID is the lock's ID.
func (l *Lock) ID() string { return l.id }

// Err returns nil while it is safe to start work under the lock, and otherwise
// an ErrLost. It makes no request. The loss is final if the lock was removed or
// taken over. If the lease merely ran out, a later renewal can bring it back.
func (l *Lock) Err() error {
	if lost := l.renewals.lost.Load(); lost != nil {
		return lost
	}
	if rival := l.rival(); rival != nil {
		return problem.LockTakenAway(rival)
	}
	for _, stage := range l.stages {
		if !stage.config.Optional && !stage.valid(l.ttl) {
			return problem.LockNotRenewed(stage.firstSlot(), l.ttl)
		}
	}
	return nil
}

// rival returns the *HeldError of a slot that was too slow to keep Acquire from succeeding, or nil.
func (l *Lock) rival() error {
	for _, stage := range l.stages {
		if held := stage.rival.Load(); held != nil {
			return held
		}
	}
	return nil
}

// Verified returns a *HeldError if a slow slot has shown another holder by now. It
// returns an ErrNoConditions if the store ignores the conditions on which a lease
// depends. For that it waits for the probe, which runs in the background so that it
// adds no round trip to Acquire. A lock without a lease is not probed.
func (l *Lock) Verified(ctx context.Context) error {
	select {
	case <-l.probed:
		return cmp.Or(l.probeErr, l.rival())
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Release releases the lock, and never removes another's. It gives an ErrLost if
// it finds that the lock had been taken away. It may be called again after an
// error. Either way, the lease is no longer renewed.
func (l *Lock) Release(ctx context.Context) error {
	// A renewal that is under way is not cancelled yet: a cancelled write might
	// still land, after the delete. It has its slot's turn, so the delete waits for it.
	l.renewals.stop()
	err := l.config.retry(ctx, patience.Running, func() error { return l.releaseStages(ctx) })
	l.renewals.cancelAndWait()
	if err == nil {
		l.releaseLeftItems(ctx)
	}
	if err != nil {
		trace.Printf("lock %q: the release failed: %q", l.id, err)
		return err
	}
	trace.Printf("lock %q: released", l.id)
	return nil
}

// releaseStages releases all stages at once. It does not wait for an optional
// stage that is down.
func (l *Lock) releaseStages(ctx context.Context) error {
	release := func(i int) (*Record, error) { return nil, l.releaseStage(ctx, l.stages[i]) }
	skippable := func(i int) bool { return l.stages[i].skippable() }
	results := reach.Ask(len(l.stages), release, func(results replies) bool { return reach.Heard(results, skippable) })
	for i, stage := range l.stages {
		if stage.config.Optional && errors.Is(results[i].Err, reach.ErrPending) {
			results[i].Err = nil
		}
	}
	// A stage that remains matters more than one that was lost: it keeps other runs out.
	isLost := func(err error) bool { return errors.Is(err, ErrLost) }
	if err := failuresExcept(results, isLost); err != nil {
		return err
	}
	return failures(results)
}

func (l *Lock) releaseStage(ctx context.Context, stage *stageClient) error {
	outcomes := stage.release(ctx)
	if stage.met(outcomes, answered) {
		stage.releaseAnswered.Store(true)
	}
	switch {
	case stage.met(outcomes, succeeded):
		return nil
	case stage.met(outcomes, cleared):
		return problem.LockTakenAway(failures(outcomes))
	case stage.config.Optional:
		l.config.Skipped(stage.firstSlot(), failures(outcomes))
		return nil
	}
	return failures(outcomes)
}

// releaseLeftItems tries again for the optional stages to which this run has written, and
// that an outage kept it from releasing. Their leases expire, but stock Terraform
// takes over no lease. If the primary bucket is out as well, the whole region is,
// and that is not waited for.
func (l *Lock) releaseLeftItems(ctx context.Context) {
	for _, stage := range l.stages {
		if !stage.config.Optional || stage.releaseAnswered.Load() || l.stages[0].down(0) {
			continue
		}
		phase := patience.Running
		if stage.renewed.Load() == nil {
			phase = patience.Starting // the table never answered, so the write has probably not landed
		}
		err := l.config.retry(ctx, phase, func() error { return failuresExcept(stage.release(ctx), cleared) })
		if err != nil && l.config.Left != nil {
			l.config.Left(stage.firstSlot(), err)
		}
	}
}
