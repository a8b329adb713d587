package paxos

import (
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
)

// round is one request to every member of a term.
type round struct {
	seq  uint64
	send func(*acceptor, request) error
	// primaryFirst: the primary must take the request before any replica is asked.
	primaryFirst bool
	// last: the round waits for every bucket that is up, and not only for a majority.
	last bool
}

type votes = []reach.Reply[struct{}]

// round succeeds once a quorum has taken the request. Requests to the other
// buckets go on in the background.
func (t *term) round(r round) error {
	set := t.key.Set
	members := make([]bool, len(t.acceptors))
	for i, a := range t.acceptors {
		members[i] = t.member(a.bucket)
		a.newest.Store(r.seq)
	}
	if r.primaryFirst {
		if err := r.send(t.acceptors[0], request{seq: r.seq, last: r.last, onlyOverSurveyed: true}); err != nil {
			return t.roundError(votes{{Err: err}})
		}
	}

	ask := func(i int) (none struct{}, err error) {
		if members[i] && (i > 0 || !r.primaryFirst) {
			err = r.send(t.acceptors[i], request{seq: r.seq, last: r.last})
		}
		return none, err
	}
	won := func(replies votes) bool {
		return t.rule.Met(func(name string) bool {
			b := set.Named(name)
			return b != nil && members[b.Index] && replies[b.Index].Err == nil
		})
	}
	// The replica of two is no part of a quorum, but is all that a failover has.
	waitForAll := r.last || !t.rule.Group().ByMajority()
	replies := reach.Ask(len(t.acceptors), ask, func(replies votes) bool {
		return won(replies) && (!waitForAll || reach.Heard(replies, set.Down))
	})
	if !won(replies) {
		return t.roundError(replies)
	}

	t.everywhere = true
	for i, reply := range replies {
		t.everywhere = t.everywhere && members[i] && reply.Err == nil
		t.key.ReportRefusal(set.Buckets[i], reply.Err)
	}
	return nil
}

// roundError is of one kind only, since the kind decides what the user should do.
func (t *term) roundError(replies votes) error {
	err := replica.Failures(t.key.Set, replies)
	refused := slices.ContainsFunc(replies, func(r reach.Reply[struct{}]) bool { return r.Err != nil && !reach.Unreachable(r.Err) })
	switch {
	case errors.Is(err, problem.ErrOvertaken):
		return err
	case refused:
		return t.key.Problems.SaveRefused(err)
	}
	return t.key.Problems.TooFewToSave(err)
}
