package patience

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var errOut = errors.New("out")

func isOut(err error) bool { return errors.Is(err, errOut) }

func TestRideOutFollowsMaxRetries(t *testing.T) {
	for attempts, want := range map[int]time.Duration{0: 0, 1: 0, 2: 3 * time.Second, 3: 9 * time.Second, 5: 45 * time.Second, 6: 75 * time.Second} {
		if got := (Policy{MaxAttempts: attempts}).RideOut(Running); got != want {
			t.Errorf("max_retries = %d rides out %s, want %s", attempts, got, want)
		}
	}
}

func TestLimitGrowsOnlyAfterATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := Policy{MaxAttempts: 5, Failover: 3 * time.Second}
		var limits []time.Duration
		err := p.Retry(t.Context(), Running, p.FirstLimit(), isOut, func(limit time.Duration) error {
			if limits = append(limits, limit/time.Second); len(limits) > 1 {
				time.Sleep(limit)
			}
			return errOut
		})
		if want := []time.Duration{3, 3, 9, 27, 4, 30}; !isOut(err) || !slices.Equal(limits, want) {
			t.Errorf("the limits were %d s, want %d s (%v)", limits, want, err)
		}
	})
}

func TestRetryEndsAtOnce(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, test := range map[string]struct {
		ctx context.Context
		err error
	}{
		"for a refusal":         {t.Context(), errors.New("denied")},
		"after an interrupt":    {cancelled, errOut},
		"if the caller says so": {OnFailure(t.Context(), func(error) bool { return false }), errOut},
	} {
		tries := 0
		err := Policy{MaxAttempts: 5}.Retry(test.ctx, Running, time.Second, isOut, func(time.Duration) error {
			tries++
			return test.err
		})
		if tries != 1 || !errors.Is(err, test.err) {
			t.Errorf("%s: %d tries gave %v", name, tries, err)
		}
	}
}

func TestBlackHoleIsOutlastedAndGivenUpInTime(t *testing.T) {
	for _, p := range []Policy{{MaxAttempts: 5}, {MaxAttempts: 5, Failover: 3 * time.Second}} {
		for lasts := time.Second; lasts <= time.Minute; lasts += time.Second {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				err := p.Retry(t.Context(), Starting, p.FirstLimit(), isOut, func(limit time.Duration) error {
					if time.Since(began) >= lasts {
						return nil
					}
					time.Sleep(limit + 2*p.DownLimit()) // a lock is read back, and then released
					return errOut
				})
				if (lasts <= 10*time.Second && err != nil) || time.Since(began) > 30*time.Second {
					t.Errorf("%+v: an outage of %s gave %v after %s", p, lasts, err, time.Since(began))
				}
			})
		}
	}
}
