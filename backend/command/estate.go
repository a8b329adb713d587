package command

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/background"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

const (
	// parallelStates are worked on at once.
	parallelStates = 32
	// wholeStateBytes bounds the sizes, together, of the states that are read whole at one time.
	wholeStateBytes = 32 << 20
	// maxWaiting bounds the outcomes that wait for that of an earlier key.
	maxWaiting = 512

	progressEvery = 2 * time.Second
)

// estate is a command's work on every state in the buckets.
type estate struct {
	*session
	found  *remotestate.Estate
	listed time.Time
	memory *semaphore.Weighted
}

// outcome is how one state stands once the command is done with it.
type outcome struct {
	// status is nil for an object that is no state. It has no Content.
	status         *remotestate.Status
	synced, failed bool
}

func (s *session) listEstate() (*estate, error) {
	// One bucket is a sound set-up, but it is also what a misspelt name in the variable gives.
	if sites := s.stack.Settings.Sites; len(sites) == 1 {
		s.stack.Console.Warn("No replicas are configured", fmt.Sprintf("Neither replica_buckets nor %s lists any for bucket %q, "+
			"so a state that is healthy here is still lost with its region.", config.ReplicasVariable, sites[0].Bucket))
	}
	e := &estate{session: s, listed: time.Now(), memory: semaphore.NewWeighted(wholeStateBytes)}
	err := s.stack.Console.Wait(console.Locking, "the list of objects", func(ctx context.Context) (err error) {
		e.found, err = s.stack.Store.Estate(ctx, s.opts.prefix)
		return err
	})
	if err != nil {
		return nil, failf("Failed to list the states", "No bucket could be listed, so no state was examined. Nothing was changed.\n\n%s", sentence(err.Error()))
	}
	return e, nil
}

func (s *session) statusAll() error {
	e, err := s.listEstate()
	if err != nil {
		return err
	}
	return e.report("Examined", e.look, func(status *remotestate.Status) bool { return len(status.Problems) == 0 })
}

func (s *session) syncAll() error {
	e, err := s.listEstate()
	if err != nil {
		return err
	}
	warn := sync.OnceFunc(s.warnOfNoTable)
	approved := func(string) bool { return true }
	if !s.opts.autoApprove {
		if approved, err = e.approveSyncs(warn); err != nil {
			return err
		}
	}
	return e.report("Finished", func(c remotestate.Candidate) outcome {
		before := e.look(c)
		if before.status == nil || !before.status.Sync.Due() || !approved(c.Key) {
			return before
		}
		warn()
		return e.syncOne(c, before)
	}, inStep)
}

// approveSyncs shows what a sync would do, and returns a test for the keys that the user has agreed to.
// It calls warn before it asks.
func (e *estate) approveSyncs(warn func()) (func(key string) bool, error) {
	due := map[string]bool{}
	e.each("Examined", e.look, func(o outcome) {
		if o.status != nil && o.status.Sync.Due() {
			due[o.status.Key] = true
			e.say(bold, "The sync of state %q will:", o.status.Key)
			e.bullets(o.status.Sync.Steps)
		}
	})
	if e.interrupt.Err() != nil {
		return nil, errInterrupted
	}
	if len(due) > 0 {
		warn()
		e.blank()
		if err := e.approve(fmt.Sprintf("Do you want to sync %s?", count(len(due), "state"))); err != nil {
			return nil, err
		}
	}
	return func(key string) bool { return due[key] }, nil
}

// each does work for several candidates at once, and hands the outcomes to take in the
// order of their keys. After an interrupt it begins no more.
func (e *estate) each(verb string, work func(remotestate.Candidate) outcome, take func(outcome)) {
	var finished atomic.Int64
	results := make(chan chan outcome, maxWaiting)
	background.Go(func() {
		defer close(results)
		var workers errgroup.Group
		workers.SetLimit(parallelStates)
		for _, c := range e.found.Candidates {
			if e.interrupt.Err() != nil {
				return
			}
			result := make(chan outcome, 1)
			results <- result
			background.In(&workers, func() error {
				result <- work(c)
				finished.Add(1)
				return nil
			})
		}
	})

	tick := time.NewTicker(progressEvery)
	defer tick.Stop()
	for result := range results {
		for waiting := true; waiting; {
			select {
			case o := <-result:
				take(o)
				waiting = false
			case <-tick.C:
				e.stack.Console.Progress(fmt.Sprintf("%s %d of %s...", verb, finished.Load(), count(len(e.found.Candidates), "object")))
			}
		}
	}
}

// quietly is a waiter that does not name each state that it waits for. The count of progress does for all.
func (e *estate) quietly(patience console.Patience, _ string, call func(context.Context) error) error {
	return call(e.stack.Console.Context(patience))
}

// whole runs f, which reads all of a state, once there is memory for that.
func (e *estate) whole(c remotestate.Candidate, f func() error) error {
	weight := min(c.Size, wholeStateBytes)
	if err := e.memory.Acquire(e.interrupt, weight); err != nil {
		return err
	}
	defer e.memory.Release(weight)
	return f()
}

func (e *estate) look(c remotestate.Candidate) outcome {
	status, err := e.found.Skim(e.interrupt, c.Key)
	if err == nil && status.NeedsContent {
		err = e.whole(c, func() (err error) {
			if status, err = e.found.State(c.Key).Status(e.interrupt); err == nil {
				checkContent(status)
				status.Content = nil
			}
			return err
		})
	}
	switch {
	case errors.Is(err, remotestate.ErrNotState):
		return outcome{}
	case err != nil && e.interrupt.Err() != nil:
		return outcome{} // the report says that it is not complete
	case err != nil:
		return outcome{status: e.found.Unexamined(c.Key, err), failed: true}
	}
	return outcome{status: status}
}

func (e *estate) syncOne(c remotestate.Candidate, before outcome) outcome {
	var done bool
	err := e.whole(c, func() (err error) {
		done, err = syncUnderLock(e.found.State(c.Key), before.status.Sync, e.quietly)
		return err
	})
	after := e.look(c)
	if after.status == nil {
		if e.interrupt.Err() != nil && err == nil {
			return after
		}
		after = before
	}
	after.synced = done
	if err != nil {
		after.status.SyncFailed(err)
		after.failed = true
	}
	return after
}
