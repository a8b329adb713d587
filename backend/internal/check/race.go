package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const (
	// racers is small, because on some stores each loser queues for seconds.
	racers = 3
	// raceKeys are raced for at once, each to create it and then to replace it.
	raceKeys = 3
)

var (
	errIgnored    = errors.New("a write whose condition was false was accepted")
	errTwoWinners = errors.New("two writes with the same condition were both accepted")
)

// swap writes a new value over the version named old, or over nothing if that is "". It returns the new version's name.
type swap func(old string) (string, error)

// tryInTurn sends conditions that must hold and ones that must not.
func tryInTurn(write swap) error {
	mustFail := func(old string) error {
		_, err := write(old)
		switch {
		case err == nil:
			return errIgnored
		case errors.Is(err, storage.ErrConflict):
			return nil
		}
		return err
	}
	first, err := write("")
	if err != nil {
		return err
	}
	if err := mustFail(""); err != nil {
		return err
	}
	if _, err := write(first); err != nil {
		return err
	}
	return mustFail(first)
}

// race sends the same condition from several writers at once, and returns the winner's version.
func race(write swap, old string) (string, error) {
	var versions [racers]string
	var errs [racers]error
	var work []func()
	for i := range racers {
		work = append(work, func() { versions[i], errs[i] = write(old) })
	}
	background.All(work...)
	winner := slices.Index(errs[:], nil)
	if winner >= 0 && slices.Contains(errs[winner+1:], nil) {
		return "", errTwoWinners
	}
	// A write that failed in another way may have landed too.
	for _, err := range errs {
		if err != nil && (winner < 0 || !errors.Is(err, storage.ErrConflict)) {
			return "", err
		}
	}
	return versions[winner], nil
}

// races records the outcome of every race. on returns the swap of the nth key.
func (s *subject) races(on func(n int) swap, verdict Verdict, cure string) {
	var errs [raceKeys]error
	var work []func()
	for n := range raceKeys {
		work = append(work, func() {
			var version string
			if version, errs[n] = race(on(n), ""); errs[n] == nil {
				_, errs[n] = race(on(n), version)
			}
		})
	}
	background.All(work...)
	switch err := errors.Join(errs[:]...); {
	case errors.Is(err, errTwoWinners):
		s.add("race", verdict, "Two writes with the same condition were both accepted, so two runs that start together can both win.", cure)
	case err != nil:
		s.add("race", NotChecked, because("A race had no clear outcome.", err), "Check again.")
	default:
		s.ok("race", fmt.Sprintf("One winner in each of %d races of %d writers. That is evidence, not proof.", 2*raceKeys, racers))
	}
}

// inTurn records the outcome of tryInTurn, and reports whether a race is worth running.
func (s *subject) inTurn(err error, verdict Verdict, cure string) bool {
	switch {
	case err == nil:
		s.ok("conditions", "Conditional writes are honoured.")
		return true
	case errors.Is(err, errIgnored):
		s.add("conditions", verdict, "The store ignores conditions: "+err.Error()+".", cure)
	case errors.Is(err, storage.ErrUnsupported):
		s.add("conditions", verdict, because("The store refuses conditions.", err), cure)
	case errors.Is(err, storage.ErrConflict):
		s.add("conditions", Failed, because("The store refused a write whose condition was true.", err), cure)
	default:
		s.add("conditions", Failed, because("A conditional write failed.", err), cureOf(err, "Allow conditional writes in the role's policy and the resource's."))
	}
	s.skip("race")
	return false
}

func (b *bucketCheck) swap(ctx context.Context, key string) swap {
	return func(old string) (string, error) {
		put := fresh(b.check.opts.StateTags)
		put.IfMatch, put.IfAbsent = old, old == ""
		return b.store.Put(ctx, key, put)
	}
}

func (b *bucketCheck) tryConditions(ctx context.Context) {
	verdict, cure := Warning, "Use a store with atomic conditional writes. Until then, never force-unlock a run that may be alive: it could overwrite the next run's state."
	switch {
	case b.check.clientReplication():
		verdict, cure = Failed, "Client replication is unsafe here. Put a bucket on a store with atomic conditional writes in this one's place."
	case b.check.opts.LockFile || b.check.opts.LockTTL > 0:
		verdict, cure = Failed, "Lock with dynamodb_table alone, with no use_lockfile or lock_ttl, or use a store with atomic conditional writes."
	}
	key := b.check.scratch.key("conditions", b.index)
	if !b.inTurn(tryInTurn(b.swap(ctx, key)), verdict, cure) {
		return
	}
	b.races(func(n int) swap { return b.swap(ctx, b.check.scratch.key("race", b.index*raceKeys+n)) }, verdict, cure)

	switch err := b.store.Delete(ctx, key, storage.NoSuchETag); {
	case errors.Is(err, storage.ErrConflict):
		b.ok("conditional_delete", "Conditional deletes are honoured.")
	case err == nil, errors.Is(err, storage.ErrUnsupported):
		b.add("conditional_delete", Warning, "The store ignores or refuses the condition of a delete, so a lock file that changes hands as it is released can be removed wrongly.",
			"A run that loses its lock that way cannot overwrite the next run's state. To rule it out, lock with dynamodb_table.")
	default:
		b.unseen("conditional_delete", "s3:DeleteObject", err)
	}
}
