package remotestate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/engine"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// SyncPlan is what a sync would do about a Status. None of it loses anything.
type SyncPlan struct {
	// Steps is empty if there is nothing that a sync can do.
	Steps []string
	// Withheld, unless it is empty, says why the steps must not be taken now.
	Withheld string

	// writes: the state is stored again. Otherwise taking the lock is all.
	writes bool
}

// Due reports whether there are steps to take now.
func (p SyncPlan) Due() bool { return len(p.Steps) > 0 && p.Withheld == "" }

// planSync follows the rest of a status. hasLock says that some lock is configured.
func (s *State) planSync(st *Status, judged *engine.Judgement, r *recovery, hasLock bool) (plan SyncPlan) {
	current := judged.Current.Doc
	beyondSync := judged.Finding != nil && judged.Finding.Code != problem.StockWrite
	if judged.Obstacle != nil || beyondSync || r.unread != nil || !current.Usable() {
		return plan
	}
	if s.store.mode != ClientCopies && judged.Replaced.Err != nil {
		return plan
	}
	for i, c := range judged.Copies {
		standing := judged.Buckets[i].Standing
		// Under S3 replication, runs write one bucket and the rules see to the others.
		written := s.store.mode == ClientCopies || c.Bucket == judged.Replaced.Bucket
		switch {
		case c.Err != nil || !written || judged.Buckets[i].Finding == nil:
		case standing == consensus.Superseded || standing == engine.Mismatch && c.Doc.Live() != nil:
			plan.Steps = append(plan.Steps, problem.StepSetAsideAndCatchUp(c.Facts(), current))
		default:
			plan.Steps = append(plan.Steps, problem.StepCatchUp(c.Facts(), current))
		}
	}
	// The other regions' tables follow the one that is written.
	if i := slices.IndexFunc(st.Digests, func(d DigestStatus) bool {
		return (d.Standing == Open || d.Standing == Mismatch) && d.Region == judged.Digests[0].Bucket.Region
	}); i >= 0 {
		plan.Steps = append(plan.Steps, problem.StepSetDigest(st.Digests[i].LockID, current))
	}
	if r.folded {
		plan.Steps = append(plan.Steps, problem.StepTakeInJournal(r.doc.Serial))
	} else if r.mustSeal() {
		plan.Steps = append(plan.Steps, problem.StepRemoveJournal())
	}
	plan.writes = len(plan.Steps) > 0

	live, dead := st.sortLocks()
	for _, l := range dead {
		plan.Steps = append(plan.Steps, problem.StepRemoveLock(l.Where, l.Expired))
	}
	switch {
	case len(plan.Steps) == 0:
	case len(live) > 0:
		plan.Withheld = problem.SyncMeetsLock(live[0].Holder.Who)
	case r.record.Open && (!hasLock || r.record.Unlocked):
		plan.Withheld = problem.SyncWithoutLock()
	case judged.Copies[0].Err == nil && slices.ContainsFunc(judged.Digests, func(d engine.Digest) bool { return d.Bucket.IsPrimary() && d.Err != nil }):
		plan.Withheld = problem.SyncWithoutTable()
	}
	return plan
}

// otherList says that a state of an estate has other buckets than the rest, if so.
func (s *State) otherList(judged *engine.Judgement) *problem.Problem {
	r := judged.Current.Doc.Live().Replication()
	for _, c := range judged.Copies {
		r = cmp.Or(r, c.Doc.Live().Replication()) // stock Terraform drops the primary's stamp
	}
	if !s.store.inEstate || r == nil || consensus.CompareLists(r.Buckets, s.key.Set.Names()) == consensus.Same {
		return nil
	}
	return s.key.Set.Problems.FoundOtherList(r.Buckets)
}

// sortLocks tells the locks whose holder may be at work from those that the next holder would remove.
func (st *Status) sortLocks() (live, dead []LockStatus) {
	for _, l := range st.Locks {
		switch {
		case st.isDead(l):
			dead = append(dead, l)
		case l.Error == "":
			live = append(live, l)
		}
	}
	return live, dead
}

// isDead reports whether l is a lease that has expired or blocks nothing.
func (st *Status) isDead(l LockStatus) bool {
	// A table does not date a lease. There it is as dead as its holder's lock files.
	files := slices.DeleteFunc(slices.Clone(st.Locks), func(f LockStatus) bool { return !f.isFile || f.Holder.ID != l.Holder.ID })
	renewed := slices.ContainsFunc(files, func(f LockStatus) bool { return f.Age <= f.TTL && !f.Leftover })
	return l.TTL > 0 && len(files) > 0 && !renewed
}

// TryLock is Lock, but does not wait to see whether a lease is renewed.
func (s *State) TryLock(ctx context.Context, info LockInfo) error { return s.lock(ctx, info, true) }

// Sync carries a plan out. The caller holds the lock, if any is configured. Sync reads the
// state again, and stores it with its record as it is, unless vet refuses its content.
func (s *State) Sync(ctx context.Context, plan SyncPlan, vet func(content []byte) error) error {
	if !plan.writes {
		return nil
	}
	s.ExpectApply()
	s.key.Set.Hush(s.key.Problems.StockWriteTopic()) // its cure is this sync
	version, err := s.Read(ctx)
	switch {
	case err != nil || version.Content == nil:
		return err
	case s.recovered.unread != nil:
		return s.recovered.unread
	case version.Unverified:
		return s.key.Problems.SyncUnverified()
	case s.otherList(s.judged) != nil:
		return s.otherList(s.judged)
	case version.Run.Open && (version.Run.Unlocked || !s.hold.Held()):
		return errors.New(problem.SyncWithoutLock())
	}
	if err := vet(version.Content); err != nil {
		return err
	}
	content := s.recovered.doc
	return s.change(ctx, version.Run, func(run statemgr.Record) error {
		if !run.Open {
			return s.session.Settle(ctx, content, run)
		}
		// The record stays that of an unfinished run, so that the next run hears of it, and of
		// whether its list is complete. But no journal goes on from it any more.
		run.Journal = ""
		err := s.session.Settle(ctx, content, run)
		if err == nil && s.log != nil {
			s.log.Close(ctx)
			s.resetJournal(&recovery{record: run})
		}
		return err
	})
}
