package remotestate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Status is what the store holds for one state. Its text is safe to print,
// except for Content and the addresses in Run.
type Status struct {
	Key  string
	Mode Mode
	// Buckets has the primary first.
	Buckets []BucketStatus
	// Digests has an entry for each digest item in each region's table.
	Digests []DigestStatus
	// Locks has an entry for each place that holds a lock or could not be read.
	Locks []LockStatus
	// Content is the current state, or nil. Only its first lines have been checked.
	Content []byte
	// Run is the record of the run that wrote the current state.
	Run statemgr.Record
	// Problems is empty if the state is healthy. Each says what to do.
	Problems []string
}

// Standing is how a bucket's copy, or a digest, relates to the current state.
type Standing string

// The standings. docs/commands.md explains them.
const (
	Current              = Standing(consensus.Current)
	Empty                = Standing(consensus.Empty)
	Behind               = Standing(consensus.Behind)
	Superseded           = Standing(consensus.Superseded)
	Forked               = Standing(consensus.Forked)
	Deleted     Standing = "deleted"
	Unreadable  Standing = "unreadable"
	Mismatch    Standing = "mismatch"
	Open        Standing = "open"
	Unreachable Standing = "unreachable"
	Refused     Standing = "refused"
)

// BucketStatus is one bucket's copy.
type BucketStatus struct {
	Bucket, Region string
	Standing       Standing
	// HasState says that the fields below are set.
	HasState           bool
	Serial             uint64
	Lineage, VersionID string
	Size               int64
	// Age is by the store's clock.
	Age time.Duration
	// Error says why the bucket is Unreachable, Refused or Unreadable.
	Error string
}

// DigestStatus is one digest item. Its standing is Current, Open, Empty,
// Mismatch, Unreachable or Refused.
type DigestStatus struct {
	Table, Region, LockID string
	Standing              Standing
	// MD5 is empty while the item is open.
	MD5   string
	Error string
}

// LockStatus is one lock file or lock item.
type LockStatus struct {
	Where string
	// Holder has no ID if Error is set.
	Holder LockInfo
	// TTL is zero unless the lock is a lease.
	TTL time.Duration
	// Age is the time since the last renewal, or zero if the store does not say.
	Age   time.Duration
	Error string

	cause error
	// oneOfThree: the place is one of three, of which a lock needs two.
	oneOfThree bool
}

// Status looks at every bucket, digest and lock. It writes nothing, and fails
// only if no bucket answers.
func (s *State) Status(ctx context.Context) (*Status, error) {
	status := &Status{Key: s.key, Mode: s.mode()}
	stages := s.engine.lockStages(ctx)
	var locks []LockStatus
	done := make(chan struct{})
	go func() {
		defer close(done)
		locks = inspectLocks(ctx, stages)
	}()
	err := s.engine.inspect(ctx, status)
	<-done
	// An interrupted look says nothing about the buckets that had yet to answer.
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	status.Locks = locks
	status.judgeRun()
	return status, nil
}

func (st *Status) problem(format string, args ...any) {
	if problem := fmt.Sprintf(format, args...); !slices.Contains(st.Problems, problem) {
		st.Problems = append(st.Problems, problem)
	}
}

func inspectLocks(ctx context.Context, stages []lock.Stage) []LockStatus {
	var slots []lock.Slot
	var stageOf []lock.Stage
	for _, stage := range stages {
		for _, member := range stage.Members {
			slots, stageOf = append(slots, member.Slot), append(stageOf, stage)
		}
	}
	var locks []LockStatus
	for i, reply := range reach.Ask(len(slots), func(i int) (*lock.Record, error) { return slots[i].Read(ctx) }, nil) {
		found := LockStatus{Where: slots[i].String(), oneOfThree: len(stageOf[i].Members) == 3}
		switch record := reply.Value; {
		case reply.Err != nil:
			found.Error, found.cause = text.Plain(reply.Err.Error()), reply.Err
		case record == nil || (record.Copied && stageOf[i].IgnoreCopies):
			continue
		default:
			if found.Holder, found.Age = record.Info, record.Age; record.Lease != nil {
				found.TTL = record.Lease.TTL()
			}
		}
		locks = append(locks, found)
	}
	return locks
}

func (st *Status) judgeRun() {
	locked := false
	for _, l := range st.Locks {
		switch locked = locked || l.Error == ""; {
		case l.Error != "":
			st.problem("The %s %s", l.Where, failedWords(l.cause))
		case l.TTL > 0 && l.oneOfThree && len(st.Locks) == 1:
			st.problem("The %s is a leftover, and blocks nothing. The next run that takes the lock removes it.", l.Where)
		case l.TTL > 0:
			st.problem("The state is locked by %s. If that run is dead, the next one takes over once its lease of %s has run out.", l.Holder.Who, l.TTL)
		default:
			st.problem("The state is locked, with no lease. If its holder is dead, run: terraform force-unlock %s", text.Word(l.Holder.ID))
		}
	}
	switch doubtful := len(st.Run.Doubtful()) + st.Run.Omitted; {
	case st.Run.Open && locked:
		st.problem("The last run has not finished: it is still at work, or was interrupted.")
	case doubtful > 0:
		st.problem("Interrupted operations are on record (%d). Import what they created, or check that they created nothing and run: terraform state repair", doubtful)
	case st.Run.Open:
		st.problem("The last run did not finish. Apply again, or run: terraform state repair")
	}
}

func failedStanding(err error) Standing {
	if unreachable(err) {
		return Unreachable
	}
	return Refused
}

// failedWords ends a sentence. An outage has many symptoms, which would bury the rest.
func failedWords(err error) string {
	if unreachable(err) {
		return "is unreachable."
	}
	return "could not be read: " + text.Plain(err.Error())
}

// addBucket reports one bucket, which has the given standing if it holds a state.
func (st *Status) addBucket(at *site, reply reach.Reply[object], standing Standing) {
	b := BucketStatus{Bucket: at.name, Region: at.region, Standing: standing}
	switch doc := reply.Value.doc; {
	case reply.Err != nil:
		b.Standing, b.Error = failedStanding(reply.Err), text.Plain(at.explain(reply.Err).Error())
		st.problem("Bucket %q in %s %s", at.name, at.region, failedWords(reply.Err))
	case doc.Deleted() || reply.Value.marker:
		b.Standing = Deleted
	case doc == nil:
		b.Standing = Empty
	case doc.Flaw != nil:
		b.Standing, b.Error = Unreadable, doc.Flaw.Error()
		advice := "See `terraform state history`."
		if errors.Is(doc.Flaw, stamp.ErrEncrypted) {
			advice = "Have OpenTofu write it unencrypted first."
		}
		st.problem("The object in bucket %q cannot be used: %v. %s", at.name, doc.Flaw, advice)
	default:
		b.HasState, b.Serial, b.Lineage, b.Size = true, doc.Serial, text.Plain(doc.Lineage), int64(len(doc.Content))
		b.VersionID, b.Age = text.Plain(reply.Value.versionID), reply.Value.age
	}
	st.Buckets = append(st.Buckets, b)
}

// addDigest reports one region's items, as they relate to doc.
func (s *State) addDigest(st *Status, at *site, reply reach.Reply[*digest.View], doc *stamp.Document) {
	place := s.place(at)
	entry := DigestStatus{Table: at.table.Name(), Region: at.region, LockID: place.ID}
	if reply.Err != nil {
		entry.Standing, entry.Error = failedStanding(reply.Err), text.Plain(reply.Err.Error())
		st.Digests = append(st.Digests, entry)
		st.problem("Table %q in %s %s", entry.Table, at.region, failedWords(reply.Err))
		return
	}
	add := func(id string, item digest.Item) {
		entry.LockID, entry.MD5 = id, item.MD5
		switch {
		case !item.Vouches():
			entry.Standing = Empty
		case !item.Accepts(doc):
			entry.Standing = Mismatch
		case item.Open():
			entry.Standing = Open
		default:
			entry.Standing = Current
		}
		st.Digests = append(st.Digests, entry)
	}
	view := reply.Value
	if add(place.ID, view.Main); view.Legacy.Exists() {
		add(place.LegacyID, view.Legacy)
	}
	switch item, id := view.Ruling(); {
	case !item.Accepts(doc):
		st.problem("LockID %q in %s names %s, which does not match the state. If that lasts, run: terraform state repair", id, at.region, item)
	case item.Open() && doc != nil && !st.Run.Open:
		st.problem("The digest was left open. The next apply closes it, and so does: terraform state repair")
	}
}

func (st *Status) setCurrent(current *stamp.Document) {
	if current = live(current); current == nil || current.Flaw != nil {
		return
	}
	if st.Content = current.Content; current.Stamp != nil {
		st.Run = current.Stamp.Record
	}
}

// Undecodable records that the caller, who knows the whole format, cannot use Content.
func (st *Status) Undecodable(why error) {
	for i, b := range st.Buckets {
		if b.Standing == Current {
			st.Buckets[i] = BucketStatus{Bucket: b.Bucket, Region: b.Region, Standing: Unreadable, Error: why.Error()}
		}
	}
	st.problem("The current state cannot be decoded: %v\nIf it is damaged, see `terraform state history`.", why)
}

func (st *Status) noteDeletion(s *State, primary object) {
	if primary.marker && s.key == s.opts.DefaultKey {
		st.problem("The state was deleted. See `terraform state history`.")
	}
}
