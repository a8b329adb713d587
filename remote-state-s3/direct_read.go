package remotestate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

const (
	firstReadPause = 25 * time.Millisecond
	lastReadPause  = 2 * time.Second
	// quietLooks: a reader that races a writer can miss once without cause for a word.
	quietLooks = 2
)

func (d *direct) read(ctx context.Context) (*Version, error) {
	// Any digest seen during the read will do, or a busy writer could starve it.
	var seen []*digest.View
	var deadline time.Time
	for looks, pause := 1, firstReadPause; ; looks, pause = looks+1, min(2*pause, lastReadPause) {
		s := d.look(ctx)
		if err := d.usable(ctx, s); err != nil {
			return nil, err
		}
		if !s.vouched() && len(seen) == 0 {
			return d.readUnvouched(s)
		}
		if s.ruling != nil {
			seen = append(seen, s.ruling)
		}
		for _, view := range slices.Backward(seen) {
			if from := s.accepted(view, d.home.index); from >= 0 {
				return d.adopt(s, d.sites[from])
			}
		}

		if looks == 1 {
			deadline = time.Now().Add(d.opts.ConsistencyTimeout)
		}
		if !time.Now().Before(deadline) {
			return nil, d.mismatch(s, seen[len(seen)-1])
		}
		if looks == quietLooks {
			d.opts.Progress(fmt.Sprintf("State %q does not match its digest in table %q yet; waiting up to %s (consistency_timeout) for the store to catch up...",
				d.key, d.tableHome.table.Name(), d.opts.ConsistencyTimeout))
		}
		if err := reach.Sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return nil, fmt.Errorf("stopped waiting for state %q to match its digest: %w", d.key, err)
		}
	}
}

// usable says why there is no point in looking at the digest, if so.
func (d *direct) usable(ctx context.Context, s *sight) error {
	if err := d.answered(ctx, s); err != nil {
		return err
	}
	_, err := d.version(d.home, s.objects[d.home.index].Value)
	return err
}

// answered fails unless a bucket answered. Only an outage lets a replica stand in.
func (d *direct) answered(ctx context.Context, s *sight) error {
	if err := s.objects[d.home.index].Err; err != nil && (!unreachable(err) || len(d.sites) == 1) {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if firstAnswer(s.objects) < 0 {
		return fmt.Errorf("state %q could not be read from any bucket:\n%w", d.key, failures(d.cluster, s.objects))
	}
	d.reportRefusals(s.objects)
	return nil
}

// readUnvouched decides without a digest.
func (d *direct) readUnvouched(s *sight) (*Version, error) {
	home := s.objects[d.home.index]
	holder := slices.IndexFunc(s.objects, func(r reach.Reply[object]) bool { return live(r.Value.doc) != nil })
	from, doubt := d.home, ""
	switch {
	case live(home.Value.doc) != nil:
	case home.Err != nil && holder >= 0:
		from = d.sites[holder]
	case home.Err != nil:
		return nil, fmt.Errorf("%w\nNo replica has state %q, but it may not have been copied yet. Try again when the primary answers.\n%s",
			d.home.explain(home.Err), d.key, "To start a new state in a replica, set TF_S3_FAILOVER")
	case s.tableErr() != nil && !d.canDoWithoutDigest(s.tableErr()):
		return nil, fmt.Errorf("there is no %s, and the digest that would show whether there should be one could not be read: %w", d.where(d.home, object{}), s.tableErr())
	case holder >= 0 && !home.Value.marker:
		return nil, fmt.Errorf("there is no %s, but bucket %q holds %s. Nothing was changed.\nTo go on from that state, run: terraform state repair -keep=%s",
			d.where(d.home, object{}), d.sites[holder].name, describe(s.objects[holder].Value.doc), text.Word(d.sites[holder].name))
	}
	if err := s.tableErr(); err != nil {
		risk := "If the store is lagging, this is not the newest state."
		if holder < 0 {
			risk = "There is no such state, and Terraform goes on as if nothing had been created. Only the digest could show that there used to be one."
		}
		doubt = fmt.Sprintf("The digest of %s could not be read: %v\n\n%s", d.where(from, object{}), err, risk)
	} else if from.index > 0 {
		doubt = fmt.Sprintf("The table has no digest for state %q, so nothing shows whether the replica %q has caught up with the primary.", d.key, from.name)
	}
	version, err := d.adopt(s, from)
	if err == nil && doubt != "" {
		d.warnUnverified(doubt)
		version.Unverified = true
	}
	return version, err
}

func (d *direct) adopt(s *sight, from *site) (*Version, error) {
	obj := s.objects[from.index].Value
	version, err := d.version(from, obj)
	if err != nil {
		return nil, err
	}
	d.settle(s, live(obj.doc))
	// Only the primary's own table can show that its state was given up.
	if held := live(s.objects[0].Value.doc); from.index > 0 && s.vouched() && s.views[0].Err != nil && held != nil && (d.base == nil || held.Serial > d.base.Serial) {
		d.warnUnverified(fmt.Sprintf("The table in the primary's region could not be read: %v\n\nThe table in another region names what bucket %q holds, %s, but may be lagging: the primary %q holds %s.",
			s.views[0].Err, from.name, describe(d.base), d.sites[0].name, describe(held)))
		version.Unverified = true
	}
	if d.base == nil {
		d.noteDeletion(from, obj)
		return version, nil
	}
	if err := d.leftReplicas(); err != nil {
		d.warnUnverified(err.Error() + ".")
		version.Unverified = true
	}
	version.Stale = version.Stale || from != d.home || (d.view != nil && !d.view.Settled(d.base))
	return version, nil
}

// leftReplicas says so if the base was written with client replication, which
// this configuration lacks.
func (d *direct) leftReplicas() error {
	if r := d.base.Replication(); r != nil {
		return d.listDiffers(r.Buckets)
	}
	return nil
}

func (s *State) listDiffers(stored []string) error {
	return fmt.Errorf("state %q is replicated to the buckets %q, but this configuration has client replication %s, so it may miss newer writes.\n"+
		"Correct replica_buckets, or adopt this configuration with `terraform state repair`", s.key, stored, s.configuredList())
}

func (s *State) configuredList() string {
	if s.mode() != ClientCopies {
		return "off"
	}
	return fmt.Sprintf("to %q", s.bucketNames())
}

// mismatch says how the buckets and the digest disagree, and the ways out.
func (d *direct) mismatch(s *sight, view *digest.View) error {
	item, id := view.Ruling()
	var msg strings.Builder
	fmt.Fprintf(&msg, "state %q and its digest disagree, and still did after %s (consistency_timeout). Nothing was changed.\n", d.key, d.opts.ConsistencyTimeout)
	fmt.Fprintf(&msg, "  LockID %q in table %q names %s\n", id, view.Table.Name(), item)
	keep := -1
	for i, reply := range s.objects {
		doc := live(reply.Value.doc)
		switch {
		case reply.Err != nil:
			fmt.Fprintf(&msg, "  bucket %q did not answer\n", d.sites[i].name)
		case doc == nil:
			fmt.Fprintf(&msg, "  bucket %q holds no state\n", d.sites[i].name)
		default:
			fmt.Fprintf(&msg, "  bucket %q holds serial %d, with MD5 %s\n", d.sites[i].name, doc.Serial, doc.MD5())
			if keep < 0 || doc.Serial > s.objects[keep].Value.doc.Serial {
				keep = i
			}
		}
	}
	switch {
	case keep < 0 && s.objects[0].Err == nil:
		fmt.Fprintf(&msg, "The state was deleted and its digest remains. %s.\nTo start again with no state, run: terraform state repair -keep=%s", wayBack, text.Word(d.home.name))
	case s.objects[0].Err != nil:
		if keep < 0 {
			keep = firstAnswer(s.objects)
		}
		name := text.Word(d.sites[keep].name)
		fmt.Fprintf(&msg, "The newest state has not left the primary's region. Wait for that region, or accept the loss with: TF_S3_FAILOVER=%s terraform state repair -keep=%s", name, name)
	case len(d.sites) > 1 || s.objects[keep].Value.doc.Serial < item.Serial:
		fmt.Fprintf(&msg, "If replication is still catching up, try again or raise consistency_timeout. To accept what the bucket holds, and lose anything newer, run: terraform state repair -keep=%s", text.Word(d.sites[keep].name))
	default:
		msg.WriteString("Either a client without the table has written the state, or the store is lagging. If the bucket's state is the right one, run: terraform state repair")
	}
	return errors.New(msg.String())
}

func (d *direct) salvage(ctx context.Context) (*Version, error) {
	s := d.look(ctx)
	if err := d.answered(ctx, s); err != nil {
		return nil, err
	}
	from, _ := d.current(s)
	obj := s.objects[from.index].Value
	if err := d.replaceable(from, obj); err != nil {
		return nil, err
	}
	d.settle(s, live(obj.doc))
	if err := d.leftReplicas(); err != nil {
		return nil, err
	}
	version := d.salvaged(from, obj, s.objects)
	if s.ruling != nil {
		item, _ := s.ruling.Ruling()
		version.Serial = max(version.Serial, item.Serial)
	}
	return version, nil
}

// salvaged describes obj as far as it can be read, under the highest serial of all.
func (s *State) salvaged(at *site, obj object, all []reach.Reply[object]) *Version {
	version, err := s.version(at, obj)
	if err != nil {
		version = &Version{Where: s.where(at, obj)}
	}
	for _, reply := range all {
		if doc := reply.Value.doc; doc != nil {
			version.Serial = max(version.Serial, doc.Serial)
		}
	}
	return version
}
