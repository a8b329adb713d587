package remotestate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Repair is a plan to bring a state's copies, digest and record into order.
type Repair struct {
	// Steps says what Apply will do. It is empty if there is nothing to do.
	Steps []string
	// Content is the state that will prevail, or nil. Only its first lines have
	// been checked.
	Content []byte

	state   *State
	actions []func(context.Context) error
}

// PlanRepair works out a repair, and writes nothing. keep, if not empty, names
// the bucket whose state is to prevail. The caller holds the lock.
func (s *State) PlanRepair(ctx context.Context, keep string) (*Repair, error) {
	var kept *site
	if i := slices.Index(s.bucketNames(), keep); i >= 0 {
		kept = s.sites[i]
	} else if keep != "" {
		return nil, fmt.Errorf("-keep names bucket %q, which is not one of this configuration's buckets %q. Nothing was changed", keep, s.bucketNames())
	}
	if err := s.lockVerified(ctx); err != nil {
		return nil, err
	}
	s.hasRead, s.fenced = false, false
	return s.engine.planRepair(ctx, kept)
}

// Apply carries the plan out. It fails, and loses nothing, if the state has
// been written since.
func (r *Repair) Apply(ctx context.Context) error {
	for _, action := range r.actions {
		if err := r.state.Lost(); err != nil {
			return err
		}
		if err := action(ctx); err != nil {
			return r.state.noteLoss(err)
		}
	}
	return nil
}

func (r *Repair) step(format string, args ...any) {
	r.Steps = append(r.Steps, fmt.Sprintf(format, args...))
}

// then runs action, provided that any step so far calls for it.
func (r *Repair) then(action func(context.Context) error) {
	if len(r.Steps) > 0 {
		r.actions = append(r.actions, action)
	}
}

// clearRecord adds the steps of a write that carries no record.
func (r *Repair) clearRecord(doc *stamp.Document) {
	if doc.Stamp == nil || doc.Stamp.Clean() {
		return
	}
	if doc.Stamp.Open {
		r.step("Mark the interrupted run as finished.")
	}
	for _, op := range doc.Stamp.Doubtful() {
		r.step("Forget the interrupted %s of %s.", text.Plain(string(op.Action)), text.Plain(op.Address))
	}
	if doc.Stamp.Omitted > 0 {
		r.step("Forget %d more interrupted operations, whose addresses are not on record.", doc.Stamp.Omitted)
	}
}

// retire ends the roll-out of lock_id_prefix, after the other actions.
func (r *Repair) retire(view *digest.View) {
	if view == nil || !view.Legacy.Exists() {
		return
	}
	r.step("Remove the bucket-named digest %q. Pipelines without lock_id_prefix will no longer be locked out, so all of them must have it.", view.LegacyID)
	r.then(func(ctx context.Context) error {
		fresh, err := view.Read(ctx)
		if err != nil {
			return err
		}
		return fresh.Retire(ctx)
	})
}

// allReplaceable refuses, before the operator is asked, what a write would refuse after.
func (s *State) allReplaceable(objects []reach.Reply[object]) error {
	for i, reply := range objects {
		if err := s.replaceable(s.sites[i], reply.Value); err != nil {
			return err
		}
	}
	return nil
}

func (s *State) nothingToKeep(at *site, obj object) error {
	return fmt.Errorf("bucket %q holds %s under the key %q, so there is nothing to keep. Nothing was changed.\n%s", at.name, describe(obj.doc), s.key, wayBack)
}

func (d *direct) planRepair(ctx context.Context, keep *site) (*Repair, error) {
	s := d.look(ctx)
	if err := d.answered(ctx, s); err != nil {
		return nil, err
	}
	if err := s.objects[d.home.index].Err; err != nil {
		return nil, fmt.Errorf("%w\n%s", d.home.explain(err), d.duringOutage())
	}
	if d.hasTable() && s.views[d.tableHome.index].Err != nil {
		return nil, s.views[d.tableHome.index].Err
	}
	from, err := d.chooseKept(s, keep)
	if err != nil {
		return nil, err
	}
	obj := s.objects[from.index].Value
	if _, err := d.version(from, obj); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.replaceable(from, obj), d.replaceable(d.home, s.objects[d.home.index].Value)); err != nil {
		return nil, err
	}
	d.settle(s, live(obj.doc))
	d.overrule = true
	r, base, view := &Repair{state: d.State}, d.base, d.view
	if base == nil {
		return d.planForgetting(r, s, keep)
	}
	r.Content = base.Content

	if stored := base.Replication(); stored != nil {
		if keep == nil && !consensus.RuleOf(stored).Met(func(bucket string) bool { return bucket == from.name }) {
			return nil, d.noOldQuorum(stored.Buckets, from)
		}
		r.step("Stop replicating to %q. The copies in the other buckets stay, and are no longer kept up.", stored.Buckets)
	}
	if from != d.home && !identical(base, d.over.doc) {
		r.step("Copy %s from bucket %q to %q, which holds %s.", describe(base), from.name, d.home.name, describe(d.over.doc))
	}
	if view != nil && (!view.Settled(base) || !s.ruling.Accepts(base)) {
		item, id := s.ruling.Ruling()
		r.step("Set the digest %q, which names %s, to %s.", id, item, describe(base))
		if item.Serial > base.Serial {
			r.step("Accept the loss of everything after serial %d, up to serial %d.", base.Serial, item.Serial)
		}
	}
	r.clearRecord(base)
	r.then(func(ctx context.Context) error { return d.write(ctx, base, statemgr.Record{}) })
	r.retire(view)
	return r, nil
}

// chooseKept needs the operator's word wherever a newer state could be lost.
func (d *direct) chooseKept(s *sight, keep *site) (*site, error) {
	if keep != nil {
		return keep, keep.explain(s.objects[keep.index].Err)
	}
	from, matched := d.current(s)
	if !s.vouched() {
		_, err := d.readUnvouched(s)
		return from, err
	}
	item, _ := s.ruling.Ruling()
	doc := live(s.objects[from.index].Value.doc)
	if !matched && (doc == nil || len(d.sites) > 1 || (doc.Flaw == nil && doc.Serial < item.Serial)) {
		return nil, d.mismatch(s, s.ruling)
	}
	return from, nil
}

// planForgetting deals with a digest whose state is gone.
func (d *direct) planForgetting(r *Repair, s *sight, keep *site) (*Repair, error) {
	for _, reply := range s.objects {
		if keep != nil && live(reply.Value.doc) != nil {
			return nil, d.nothingToKeep(keep, s.objects[keep.index].Value)
		}
	}
	if view := d.view; view != nil && (view.Main.Exists() || view.Legacy.Exists()) {
		item, id := view.Ruling()
		if item.AwaitsCreation() {
			return r, nil // it accepts that there is no state, so it is in nobody's way
		}
		r.step("Remove the digest %q, which names %s. There is no state, so the next apply creates everything anew.", id, item)
		r.then(view.Remove)
	}
	return r, nil
}

func (s *State) noOldQuorum(stored []string, from *site) error {
	return fmt.Errorf("state %q is replicated to the buckets %q, and too few of them are in this configuration to show which version is current. Nothing was changed.\n"+
		"Change one bucket at a time, or accept what one bucket holds with: terraform state repair -keep=%s", s.key, stored, text.Word(from.name))
}

func (q *quorum) planRepair(ctx context.Context, keep *site) (*Repair, error) {
	digestRead := q.readDigest(ctx)
	s := q.survey(ctx, true)
	if err := q.answered(ctx, s); err != nil {
		return nil, err
	}
	if err := q.allReplaceable(s.objects); err != nil {
		return nil, err
	}
	view := digestRead()
	t, r, kept := q.newTerm(s, nil), &Repair{state: q.State}, s.Winner
	q.term, t.repairing = t, true
	if keep != nil {
		reply := s.objects[keep.index]
		if reply.Err != nil {
			return nil, keep.explain(reply.Err)
		}
		if kept = live(reply.Value.doc); kept == nil || kept.Flaw != nil {
			return nil, q.nothingToKeep(keep, reply.Value)
		}
	}
	overrule := keep != nil && (s.Forked() || !s.Verified || s.Standings[keep.index] != consensus.Current)
	if overrule {
		r.step("Keep %s from bucket %q.", describe(kept), keep.name)
		r.then(func(ctx context.Context) error { return t.overrule(ctx, kept, kept) })
	} else if err := q.repairable(s); err != nil || live(kept) == nil {
		return r, err
	}
	r.Content = kept.Content

	if s.Change == consensus.Different && !overrule {
		t.adoptList()
	}
	if t.rule.Previous != nil || (overrule && s.Change != consensus.Same) {
		r.step("Adopt the bucket list %q in place of %q.", q.bucketNames(), s.Rule.Buckets)
	}
	for i, reply := range s.objects {
		switch at, held := q.sites[i], reply.Value.doc; {
		case reply.Err != nil || (!overrule && !t.member(at)):
		case live(held) != nil && !consensus.Covers(kept, held):
			r.step("Copy %s in bucket %q aside to %q, and replace it. %s", describe(held), at.name, q.asideKey(held), q.onlyIn(held, kept))
		case consensus.Relate(held, kept) != consensus.Current || held.Replication() == nil || reply.Value.copied:
			r.step("Bring bucket %q, which holds %s, up to date with %s.", at.name, describe(held), describe(kept))
		}
	}
	if s.staleDigest(view) {
		r.step("Set the digest %q to %s.", view.ID, describe(kept))
	}
	r.clearRecord(kept)
	r.then(func(ctx context.Context) error { return q.write(ctx, kept, statemgr.Record{}) })
	r.retire(view)
	return r, nil
}

// repairable says why a repair needs -keep or more buckets, if so.
func (q *quorum) repairable(s *survey) error {
	switch {
	case s.Forked():
		return q.forkError(s)
	case s.Change == consensus.Different && !s.complete():
		return fmt.Errorf("%w: every bucket must answer before state %q adopts a changed list:\n%w", ErrNoQuorum, q.key, failures(q.cluster, s.objects))
	case s.Change == consensus.Different && !s.Verified:
		return q.noOldQuorum(s.Rule.Buckets, q.sites[s.From])
	case !s.Verified && (s.Winner == nil || !q.failingOver(s)):
		return q.tooFew(s)
	case s.Winner == nil:
		return nil
	}
	_, err := q.version(q.sites[s.From], s.objects[s.From].Value)
	return err
}
