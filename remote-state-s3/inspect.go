package remotestate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// inspect gives each bucket its standing by the digest.
func (d *direct) inspect(ctx context.Context, st *Status) error {
	s := d.look(ctx)
	if err := d.answered(ctx, s); err != nil {
		return err
	}
	from, matched := d.current(s)
	current := live(s.objects[from.index].Value.doc)
	st.setCurrent(current)
	for i, reply := range s.objects {
		held, standing := live(reply.Value.doc), Mismatch
		switch {
		case !matched || held == nil || current == nil:
		case identical(held, current):
			standing = Current
		case held.Sum == current.Sum, held.Lineage == current.Lineage && held.Serial < current.Serial:
			standing = Behind
		}
		st.addBucket(d.sites[i], reply, standing)
		if matched && reply.Err == nil && standing != Current && (current != nil || (held != nil && !s.objects[from.index].Value.marker)) {
			st.problem("Bucket %q holds %s, and the current state is %s. If S3 replication does not catch it up, check its rules.", d.sites[i].name, describe(held), describe(current))
		}
	}
	for i, view := range s.views {
		d.addDigest(st, d.sites[i], view, current)
	}
	if r := current.Replication(); r != nil {
		st.problem("%v", d.listDiffers(r.Buckets))
	}
	if current == nil {
		st.noteDeletion(d.State, s.objects[0].Value)
	}
	return nil
}

// anyReadable reports whether there is a copy that a repair could keep.
func (s *survey) anyReadable() bool {
	return slices.ContainsFunc(s.objects, func(r reach.Reply[object]) bool { return live(r.Value.doc) != nil && r.Value.doc.Flaw == nil })
}

// inspect gives each bucket its standing by the stamps.
func (q *quorum) inspect(ctx context.Context, st *Status) error {
	views := make(chan reach.Reply[*digest.View], 1)
	if q.hasTable() {
		go func() {
			view, err := q.place(q.sites[0]).Read(ctx)
			views <- reach.Reply[*digest.View]{Value: view, Err: err}
		}()
	}
	s := q.judge(reach.Ask(len(q.sites), func(i int) (object, error) { return q.fetch(ctx, q.sites[i]) }, nil))
	if firstAnswer(s.objects) < 0 {
		return errors.Join(fmt.Errorf("state %q could not be read from any bucket", q.key), failures(q.cluster, s.objects))
	}
	st.setCurrent(s.Winner)
	for i, reply := range s.objects {
		st.addBucket(q.sites[i], reply, Standing(s.Standings[i]))
		switch standing := s.Standings[i]; {
		case !s.anyReadable():
		case standing == consensus.Forked:
			st.problem("The state has forked. Choose the bucket to keep, and run: terraform state repair -keep=BUCKET")
		case standing != "" && standing != consensus.Current && st.Content != nil && !s.Forked():
			st.problem("Bucket %q lacks the current state. The next apply catches it up, and so does: terraform state repair", q.sites[i].name)
		}
	}
	if q.hasTable() {
		if view := <-views; view.Err != nil || s.objects[0].Err == nil {
			q.addDigest(st, q.sites[0], view, s.objects[0].Value.doc)
		}
	}
	switch {
	case s.Change == consensus.Different:
		st.problem("%v", q.listDiffers(s.Rule.Buckets))
	case !s.Verified:
		st.problem("Too few buckets answered to tell which state is current.")
	case s.Winner == nil:
		st.noteDeletion(q.State, s.objects[0].Value)
	}
	return nil
}
