package lock

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestHolderThatSleepsPastItsLeaseStartsNothing(t *testing.T) {
	for kind, l := range oneSlot {
		sleeper := func(w *world) (c *client, sleep func()) {
			var slept atomic.Int64
			c = w.client("sleeper", ttl)
			c.Wall = func() time.Time { return time.Now().Add(time.Duration(slept.Load())) }
			w.is(c.acquire(), nil)
			w.is(c.Verified(w.Context()), nil)
			return c, func() { slept.Store(int64(time.Hour)) }
		}
		inWorld(t, kind+"/until a renewal shows that nobody took it", l, func(w *world) {
			c, sleep := sleeper(w)
			sleep()
			w.is(c.Err(), ErrLost)
			time.Sleep(ttl/retriesPerTTL + time.Second)
			w.is(c.Err(), nil)
		})
		inWorld(t, kind+"/for good after a takeover", l, func(w *world) {
			c, sleep := sleeper(w)
			sleep()
			w.is(w.force("sleeper"), nil)
			w.holder("next", ttl)
			w.is(c.Err(), ErrLost)
			time.Sleep(ttl)
			w.is(c.Err(), ErrLost)
		})
	}
}
