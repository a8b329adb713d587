package reach

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const (
	quick   = 100 * time.Millisecond
	timeout = 3 * time.Second
	graced  = quick + timeout/3 + quick
)

// pair has one member that is enough and quick, and another that takes as long as a test says.
type pair struct {
	t     *testing.T
	other Health
}

func (p *pair) takes(want time.Duration, round Round[int], wait Wait, otherTakes time.Duration) {
	p.t.Helper()
	round.Policy = patience.Policy{Failover: timeout}
	round.Members = []Member{{Down: func() bool { return false }}, {Health: &p.other, Down: p.other.Down}}
	round.Call = func(i int) (int, error) { return i, Sleep(p.t.Context(), []time.Duration{quick, otherTakes}[i]) }
	round.Enough = func(replies []Reply[int]) bool { return replies[0].Err == nil }
	round.Wait = func(int, []Reply[int]) Wait { return wait }
	began := time.Now()
	round.Run()
	if took := time.Since(began); took < want || took > want+quick {
		p.t.Fatalf("the round took %s, want %s", took, want)
	}
}

func TestSlowMemberIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pair{t: t}
		lock, state := Round[int]{}, Round[int]{CarriesState: true}
		p.takes(graced, lock, Grace, time.Hour)
		p.takes(quick, state, Grace, time.Hour)
		p.takes(2*quick, Round[int]{LastChance: true}, Grace, time.Hour)
		// A longer wait is given once too.
		p.takes(timeout, state, Timeout, time.Hour)
		p.takes(quick, state, Timeout, time.Hour)

		// A quick lock shows nothing, and a quick state that it has caught up.
		p.takes(quick, lock, Grace, quick/2)
		p.takes(quick, state, Grace, 5*quick)
		time.Sleep(time.Second)
		p.takes(5*quick, state, Grace, 5*quick)
	})
}

func TestWaitEndsWhenAnotherRequestFindsTheMemberDown(t *testing.T) {
	for _, wait := range []Wait{Timeout, Answer} {
		synctest.Test(t, func(t *testing.T) {
			p := &pair{t: t}
			time.AfterFunc(2*time.Second, func() { p.other.Observe(storage.ErrUnreachable) })
			p.takes(2*time.Second, Round[int]{}, wait, time.Hour)
		})
	}
}

func TestOnlyTheNewestRequestWaitsInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line := Line{Turn: NewTurn()}
		results := make(chan error, 3)
		for range cap(results) {
			ticket := line.Join(t.Context())
			go func() { results <- ticket.Do(func() error { return Sleep(t.Context(), time.Minute) }) }()
			synctest.Wait()
		}
		if len(results) != 1 {
			t.Fatalf("%d requests have ended while the first is under way", len(results))
		}
		if dropped, first, newest := <-results, <-results, <-results; !errors.Is(dropped, ErrPending) || first != nil || newest != nil {
			t.Errorf("the requests gave %v, %v and %v", dropped, first, newest)
		}
	})
}
