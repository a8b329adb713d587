package statemgr

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

var errFull = errors.New("disk full")

// disk notes when each save began.
type disk struct {
	size     int
	upload   time.Duration
	failures int

	start time.Time
	saves []time.Duration
}

func (d *disk) writer(policy Policy) *Writer {
	d.start = time.Now()
	return Start(policy, d.size, func() (int, error) {
		d.saves = append(d.saves, time.Since(d.start))
		if time.Sleep(d.upload); len(d.saves) <= d.failures {
			return d.size, errFull
		}
		return d.size, nil
	})
}

func (d *disk) savedAt(t *testing.T, millis ...int) {
	t.Helper()
	if !slices.EqualFunc(d.saves, millis, func(got time.Duration, want int) bool { return got == ms(want) }) {
		t.Errorf("the saves began at %v, want %d ms", d.saves, millis)
	}
}

func TestWhenSavesBegin(t *testing.T) {
	type millis = []int
	second := Policy{Interval: time.Second}
	for name, test := range map[string]struct {
		policy         Policy
		disk           disk
		changes, saves millis
		hurry          int
	}{
		"never without a change":        {policy: second},
		"with no later event":           {policy: second, changes: millis{10}, saves: millis{1000}},
		"at once after a quiet time":    {policy: second, changes: millis{5000}, saves: millis{5000}},
		"once for a burst":              {policy: second, changes: millis{10, 20, 999, 1001, 1500}, saves: millis{1000, 2000}},
		"again for a change in mid-air": {policy: second, disk: disk{upload: ms(300)}, changes: millis{10, 1100}, saves: millis{1000, 2000}},
		"one at a time":                 {policy: second, disk: disk{upload: ms(3000)}, changes: millis{10, 1100, 2500}, saves: millis{1000, 4000}},
		"adaptive":                      {policy: Policy{Adaptive: true}, disk: disk{size: 2_500_000}, changes: millis{10, 3600}, saves: millis{3500, 7000}},
		"adaptive at its cap":           {policy: Policy{Adaptive: true}, disk: disk{size: 2_000_000_000}, changes: millis{10}, saves: millis{20000}},
		"synchronous, once for a burst": {disk: disk{upload: ms(100)}, changes: millis{0, 1000, 1009}, saves: millis{0, 1010}},
		"synchronous, on a slow store":  {disk: disk{upload: ms(900)}, changes: millis{0, 1000}, saves: millis{0, 1025}},
		"synchronous, on an interrupt":  {disk: disk{upload: ms(100)}, hurry: 500, changes: millis{0, 1000}, saves: millis{0, 1000}},
		"off":                           {policy: Policy{Off: true}, changes: millis{10}},
		"off until an interrupt":        {policy: Policy{Off: true}, hurry: 500, changes: millis{10, 600}, saves: millis{500, 600}},
		"unthrottled by an interrupt":   {policy: second, hurry: 500, changes: millis{10, 600}, saves: millis{500, 600}},
		"retried with backoff":          {disk: disk{failures: 7}, changes: millis{0, 100}, saves: millis{0, 250, 750, 1750, 2750, 3750, 4750, 5750}},
		"retried despite the throttle":  {policy: second, disk: disk{failures: 1}, changes: millis{10, 1300}, saves: millis{1000, 1250, 2250}},
		"retried later if it is large":  {disk: disk{size: 20_000_000, failures: 1}, changes: millis{0}, saves: millis{0, 2250}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := test.disk.writer(test.policy)
				for _, at := range test.changes {
					time.AfterFunc(ms(at), w.Changed)
				}
				if test.hurry > 0 {
					time.AfterFunc(ms(test.hurry), w.Hurry)
				}
				time.Sleep(time.Hour)
				if unsaved := w.Stop(); unsaved != (len(test.changes) > 0 && len(test.saves) == 0) {
					t.Errorf("Stop reported unsaved = %t", unsaved)
				}
				test.disk.savedAt(t, test.saves...)
			})
		})
	}
}

func TestSyncSharesSaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk{upload: ms(100)}
		w := d.writer(Policy{})
		var workers sync.WaitGroup
		for i := range 10 {
			workers.Go(func() {
				time.Sleep(ms(i))
				w.Changed()
				// The save in progress began before all but the first change.
				want := ms(100 + 110*min(i, 1))
				if err := w.Sync(); err != nil || time.Since(d.start) != want {
					t.Errorf("worker %d got %v after %s, want nil after %s", i, err, time.Since(d.start), want)
				}
			})
		}
		workers.Wait()
		w.Stop()
		d.savedAt(t, 0, 110)
	})
}

func TestSyncReportsFailureUntilASaveSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := (&disk{failures: 1}).writer(Policy{})
		defer w.Stop()
		for _, want := range []error{errFull, errFull, nil} {
			w.Changed()
			if err := w.Sync(); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			time.Sleep(ms(200))
		}
	})
}

func TestSyncWaitsForASaveThatHasRecovered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := (&disk{failures: 1, upload: ms(100)}).writer(Policy{})
		defer w.Stop()
		w.Changed()
		time.Sleep(ms(400)) // into the second save
		w.Recovered()
		if err := w.Sync(); err != nil {
			t.Error(err)
		}
	})
}

func TestStopWaitsForTheSaveInProgressOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk{upload: ms(100)}
		w := d.writer(Policy{})
		w.Changed()
		time.Sleep(ms(1))
		w.Changed()
		waiter := make(chan error)
		go func() { waiter <- w.Sync() }()
		synctest.Wait()
		if unsaved := w.Stop(); !unsaved || time.Since(d.start) != d.upload {
			t.Errorf("Stop reported unsaved = %t after %s", unsaved, time.Since(d.start))
		}
		if err := <-waiter; !errors.Is(err, ErrStopped) {
			t.Errorf("the waiter got %v", err)
		}
		w.Hurry()
		time.Sleep(time.Hour)
		w.Stop()
		d.savedAt(t, 0)
	})
}
