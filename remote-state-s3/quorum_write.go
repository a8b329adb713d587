package remotestate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

func (q *quorum) fence(ctx context.Context, empty *stamp.Document, run statemgr.Record) error {
	t := q.term
	base := live(t.latest)
	if base == nil {
		return t.commit(ctx, empty, run, proposal{})
	}
	if !t.begun && t.everywhere && !t.lagging() {
		// All hold this version already, so the claim alone both fences and records the
		// run. A bucket that did not answer may hold a later one, which only a write outranks.
		return t.begin(ctx, run)
	}
	return t.commit(ctx, base, run, proposal{})
}

func (q *quorum) write(ctx context.Context, content *stamp.Document, run statemgr.Record) error {
	return q.term.commit(ctx, content, run, proposal{last: !run.Open})
}

func (q *quorum) overwrite(ctx context.Context, content *stamp.Document, run statemgr.Record) error {
	if s := q.term.survey; s.Forked() || (s.Winner != nil && s.Winner.Flaw != nil) {
		if err := q.term.overrule(ctx, s.Winner, content); err != nil {
			return err
		}
	}
	return q.write(ctx, content, run)
}

func (q *quorum) setJunkAside(ctx context.Context, next *stamp.Document) error {
	s := q.term.survey
	return q.keepJunk(ctx, q.sites[max(s.From, 0)], s.Winner, next)
}

// overrule lets the term's writes replace whatever the survey found, on the
// operator's word. What kept does not descend from is set aside first. Anything
// written since the survey is still a fork, and stays.
func (t *term) overrule(ctx context.Context, kept, next *stamp.Document) error {
	s := t.survey
	t.adoptLater = false
	t.rule = consensus.Rule{Buckets: t.bucketNames(), Standby: t.rule.Standby}
	if !t.rule.Met(func(bucket string) bool { return s.objects[slices.Index(t.rule.Buckets, bucket)].Err == nil }) {
		return fmt.Errorf("%w to change state %q:\n%w\n%s", ErrNoQuorum, t.key, failures(t.cluster, s.objects), t.duringOutage())
	}
	var found []*stamp.Document
	for i, reply := range s.objects {
		if err := t.replaceable(t.sites[i], reply.Value); err != nil {
			return err
		}
		if reply.Value.doc != nil {
			found = append(found, reply.Value.doc)
		}
	}
	for i, reply := range s.objects {
		held := live(reply.Value.doc)
		if held == nil || len(held.Content) == 0 || (kept != nil && consensus.Covers(kept, held)) {
			continue
		}
		if err := t.setAside(ctx, t.sites[i], held, next); err != nil {
			return err
		}
	}
	t.epoch, t.history, t.begun = s.Epoch+1, consensus.Merge(found...), true
	return nil
}

func (q *quorum) remove(ctx context.Context) error {
	t := q.term
	if t.latest == nil {
		return nil
	}
	if err := t.commit(ctx, tombstone(t.latest), statemgr.Record{}, proposal{last: true, deleted: true}); err != nil {
		return err
	}
	// A bucket that missed the tombstone would bring the state back to life.
	if !t.everywhere {
		q.warn(q.key, "The deleted state leaves a marker", fmt.Sprintf(
			"State %q is deleted. Not every bucket could be told, so the others keep a small object under that key which says so. It holds no resources. To be rid of it, create and delete the workspace again when all buckets answer.", q.key))
		return nil
	}
	removals := reach.Ask(len(t.acceptors), func(i int) (struct{}, error) { return struct{}{}, t.acceptors[i].erase(ctx) }, nil)
	if err := failures(q.cluster, removals); err != nil && !errors.Is(err, ErrOvertaken) {
		q.warn(q.key, "The deleted state leaves a marker", fmt.Sprintf(
			"%v\n\nState %q is deleted. A small object that says so remains under that key, and does no harm.", err, q.key))
	}
	return nil
}

// tombstone returns a state with no resources, in which a client that knows no
// stamps finds nothing to act on. Its size is bounded, whatever last holds.
func tombstone(last *stamp.Document) *stamp.Document {
	lineage, _ := uuid.Parse(last.Lineage) // any other lineage becomes the nil UUID
	return stamp.New(fmt.Appendf(nil, "{\n  \"version\": 4,\n  \"serial\": %d,\n  \"lineage\": \"%s\",\n  \"outputs\": {},\n  \"resources\": []\n}\n", last.Serial+1, lineage))
}
