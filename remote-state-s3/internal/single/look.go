package single

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
)

// look is the answers of every bucket and every region's table, asked at once.
type look struct {
	copies replica.Copies
	// views is empty without a table.
	views []reach.Reply[*digest.View]
	// newest is the view that counts, or nil if no table answered.
	newest *digest.View
}

// look fails unless a bucket answered. Only an outage lets a replica stand in
// for the home bucket.
func (e *Engine) look(ctx context.Context) (*look, error) {
	e.findHomes(ctx)
	l := new(look)
	background.All(func() { l.copies = e.askBuckets(ctx) }, func() { l.views = e.askTables(ctx) })

	var views []*digest.View
	for _, view := range l.views {
		views = append(views, view.Value)
	}
	l.newest = digest.Newest(views, e.tableHome.Index)

	if err := l.copies[e.home.Index].Err; err != nil && (!reach.Unreachable(err) || e.set.Group.Alone()) {
		return nil, err
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if l.copies.FirstAnswer() < 0 {
		return nil, e.key.Problems.NoBucketAnswered(l.copies.Failures())
	}
	e.key.ReportRefusals(l.copies)
	return l, nil
}

func (e *Engine) askBuckets(ctx context.Context) replica.Copies {
	fetch := func(i int) (replica.Copy, error) { return e.key.Fetch(ctx, e.set.Buckets[i]) }
	copies := e.set.CopiesOf(askAll(e.set.Policy, e.set.Members(), e.home.Index, fetch))
	copies.ShareContent()
	return copies
}

func (e *Engine) askTables(ctx context.Context) []reach.Reply[*digest.View] {
	if !e.set.HasTable() {
		return nil
	}
	var tables []reach.Member
	for _, b := range e.set.Buckets {
		tables = append(tables, reach.Member{Health: b.TableHealth, Down: b.TableHealth.Down})
	}
	read := func(i int) (*digest.View, error) { return e.key.Digest(e.set.Buckets[i]).Read(ctx) }
	return askAll(e.set.Policy, tables, e.tableHome.Index, read)
}

// askAll needs one answer, and to have heard from home. Any other member may have
// something newer, after a failover, so each gets one whole timeout.
func askAll[T any](policy patience.Policy, members []reach.Member, home int, call func(int) (T, error)) []reach.Reply[T] {
	return reach.Round[T]{
		Policy:  policy,
		Members: members,
		Call:    call,
		Enough: func(replies []reach.Reply[T]) bool {
			answered := slices.ContainsFunc(replies, func(r reach.Reply[T]) bool { return r.Err == nil })
			return answered && (!errors.Is(replies[home].Err, reach.ErrPending) || members[home].Down())
		},
		Wait:         func(int, []reach.Reply[T]) reach.Wait { return reach.Timeout },
		CarriesState: true,
	}.Run()
}

// tableErr says why no table answered, if one is configured and none did.
func (l *look) tableErr() error {
	if l.newest != nil {
		return nil
	}
	var errs []error
	for _, view := range l.views {
		errs = append(errs, view.Err)
	}
	return errors.Join(errs...)
}

// vouched reports whether a digest says anything about the state.
func (l *look) vouched() bool {
	if l.newest == nil {
		return false
	}
	item, _ := l.newest.Ruling()
	return item.Vouches()
}

// accepted returns the index of the newest copy that view accepts, or -1. Of
// equal copies it prefers the home bucket's.
func (l *look) accepted(view *digest.View, home int) int {
	item, _ := view.Ruling()
	best := -1
	for i, c := range l.copies {
		if c.Err != nil || !item.Accepts(c.Doc.Live()) {
			continue
		}
		if best < 0 {
			best = i
		} else if order := compare(item, c, l.copies[best]); order > 0 || (order == 0 && i == home) {
			best = i
		}
	}
	return best
}

// compare orders two copies that item accepts, from old to new. A bucket that
// has never had the key comes first: it shows no deletion.
func compare(item digest.Item, a, b replica.Copy) int {
	aNever, bNever := a.Doc == nil && !a.Marker, b.Doc == nil && !b.Marker
	switch {
	case aNever == bNever:
		return item.Compare(a.Doc.Live(), b.Doc.Live())
	case aNever:
		return -1
	}
	return 1
}
