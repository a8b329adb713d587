package reach

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func TestHealth(t *testing.T) {
	var h Health
	for i, step := range []struct {
		err  error
		down bool
	}{
		{context.Canceled, false},
		{storage.ErrUnreachable, true},
		{context.DeadlineExceeded, true},
		{storage.ErrDenied, false},
		{fmt.Errorf("%w: %w", storage.ErrUnreachable, context.DeadlineExceeded), true},
		{nil, false},
	} {
		if h.Observe(step.err); h.Down() != step.down {
			t.Errorf("step %d: after %v, Down = %t", i, step.err, h.Down())
		}
	}
}

func TestAskWaitsOnlyForWhatIsUp(t *testing.T) {
	for down, wait := range map[int]time.Duration{0: 2 * time.Second, 2: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			replies := Ask(3, func(i int) (int, error) {
				return 10 + i, Sleep(t.Context(), time.Duration(i)*time.Second)
			}, func(replies []Reply[int]) bool { return Heard(replies, func(i int) bool { return i == down }) })
			if time.Since(began) != wait {
				t.Errorf("with %d down it waited %s", down, time.Since(began))
			}
			time.Sleep(time.Minute) // a late reply changes nothing
			if replies[1].Value != 11 || errors.Is(replies[2].Err, storage.ErrUnreachable) != (down == 2) {
				t.Errorf("with %d down the replies are %v", down, replies)
			}
		})
	}
}

func TestTurnCanBeGivenUpOn(t *testing.T) {
	turn, closed := NewTurn(), make(chan struct{})
	close(closed)
	if !turn.Take(nil) || turn.Take(closed) {
		t.Fatal("the turn was not taken exactly once")
	}
	if turn.Release(); !turn.Take(nil) {
		t.Fatal("the turn was not handed on")
	}
}
