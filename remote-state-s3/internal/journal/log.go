package journal

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
)

// Log is one run's journal. Open, Append and Close must not overlap each other.
type Log struct {
	// Run names the journal in the run's stamps.
	Run string

	key     *replica.Key
	view    *View
	found   Recovery
	buckets []string
	sites   []*site
	seq     uint64
	proof   proof
}

// NewLog makes no request. The log will replace what view has seen, and keep the
// entries of found until the first append. It needs a quorum of buckets.
func NewLog(view *View, found Recovery, buckets []string) *Log {
	l := &Log{Run: view.key.Set.Nonce(), key: view.key, view: view, found: found, buckets: buckets}
	for i, b := range l.key.Set.Buckets {
		l.sites = append(l.sites, &site{log: l, bucket: b, line: reach.Line{Turn: reach.NewTurn()}, held: view.copies[i].Value})
	}
	return l
}

// Open seals the journal against every earlier run, and precedes the fence. It fails with
// problem.ErrOvertaken if another run has written since the view. It can be repeated.
func (l *Log) Open(ctx context.Context) error {
	w, err := l.opening()
	if err != nil {
		return err
	}
	return l.round(ctx, reach.Grace, func(s *site) error { return s.open(ctx, w) })
}

func (l *Log) opening() (write, error) {
	w, err := l.next(l.found.carried())
	w.keeps = func(old *object, e Entry) bool {
		// Under other buckets, the one copy of an outvoted entry could be a quorum.
		revived := slices.Contains(l.found.outvoted, e.Run) && consensus.CompareLists(old.Buckets, l.buckets) != consensus.Same
		return !revived && !hasRun(w.object, e.Run) && !slices.Contains(l.found.Spent, e.Run)
	}
	return w, err
}

// Append makes one try to have a quorum take e. It must follow the fence.
func (l *Log) Append(ctx context.Context, e Entry) error {
	if len(e.Changes) > MaxChanges {
		return errTooLarge
	}
	e.Run, e.Record.Journal = l.Run, l.Run
	w, err := l.next(object{Entries: []Entry{e}})
	if err != nil {
		return err
	}
	// The replica of two is no part of a quorum, but is all that a failover has.
	wait := reach.Grace
	if l.key.Set.Group.ByMajority() {
		wait = reach.NoWait
	}
	err = l.Proving(func() error { return l.round(ctx, wait, func(s *site) error { return s.append(ctx, w) }) })
	trace.Printf("journal of state %q: serial %d on %d, %d bytes, stored: %t", l.key.Name, e.Serial, e.Base, len(w.body), err == nil)
	return err
}

// Close removes the journal once a finished state has taken it in. A copy that
// stays does no harm, since that state's stamp names it.
func (l *Log) Close(ctx context.Context) {
	empty, err := l.next(object{Closed: true})
	if err == nil {
		err = l.round(ctx, reach.Grace, func(s *site) error { return s.close(ctx, empty) })
	}
	if err != nil {
		trace.Printf("journal of state %q: not removed: %q", l.key.Name, err)
	}
}

// write is one version of the journal.
type write struct {
	object *object
	body   []byte
	// keeps, unless it is nil, picks the entries that stay in whichever bucket has them. They are
	// not copied to the others, where a stale one would come to look acknowledged.
	keeps func(old *object, e Entry) bool
}

// over returns w as it is stored in place of old, which may be nil.
func (w write) over(old *object) (write, error) {
	kept := func(e Entry) bool { return w.keeps != nil && w.keeps(old, e) }
	if !slices.ContainsFunc(old.entries(), kept) {
		return w, nil
	}
	o := *w.object
	o.Entries = slices.Clone(o.Entries)
	for _, e := range old.Entries {
		if kept(e) {
			o.Entries = append(o.Entries, e)
		}
	}
	body, err := o.encode()
	return write{object: &o, body: body}, err
}

// next makes o the log's next version.
func (l *Log) next(o object) (write, error) {
	l.seq++
	o.Format, o.Owner, o.Seq, o.Buckets = Format, l.Run, l.seq, l.buckets
	body, err := o.encode()
	return write{object: &o, body: body}, err
}

type votes = []reach.Reply[struct{}]

// round succeeds once a quorum has taken the request. A slow bucket goes on in the
// background, and gets only the newest of the requests that wait for it.
func (l *Log) round(ctx context.Context, wait reach.Wait, send func(*site) error) error {
	set := l.key.Set
	tickets := make([]reach.Ticket, len(l.sites))
	for i, s := range l.sites {
		tickets[i] = s.line.Join(ctx)
	}
	won := func(replies votes) bool {
		return met(set, l.buckets, func(i int) bool { return replies[i].Err == nil })
	}
	replies := reach.Round[struct{}]{
		Policy:  set.Policy,
		Members: set.Members(),
		Call: func(i int) (none struct{}, err error) {
			if slices.Contains(l.buckets, set.Buckets[i].Name) {
				err = tickets[i].Do(func() error { return send(l.sites[i]) })
			}
			return none, err
		},
		Enough: won,
		Wait:   func(int, votes) reach.Wait { return wait },
	}.Run()
	if won(replies) {
		return nil
	}
	// If the refusals alone prevent a quorum, it is no use waiting for the other buckets.
	refused := func(i int) bool { return reach.Refused(replies[i].Err) }
	hopeless := !met(set, l.buckets, func(i int) bool { return !refused(i) })
	var errs []error
	for i, reply := range replies {
		if refused(i) == hopeless {
			errs = append(errs, set.Buckets[i].Explain(reply.Err))
		}
	}
	return errors.Join(errs...)
}

// Proving runs a write that only the state's current writer can make: an append, or a
// write of the state. Its success proves that no later run had taken over when it began.
func (l *Log) Proving(write func() error) error {
	began := l.proof.now()
	err := write()
	if err == nil {
		l.proof.holdsAt(began)
	}
	return err
}

// proof is how lately the run is known to have been the state's writer. Its
// moments only order events, and are no times.
type proof struct {
	mu            sync.Mutex
	clock, proved uint64
}

func (p *proof) now() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clock++
	return p.clock
}

func (p *proof) holdsAt(moment uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.proved = max(p.proved, moment)
}

func (p *proof) after(moment uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.proved > moment
}
