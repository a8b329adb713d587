package backend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
)

// outageWait follows one write while the store rides out an outage, and lets the
// first interrupt end it. A write that has met no outage is never cancelled.
type outageWait struct {
	interrupt context.Context
	// grace is how long the write goes on once there is both an outage and an interrupt.
	grace time.Duration
	// begun is set once there is an outage, which may be before the write.
	begun bool
	// failed is called after each failed try, and returns false to give up.
	failed func() (goOn bool)

	ended chan struct{} // nil until the outage begins
	ctx   context.Context
}

var errInterrupted = errors.New("interrupted while waiting for the store")

// watch is the write's watcher.
func (w *outageWait) watch(ctx context.Context) context.Context {
	var cancel context.CancelCauseFunc
	w.ctx, cancel = context.WithCancelCause(ctx)
	if w.begun {
		w.cancelOnInterrupt(cancel)
	}
	return patience.OnFailure(w.ctx, func(error) bool {
		if !w.begun {
			w.begun = true
			w.cancelOnInterrupt(cancel)
		}
		return w.failed()
	})
}

// cancelOnInterrupt does nothing once the write has ended, because a slow replica
// may still be using its context.
func (w *outageWait) cancelOnInterrupt(cancel context.CancelCauseFunc) {
	w.ended = make(chan struct{})
	background.Go(func() {
		select {
		case <-w.ended:
			return
		case <-w.interrupt.Done():
		}
		select {
		case <-w.ended:
		case <-time.After(w.grace):
			cancel(errInterrupted)
		}
	})
}

// end takes the write's result, and says so if an interrupt has cut it short.
func (w *outageWait) end(err error) error {
	if w.ended == nil {
		return err
	}
	close(w.ended)
	if err != nil && errors.Is(context.Cause(w.ctx), errInterrupted) {
		return fmt.Errorf("%s: %w", errInterrupted.Error(), err)
	}
	return err
}
