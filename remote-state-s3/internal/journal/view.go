package journal

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/quorum"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// held is what one bucket holds. The zero value is no journal.
type held struct {
	object *object
	etag   string
}

func fetch(ctx context.Context, key *replica.Key, b *replica.Bucket) (held, error) {
	got, err := b.Objects.Get(ctx, key.Name+Suffix, storage.GetOptions{Limit: maxObject})
	if errors.Is(err, storage.ErrNotFound) {
		return held{}, nil
	}
	if err != nil {
		return held{}, err
	}
	o, flaw := parse(got.Body)
	if flaw != nil {
		return held{}, key.Problems.JournalUnusable(b.Name, key.Name+Suffix, flaw)
	}
	return held{o, got.ETag}, nil
}

// View is what the buckets answered when they were asked for a state's journal.
type View struct {
	key    *replica.Key
	copies []reach.Reply[held]
}

// Read asks every bucket at once.
func Read(ctx context.Context, key *replica.Key) *View {
	type replies = []reach.Reply[held]
	set := key.Set
	// A majority meets every quorum. Otherwise any one bucket may be where a run wrote.
	wait := reach.Timeout
	if set.Config.ClientReplication && set.Group.ByMajority() {
		wait = reach.Grace
	}
	return &View{key, reach.Round[held]{
		Policy:  set.Policy,
		Members: set.Members(),
		Call:    func(i int) (held, error) { return fetch(ctx, key, set.Buckets[i]) },
		Enough: func(answers replies) bool {
			answered := func(i int) bool { return !reach.Unreachable(answers[i].Err) }
			return set.Group.Met(answered) || (reach.Heard(answers, set.Down) && set.Group.AnyOne().Met(answered))
		},
		Wait: func(int, replies) reach.Wait { return wait },
	}.Run()}
}

// Failures joins the buckets' errors.
func (v *View) Failures() error { return replica.Failures(v.key.Set, v.copies) }

// Missed reports whether the bucket with that index did not answer in time.
func (v *View) Missed(bucket int) bool {
	err := v.copies[bucket].Err
	return err != nil && !reach.Refused(err)
}

// Quorum reports whether the buckets that answered, with a journal or none, are a quorum of buckets.
func (v *View) Quorum(buckets []string) bool {
	return v.quorumWhere(buckets, func(*object) bool { return true })
}

func (v *View) quorumWhere(buckets []string, test func(*object) bool) bool {
	return met(v.key.Set, buckets, func(i int) bool { return v.copies[i].Err == nil && test(v.copies[i].Value.object) })
}

// met reports whether the configured buckets for which has is true make a quorum of buckets.
func met(set *replica.Set, buckets []string, has func(index int) bool) bool {
	return quorum.Rule{Buckets: buckets}.Met(func(name string) bool {
		b := set.Named(name)
		return b != nil && has(b.Index)
	})
}

// ShowsOtherThan reports whether some bucket has the unclosed journal of another run.
func (v *View) ShowsOtherThan(run string) bool {
	return slices.ContainsFunc(v.copies, func(c reach.Reply[held]) bool {
		o := c.Value.object
		return o != nil && !o.Closed && o.Owner != run
	})
}

// covers reports whether replacing o loses nothing that the view has not seen.
func (v *View) covers(o *object) bool {
	// One opening can hold other entries in each bucket.
	newest := v.newest()
	for _, e := range o.entries() {
		if !slices.ContainsFunc(newest, func(seen Entry) bool { return seen.Run == e.Run && seen.Serial >= e.Serial }) {
			return false
		}
	}
	return o == nil || slices.ContainsFunc(v.copies, func(c reach.Reply[held]) bool {
		return c.Value.object.ownedBy(o.Owner) && c.Value.object.Seq >= o.Seq
	})
}

// Recovery is what a journal adds to one version of the state.
type Recovery struct {
	// Next is the entry that goes on from that version, or nil.
	Next *Entry
	// Leftovers are entries that do not, and that no version has taken in. Stock
	// Terraform has written since, or S3 replication has yet to bring their base.
	Leftovers []Entry
	// Found: the journal of the version's unfinished run is there.
	Found bool
	// HasEntries: some bucket has an entry, whether it counts or not.
	HasEntries bool
	// Whole: all that that run has recorded is in the version or in Next.
	Whole bool
	// Current: the run had neither left that version behind nor been replaced when the journal
	// was read. If not, the journal says nothing of the version unless that is still the stored one.
	Current bool
	// Spent names the runs whose entries the version has taken in. An opening drops those,
	// so the caller must clear this if a later read could return an older version.
	Spent []string

	// outvoted names the runs whose entries a quorum seemed to be without.
	outvoted []string
	// follows is the Follows of the next opening.
	follows map[string]uint64
}

// carried returns what an opening stores in every bucket, in case the fence never follows.
func (r Recovery) carried() object {
	o := object{Entries: slices.Clone(r.Leftovers), Follows: r.follows}
	if r.Next != nil {
		o.Entries = append(o.Entries, *r.Next)
	}
	return o
}

// Recover judges the journal beside the version with that serial and record.
func (v *View) Recover(serial uint64, record statemgr.Record) Recovery {
	r := Recovery{follows: v.idleRuns()}
	// takenIn has the serial of each entry that the version's own run took in with its fence.
	takenIn := map[string]uint64{}
	owned := func(o *object) bool { return o.ownedBy(record.Journal) && !o.Closed }
	for _, c := range v.copies {
		o := c.Value.object
		r.HasEntries = r.HasEntries || len(o.entries()) > 0
		if owned(o) {
			for _, e := range o.Entries {
				takenIn[e.Run] = max(takenIn[e.Run], e.Serial)
			}
			r.Current = r.Current || v.quorumWhere(o.Buckets, owned)
		}
		if record.Open && (owned(o) || hasRun(o, record.Journal) || o.follows(record.Journal, serial)) {
			r.Found = true
			r.Whole = r.Whole || v.Quorum(o.Buckets)
		}
	}
	for _, e := range v.newest() {
		switch own := e.Run == record.Journal; {
		case !own && e.Serial <= takenIn[e.Run], own && (!record.Open || e.Serial <= serial):
			r.Spent = append(r.Spent, e.Run)
		case own && e.Base <= serial:
			r.Next = &e
		case !own && v.quorumLacks(e.Run):
			// Not named. Nor is it spent: the buckets answer at different times, so its run may have begun during the read.
			r.outvoted = append(r.outvoted, e.Run)
		default:
			r.Whole, r.Current = r.Whole && !own, r.Current && !own
			r.Leftovers = append(r.Leftovers, e)
		}
	}
	if r.Whole {
		r.follows[record.Journal] = serial
	}
	return r
}

// maxFollows bounds what one opening passes on to the next.
const maxFollows = 16

// idleRuns returns the runs that have opened the journal, and of which a quorum shows no entry. The
// fence of such a run may yet appear, and its record is then complete though its journal is gone.
func (v *View) idleRuns() map[string]uint64 {
	idle := map[string]uint64{}
	for _, c := range v.copies {
		o := c.Value.object
		if o == nil || o.Closed || !v.Quorum(o.Buckets) {
			continue
		}
		if len(o.Follows) < maxFollows {
			maps.Copy(idle, o.Follows)
		}
		idle[o.Owner] = 0
	}
	for _, c := range v.copies {
		for _, e := range c.Value.object.entries() {
			delete(idle, e.Run)
		}
	}
	return idle
}

// quorumLacks reports whether every copy with an entry of run is outvoted by a quorum
// without one, as when that run has finished and a bucket has missed the removal.
func (v *View) quorumLacks(run string) bool {
	lacks := func(o *object) bool { return !hasRun(o, run) }
	return !slices.ContainsFunc(v.copies, func(c reach.Reply[held]) bool {
		return hasRun(c.Value.object, run) && !v.quorumWhere(c.Value.object.Buckets, lacks)
	})
}

// newest returns the last entry of each run.
func (v *View) newest() (entries []Entry) {
	for _, c := range v.copies {
		for _, e := range c.Value.object.entries() {
			if i := slices.IndexFunc(entries, func(other Entry) bool { return other.Run == e.Run }); i < 0 {
				entries = append(entries, e)
			} else if e.Serial > entries[i].Serial {
				entries[i] = e
			}
		}
	}
	return entries
}

func hasRun(o *object, run string) bool {
	return slices.ContainsFunc(o.entries(), func(e Entry) bool { return e.Run == run })
}
