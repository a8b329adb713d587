package remotestate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/engine"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/journal"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/quorum"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Status looks at every bucket, digest and lock. It writes nothing, and fails
// only if no bucket answers.
func (s *State) Status(ctx context.Context) (*Status, error) {
	return starting(ctx, s, func() (*Status, error) { return s.status(ctx) })
}

func (s *State) status(ctx context.Context) (*Status, error) {
	stages := s.engine.LockStages(ctx)
	if !s.store.inEstate {
		s.key.Set.Forget() // a status says how each bucket is doing now, which an Estate knows already
	}
	var seen engine.Observation
	var locks []foundLock
	var err error
	view := s.withJournal(ctx, true, func() {
		background.All(
			func() { seen, err = s.engine.Observe(ctx, engine.ToInspect) },
			func() { locks = readLocks(ctx, stages) },
		)
	})
	// An interrupted look says nothing about the buckets that had yet to answer.
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}

	judged := seen.Judgement()
	if s.key.Skim && needsContent(judged, view) {
		return &Status{Key: s.key.Name, Mode: s.store.mode, NeedsContent: true}, nil
	}
	if other := s.otherList(judged); other != nil && (judged.Finding == nil || judged.Finding.Code == problem.StockWrite) {
		judged.Finding = other
	}
	recovered, err := s.recover(ctx, judged, judged.Current.Doc, view)
	if err != nil {
		return nil, err
	}
	current := s.version(judged.Current)
	recovered.show(current)
	st := &Status{Key: s.key.Name, Mode: s.store.mode, Content: current.Content, Run: current.Run}
	st.add(recovered.unread)
	for i, c := range judged.Copies {
		st.addBucket(c, Standing(judged.Buckets[i].Standing))
		st.add(judged.Buckets[i].Finding)
	}
	for _, d := range judged.Digests {
		st.addDigest(d, s.key.Digest(d.Bucket))
	}
	st.add(judged.Finding)
	if judged.Current.Doc == nil && judged.Finding == nil && s.wasDeleted(judged.Copies[0]) {
		st.add(problem.FoundDeleted())
	}
	st.addLocks(locks)
	st.addRun()
	st.Sync = s.planSync(st, judged, recovered, len(stages) > 0)
	st.gone = judged.Current.Doc.Live() == nil && judged.Obstacle == nil && judged.Finding == nil
	return st, nil
}

// needsContent reports whether the starts of the copies leave a doubt, or there may be a journal to fold in.
func needsContent(judged *engine.Judgement, view *journal.View) bool {
	current := judged.Current.Doc.Live()
	if current != nil && current.Record().Open && current.Record().Journal != "" {
		return true
	}
	if view != nil && (view.ShowsOtherThan("") || view.Recover(0, statemgr.Record{}).HasEntries) {
		return true
	}
	var stamped, unstamped, partial, odd bool
	for i, c := range judged.Copies {
		if doc := c.Doc.Live(); doc != nil {
			partial = partial || doc.Partial()
			stamped, unstamped = stamped || doc.Replication() != nil, unstamped || doc.Stamp == nil
			standing := judged.Buckets[i].Standing
			odd = odd || (standing != consensus.Behind && (standing != consensus.Current || current == nil || doc.Size() != current.Size()))
		}
	}
	// Not every store whose ETags look like MD5s has them so.
	mismatch := slices.ContainsFunc(judged.Digests, func(d engine.Digest) bool { return d.Err == nil && !d.View.Accepts(d.ShouldName) })
	return partial && (odd || mismatch || (stamped && unstamped))
}

// add notes a finding, unless it is nil or there already.
func (st *Status) add(finding *problem.Problem) {
	if finding != nil && !slices.Contains(st.Problems, finding.Error()) {
		st.Problems = append(st.Problems, finding.Error())
		st.Codes = append(st.Codes, string(finding.Code))
	}
}

func failedStanding(err error) Standing {
	if reach.Unreachable(err) {
		return Unreachable
	}
	return Refused
}

// addBucket reports one bucket, which has the given standing if it holds a state.
func (st *Status) addBucket(c replica.Copy, standing Standing) {
	b := BucketStatus{Bucket: c.Bucket.Name, Region: c.Bucket.Region, Standing: standing}
	switch doc := c.Doc; {
	case c.Err != nil:
		b.Standing, b.Error = failedStanding(c.Err), text.Plain(c.Err.Error())
		st.add(problem.FoundBucketFailing(c.Facts()))
	case doc.Deleted() || c.Marker:
		b.Standing = Deleted
	case doc == nil:
		b.Standing = Empty
	case doc.Flaw != nil:
		b.Standing, b.Error = Unreadable, doc.Flaw.Error()
		st.add(problem.FoundFlaw(c.Facts()))
	default:
		b.HasState, b.Serial, b.Lineage, b.Size = true, doc.Serial, text.Plain(doc.Lineage), doc.Size()
		b.VersionID, b.Age = text.Plain(c.VersionID), c.Age
	}
	st.Buckets = append(st.Buckets, b)
}

// addDigest reports the items in one region's table.
func (st *Status) addDigest(d engine.Digest, place digest.Place) {
	entry := DigestStatus{Table: place.Table.Name(), Region: d.Bucket.Region, LockID: place.ID}
	if d.Err != nil {
		entry.Standing, entry.Error = failedStanding(d.Err), text.Plain(d.Err.Error())
		st.Digests = append(st.Digests, entry)
		st.add(problem.FoundTableFailing(entry.Table, entry.Region, d.Err))
		return
	}
	addItem := func(id string, item digest.Item) {
		entry.LockID, entry.MD5 = id, item.MD5
		switch {
		case !item.Vouches():
			entry.Standing = Empty
		case !item.Accepts(d.ShouldName):
			entry.Standing = Mismatch
		case item.Open():
			entry.Standing = Open
		case d.ShouldName.Partial() && d.ShouldName.MD5() == "":
			entry.Standing = Unchecked
			st.Unseen = append(st.Unseen, problem.UnseenMD5(id))
		default:
			entry.Standing = Current
		}
		st.Digests = append(st.Digests, entry)
	}
	addItem(place.ID, d.View.Main)
	if d.View.Legacy.Exists() {
		addItem(place.LegacyID, d.View.Legacy)
	}
	switch ruling := d.View.Facts(); {
	case !d.View.Accepts(d.ShouldName) && d.ShouldName == nil && st.Mode != ClientCopies:
		st.add(problem.FoundOnlyDigest(ruling, entry.Region))
	case !d.View.Accepts(d.ShouldName):
		st.add(problem.FoundMismatch(ruling, entry.Region, st.Mode == ClientCopies))
	case ruling.Open && d.ShouldName != nil && !st.Run.Open:
		st.add(problem.FoundDigestOpen())
	}
}

// foundLock is a slot that holds a lock or could not be read.
type foundLock struct {
	slot   lock.Slot
	stage  lock.Stage
	record *lock.Record
	err    error
	// unseen: err may only mean that there is no lock.
	unseen bool
}

func readLocks(ctx context.Context, stages []lock.Stage) []foundLock {
	var locks []foundLock
	for _, stage := range stages {
		for _, member := range stage.Members {
			locks = append(locks, foundLock{slot: member.Slot, stage: stage})
		}
	}
	reach.All(len(locks), func(i int) (none struct{}, _ error) {
		locks[i].read(ctx)
		return none, nil
	})
	return slices.DeleteFunc(locks, func(l foundLock) bool {
		return l.err == nil && (l.record == nil || (l.record.Copied && l.stage.IgnoreCopies))
	})
}

// read fills l in. S3 refuses to say that a key is absent to a role that may not
// list the whole bucket, so a refusal is put to the test of a listing.
func (l *foundLock) read(ctx context.Context) {
	l.record, l.err = l.slot.Read(ctx)
	file, isFile := l.slot.(lock.File)
	if !isFile || !errors.Is(l.err, storage.ErrDenied) {
		return
	}
	entries, err := file.Bucket.List(ctx, file.Key)
	l.unseen = errors.Is(err, storage.ErrDenied)
	if err == nil && !slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.Key == file.Key }) {
		l.err = nil
	}
}

// addLocks reports the slots that were found. Whether a lease has expired depends on all of its holder's slots.
func (st *Status) addLocks(found []foundLock) {
	for _, l := range found {
		st.Locks = append(st.Locks, l.status(len(found)))
	}
	for i, l := range found {
		entry := &st.Locks[i]
		entry.Expired = !entry.Leftover && st.isDead(*entry)
		switch {
		case l.unseen:
			st.Unseen = append(st.Unseen, problem.UnseenLock(entry.Where))
		case l.err != nil:
			st.add(problem.FoundLockFailing(entry.Where, l.err))
		case entry.TTL == 0:
			st.add(problem.FoundLock(entry.Holder.ID))
		case entry.Leftover:
			st.add(problem.FoundLeftoverLock(entry.Where))
		case entry.Expired:
			st.add(problem.FoundExpiredLease(entry.Holder.Who, entry.TTL))
		default:
			st.add(problem.FoundLease(entry.Holder.Who, entry.TTL))
		}
	}
}

// status describes one of the total slots that were found.
func (l foundLock) status(total int) LockStatus {
	entry := LockStatus{Where: l.slot.String()}
	if l.err != nil {
		entry.Error, entry.Unreachable = text.Plain(l.err.Error()), reach.Unreachable(l.err)
		return entry
	}
	entry.Holder, entry.Age = l.record.Info, l.record.Age
	if l.record.Lease != nil {
		entry.TTL = l.record.Lease.TTL()
		entry.Leftover = total == 1 && quorum.Of(len(l.stage.Members)).ByMajority()
	}
	_, entry.isFile = l.slot.(lock.File)
	return entry
}

func (st *Status) addRun() {
	live, _ := st.sortLocks()
	switch doubtful := len(st.Run.Doubtful()) + st.Run.Omitted; {
	case st.Run.Open && len(live) > 0:
		st.add(problem.FoundRunMaybeAtWork())
	case doubtful > 0:
		st.add(problem.FoundInterrupted(doubtful))
	case st.Run.Open:
		st.add(problem.FoundRunUnfinished())
	}
}

// Undecodable records that the caller, who knows the whole format, cannot use Content.
func (st *Status) Undecodable(why error) {
	for i, b := range st.Buckets {
		if b.Standing == Current {
			st.Buckets[i] = BucketStatus{Bucket: b.Bucket, Region: b.Region, Standing: Unreadable, Error: why.Error()}
		}
	}
	st.add(problem.FoundUndecodable(why))
	st.Sync = SyncPlan{}
}
