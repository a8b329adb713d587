package remotestate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

func (d *direct) fence(ctx context.Context, empty *stamp.Document, run statemgr.Record) error {
	// The open digest accepts the fence and what it replaces alike, and they have
	// the same content. So it is not worth a request to record it.
	if d.base != nil {
		return d.store(ctx, d.base, run)
	}
	return d.store(ctx, empty, run)
}

func (d *direct) write(ctx context.Context, content *stamp.Document, run statemgr.Record) error {
	if err := d.store(ctx, content, run); err != nil {
		return err
	}
	if d.hasTable() {
		d.announced = run.Open
		if !d.undigested || !run.Open {
			d.recordDigest(ctx, d.view, d.home, d.base, !run.Open)
		}
	}
	return nil
}

func (d *direct) overwrite(ctx context.Context, content *stamp.Document, run statemgr.Record) error {
	d.overrule = true
	return d.write(ctx, content, run)
}

func (d *direct) setJunkAside(ctx context.Context, next *stamp.Document) error {
	return d.keepJunk(ctx, d.home, d.over.doc, next)
}

func staleDigestCosts(view *digest.View) string {
	if view.Unknown() {
		return "a reader that can see an older digest there will refuse the state"
	}
	return "the state stays readable, but readers cannot tell whether they have the newest version"
}

// recordDigest follows a write. Its failure harms no reader, if the digest is open.
func (s *State) recordDigest(ctx context.Context, view *digest.View, at *site, doc *stamp.Document, last bool) {
	err := view.Record(ctx, doc, last, func() (bool, error) {
		found, err := s.fetch(ctx, at)
		return identical(found.doc, doc), err
	})
	if err != nil {
		s.warn(view.ID, "The digest could not be updated", fmt.Sprintf(
			"%v\n\nThe %s is saved. Until the next apply or `terraform state repair` mends LockID %q, %s.",
			err, s.where(at, object{}), view.ID, staleDigestCosts(view)))
	}
}

func (d *direct) store(ctx context.Context, content *stamp.Document, run statemgr.Record) error {
	if !d.announced {
		d.writer, d.seq = d.nonce(), 0
		if err := d.announce(ctx, d.writer, cmp.Or(d.base, content)); err != nil {
			return err
		}
		if err := d.probe(ctx, content); err != nil {
			return err
		}
		d.announced = true
	}
	d.seq++
	doc := content.Stamped(stamp.Stamp{Writer: d.writer, Seq: d.seq, Record: run})
	now, err := d.swap(ctx, d.home, d.over, doc)
	for attempt := 1; errors.Is(err, ErrOvertaken) && attempt < swapAttempts && d.mereBacklog(ctx, now); attempt++ {
		if err = d.keepUnlessOlder(ctx, now.doc, content); err == nil {
			now, err = d.swap(ctx, d.home, now, doc)
		}
	}
	if unreachable(err) && len(d.sites) > 1 {
		return fmt.Errorf("%w: %w\n%s", ErrNoQuorum, err, d.duringOutage())
	} else if err != nil {
		return err
	}
	d.over, d.base = now, doc
	return nil
}

// mereBacklog reports whether found is only an old write that S3 replication
// has delivered late: the table shows that no other writer has begun.
func (d *direct) mereBacklog(ctx context.Context, found object) bool {
	if !found.copied || !d.hasTable() {
		return false
	}
	view, err := d.view.Read(ctx)
	return err == nil && view.Announces(d.writer)
}

// keepUnlessOlder sets aside what the home bucket holds, unless the base
// plainly supersedes it.
func (d *direct) keepUnlessOlder(ctx context.Context, held, next *stamp.Document) error {
	if held = live(held); held == nil || len(held.Content) == 0 || held.Sum == next.Sum {
		return nil
	}
	if d.base != nil && held.Flaw == nil && (held.Sum == d.base.Sum || (held.Lineage == d.base.Lineage && held.Serial < d.base.Serial)) {
		return nil
	}
	return d.setAside(ctx, d.home, held, next)
}

// announce checks that the state may be written, and opens the digest for
// writer, or for a deletion if writer is empty. next is the state that goes on.
func (d *direct) announce(ctx context.Context, writer string, next *stamp.Document) error {
	if err := d.sight.objects[d.home.index].Err; err != nil {
		return fmt.Errorf("%w: %w\n%s", ErrNoQuorum, d.home.explain(err), d.duringOutage())
	}
	if err := errors.Join(d.replaceable(d.home, d.over), d.replaceable(d.home, object{doc: d.base})); err != nil {
		return err
	}
	if err := d.leftReplicas(); err != nil && !d.overrule {
		return err
	}
	if next != nil {
		if err := d.keepUnlessOlder(ctx, d.over.doc, next); err != nil {
			return err
		}
	}
	if !d.hasTable() {
		return nil
	}
	err := d.openDigest(ctx, writer)
	// A digest that is seen to name this version would refuse the next to every reader.
	d.undigested = d.canDoWithoutDigest(err) && d.view != nil && !d.view.Vouches()
	if d.undigested {
		return nil
	} else if errors.Is(err, digest.ErrMoved) {
		return fmt.Errorf("%w: %w (%s)", ErrOvertaken, err, d.where(d.home, object{}))
	} else if err != nil {
		return fmt.Errorf("%s was not changed, because its digest could not be prepared for the write: %w", d.where(d.home, object{}), err)
	}
	return nil
}

func (d *direct) openDigest(ctx context.Context, writer string) (err error) {
	if d.view == nil {
		read := d.place(d.tableHome).Read
		if len(d.sites) == 1 {
			read = d.place(d.tableHome).ReadToWrite
		}
		if d.view, err = read(ctx); err != nil {
			return err
		}
	}
	for _, view := range d.sight.views {
		if view.Err == nil {
			d.view.Floor = max(d.view.Floor, view.Value.Main.Generation)
		}
	}
	// After a failback the home table can be behind another region's.
	ruling := d.sight.ruling
	behind := ruling != nil && ruling.Main.Generation > d.view.Main.Generation
	return d.view.Open(ctx, d.base, writer, d.overrule || behind)
}

// probe makes sure that the store judges conditions, where a lease needs them
// and no lock file has shown it. If the write lands, it changes no content.
func (d *direct) probe(ctx context.Context, content *stamp.Document) error {
	if d.opts.LockTTL == 0 || d.opts.LockFile || !d.hasTable() || d.probed {
		return nil
	}
	d.seq++
	s := stamp.Stamp{Writer: d.writer, Seq: d.seq}
	if d.base != nil && d.base.Flaw == nil {
		if content = d.base; d.base.Stamp != nil {
			s.Record = d.base.Stamp.Record
		}
	}
	put := d.request(content.Stamped(s))
	put.IfMatch = storage.NoSuchETag
	_, err := d.home.bucket.Put(ctx, d.key, put)
	if err == nil || errors.Is(err, storage.ErrUnsupported) {
		return fmt.Errorf("%w: it did not refuse a write to %s whose condition was false\n%s", lock.ErrNoConditions, d.where(d.home, object{}), d.needsConditions())
	}
	if d.probed = errors.Is(err, storage.ErrConflict); d.probed {
		return nil
	}
	return err
}

func (d *direct) remove(ctx context.Context) error {
	if d.base != nil || d.over.doc != nil {
		if err := d.announce(ctx, "", d.base); err != nil {
			return err
		}
		if err := d.erase(ctx, d.home, d.over); err != nil {
			return err
		}
	}
	if d.view != nil {
		d.removeDigest(ctx, d.view)
	}
	return nil
}

// removeDigest follows a deletion, for which the digest is open.
func (s *State) removeDigest(ctx context.Context, view *digest.View) {
	if err := view.Remove(ctx); err != nil {
		s.warn(view.ID, "The digest could not be removed", fmt.Sprintf("%v\n\nState %q is deleted. LockID %q remains, and does no harm.", err, s.key, view.ID))
	}
}
