package lock

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// A watched lease is read pollsPerTTL times per TTL, and at least every maxPoll.
const (
	pollsPerTTL = 10
	maxPoll     = time.Second
)

// watch reads the leases that are in the way until it is worth trying again:
// one has expired, is gone, has changed hands or cannot be read. It returns a
// *HeldError if one is renewed, which shows that its holder is alive.
func (c *contender) watch(ctx context.Context, blockers []*HeldError) error {
	first := slices.MinFunc(blockers, func(x, y *HeldError) int { return x.expiry.Compare(y.expiry) })
	poll := min(first.Holder.Lease.TTL()/pollsPerTTL, maxPoll)
	trace.Printf("lock %q: watching the lease of %q on the %s, for up to %s",
		c.info.ID, first.Holder.Info.ID, first.Slot, time.Until(first.expiry))
	for {
		if err := reach.Sleep(ctx, min(poll, time.Until(first.expiry))); err != nil {
			return err
		}
		if !time.Now().Before(first.expiry) {
			return nil
		}
		reads := reach.All(len(blockers), func(i int) (*Record, error) { return blockers[i].Slot.Read(ctx) })
		changed := false
		for i, blocker := range blockers {
			found := reads[i].Value
			if found.renews(blocker.Holder) {
				return blocker
			}
			if !found.same(blocker.Holder) {
				changed = true
			}
		}
		if changed {
			return nil
		}
		if c.announced != first.Holder.Info.ID {
			c.announced = first.Holder.Info.ID
			c.config.Watching(first.Holder, time.Until(first.expiry))
		}
	}
}
