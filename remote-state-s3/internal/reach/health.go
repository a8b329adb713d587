package reach

import (
	"errors"
	"sync/atomic"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
)

// Health is what is known of one bucket or table. The zero value means up.
type Health struct {
	// outage is the error of the last request, if that went unanswered.
	outage atomic.Pointer[error]
	// missed is the longest Wait that it has outlasted since it last kept up.
	missed atomic.Int32
}

// Down reports whether the last request went unanswered.
func (h *Health) Down() bool { return h.Outage() != nil }

// Outage returns the error of that request, or nil.
func (h *Health) Outage() error {
	if err := h.outage.Load(); err != nil {
		return *err
	}
	return nil
}

// Observe takes note of how a request ended. Any answer, a refusal too, is a
// sign of life. A request that was given up on, or never sent, says nothing.
func (h *Health) Observe(err error) {
	switch {
	case Unreachable(err):
		h.outage.Store(&err)
	case !Cancelled(err) && !errors.Is(err, patience.ErrPassing):
		h.outage.Store(nil)
	}
}

// Missed reports whether a round has waited that long for it in vain, and it has
// not kept up since. It accepts a nil Health.
func (h *Health) Missed(wait Wait) bool { return h != nil && Wait(h.missed.Load()) >= wait }

func (h *Health) setMissed(wait Wait) {
	if h != nil {
		h.missed.Store(int32(wait))
	}
}

// Forget makes rounds wait for it again.
func (h *Health) Forget() {
	h.outage.Store(nil)
	h.setMissed(NoWait)
}
