package paxos

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// A reader without the lock waits this long for a write in progress to reach its quorum.
const (
	maxAgreementWait    = time.Second
	firstAgreementPause = 25 * time.Millisecond
)

// survey is what the buckets held, and what that proves.
type survey struct {
	copies replica.Copies
	consensus.Verdict
	// underStock is set if the winner is a write by stock Terraform. It is the version that that follows.
	underStock *stamp.Document
}

func (e *Engine) surveyOf(replies []reach.Reply[replica.Copy]) *survey {
	return judge(e.set.CopiesOf(replies))
}

func judge(copies replica.Copies) *survey {
	var answers []consensus.Copy
	for _, c := range copies {
		answers = append(answers, consensus.Copy{Bucket: c.Bucket.Name, Answered: c.Err == nil, Doc: c.Doc})
	}
	return &survey{copies: copies, Verdict: consensus.Judge(answers)}
}

func (s *survey) primary() replica.Copy { return s.copies[0] }

// winner returns the copy that holds the newest version. If there is none, it
// is the primary's, with no document.
func (s *survey) winner() replica.Copy {
	c := s.copies[max(s.From, 0)]
	c.Doc = s.Winner
	return c
}

// complete reports whether every bucket answered.
func (s *survey) complete() bool { return !slices.Contains(s.Standings, "") }

// twoSided reports whether a fork has a usable state on its other side too. Neither is then the current one.
func (s *survey) twoSided() bool {
	return slices.ContainsFunc(s.copies, func(c replica.Copy) bool { return s.Standings[c.Bucket.Index] == consensus.Forked && c.Doc.Usable() })
}

// living reports whether any bucket holds a state that is not deleted.
func (s *survey) living() bool { return s.copies.FirstLive() >= 0 }

// quickSurvey returns once a majority agrees. A replica's answer could then only
// show a write that is not committed, so it is waited for only by a writer, who
// wants to catch that replica up.
//
// Stock Terraform writes only the primary, so that is where a fork shows, and a
// writer gives it a whole timeout. Of two buckets either may be the newer, after a failover.
// Beside a tombstone, any bucket may have the workspace's next life.
func (e *Engine) quickSurvey(ctx context.Context, writer bool) *survey {
	return e.survey(ctx, func(b *replica.Bucket, s *survey) reach.Wait {
		settled := s.Agreed && s.Winner.Replication() != nil && s.Change == consensus.Same
		switch {
		case e.set.Group.IsPair() || s.Rule.Group().IsPair() || (b.IsPrimary() && writer) || s.Winner.Deleted():
			return reach.Timeout
		case b.IsPrimary() || writer || !settled:
			return reach.Grace
		}
		return reach.NoWait
	})
}

// thoroughSurvey gives every bucket that is up a whole timeout.
func (e *Engine) thoroughSurvey(ctx context.Context) *survey {
	return e.survey(ctx, func(*replica.Bucket, *survey) reach.Wait { return reach.Timeout })
}

// survey asks the buckets, and asks again if the primary seems to have lost its
// copy. A deletion between the replicas' answers and the primary's looks the same,
// and filling the primary would then bring the state back.
func (e *Engine) survey(ctx context.Context, wait func(*replica.Bucket, *survey) reach.Wait) *survey {
	s := e.askBuckets(ctx, wait)
	if s.Standings[0] == consensus.Empty && s.Winner.Live() != nil {
		return e.askBuckets(ctx, wait)
	}
	return s
}

// askBuckets asks every bucket. Once the answers show the current version, it waits
// for each of the other buckets as wait says.
func (e *Engine) askBuckets(ctx context.Context, wait func(*replica.Bucket, *survey) reach.Wait) *survey {
	type replies = []reach.Reply[replica.Copy]
	copies := e.set.CopiesOf(reach.Round[replica.Copy]{
		Policy:  e.set.Policy,
		Members: e.set.Members(),
		Call:    func(i int) (replica.Copy, error) { return e.key.Fetch(ctx, e.set.Buckets[i]) },
		Enough: func(answers replies) bool {
			s := e.surveyOf(answers)
			// The replica of two can serve a read alone, though with a doubt.
			replicaStandsIn := s.Winner != nil && s.Rule.Group().IsPair()
			if reach.Heard(answers, e.set.Down) {
				return s.Verified || replicaStandsIn
			}
			return s.Verified && s.Change != consensus.Different
		},
		Wait:         func(i int, answers replies) reach.Wait { return wait(e.set.Buckets[i], e.surveyOf(answers)) },
		CarriesState: true,
	}.Run())
	copies.ShareContent()
	return judge(copies)
}

// agreedSurvey looks again where a write in progress could explain what it saw.
func (e *Engine) agreedSurvey(ctx context.Context, writer bool) (*survey, error) {
	s := e.quickSurvey(ctx, writer)
	if s.Forked() {
		s = e.thoroughSurvey(ctx)
	}
	if e.lock.Held() {
		return s, nil // no other run is at work
	}
	deadline := time.Now().Add(min(e.set.Config.ConsistencyTimeout, maxAgreementWait))
	for pause := firstAgreementPause; s.Verified && !s.Forked() && !e.committed(s) && time.Now().Before(deadline); pause *= 2 {
		if err := reach.Sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return nil, err
		}
		s = e.quickSurvey(ctx, writer)
	}
	return s, nil
}

// committed reports whether no later read can return an older version than the winner.
func (e *Engine) committed(s *survey) bool {
	switch {
	case s.Agreed:
		return true
	case s.Winner.Deleted() && s.complete() && !s.living():
		return true // the other tombstones are already removed
	}
	// After a failover only the replica of two has the winner. Readers wait for both
	// buckets, so they all see it. A run under the lock must bring it home first.
	primary := s.primary().Doc.Replication()
	return e.set.Group.IsPair() && primary != nil && primary.Accepted.Epoch < s.Epoch && !e.lock.Held()
}

// failingOver reports whether the replica of two decides alone.
func (e *Engine) failingOver(s *survey) bool {
	return e.set.Group.IsPair() && e.set.Standby != nil && reach.Unreachable(s.primary().Err) && s.copies[1].Err == nil
}

// checkRefusals fails for a refusal from a bucket that the state has never been
// kept in, or that no quorum can do without. That is a mistake in the
// configuration, where any other refusal is only a bucket less.
func (e *Engine) checkRefusals(s *survey) error {
	for _, c := range s.copies {
		if !reach.Refused(c.Err) {
			continue
		}
		if r := cmp.Or(s.underStock, s.Winner).Replication(); r == nil || !slices.Contains(r.Buckets, c.Bucket.Name) || !s.Verified {
			if c.Bucket.IsPrimary() {
				return c.Err
			}
			return e.key.Problems.ReplicaRefused(c.Bucket.Name, c.Err)
		}
	}
	e.key.ReportRefusals(s.copies)
	return nil
}
