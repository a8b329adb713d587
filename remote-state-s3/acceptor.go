package remotestate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// acceptor is one term's dealings with one bucket. A bucket cannot run code, so
// the writer applies the acceptor's rules to what it last saw there, and a
// conditional write makes that atomic.
type acceptor struct {
	term *term
	site *site
	// newest is the term's latest request. Older ones that are still waiting for
	// their turn at a slow bucket are dropped.
	newest atomic.Uint64

	// The fields below belong to whoever has the turn.
	turn  reach.Turn
	held  object
	known bool
	// view is the digest, which only the primary has; announced says that it is open.
	view      *digest.View
	announced bool
}

func newAcceptor(t *term, at *site, surveyed reach.Reply[object]) *acceptor {
	return &acceptor{term: t, site: at, turn: reach.NewTurn(), held: surveyed.Value, known: surveyed.Err == nil}
}

// claim raises the bucket's promise, and leaves what it has accepted as it is.
func (a *acceptor) claim(ctx context.Context, seq uint64, run statemgr.Record, exact bool) error {
	t, base := a.term, a.term.survey.Winner
	return a.propose(ctx, seq, exact, func(held *stamp.Document) (*stamp.Document, error) {
		if !consensus.MayClaim(held, t.origin, t.number) && !held.By(t.writer) {
			return nil, a.outbid()
		}
		if consensus.Outdates(held, base) {
			return nil, t.overtaken(a.site, a.held)
		}
		content, record := base, run
		switch standing := consensus.Relate(held, base); {
		case standing == consensus.Forked:
			return nil, a.forked()
		case standing != consensus.Current && held.Replication() != nil && held.Replication().Origin == t.origin:
			content, record = held, held.Stamp.Record
		}
		replication := *content.Replication()
		replication.Promised = t.number
		return content.Stamped(stamp.Stamp{Writer: t.writer, Seq: seq, Record: record, Replication: &replication}), nil
	}, nil)
}

// write has the bucket accept doc.
func (a *acceptor) write(ctx context.Context, doc *stamp.Document, last, exact bool) error {
	t := a.term
	return a.propose(ctx, doc.Stamp.Seq, exact, func(held *stamp.Document) (*stamp.Document, error) {
		if !consensus.MayAccept(held, t.origin, t.number) {
			return nil, a.outbid()
		}
		// A repair makes no claim, so its term can equal this one.
		if consensus.Outdates(held, doc) {
			return nil, t.overtaken(a.site, a.held)
		}
		switch consensus.Relate(held, doc) {
		case consensus.Forked:
			return nil, a.forked()
		case consensus.Superseded:
			return doc, t.setAside(ctx, a.site, held, doc)
		}
		return doc, nil
	}, func() {
		if a.announced && last {
			a.announced = false
			t.recordDigest(ctx, a.view, a.site, doc, true)
		}
	})
}

// propose replaces what the bucket holds by what decide makes of it. Unless
// exact, it decides again if somebody else's write gets in between.
func (a *acceptor) propose(ctx context.Context, seq uint64, exact bool, decide func(held *stamp.Document) (*stamp.Document, error), stored func()) (err error) {
	if !a.turn.Take(ctx.Done()) {
		return context.Cause(ctx)
	}
	defer a.turn.Release()
	for attempt := 1; ; attempt++ {
		if a.newest.Load() != seq {
			return reach.ErrPending
		}
		if !a.known {
			if a.held, err = a.term.fetch(ctx, a.site); err != nil {
				return err
			}
			a.known = true
		}
		if err := a.term.replaceable(a.site, a.held); err != nil {
			return err
		}
		next, err := decide(a.held.doc)
		if err != nil {
			return err
		}
		a.openDigest(ctx, a.term.writer)
		now, err := a.term.swap(ctx, a.site, a.held, next)
		// A bucket whose copy has vanished has forgotten its promise, or the
		// workspace was deleted. Either way it is not this term's to fill.
		vanished := a.held.doc != nil && now.doc == nil
		if !vanished && (err == nil || !exact) {
			a.held = now
		}
		if err == nil && stored != nil {
			stored()
		}
		if !errors.Is(err, ErrOvertaken) || exact || vanished || attempt == swapAttempts {
			return err
		}
	}
}

// openDigest keeps the primary readable for clients that go by the table. The
// quorum decides what is current, so a failure stops nothing.
func (a *acceptor) openDigest(ctx context.Context, writer string) {
	if a.announced || a.site.index > 0 || a.site.table == nil || a.site.tableHealth.Down() {
		return
	}
	var err error
	if a.view == nil {
		a.view, err = a.term.place(a.site).ReadToWrite(ctx)
	}
	if err == nil {
		err = a.view.Open(ctx, a.held.doc, writer, true)
	}
	if a.announced = err == nil; err != nil && !unreachable(err) && !reach.Cancelled(err) {
		a.term.warn(a.term.key, "The digest could not be updated", fmt.Sprintf(
			"%v\n\nThis binary does not need it, but clients that go by the table cannot read state %q until an apply or `terraform state repair` mends it.", err, a.term.key))
	}
}

// erase removes the tombstone that the bucket was given.
func (a *acceptor) erase(ctx context.Context) error {
	if !a.turn.Take(ctx.Done()) {
		return context.Cause(ctx)
	}
	defer a.turn.Release()
	a.openDigest(ctx, "")
	err := a.term.erase(ctx, a.site, a.held)
	if err == nil && a.announced {
		a.term.removeDigest(ctx, a.view)
	}
	return err
}

func (a *acceptor) outbid() error {
	return fmt.Errorf("%w: a later run has claimed %s. It was left as it is", ErrOvertaken, a.term.where(a.site, a.held))
}

func (a *acceptor) forked() error {
	return fmt.Errorf("%w: %s holds %s, which this run's state does not descend from. It was left as it is.\n"+
		"Compare the buckets with `terraform state status`, and choose one with: terraform state repair -keep=%s",
		ErrOvertaken, a.term.where(a.site, a.held), describe(a.held.doc), text.Word(a.site.name))
}
