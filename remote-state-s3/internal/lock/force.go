package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// Force removes, from every slot, the lock with the given ID and any lock that
// is corrupt. Half a lock, left by a kill, is removed like a whole one.
func Force(ctx context.Context, config Config, id string) error {
	target := func(r *Record) bool { return r != nil && (r.Corrupt || r.hasID(id)) }
	var stages []*standing
	for _, stage := range config.Stages {
		stages = append(stages, newStanding(stage, Info{}, 0))
	}
	results := reach.Ask(len(stages), func(i int) (replies, error) {
		return stages[i].each(func(s *seat) (*Record, error) {
			found, err := s.Slot.Read(ctx)
			if err != nil {
				return nil, err
			}
			if err := s.evict(ctx, found, target); !vacated(err) {
				return found, err
			}
			return found, nil
		}, nil), nil
	}, nil)

	var errs []error
	var looked []string
	var other *HeldError
	removed := false
	for i, st := range stages {
		outcomes := results[i].Value
		cleared := st.Optional || st.quorum(outcomes, succeeded)
		for j, outcome := range outcomes {
			slot := st.seats[j].Slot
			switch {
			case outcome.Err != nil && cleared:
				config.Skipped(slot, outcome.Err)
			case outcome.Err != nil:
				errs = append(errs, outcome.Err)
			case target(outcome.Value):
				removed = true
			case outcome.Value != nil && (!outcome.Value.Copied || !st.IgnoreCopies):
				other = &HeldError{Holder: outcome.Value, Slot: slot, cause: fmt.Errorf("lock ID %q does not match the existing lock", id)}
			default:
				looked = append(looked, "the "+slot.String())
			}
		}
	}
	switch {
	case len(errs) > 0 || removed:
		return errors.Join(errs...)
	case other != nil:
		return other
	}
	return fmt.Errorf("the state is not locked, so nothing was changed. Looked for %s", strings.Join(looked, " and for "))
}
