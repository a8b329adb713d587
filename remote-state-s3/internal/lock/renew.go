package lock

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

const (
	// A lease is renewed renewalsPerTTL times per TTL. After a failure the pace is retriesPerTTL.
	renewalsPerTTL = 3
	retriesPerTTL  = 12
	// A renewal may take until the next is due, but is given at least minRenewalTimeout.
	minRenewalTimeout = 3 * time.Second
	// Even an overdue renewal waits this long, so that other requests get their turn at the slots.
	minRenewalPause = time.Millisecond
)

// renewals keeps a lock's lease alive. It owns one goroutine for each stage.
type renewals struct {
	id  string
	ttl time.Duration

	// stopped ends when stop is called. No renewal begins after that.
	stopped context.Context
	stop    context.CancelFunc
	// requests is the context of the renewals' requests.
	requests       context.Context
	cancelRequests context.CancelFunc
	goroutines     errgroup.Group

	// lost is set, for good, when a renewal finds the lock removed or taken over.
	lost atomic.Pointer[problem.Problem]
}

func newRenewals(ctx context.Context, id string, ttl time.Duration) *renewals {
	r := &renewals{id: id, ttl: ttl}
	r.stopped, r.stop = context.WithCancel(ctx)
	r.requests, r.cancelRequests = context.WithCancel(ctx)
	return r
}

// interval is the time from one renewal to the next.
func (r *renewals) interval() time.Duration { return r.ttl / renewalsPerTTL }

// start begins to renew a stage.
func (r *renewals) start(stage *stageClient) {
	var done uint64
	if !stage.config.Optional && stage.clock.since(*stage.renewed.Load()) > r.interval() {
		// Acquire waited for a silent region, and a renewal is overdue. It is made
		// now, so that the run does not begin with a lease that has all but run out.
		done++
		r.renew(stage, renewal{number: done})
	}
	background.In(&r.goroutines, func() error {
		r.keepRenewing(stage, renewal{number: done + 1})
		return nil
	})
}

// cancelAndWait gives up on the requests that are still under way, and waits for
// the goroutines to end. It is called after stop.
func (r *renewals) cancelAndWait() {
	r.cancelRequests()
	_ = r.goroutines.Wait() // they return no errors
}

// renewal is one attempt to renew a stage.
type renewal struct {
	// number counts the stage's attempts, from one.
	number uint64
	// isRetry says that the attempt before this one failed.
	isRetry bool
}

// keepRenewing renews a stage until the lock is released or lost.
func (r *renewals) keepRenewing(stage *stageClient, next renewal) {
	for r.lost.Load() == nil {
		if r.awaitDue(stage, next) != nil {
			return
		}
		accepted := r.renew(stage, next)
		next = renewal{number: next.number + 1, isRetry: !accepted}
	}
}

// awaitDue returns nil when it is time for the renewal. It waits in short steps,
// so that it soon notices if the machine has slept.
func (r *renewals) awaitDue(stage *stageClient, next renewal) error {
	step := r.ttl / retriesPerTTL
	renewed := stage.renewed.Load()
	if renewed == nil || next.isRetry {
		return reach.Sleep(r.stopped, step)
	}
	for {
		left := r.interval() - stage.clock.since(*renewed)
		if err := reach.Sleep(r.stopped, max(min(left, step), minRenewalPause)); err != nil || left <= step {
			return err
		}
	}
}

// renew renews a stage once, and reports whether a quorum accepted the renewal.
func (r *renewals) renew(stage *stageClient, attempt renewal) bool {
	began := stage.clock.now()
	outcomes := r.send(stage, attempt)
	if stage.met(outcomes, succeeded) {
		stage.renewed.Store(&began)
		trace.Printf("lock %q: renewal %d accepted: %s", r.id, attempt.number, stage.describe(outcomes))
		return true
	}
	trace.Printf("lock %q: renewal %d failed: %s", r.id, attempt.number, stage.describe(outcomes))

	everWon := stage.renewed.Load() != nil // an optional stage that was never won cannot be lost
	if everWon && stage.lost(outcomes) {
		r.lost.CompareAndSwap(nil, problem.LockTakenAway(failures(outcomes)))
		trace.Printf("lock %q: lost: the %s was removed or taken over", r.id, stage.firstSlot())
	} else if !stage.config.Optional && !stage.valid(r.ttl) {
		trace.Printf("lock %q: lost until a renewal succeeds: the lease on the %s has run out", r.id, stage.firstSlot())
	}
	return false
}

// send writes a renewal to the stage's slots, and returns their outcomes.
func (r *renewals) send(stage *stageClient, attempt renewal) replies {
	// A run that is sure of its lock also acquires the slots that it lacks, so that it
	// can afford to lose another. A run in doubt must not: it might have a successor.
	acquireMissing := stage.config.Optional || (!attempt.isRetry && stage.valid(r.ttl))

	renewSlot := func(s *slotClient) (*Record, error) {
		if r.stopped.Err() != nil || (s.mine == nil && !acquireMissing) {
			return nil, problem.LockNotHeldThere()
		}
		ctx, cancel := context.WithTimeout(r.requests, max(r.interval(), minRenewalTimeout))
		defer cancel()
		return s.renew(ctx, attempt.number, stage.overrules)
	}
	enough := func(outcomes replies) bool {
		// In a pair the replica counts only if the primary is out, so the primary is waited for.
		if stage.group.IsPair() && !reach.Heard(outcomes[:1], stage.down) {
			return false
		}
		return stage.met(outcomes, succeeded)
	}
	return stage.run(r.requests, reach.Round[*Record]{Enough: enough, Wait: always(reach.NoWait)}, renewSlot)
}
