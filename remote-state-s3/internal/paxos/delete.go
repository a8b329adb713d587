package paxos

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// tombstoneHistory keeps a tombstone within its fixed size.
const tombstoneHistory = 16

// Delete implements engine.Session. It commits a tombstone, and removes the
// objects if every bucket has taken that.
func (t *term) Delete(ctx context.Context) error {
	if t.latest == nil {
		return nil
	}
	if err := t.commit(ctx, proposal{content: tombstone(t.latest), last: true, deleted: true}); err != nil {
		return err
	}
	// A bucket that missed the tombstone would bring the state back to life.
	if !t.everywhere {
		t.key.Set.Warn(t.key.Problems.TombstonesKept())
		return nil
	}
	removals := reach.All(len(t.acceptors), func(i int) (struct{}, error) { return struct{}{}, t.acceptors[i].erase(ctx) })
	if err := replica.Failures(t.key.Set, removals); err != nil && !errors.Is(err, problem.ErrOvertaken) {
		t.key.Set.Warn(t.key.Problems.TombstoneNotRemoved(err))
	}
	return nil
}

// tombstone returns a state with no resources, in which a program that knows no
// stamps finds nothing to act on. Its size is bounded, whatever last holds.
func tombstone(last *stamp.Document) *stamp.Document {
	const format = "{\n  \"version\": 4,\n  \"serial\": %d,\n  \"lineage\": \"%s\",\n  \"outputs\": {},\n  \"resources\": []\n}\n"
	lineage, _ := uuid.Parse(last.Lineage) // any other lineage becomes the nil UUID
	return stamp.New(fmt.Appendf(nil, format, last.Serial+1, lineage))
}

// erase removes the tombstone that the bucket was given.
func (a *acceptor) erase(ctx context.Context) error {
	if !a.turn.Take(ctx.Done()) {
		return context.Cause(ctx)
	}
	defer a.turn.Release()
	a.openDigest(ctx, "")
	err := a.key.Erase(ctx, a.held)
	if err == nil && a.announced {
		a.key.RemoveDigest(ctx, a.view)
	}
	return err
}
