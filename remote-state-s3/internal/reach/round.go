package reach

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
)

// Wait is how long a round waits for a member that it can do without. A member
// that is down is not waited for, nor is one that has missed such a wait before.
type Wait int32

// The waits, from short to long.
const (
	NoWait Wait = iota
	// Grace is patience.Policy.Grace.
	Grace
	// Timeout is at least one whole failover_timeout from the start of the round.
	Timeout
	// Answer lasts until the member replies, or another request finds it to be down.
	Answer
)

// looksPerGrace is how often a waiting round checks whether another request has
// found a member to be down.
const looksPerGrace = 20

// Round asks every member at once. It waits without a limit of its own until it
// has enough replies, and then for the other members as Wait says.
type Round[T any] struct {
	Policy  patience.Policy
	Members []Member
	Call    func(member int) (T, error)
	// Enough is given the replies so far, with ErrPending for the others.
	Enough func([]Reply[T]) bool
	Wait   func(member int, replies []Reply[T]) Wait

	// CarriesState: the requests are as large as any, so a member that answers in
	// time has caught up. A lock file gets through a link on which a state does not.
	CarriesState bool
	// LastChance: the process may exit next. A member that has missed a grace still
	// gets as long again as the others took.
	LastChance bool
}

// Member is what a round knows of one bucket or table.
type Member struct {
	// Health may be nil. The round notes in it whether the member kept up.
	Health *Health
	Down   func() bool
}

type arrival[T any] struct {
	member int
	Reply[T]
}

// Run returns a reply for each member. The calls that it did not wait for run on.
func (r Round[T]) Run() []Reply[T] {
	began := time.Now()
	// graceEnds is nil until there are enough replies.
	var graceEnds atomic.Pointer[time.Time]
	arrivals := make(chan arrival[T], len(r.Members))
	replies := make([]Reply[T], len(r.Members))
	for i, member := range r.Members {
		replies[i].Err = ErrPending
		background.Go(func() {
			value, err := r.Call(i)
			if end := graceEnds.Load(); r.CarriesState && err == nil && (end == nil || time.Now().Before(*end)) {
				member.Health.setMissed(NoWait)
			}
			arrivals <- arrival[T]{i, Reply[T]{value, err}}
		})
	}

	var took time.Duration
	for pending := len(r.Members); pending > 0; {
		var look <-chan time.Time
		if r.Enough(replies) {
			if graceEnds.Load() == nil {
				took = time.Since(began)
				graceEnds.Store(new(time.Now().Add(r.Policy.Grace(took))))
			}
			left := r.longestWait(replies, took) - time.Since(began)
			if left <= 0 {
				r.noteMisses(replies)
				break
			}
			look = time.After(min(left, r.Policy.Grace(took)/looksPerGrace))
		}
		select {
		case a := <-arrivals:
			replies[a.member] = a.Reply
			pending--
		case <-look:
		}
	}
	return replies
}

// waitFor returns how long the round wants to wait for a member's reply.
func (r Round[T]) waitFor(member int, replies []Reply[T]) Wait {
	if !errors.Is(replies[member].Err, ErrPending) || r.Members[member].Down() {
		return NoWait
	}
	return r.Wait(member, replies)
}

// longestWait counts from the start of the round, which had enough after took.
func (r Round[T]) longestWait(replies []Reply[T], took time.Duration) (longest time.Duration) {
	withGrace := took + r.Policy.Grace(took)
	for i, member := range r.Members {
		switch wait := r.waitFor(i, replies); {
		case wait == NoWait:
		case wait == Answer:
			return math.MaxInt64
		case member.Health.Missed(wait):
			if r.LastChance {
				longest = max(longest, 2*took)
			}
		case wait == Timeout:
			longest = max(longest, withGrace, r.Policy.FirstLimit())
		default:
			longest = max(longest, withGrace)
		}
	}
	return longest
}

func (r Round[T]) noteMisses(replies []Reply[T]) {
	for i, member := range r.Members {
		if wait := r.waitFor(i, replies); !member.Health.Missed(wait) {
			member.Health.setMissed(wait)
		}
	}
}
