package remotestate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// tombstoneHistory keeps a tombstone within its fixed size.
const tombstoneHistory = 16

// term is one writer's turn at a replicated state: a claim, then writes.
type term struct {
	*quorum
	// survey is the read that the term is based on.
	survey    *survey
	acceptors []*acceptor

	// These do not change, and acceptors read them.
	writer, origin string
	number         uint64

	epoch, seq uint64
	history    []stamp.Ancestor
	// rule has the bucket lists that the term's writes are stamped with.
	rule consensus.Rule
	// adoptLater: the configured list follows once the move in progress is committed.
	adoptLater bool
	// repairing: the operator has asked to adopt the configuration as it is.
	repairing bool
	// begun: the term may write.
	begun bool
	// latest is the survey's winner, and then the last committed write.
	latest *stamp.Document
	// everywhere: every configured bucket has latest.
	everywhere bool
}

func (q *quorum) newTerm(s *survey, view *digest.View) *term {
	t := &term{
		quorum: q, survey: s, latest: s.Winner, writer: q.nonce(), number: s.Term, epoch: s.Epoch,
		rule: s.Rule, everywhere: s.Everywhere(),
	}
	t.origin = t.writer
	if s.Winner != nil {
		t.history = consensus.History(t.everywhere, s.Winner)
	}
	if r := s.Winner.Replication(); r != nil {
		t.origin = r.Origin
	}
	if s.Change == consensus.Grown && s.complete() {
		t.adoptList()
	}
	if q.failingOver(s) {
		t.epoch, t.rule.Standby = t.epoch+1, q.sites[1].name
	}
	for i, reply := range s.objects {
		t.acceptors = append(t.acceptors, newAcceptor(t, q.sites[i], reply))
	}
	t.acceptors[0].view = view
	return t
}

// adoptList moves to the configured buckets. The first write needs a quorum of
// both lists, so that no writer who goes by either can miss it.
// An earlier move that was interrupted is committed first.
func (t *term) adoptList() {
	if t.adoptLater = t.rule.Previous != nil; t.adoptLater {
		return
	}
	t.rule.Buckets, t.rule.Previous = t.bucketNames(), t.rule.Buckets
}

// lagging reports whether a write would bring some bucket up to date.
func (t *term) lagging() bool {
	if t.begun {
		return false
	}
	if t.latest.Replication() == nil || t.rule.Previous != nil {
		return true
	}
	for i, standing := range t.survey.Standings {
		if standing != "" && standing != consensus.Current && t.member(t.sites[i]) {
			return true
		}
	}
	return false
}

func (t *term) member(at *site) bool {
	return t.adoptLater || slices.Contains(t.rule.Buckets, at.name) || slices.Contains(t.rule.Previous, at.name)
}

// check says why the state that was read may not be written, if so.
func (t *term) check() error {
	s := t.survey
	for i, reply := range s.objects {
		if err := t.replaceable(t.sites[i], reply.Value); err != nil {
			return err
		}
		if reply.Value.copied && !t.repairing {
			return fmt.Errorf("%s was put there by S3 replication. Nothing was changed.\n%s", t.where(t.sites[i], reply.Value), useServiceCopies)
		}
	}
	switch {
	case s.Change == consensus.Different && !t.repairing:
		return t.listDiffers(s.Rule.Buckets)
	case !s.Verified && t.rule.Standby == "":
		return fmt.Errorf("%w to change state %q:\n%w\n%s", ErrNoQuorum, t.key, failures(t.cluster, s.objects), t.duringOutage())
	}
	return nil
}

// begin claims the term. No older writer can commit after that, and a bucket
// that shows a later version than the one read refuses the claim.
func (t *term) begin(ctx context.Context, run statemgr.Record) error {
	if err := t.check(); err != nil {
		return err
	}
	t.seq++
	seq := t.seq
	claim := func(a *acceptor, exact bool) error { return a.claim(ctx, seq, run, exact) }
	// Without a living copy, a rival may be creating the state anew. It has to go
	// through the primary, so this term does too.
	if err := t.round(seq, claim, !t.survey.living(), false); err != nil {
		return err
	}
	t.begun = true
	if t.rule.Standby != "" {
		t.warn(t.key, "Failing over to the replica", fmt.Sprintf(
			"This run goes on from serial %d of state %q in bucket %q, written %s ago. If the primary has a newer state, the two will have forked when it returns, and `terraform state repair` settles that.",
			t.latest.Serial, t.key, t.rule.Standby, t.survey.objects[1].Value.age.Round(time.Second)))
	}
	return nil
}

// proposal says what kind of write is committed.
type proposal struct {
	// last: the run may exit next, so every bucket that is up is waited for.
	last    bool
	deleted bool
}

func (t *term) commit(ctx context.Context, content *stamp.Document, run statemgr.Record, p proposal) error {
	if live(t.latest) == nil && !p.deleted && !t.repairing && t.survey.objects[0].Err != nil {
		return fmt.Errorf("%w: state %q does not exist, and is not created while the primary is out: %w", ErrNoQuorum, t.key, t.sites[0].explain(t.survey.objects[0].Err))
	}
	// The first stamp needs no claim: the primary takes only one.
	first := !t.begun && t.latest.Replication() == nil
	var err error
	if first {
		err = t.check()
	} else if !t.begun {
		err = t.begin(ctx, t.latest.Stamp.Record)
	}
	if err != nil {
		return err
	}

	t.seq++
	replication := &stamp.Replication{
		Buckets: t.rule.Buckets, Previous: t.rule.Previous, Origin: t.origin, Promised: t.number, History: t.history, Deleted: p.deleted,
		Accepted: stamp.Version{Epoch: t.epoch, Term: t.number, Writer: t.writer, Seq: t.seq},
	}
	if p.deleted {
		replication.History = t.history[max(0, len(t.history)-tombstoneHistory):]
	}
	doc := content.Stamped(stamp.Stamp{Writer: t.writer, Seq: t.seq, Record: run, Replication: replication})
	write := func(a *acceptor, exact bool) error { return a.write(ctx, doc, p.last, exact) }
	if err := t.round(t.seq, write, first, p.last); err != nil {
		return err
	}
	t.begun, t.latest = true, doc
	if t.rule.Previous == nil {
		return nil
	}
	t.rule.Previous = nil
	if t.adoptLater {
		t.adoptList()
	}
	return t.commit(ctx, content, run, p)
}

// round sends one request to every member, and succeeds with a quorum.
func (t *term) round(seq uint64, send func(a *acceptor, exact bool) error, primaryFirst, waitForAll bool) error {
	members := make([]bool, len(t.acceptors))
	for i, a := range t.acceptors {
		members[i] = t.member(a.site)
		a.newest.Store(seq)
	}
	if primaryFirst {
		if err := send(t.acceptors[0], true); err != nil {
			return t.roundError([]reach.Reply[struct{}]{{Err: err}})
		}
	}
	met := func(replies []reach.Reply[struct{}]) bool {
		return t.rule.Met(func(bucket string) bool {
			i := slices.Index(t.bucketNames(), bucket)
			return i >= 0 && members[i] && replies[i].Err == nil
		})
	}
	replies := reach.Ask(len(t.acceptors), func(i int) (struct{}, error) {
		if !members[i] || (primaryFirst && i == 0) {
			return struct{}{}, nil
		}
		return struct{}{}, send(t.acceptors[i], false)
	}, func(replies []reach.Reply[struct{}]) bool {
		return met(replies) && ((!waitForAll && len(t.rule.Buckets) == 3) || reach.Heard(replies, t.down))
	})
	if !met(replies) {
		return t.roundError(replies)
	}
	t.everywhere = true
	for i, reply := range replies {
		t.everywhere = t.everywhere && members[i] && reply.Err == nil
		t.reportRefusal(t.sites[i], reply.Err)
	}
	return nil
}

// roundError is of one kind only, since the kind decides what the user should do.
func (t *term) roundError(replies []reach.Reply[struct{}]) error {
	err := failures(t.cluster, replies)
	switch {
	case errors.Is(err, ErrOvertaken):
		return err
	case !slices.ContainsFunc(replies, func(r reach.Reply[struct{}]) bool { return r.Err != nil && !unreachable(r.Err) }):
		return fmt.Errorf("%w to save state %q:\n%w\n%s", ErrNoQuorum, t.key, err, t.duringOutage())
	}
	return fmt.Errorf("state %q could not be saved to enough buckets:\n%w", t.key, err)
}
