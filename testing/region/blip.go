package region

import (
	"log"
	"maps"
	"slices"
	"time"
)

// Blip is an outage that ends by itself, or sooner at [Fault.Release]. It begins at the first
// request that its rule hits, and that request meets it. The zero Blip is none.
type Blip struct {
	Outage  Outage
	Regions []*Region // none means all
	For     time.Duration
	// Gap makes the regions flap: they are up for this long, and then the outage begins again.
	Gap time.Duration
}

// BlipOver reports whether the rule's blip has begun and has ended for good.
func (f *Fault) BlipOver() bool {
	f.cloud.mu.Lock()
	defer f.cloud.mu.Unlock()
	return f.blipOver
}

// beginBlip returns once the outage is in force. Only its first call does anything.
func (f *Fault) beginBlip() {
	c, blip := f.cloud, f.rule.Action.Blip
	if blip.Outage == "" {
		return
	}
	f.blipOnce.Do(func() {
		if len(blip.Regions) == 0 {
			c.mu.Lock()
			blip.Regions = slices.Collect(maps.Values(c.regions))
			c.mu.Unlock()
		}
		blip.set(blip.Outage)
		f.blipping.Add(1)
		c.running.Go(func() {
			defer f.blipping.Done()
			f.runBlip(blip)
			c.update(func() { f.blipOver = true })
		})
	})
}

func (f *Fault) runBlip(blip Blip) {
	for {
		inForce := f.sleep(blip.For)
		blip.set(Up)
		if !inForce || blip.Gap == 0 || !f.sleep(blip.Gap) {
			return
		}
		blip.set(blip.Outage)
	}
}

// awaitBlip keeps a released fault's blip from beginning, and waits for the end of one that has begun.
func (f *Fault) awaitBlip() {
	f.blipOnce.Do(func() {})
	f.blipping.Wait()
}

func (b Blip) set(o Outage) {
	for _, r := range b.Regions {
		if err := r.SetOutage(o); err != nil {
			log.Printf("blip: %v", err)
		}
	}
}

// sleep is false if the fault is released or the cloud closes first.
func (f *Fault) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-f.released:
	case <-f.cloud.closed.Done():
	}
	return false
}
