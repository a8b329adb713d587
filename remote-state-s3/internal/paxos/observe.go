package paxos

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/engine"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
)

// observation implements engine.Observation.
type observation struct {
	engine *Engine
	survey *survey
	// view is the digest, which is kept up for programs that read only the primary.
	// It is nil if the table was not asked, or gave viewErr.
	view    *digest.View
	viewErr error
}

// Observe implements engine.Engine.
func (e *Engine) Observe(ctx context.Context, purpose engine.Purpose) (engine.Observation, error) {
	o := &observation{engine: e}
	wantsDigest := e.set.HasTable()
	if purpose != engine.ToInspect {
		wantsDigest = purpose != engine.ToSalvage && e.lock.Held() && !e.skipTable()
	}
	var err error
	background.All(func() {
		switch purpose {
		case engine.ToRead, engine.ToWrite:
			o.survey, err = e.agreedSurvey(ctx, purpose == engine.ToWrite || e.lock.Held())
		default:
			o.survey = e.thoroughSurvey(ctx)
		}
		if err == nil && o.survey.Forked() {
			var outage error
			// An operator's command must get as far as showing or settling the fork.
			if o.survey, outage = e.adoptStockWrite(ctx, o.survey); purpose == engine.ToRead || purpose == engine.ToWrite {
				err = outage
			}
		}
	}, func() {
		if wantsDigest {
			o.view, o.viewErr = e.key.Digest(e.set.Primary()).Read(ctx)
		}
	})

	s := o.survey
	switch {
	case err != nil:
	case context.Cause(ctx) != nil:
		err = context.Cause(ctx)
	case purpose != engine.ToInspect:
		err = e.checkRefusals(s)
	case s.copies.FirstAnswer() < 0:
		err = e.key.Problems.NoBucketAnswered(s.copies.Failures())
	}
	if err != nil {
		return nil, err
	}
	trace.Printf("state %q: bucket %q won (standings: %q, verified: %t, agreed: %t)",
		e.key.Name, s.winner().Bucket.Name, s.Standings, s.Verified, s.Agreed)
	return o, nil
}

// Judgement implements engine.Observation.
func (o *observation) Judgement() *engine.Judgement {
	s := o.survey
	j := &engine.Judgement{
		Copies:        s.copies,
		Current:       s.winner(),
		Replaced:      s.winner(),
		Obstacle:      o.obstacle(),
		Provisional:   o.provisional(),
		Uncommitted:   !o.engine.committed(s) && !o.engine.failingOver(s),
		HighestSerial: s.copies.HighestSerial(),
		Deciders:      o.engine.set.Names(),
	}
	if o.engine.failingOver(s) {
		j.Deciders = []string{o.engine.set.Standby.Name}
	}
	if s.underStock != nil {
		j.Inherited = s.underStock.Record().Inherit(func(string) bool { return false })
	}
	for i, standing := range s.Standings {
		if standing == consensus.Current && s.twoSided() {
			standing = consensus.Forked
		}
		j.Buckets = append(j.Buckets, engine.BucketJudgement{Standing: standing, Finding: o.bucketFinding(s.copies[i], standing)})
	}
	if o.viewErr != nil || (o.view != nil && s.primary().Err == nil) {
		j.Digests = []engine.Digest{{Bucket: s.primary().Bucket, View: o.view, Err: o.viewErr, ShouldName: s.primary().Doc}}
	}
	switch {
	case s.Change == consensus.Different:
		j.Finding = o.engine.key.Problems.ListDiffers(s.Rule.Buckets)
	case !s.Verified:
		answered := func(c replica.Copy) bool { return c.Err == nil }
		j.Finding = o.engine.set.Problems.FoundTooFew(len(slices.DeleteFunc(slices.Clone(s.copies), answered)))
	case s.underStock != nil:
		j.Finding = o.engine.key.Problems.OnlyPrimaryHasStockWrite(s.primary().Facts())
	}
	return j
}

// provisional reports whether a write must hear from the primary first.
func (o *observation) provisional() bool {
	s := o.survey
	primary := s.primary()
	if primary.Err == nil || reach.Refused(primary.Err) {
		return false
	}
	hadItsTimeout := primary.Bucket.Health.Down() || primary.Bucket.Health.Missed(reach.Timeout)
	return !o.decidable() || s.Winner.Live() == nil || (errors.Is(primary.Err, reach.ErrPending) && !hadItsTimeout)
}

// obstacle says why the winner must not be read as the state, if so.
func (o *observation) obstacle() error {
	s := o.survey
	// Without a quorum, a read still goes on under another list of buckets, or
	// without the primary of two. It is then in doubt.
	withoutPrimaryOfTwo := s.Rule.Group().IsPair() && reach.Unreachable(s.primary().Err)
	degraded := s.Winner.Replication() != nil && (s.Change == consensus.Different || withoutPrimaryOfTwo)
	switch {
	case s.Forked():
		return o.fork()
	case !s.Verified && !degraded:
		return o.tooFew()
	}
	return o.engine.key.Usable(s.winner())
}

func (o *observation) bucketFinding(c replica.Copy, standing consensus.Standing) *problem.Problem {
	s := o.survey
	switch {
	case !slices.ContainsFunc(s.copies, func(c replica.Copy) bool { return c.Doc.Usable() }):
		return nil // there is nothing to catch up with, or to keep
	case standing == consensus.Forked:
		return problem.FoundFork()
	case c.Err == nil && standing != consensus.Current && s.Winner.Usable() && !s.Forked():
		return problem.FoundReplicaBehind(c.Bucket.Name)
	}
	return nil
}

func (o *observation) fork() error {
	s := o.survey
	var choices []string
	for i, c := range s.copies {
		if c.Doc != nil && c.Doc.Flaw == nil && (i == s.From || s.Standings[i] == consensus.Forked) {
			choices = append(choices, c.Bucket.Name)
		}
	}
	unvouched := s.Winner == nil && s.primary().Err != nil
	return o.engine.key.Problems.Fork(s.copies.Facts(), choices, unvouched)
}

func (o *observation) tooFew() error {
	s, shortfall := o.survey, problem.NoQuorumAnswered
	switch primary := s.primary(); {
	case primary.Err != nil && s.Winner == nil && slices.Contains(s.Standings, consensus.Empty):
		shortfall = problem.ReplicasUnseeded
	case primary.Err == nil && s.Winner.Replication() != nil && primary.Doc.Replication() == nil:
		shortfall = problem.PrimaryLostItsCopy
	}
	return o.engine.key.Problems.TooFewToRead(shortfall, s.copies.Failures())
}

// decidable reports whether an operator's command may go on from the survey.
func (o *observation) decidable() bool {
	return o.survey.Verified || (o.survey.Winner != nil && o.engine.failingOver(o.survey))
}

// staleDigest reports whether the digest fails to name the primary's copy.
func (o *observation) staleDigest() bool {
	primary := o.survey.primary().Doc
	return o.view != nil && primary != nil && !o.view.Settled(primary)
}

// Begin implements engine.Observation. If no quorum is known to hold the winner,
// a run under the lock commits it again before it relies on it.
func (o *observation) Begin(ctx context.Context) (engine.Start, error) {
	e, s := o.engine, o.survey
	staleDigest := o.staleDigest()
	t := e.newTerm(s, o.view)

	if s.underStock != nil {
		e.set.Warn(e.key.Problems.OnlyPrimaryHasStockWrite(s.primary().Facts()))
	}

	var doubt *problem.Problem
	switch {
	case s.Change == consensus.Different:
		doubt = e.key.Problems.DoubtOtherList(s.Rule.Buckets)
	case !s.Verified:
		doubt = e.key.Problems.DoubtWithoutPrimary(s.winner().Facts())
	case e.committed(s):
	case !e.lock.Held():
		doubt = e.key.Problems.DoubtUncommitted(s.winner().Bucket.Name, nil)
	default:
		if err := e.lock.Lost(); err != nil {
			return engine.Start{}, err // a claim would fence the successor out
		}
		err := t.commit(ctx, proposal{content: s.Winner, run: s.Winner.Record(), last: true, deleted: s.Winner.Deleted()})
		if errors.Is(err, problem.ErrOvertaken) || errors.Is(err, problem.ErrNoQuorum) || reach.Cancelled(err) || errors.Is(err, patience.ErrPassing) {
			return engine.Start{}, err
		}
		if err != nil { // as under a role that may only plan
			doubt = e.key.Problems.DoubtUncommitted(s.winner().Bucket.Name, err)
			t = e.newTerm(s, nil)
		}
	}

	start := engine.Start{Session: t, Stale: t.lagging() || staleDigest}
	if doubt != nil {
		start.Doubts = append(start.Doubts, doubt)
	}
	return start, nil
}

// BeginSalvage implements engine.Observation.
func (o *observation) BeginSalvage() (engine.Session, error) {
	e, s := o.engine, o.survey
	if err := e.key.Replaceable(s.copies...); err != nil {
		return nil, err
	}
	if s.Change == consensus.Different {
		return nil, e.key.Problems.ListDiffers(s.Rule.Buckets)
	}
	if !o.decidable() {
		return nil, o.tooFew()
	}
	return e.newTerm(s, nil), nil
}
