package region

import (
	"fmt"
	"slices"
)

// Link carries writes between regions, for an S3 replication rule or a global table. It delivers each
// write as part of its commit, unless the link is paused or a region at either end is down or
// isolated. Then the write waits, and is delivered as soon as that is over.
type Link struct {
	cloud  *Cloud
	paused bool
	queue  []delivery
}

// Change is a write that a Link has not delivered yet.
type Change struct {
	From, To  string // regions
	Key       string // object key or LockID
	VersionID string // S3 only
	Delete    bool   // a delete marker, or a deleted item
}

type delivery struct {
	change Change
	ready  func() bool
	apply  func()
}

func (c *Cloud) newLink() *Link {
	l := &Link{cloud: c}
	c.links = append(c.links, l)
	return l
}

// Pause stops automatic delivery.
func (l *Link) Pause() { l.cloud.update(func() { l.paused = true }) }

// Resume delivers the backlog, oldest first, and restarts automatic delivery.
func (l *Link) Resume() { l.cloud.update(func() { l.paused = false }) }

// Pending returns the backlog, oldest first.
func (l *Link) Pending() []Change {
	l.cloud.mu.Lock()
	defer l.cloud.mu.Unlock()
	var changes []Change
	for _, d := range l.queue {
		changes = append(changes, d.change)
	}
	return changes
}

// Deliver delivers the change at index i of [Link.Pending], out of turn and whatever the outages.
func (l *Link) Deliver(i int) error {
	var err error
	l.cloud.update(func() {
		if i < 0 || i >= len(l.queue) {
			err = fmt.Errorf("no pending change %d: the backlog has %d", i, len(l.queue))
			return
		}
		l.queue[i].apply()
		l.queue = slices.Delete(l.queue, i, i+1)
	})
	return err
}

func (l *Link) flow() {
	if l.paused {
		return
	}
	l.queue = slices.DeleteFunc(l.queue, func(d delivery) bool {
		if !d.ready() {
			return false
		}
		d.apply()
		return true
	})
}

func bothConnected(a, b *Region) func() bool {
	return func() bool { return a.connected() && b.connected() }
}
