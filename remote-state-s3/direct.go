package remotestate

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// direct writes one bucket. It serves a bucket alone, and buckets under S3
// replication, where the digest says which of them holds the current state.
type direct struct {
	*State
	// home and tableHome are where this run locks and writes.
	home, tableHome *site

	// sight is the last read, and base the state that it found or this run wrote.
	sight *sight
	base  *stamp.Document
	// over is what the home bucket holds, and view what the home table does.
	over object
	view *digest.View

	// writer is new each time that the digest is opened, which would otherwise
	// accept the earlier writes again.
	writer string
	seq    uint64
	// announced: the digest is open for this writer.
	announced bool
	// undigested: the table refused to open the digest, so only the last write tries again.
	undigested bool
	// overrule: the operator has chosen base, whatever the digest says.
	overrule bool
	probed   bool
}

// canDoWithoutDigest reports whether err only costs a check. With replicas the
// digest says which bucket is current, and an outage of the table will pass.
func (d *direct) canDoWithoutDigest(err error) bool { return len(d.sites) == 1 && digest.Refused(err) }

// findHomes moves the writer only on the operator's word, and only as far as
// the primary's region really is out.
func (d *direct) findHomes(ctx context.Context) {
	if d.home != nil {
		return
	}
	primary, standby := d.sites[0], d.standby()
	d.home, d.tableHome = primary, primary
	if standby == nil {
		return
	}
	replies := reach.Ask(2, func(i int) (_ struct{}, err error) {
		switch {
		case i == 0 && primary.bucketHealth.Down(), i == 1 && primary.tableHealth.Down():
			err = storage.ErrUnreachable
		case i == 0:
			_, err = primary.bucket.Get(ctx, d.key, storage.GetOptions{FirstBytes: 1})
		default:
			_, err = primary.table.Get(ctx, d.lockID())
		}
		return struct{}{}, err
	}, nil)
	if unreachable(replies[0].Err) {
		d.home = standby
	}
	if unreachable(replies[1].Err) {
		d.tableHome = standby
	}
}

func (d *direct) lockStages(ctx context.Context) []lock.Stage {
	d.findHomes(ctx)
	var stages []lock.Stage
	if d.opts.LockFile {
		// Beside a table, a lock file that replication copied excludes nobody more.
		stages = append(stages, lock.Stage{Members: []lock.Member{d.lockFile(d.home)}, IgnoreCopies: d.hasTable()})
	}
	return append(stages, d.tableStages(d.tableHome, false)...)
}

// sight is one look at every bucket and every region's table.
type sight struct {
	objects []reach.Reply[object]
	// views is empty without a table.
	views []reach.Reply[*digest.View]
	// ruling is the newest view, or nil if no table answered.
	ruling *digest.View
}

func (d *direct) look(ctx context.Context) *sight {
	d.findHomes(ctx)
	s := new(sight)
	tablesDone := make(chan struct{})
	go func() {
		defer close(tablesDone)
		if d.hasTable() {
			s.views = reach.Ask(len(d.sites), func(i int) (*digest.View, error) { return d.place(d.sites[i]).Read(ctx) },
				heardOne[*digest.View](func(i int) bool { return d.sites[i].tableHealth.Down() }))
		}
	}()
	s.objects = reach.Ask(len(d.sites), func(i int) (object, error) { return d.fetch(ctx, d.sites[i]) }, heardOne[object](d.down))
	shareContent(s.objects)
	<-tablesDone

	var views []*digest.View
	for _, view := range s.views {
		views = append(views, view.Value)
	}
	s.ruling = digest.Newest(views, d.tableHome.index)
	return s
}

// heardOne is content with the replies of all that are up, if one is an answer.
func heardOne[T any](down func(i int) bool) func([]reach.Reply[T]) bool {
	return func(replies []reach.Reply[T]) bool {
		return firstAnswer(replies) >= 0 && reach.Heard(replies, down)
	}
}

// tableErr says why no table answered, if one is configured and none did.
func (s *sight) tableErr() error {
	if s.ruling != nil {
		return nil
	}
	var errs []error
	for _, view := range s.views {
		errs = append(errs, view.Err)
	}
	return errors.Join(errs...)
}

// vouched reports whether a digest says anything about the state.
func (s *sight) vouched() bool {
	if s.ruling == nil {
		return false
	}
	item, _ := s.ruling.Ruling()
	return item.Vouches()
}

// accepted returns the index of the newest object that view accepts, or -1.
func (s *sight) accepted(view *digest.View, home int) int {
	item, _ := view.Ruling()
	best := -1
	for i, reply := range s.objects {
		if reply.Err != nil || !item.Accepts(live(reply.Value.doc)) {
			continue
		}
		if best >= 0 {
			if order := compareHeld(item, reply.Value, s.objects[best].Value); order < 0 || (order == 0 && i != home) {
				continue
			}
		}
		best = i
	}
	return best
}

// compareHeld orders two objects that item accepts, from old to new. A bucket
// that has never had the key comes first: it shows no deletion.
func compareHeld(item digest.Item, a, b object) int {
	switch aNever, bNever := a.doc == nil && !a.marker, b.doc == nil && !b.marker; {
	case aNever == bNever:
		return item.Compare(live(a.doc), live(b.doc))
	case aNever:
		return -1
	}
	return 1
}

// current returns the bucket that has the current state, as far as one look
// tells. If none matches the digest, it returns the first that answered.
func (d *direct) current(s *sight) (from *site, matched bool) {
	if s.vouched() {
		if i := s.accepted(s.ruling, d.home.index); i >= 0 {
			return d.sites[i], true
		}
	}
	from = d.home
	if s.objects[from.index].Err != nil {
		from = d.sites[firstAnswer(s.objects)]
	}
	return from, !s.vouched()
}

// settle makes what a bucket held the base of the writes that follow.
func (d *direct) settle(s *sight, base *stamp.Document) {
	d.sight, d.base, d.over, d.view = s, base, s.objects[d.home.index].Value, nil
	d.announced, d.overrule = false, false
	if d.hasTable() {
		d.view = s.views[d.tableHome.index].Value
	}
}
