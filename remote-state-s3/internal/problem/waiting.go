package problem

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Target is a bucket, or the table in one region.
type Target struct {
	Name, Region string
	IsTable      bool
}

// Stores names targets in a sentence. It returns "" for none.
func Stores(targets []Target) string {
	var names []string
	for _, t := range targets {
		if t.IsTable {
			names = append(names, fmt.Sprintf("table %q in %s", t.Name, t.Region))
		} else {
			names = append(names, fmt.Sprintf("bucket %q", t.Name))
		}
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

// RidingOut is a line of progress before a second try.
func RidingOut(out []Target, atMost time.Duration) string {
	return fmt.Sprintf("Waiting for %s to answer. Trying again for up to %s...",
		cmp.Or(Stores(out), "AWS"), atMost.Round(100*time.Millisecond))
}

// AwaitingRenewal is a line of progress while starts pause for a lease.
func (s State) AwaitingRenewal(atMost time.Duration) string {
	return fmt.Sprintf("The lease on state %q has not been renewed in time. No resource starts until it is, for up to %s...",
		s.Key, atMost.Round(100*time.Millisecond))
}

// BucketLate warns of a bucket that a run has stopped waiting for.
func (s Store) BucketLate(o Outage) *Problem {
	o.Cause = newf(BucketBehind, "bucket %q did not answer in time, and this run no longer waits for it. Its copy may be behind.", o.Bucket)
	p := s.BucketOut(o)
	p.Summary += " or too slow"
	return p
}

// SlotNotReleased warns of a part of the lock that may stay where stock Terraform looks.
func SlotNotReleased(slot fmt.Stringer, id string, cause error) *Problem {
	return newf(LockRemains, "The %s may remain. s3ha takes it over, at the latest when its lease has run out, "+
		"but stock Terraform does not. If it is in the way, remove it with:\n  %s",
		slot, unlockCommand(id)).because(cause).warning("Part of the lock was not released", slot.String())
}
