// Package statemgr decides when a running apply saves its state, and defines
// the record of operations in flight. It knows neither S3 nor Terraform.
package statemgr

import (
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/background"
)

// Policy says how often to take checkpoints. The zero Policy is synchronous.
type Policy struct {
	// Off saves only after Hurry.
	Off bool
	// Adaptive derives the interval from the size of the state.
	Adaptive bool
	// Interval is the least time from the start of a save that succeeds to the next.
	Interval time.Duration
}

// Synchronous reports whether workers are to wait for their changes with Sync.
func (p Policy) Synchronous() bool { return p == Policy{} }

const (
	adaptiveBase    = time.Second
	adaptivePerByte = time.Second / 1e6
	adaptiveMax     = 20 * time.Second

	// A failed save is retried soon, whatever the interval, so that a store that
	// returns is used at once. A large state costs more to try, and waits longer.
	firstRetry   = 250 * time.Millisecond
	lastRetry    = time.Second
	retryPerByte = time.Second / 10e6

	lingersPerSave = 10
	maxLinger      = 25 * time.Millisecond
)

func (p Policy) interval(size int) time.Duration {
	if p.Adaptive {
		return min(adaptiveBase+time.Duration(size)*adaptivePerByte, adaptiveMax)
	}
	return p.Interval
}

// linger is how long to wait for further changes, after a save that took so
// long. Workers come in bursts, and one that just misses a save waits for two.
func (p Policy) linger(took time.Duration) time.Duration {
	if !p.Synchronous() {
		return 0
	}
	return min(took/lingersPerSave, maxLinger)
}

// ErrStopped is what Sync returns for changes that a stopped Writer left.
var ErrStopped = errors.New("the run is ending and takes no more checkpoints")

// Writer saves a changing state from one goroutine, one save at a time. It
// holds no state itself: each save copies the state anew, so the newest wins.
type Writer struct {
	policy Policy
	save   func() (size int, err error)
	wake   chan struct{}
	done   chan struct{}

	mu       sync.Mutex
	progress *sync.Cond
	changes  uint64 // how many changes were announced
	saved    uint64 // how many of them a finished save covers
	failure  error  // of the last save
	hurried  bool
	stopped  bool
}

// Start runs a Writer for a state of the given size that was saved just now.
// save copies the state, stores it and returns its size in bytes.
func Start(policy Policy, size int, save func() (int, error)) *Writer {
	w := &Writer{policy: policy, save: save, wake: make(chan struct{}, 1), done: make(chan struct{})}
	w.progress = sync.NewCond(&w.mu)
	throttledUntil := time.Now().Add(policy.interval(size))
	background.Go(func() { w.run(throttledUntil) })
	return w
}

// Changed notes that the state has changed. It never waits for a save.
func (w *Writer) Changed() {
	w.update(func() { w.changes++ })
}

// Hurry lifts the throttle for good, because a kill may be near.
func (w *Writer) Hurry() {
	w.update(func() { w.hurried = true })
}

// Recovered is for a save to call once it has stored the state, and before it
// tells the user so. From then on Sync does not report an earlier failure.
func (w *Writer) Recovered() {
	w.update(func() { w.failure = nil })
}

// Sync waits until all changes noted so far are stored. Concurrent callers
// share saves. While saves are failing it returns their error at once.
func (w *Writer) Sync() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for target := w.changes; w.saved < target; w.progress.Wait() {
		if w.failure != nil {
			return w.failure
		}
		if w.stopped {
			return ErrStopped
		}
	}
	return nil
}

// Stop waits for the save in progress, if any, and starts no other. It reports
// whether any change is still unsaved.
func (w *Writer) Stop() (unsaved bool) {
	w.update(func() { w.stopped = true })
	<-w.done
	w.mu.Lock()
	defer w.mu.Unlock()
	w.progress.Broadcast()
	return w.saved < w.changes
}

func (w *Writer) update(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) run(throttledUntil time.Time) {
	defer close(w.done)
	var retryAt time.Time
	var linger time.Duration
	backoff := firstRetry
	for {
		w.mu.Lock()
		changes := w.changes
		dirty := w.saved < w.changes
		hurried := w.hurried
		stopped := w.stopped
		w.mu.Unlock()
		if stopped {
			return
		}
		if !dirty || (w.policy.Off && !hurried) {
			<-w.wake
			continue
		}
		wait := time.Until(retryAt)
		if !hurried {
			wait = max(wait, time.Until(throttledUntil))
		}
		if wait > 0 {
			select {
			case <-w.wake:
			case <-time.After(wait):
			}
			continue
		}
		if linger > 0 && !hurried {
			time.Sleep(linger)
			linger = 0
			continue
		}

		began := time.Now()
		size, err := w.save()
		w.mu.Lock()
		w.failure = err
		if err == nil {
			w.saved = changes
			throttledUntil = began.Add(w.policy.interval(size))
			backoff = firstRetry
			linger = w.policy.linger(time.Since(began))
		} else {
			retryAt = time.Now().Add(backoff + time.Duration(size)*retryPerByte)
			backoff = min(2*backoff, lastRetry)
		}
		w.progress.Broadcast()
		w.mu.Unlock()
	}
}
