package lock

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// Force removes, from every slot, the lock with the given ID and any lock that
// is corrupt. Half a lock, left by a kill, is removed like a whole one. If there
// is only a lock with another ID, Force gives a *HeldError.
func Force(ctx context.Context, config Config, id string) error {
	// A try may have removed the lock without hearing so. The next then finds none.
	var found atomic.Bool
	isTarget := func(r *Record) bool {
		target := r != nil && (r.Corrupt || r.hasID(id))
		if target {
			found.Store(true)
		}
		return target
	}
	var err error
	_ = config.retry(ctx, patience.Starting, func() error { // err has the verdict
		var itemErr error
		itemErr, err = forceOnce(ctx, config, id, isTarget)
		return errors.Join(itemErr, err)
	})
	if found.Load() && errors.Is(err, problem.LockAbsent) {
		return nil
	}
	return err
}

// forceOnce also returns the failure of an optional stage whose region is up. That
// is worth another try, but does not fail the call.
func forceOnce(ctx context.Context, config Config, id string, isTarget func(*Record) bool) (itemErr, err error) {
	var stages []*stageClient
	for _, stage := range config.Stages {
		stages = append(stages, newStageClient(stage, Info{}, config))
	}
	results := reach.All(len(stages), func(i int) (replies, error) { return stages[i].force(ctx, isTarget), nil })

	var (
		errs    []error
		removed bool
		other   *HeldError
		free    []fmt.Stringer
	)
	for i, stage := range stages {
		outcomes := results[i].Value
		failuresTolerated := stage.config.Optional || stage.met(outcomes, succeeded)
		for j, outcome := range outcomes {
			slot := stage.slots[j].slot
			found := outcome.Value
			switch {
			case outcome.Err != nil && failuresTolerated:
				config.Skipped(slot, outcome.Err)
				if stage.config.Optional && results[0].Value[0].Err == nil {
					itemErr = outcome.Err
				}
			case outcome.Err != nil:
				errs = append(errs, outcome.Err)
			case isTarget(found):
				trace.Printf("lock %q: removed from the %s by force", found.Info.ID, slot)
				removed = true
			case found == nil || (found.Copied && stage.config.IgnoreCopies):
				free = append(free, slot)
			default:
				other = &HeldError{Holder: found, Slot: slot, cause: problem.LockIDMismatch(id)}
			}
		}
	}
	switch {
	case len(errs) > 0:
		return itemErr, errors.Join(errs...)
	case removed:
		return itemErr, nil
	case other != nil:
		return itemErr, other
	}
	return itemErr, problem.LockNothingToForce(free)
}

// force reads every slot, and removes the locks that isTarget picks. Each outcome
// has what was read. It takes no turns, because Force shares its clients with nobody.
func (st *stageClient) force(ctx context.Context, isTarget func(*Record) bool) replies {
	return reach.All(len(st.slots), func(i int) (*Record, error) {
		s := st.slots[i]
		found, err := s.slot.Read(ctx)
		if err != nil {
			return nil, err
		}
		if err := s.remove(ctx, found, isTarget); !cleared(err) {
			return found, err
		}
		return found, nil
	})
}
