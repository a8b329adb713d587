package single

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/engine"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// PlanRepair implements engine.Observation. The repair writes the kept state to
// the home bucket, and closes the digest on it.
func (o *observation) PlanRepair(keep *replica.Bucket) (*engine.RepairPlan, error) {
	key, home := o.engine.key, o.home()
	if home.Err != nil {
		return nil, key.Problems.HomeFailed(home.Err)
	}
	if views := o.look.views; len(views) > 0 && views[o.engine.tableHome.Index].Err != nil {
		return nil, views[o.engine.tableHome.Index].Err
	}
	kept, err := o.chooseKept(keep)
	if err = cmp.Or(err, key.Usable(kept), key.Replaceable(kept, home)); err != nil {
		return nil, err
	}
	s := o.newSession(kept)
	if s.base == nil {
		return o.planForgetting(s, keep)
	}

	plan := &engine.RepairPlan{Kept: s.base, Digest: s.view, Apply: s.Overwrite}
	if stored := s.base.Replication(); stored != nil {
		decidesAlone := consensus.RuleOf(stored).Met(func(bucket string) bool { return bucket == kept.Bucket.Name })
		if keep == nil && !decidesAlone {
			return nil, key.Problems.NoQuorumOfOldList(stored.Buckets, kept.Bucket.Name)
		}
		plan.Steps = append(plan.Steps, problem.StepStopReplicating(stored.Buckets, home.Bucket.Name))
	}
	if !stamp.Identical(kept.Doc, home.Doc) {
		plan.Steps = append(plan.Steps, problem.StepCopy(kept.Facts(), home.Facts()))
	}
	if s.view != nil && (!s.view.Settled(s.base) || !o.look.newest.Accepts(s.base)) {
		plan.Steps = append(plan.Steps, problem.StepsToMoveDigest(o.look.newest.Facts(), s.base)...)
	}
	return plan, nil
}

// chooseKept needs the operator's word wherever a newer state could be lost.
func (o *observation) chooseKept(keep *replica.Bucket) (replica.Copy, error) {
	if keep != nil {
		return o.look.copies[keep.Index], o.look.copies[keep.Index].Err
	}
	if o.mismatch == nil {
		return o.current, o.missing
	}
	// With one bucket, a state that is no older than the digest was written without the table.
	doc := o.current.Doc.Live()
	if o.engine.set.Group.Alone() && doc != nil && (doc.Flaw != nil || doc.Serial >= o.look.newest.Facts().Serial) {
		return o.current, nil
	}
	return o.current, o.mismatch
}

// planForgetting deals with a digest whose state is gone.
func (o *observation) planForgetting(s *session, keep *replica.Bucket) (*engine.RepairPlan, error) {
	if keep != nil && o.look.copies.FirstLive() >= 0 {
		return nil, s.key.Problems.NothingToKeep(o.look.copies[keep.Index].Facts())
	}
	if s.view == nil || (!s.view.Main.Exists() && !s.view.Legacy.Exists()) {
		return new(engine.RepairPlan), nil
	}
	if item, _ := s.view.Ruling(); item.AwaitsCreation() {
		return new(engine.RepairPlan), nil // it accepts that there is no state, so it is in nobody's way
	}
	remove := func(ctx context.Context, _ *stamp.Document, _ statemgr.Record) error { return s.view.Remove(ctx) }
	return &engine.RepairPlan{Steps: []string{problem.StepRemoveDigest(s.view.Facts())}, Apply: remove}, nil
}
