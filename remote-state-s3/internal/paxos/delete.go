package paxos

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// tombstoneHistory keeps a tombstone within its fixed size.
const tombstoneHistory = 16

// Delete implements engine.Session. It commits a tombstone, and then removes the
// primary's, since stock Terraform takes any object there for a workspace.
//
// The replicas keep theirs for good. Those refuse a write from before the
// deletion, however late it comes, and outrank one that lands in the primary.
func (t *term) Delete(ctx context.Context) error {
	if t.latest == nil {
		return nil
	}
	if err := t.commit(ctx, proposal{content: tombstone(t.latest), last: true, deleted: true}); err != nil {
		return err
	}
	// The primary may forget the deletion only if every other bucket knows of it.
	if !t.everywhere {
		t.key.Set.Warn(t.key.Problems.TombstonesKept())
		return nil
	}
	if err := t.acceptors[0].erase(ctx); err != nil && !errors.Is(err, problem.ErrOvertaken) {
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
