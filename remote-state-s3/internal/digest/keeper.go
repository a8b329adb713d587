package digest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// attempts bounds how often a write is tried anew on top of somebody else's.
const attempts = 4

// Place says where one state's digest is.
type Place struct {
	Table storage.Table
	// ID is the item's LockID.
	ID string
	// LegacyID is the bucket-named LockID, if lock_id_prefix makes that differ from ID.
	LegacyID string
	// Bucket is the bucket that LegacyID is named after.
	Bucket string
	// Floor is a generation that another region's table has reached.
	Floor uint64
}

// View is what a table held for a state at one time.
type View struct {
	Place
	Main, Legacy Item
	// unread: the table refused to show the items, so writes carry no condition.
	unread bool
}

// Refused reports whether err is a table's lasting refusal.
func Refused(err error) bool {
	return errors.Is(err, storage.ErrDenied) || errors.Is(err, storage.ErrNoTable)
}

// ReadToWrite is Read for a writer that can do without the digest. If the table
// refuses the read, the item is written blind, as stock Terraform writes it:
// others may be able to read it, and must not find it out of date. That cannot
// be done under lock_id_prefix, where what is written depends on a second item.
func (p Place) ReadToWrite(ctx context.Context) (*View, error) {
	view, err := p.Read(ctx)
	if Refused(err) && p.LegacyID == "" {
		return &View{Place: p, unread: true}, nil
	}
	return view, err
}

// Read fetches the state's items.
func (p Place) Read(ctx context.Context) (*View, error) {
	ids := []string{p.ID}
	if p.LegacyID != "" {
		ids = append(ids, p.LegacyID)
	}
	replies := reach.All(len(ids), func(i int) (storage.Item, error) { return p.Table.Get(ctx, ids[i]) })
	v := &View{Place: p}
	for i, item := range []*Item{&v.Main, &v.Legacy}[:len(ids)] {
		if replies[i].Err != nil {
			return nil, replies[i].Err
		}
		*item = Parse(replies[i].Value)
	}
	return v, nil
}

// Newest picks among the regions' views of a global table, of which any may be
// nil. An item that stock wrote has no generation, and counts only at home.
func Newest(views []*View, home int) *View {
	if len(views) == 0 {
		return nil
	}
	newest := views[home]
	if newest != nil {
		if item, _ := newest.Ruling(); item.Vouches() && item.Format == 0 {
			return newest
		}
	}
	for _, view := range views {
		if view != nil && (newest == nil || view.Main.Generation > newest.Main.Generation) {
			newest = view
		}
	}
	return newest
}

// Ruling returns the item that counts, and its LockID. That is the bucket-named
// one only if a pipeline without the prefix has changed it since we saw it.
func (v *View) Ruling() (Item, string) {
	seen, known := v.Main.Seen[v.Bucket]
	if v.Legacy.Vouches() && (!v.Main.Vouches() || (known && seen != v.Legacy.fingerprint())) {
		return v.Legacy, v.LegacyID
	}
	return v.Main, v.ID
}

// Facts returns what a message may say of the item that counts.
func (v *View) Facts() problem.Digest {
	item, id := v.Ruling()
	return problem.Digest{Table: v.Table.Name(), ID: id, MD5: item.MD5, Open: item.Open(), Serial: item.Serial, Stock: item.Format == 0}
}

// Accepts reports whether doc, which is nil for no object, may be current.
func (v *View) Accepts(doc *stamp.Document) bool {
	item, _ := v.Ruling()
	return item.Accepts(doc)
}

// Vouches reports whether either item says anything about the object.
func (v *View) Vouches() bool { return v.Main.Vouches() || v.Legacy.Vouches() }

// Unknown reports whether the item could be neither read nor written.
func (v *View) Unknown() bool { return v.unread && !v.Main.Exists() }

// Announces reports whether writer is the last for whom the item was opened.
func (v *View) Announces(writer string) bool {
	item, _ := v.Ruling()
	announced := item.alternatives()
	return len(announced) > 0 && announced[len(announced)-1].Writer == writer
}

// Settled reports whether every item is closed on exactly doc.
func (v *View) Settled(doc *stamp.Document) bool {
	return v.Main.MD5 == doc.MD5() && (!v.Legacy.Exists() || v.Legacy.MD5 == doc.MD5())
}

// Open announces that writer is about to replace current, or that current is
// about to be deleted if writer is empty. It gives problem.ErrDigestMoved if the table has
// ceased to accept current. force overrules the item that was read, but no later one.
func (v *View) Open(ctx context.Context, current *stamp.Document, writer string, force bool) error {
	if v.unread {
		// Another writer may have got further, so the item must not name anything.
		return v.write(ctx, Item{}, false)
	}
	next := Alternative{Writer: writer, Absent: writer == ""}
	read, _ := v.Ruling()
	return v.retrying(ctx, func() error {
		ruling, id := v.Ruling()
		// A table that is catching up with another region's shows no new writer.
		backlog := id == v.ID && ruling.Format > 0 && ruling.Generation > read.Generation && ruling.Generation <= v.Floor
		overruled := force && (backlog || ruling.fingerprint() == read.fingerprint())
		removed := current != nil && read.Exists() && !ruling.Exists()
		if removed || (!overruled && !ruling.Accepts(current)) {
			return problem.ErrDigestMoved
		}
		if v.Main.Generation < v.Floor && !ruling.Accepts(current) {
			ruling = Item{} // another region's table has moved on from what this one names
		}
		item := Item{Note: Note{Accept: ruling.opened(current, next)}}
		if current != nil {
			item.Serial = current.Serial
		}
		return v.write(ctx, item, true)
	})
}

// Record notes that doc is stored, so that nothing older is accepted any more,
// and closes the item if doc is the run's last write. stillCurrent looks at the
// bucket, and is called only if somebody else has replaced the item meanwhile.
func (v *View) Record(ctx context.Context, doc *stamp.Document, last bool, stillCurrent func() (bool, error)) error {
	if v.unread && !last {
		return nil
	}
	return v.retrying(ctx, func() error {
		var rivals []Alternative
		ruling, _ := v.Ruling()
		switch at := ruling.match(doc); {
		case v.Announces(doc.Stamp.Writer):
		case v.Settled(doc):
			return nil
		case at >= 0:
			// Whoever has opened on top of us may yet write, so the item stays open for them.
			rivals = slices.Clone(ruling.alternatives()[at+1:])
			rivals = slices.DeleteFunc(rivals, func(a Alternative) bool { return doc.By(a.Writer) })
		default:
			if current, err := stillCurrent(); err != nil || !current {
				return err
			}
		}
		item := Item{Note: Note{Serial: doc.Serial}}
		if last && len(rivals) == 0 {
			item.MD5 = doc.MD5()
		} else {
			item.Accept = append([]Alternative{fromNowOn(doc)}, rivals...)
		}
		return v.write(ctx, item, last || !v.Legacy.Accepts(doc))
	})
}

// Remove deletes the items of a state whose object is gone. An item that has
// changed since belongs to whoever is creating the state anew, and stays.
func (v *View) Remove(ctx context.Context) error {
	if err := v.Retire(ctx); err != nil {
		return err
	}
	return v.drop(ctx, v.ID, &v.Main)
}

// Retire deletes the bucket-named item, which ends a roll-out of lock_id_prefix.
func (v *View) Retire(ctx context.Context) error {
	return v.drop(ctx, v.LegacyID, &v.Legacy)
}

func (v *View) drop(ctx context.Context, id string, item *Item) error {
	if !item.Exists() {
		return nil
	}
	if err := v.Table.Delete(ctx, id, item.unchanged()); err != nil && !errors.Is(err, storage.ErrConflict) {
		return err
	}
	*item = Item{}
	return nil
}

// retrying runs step again on a fresh view for as long as it meets a conflict.
// A write whose reply was lost is such a conflict too, and doing it twice is harmless.
func (v *View) retrying(ctx context.Context, step func() error) error {
	for attempt := 1; ; attempt++ {
		if v.Main.Newer() || v.Legacy.Newer() {
			return problem.NewerDigest(v.Table.Name(), v.ID)
		}
		err := step()
		if !errors.Is(err, storage.ErrConflict) || attempt == attempts {
			return err
		}
		fresh, err := v.Read(ctx)
		if err != nil {
			return err
		}
		*v = *fresh
	}
}

// write puts the bucket-named item first. If the run dies there, that item has
// changed since the prefixed one saw it, and so it rules.
func (v *View) write(ctx context.Context, item Item, legacyToo bool) error {
	if legacyToo && v.Legacy.Exists() {
		if err := v.put(ctx, v.LegacyID, &v.Legacy, item); err != nil {
			return err
		}
	}
	item.Seen = maps.Clone(v.Main.Seen)
	if v.LegacyID != "" {
		if item.Seen == nil {
			item.Seen = map[string]string{}
		}
		item.Seen[v.Bucket] = v.Legacy.fingerprint()
	}
	return v.put(ctx, v.ID, &v.Main, item)
}

func (v *View) put(ctx context.Context, id string, stored *Item, item Item) error {
	item.Generation = max(stored.Generation, v.Floor) + 1
	raw := item.encode()
	expect := stored.unchanged()
	if v.unread {
		expect = nil
	}
	err := v.Table.Put(ctx, id, raw, expect)
	if errors.Is(err, storage.ErrUnsupported) {
		// The stock backend writes its digest with no condition.
		err = v.Table.Put(ctx, id, raw, nil)
	}
	if err != nil {
		return err
	}
	*stored = Parse(raw)
	return nil
}
