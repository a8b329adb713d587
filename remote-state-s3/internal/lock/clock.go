package lock

import "time"

// instant is a moment by two clocks. The monotonic one cannot be set back, but
// stands still while the machine sleeps. The wall clock goes on.
type instant struct{ monotonic, wall time.Time }

// clock times a holder's lease. Its zero value uses the machine's wall clock.
type clock struct{ wall func() time.Time }

func (c clock) now() instant {
	now := time.Now()
	if c.wall != nil {
		return instant{now, c.wall()}
	}
	return instant{now, now.Round(0)} // rounding strips the monotonic reading
}

// since goes by the clock that has run further. If the wall clock was only set
// forward, work pauses until the next renewal.
func (c clock) since(then instant) time.Duration {
	now := c.now()
	return max(now.monotonic.Sub(then.monotonic), now.wall.Sub(then.wall))
}
