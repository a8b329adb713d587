// Package patience is the one policy for waiting: how long a request may stall,
// how long a quorum waits for the rest, and how long an outage is ridden out.
//
// Its rule is to give up on a bucket quickly only while there is somewhere else
// to go. The README beside this file has the figures.
package patience

import (
	"context"
	"errors"
	"time"
)

// ErrPassing marks a failure that is worth another try, and says nothing about
// the region that was asked. A credential service that did not answer is one.
var ErrPassing = errors.New("a passing failure")

// Phase says what giving up would cost.
type Phase int

const (
	// Starting is a lock or a read. Giving up costs only a retry of the command.
	Starting Phase = iota
	// Running is a write or an unlock. Giving up leaves work unsaved, or a lock behind.
	Running
)

const (
	rideOutStarting = 10 * time.Second
	rideOutRunning  = 45 * time.Second
	// A call has failed by giveUpFactor times the outage that it rides out.
	giveUpFactor = 3

	// loneLimit is the first limit where there is no replica to turn to.
	loneLimit = 5 * time.Second
	maxLimit  = 30 * time.Second
	// A limit grows by limitFactor after a try that used it up. A bucket that is
	// known to be out, and a quorum's grace, get that much less than the first limit.
	limitFactor = 3

	firstPause = 100 * time.Millisecond
	maxPause   = time.Second
)

// Policy holds the settings that waiting depends on.
type Policy struct {
	// MaxAttempts is max_retries. With 0 or 1 nothing is ridden out.
	MaxAttempts int
	// Failover is failover_timeout. It is zero without replicas.
	Failover time.Duration
}

// RideOut is the longest outage that a phase outlasts. It follows max_retries as
// the time does for which stock Terraform retries.
func (p Policy) RideOut(phase Phase) time.Duration {
	const defaultAttempts = 5
	base := rideOutStarting
	if phase == Running {
		base = rideOutRunning
	}
	return base / time.Duration(stockBackoff(defaultAttempts)) * time.Duration(stockBackoff(p.MaxAttempts))
}

// stockBackoff is the most that stock Terraform pauses between that many attempts, in seconds.
func stockBackoff(attempts int) (total int) {
	const longestPause, enoughAttempts = 20, 10_000
	for attempt, pause := 1, 2; attempt < min(attempts, enoughAttempts); attempt, pause = attempt+1, min(2*pause, longestPause) {
		total += pause
	}
	return total
}

// FirstLimit is how long a request may make no progress, until a try has timed out.
func (p Policy) FirstLimit() time.Duration {
	switch {
	case p.Failover > 0:
		return p.Failover
	case p.RideOut(Starting) == 0:
		return maxLimit // there will be no second try
	}
	return loneLimit
}

// NextLimit follows a try that had nowhere else to go, and used limit up. The
// client's own link may be slow, and that is no outage.
func (p Policy) NextLimit(limit time.Duration) time.Duration {
	return min(limitFactor*limit, max(maxLimit, p.FirstLimit()))
}

// DownLimit is the limit of a request to a bucket that has just failed to answer.
func (p Policy) DownLimit() time.Duration { return p.FirstLimit() / limitFactor }

// Grace is how much longer a bucket is waited for, once a quorum has answered in
// the given time.
func (p Policy) Grace(quorumTook time.Duration) time.Duration { return p.DownLimit() + quorumTook }

// Try is one try of an operation. limit is how long its requests may stall.
type Try func(limit time.Duration) error

// Retry repeats try for as long as it fails in a way that mayPass. The last try is
// the first to begin after the phase's outage is over, since a request that went
// into a black hole stays unanswered. A try that follows a timeout has a longer
// limit than the one before, beginning with limit.
//
// It returns the last try's error, also when ctx ends.
func (p Policy) Retry(ctx context.Context, phase Phase, limit time.Duration, mayPass func(error) bool, try Try) error {
	rideOut, least := p.RideOut(phase), limit
	// The outage is over at end, and the last try must be by giveUp.
	var end, giveUp time.Time
	for tries, pause := 1, firstPause; ; tries, pause = tries+1, min(2*pause, maxPause) {
		began := time.Now()
		last := tries > 1 && !began.Before(end)
		room := time.Until(end)
		if last {
			// A try that times out goes on to read back and to release, with shorter limits.
			room = time.Until(giveUp) - p.FirstLimit() - p.DownLimit()
		}
		given := max(least, min(limit, room))
		err := try(given)
		if err == nil || !mayPass(err) || ctx.Err() != nil {
			return err
		}
		if !goOn(ctx, err) || rideOut == 0 || last {
			return err
		}

		// A try that took far longer was at honest work, such as watching a lease.
		took := time.Since(began)
		timedOut := took >= given
		if tries == 1 && timedOut && took < limitFactor*given {
			end, giveUp = time.Now().Add(rideOut-given), began.Add(giveUpFactor*rideOut)
		} else if tries == 1 {
			end, giveUp = time.Now().Add(rideOut), time.Now().Add(giveUpFactor*rideOut)
		}
		if timedOut {
			limit = p.NextLimit(limit)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(pause, rideOut)):
		}
	}
}

type (
	limitKey   struct{}
	failureKey struct{}
)

// WithLimit tells the requests under ctx how long they may make no progress,
// their quick retries included.
func WithLimit(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, limitKey{}, limit)
}

// Limit returns what WithLimit set, if anything.
func Limit(ctx context.Context) (limit time.Duration, ok bool) {
	limit, ok = ctx.Value(limitKey{}).(time.Duration)
	return limit, ok
}

// OnFailure has Retry call failed after each try that failed in a way that may
// pass, so that a caller can act before the wait is over. If failed returns
// false, Retry gives up at once.
func OnFailure(ctx context.Context, failed func(error) (goOn bool)) context.Context {
	return context.WithValue(ctx, failureKey{}, failed)
}

func goOn(ctx context.Context, err error) bool {
	failed, ok := ctx.Value(failureKey{}).(func(error) bool)
	return !ok || failed(err)
}
