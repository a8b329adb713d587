// Package reach asks several regions at once, and remembers which are down, so
// that a silent region costs a command one timeout and not one per request.
package reach

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Health is what is known of one bucket or table. The zero value means up.
type Health struct {
	down atomic.Bool
}

// Down reports whether the last request went unanswered.
func (h *Health) Down() bool { return h.down.Load() }

// Observe takes note of how a request ended. Any answer, a refusal too, is a
// sign of life; a request that its caller gave up on says nothing.
func (h *Health) Observe(err error) {
	if Unreachable(err) || !Cancelled(err) {
		h.down.Store(Unreachable(err))
	}
}

// Cancelled reports whether err is only the end of a context.
func Cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// Unreachable reports whether err is an outage.
func Unreachable(err error) bool { return errors.Is(err, storage.ErrUnreachable) }

// Refused reports whether err is a failure that waiting will not cure.
func Refused(err error) bool { return err != nil && !Unreachable(err) && !Cancelled(err) }

// Reply is one target's answer.
type Reply[T any] struct {
	Value T
	Err   error
}

// ErrPending stands for the reply of a target that Ask did not wait for.
var ErrPending = pendingError{}

type pendingError struct{}

func (pendingError) Error() string { return "no answer" }
func (pendingError) Unwrap() error { return storage.ErrUnreachable }

// Ask calls every target at once. It returns when all have replied, or sooner
// if enough is content with the replies so far; the other calls run on.
func Ask[T any](targets int, call func(i int) (T, error), enough func([]Reply[T]) bool) []Reply[T] {
	type numbered struct {
		i int
		Reply[T]
	}
	arrivals := make(chan numbered, targets)
	replies := make([]Reply[T], targets)
	for i := range targets {
		replies[i].Err = ErrPending
		background.Go(func() {
			value, err := call(i)
			arrivals <- numbered{i, Reply[T]{value, err}}
		})
	}
	for range targets {
		arrival := <-arrivals
		replies[arrival.i] = arrival.Reply
		if enough != nil && enough(replies) {
			break
		}
	}
	return replies
}

// All calls every target at once, and waits for them all.
func All[T any](targets int, call func(i int) (T, error)) []Reply[T] {
	replies := make([]Reply[T], targets)
	var group errgroup.Group
	for i := range replies {
		background.In(&group, func() error {
			replies[i].Value, replies[i].Err = call(i)
			return nil
		})
	}
	_ = group.Wait() // each error is in its reply
	return replies
}

// Heard reports whether every target that is thought to be up has replied.
func Heard[T any](replies []Reply[T], down func(i int) bool) bool {
	for i, reply := range replies {
		if errors.Is(reply.Err, ErrPending) && !down(i) {
			return false
		}
	}
	return true
}

// Sleep waits for d, or returns why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Turn lets one goroutine at a time talk to a key. Unlike a mutex, it can be
// given up on.
type Turn chan struct{}

// NewTurn returns a Turn that nobody has.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn, and reports false if giveUp closes first. A turn that
// is free is always taken.
func (t Turn) Take(giveUp <-chan struct{}) bool {
	select {
	case t <- struct{}{}:
		return true
	default:
	}
	select {
	case t <- struct{}{}:
		return true
	case <-giveUp:
		return false
	}
}

// Release hands the turn on.
func (t Turn) Release() { <-t }
