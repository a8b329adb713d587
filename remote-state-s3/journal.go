package remotestate

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/engine"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/journal"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// JournalEntry is all that a run has done since a checkpoint.
type JournalEntry = journal.Entry

// Fold lays next, unless it is nil, over content, which is nil if there is no state.
// It returns the result, and the creates that only the leftovers know of.
type Fold func(content []byte, next *JournalEntry, leftovers []JournalEntry) (folded []byte, unknown []statemgr.Operation, err error)

// recovery is a stored version, with what its journal adds.
type recovery struct {
	// doc is nil if there is no usable state. folded says that it has the journal's results.
	doc    *stamp.Document
	folded bool
	record statemgr.Record
	// view is nil if the journal was not read.
	view  *journal.View
	found journal.Recovery
	// unread is set if the journal may hold work that doc and record lack.
	unread *problem.Problem
	// mayBeTorn: the journal may be from a later time than the stored version.
	mayBeTorn bool
}

// mustSeal reports whether the first write takes the journal in, or clears away a copy that has outlived its run.
func (r *recovery) mustSeal() bool {
	return r.unread == nil && (r.found.Found || r.found.HasEntries)
}

// ExpectApply has each read look for a journal that was left over. A plain read
// fetches a journal only under the stamp of an unfinished run.
func (s *State) ExpectApply() { s.applying = true }

// withJournal runs observe, and beside it reads the journal if wanted.
func (s *State) withJournal(ctx context.Context, wanted bool, observe func()) (view *journal.View) {
	background.All(observe, func() {
		if wanted && s.store.journal {
			view = journal.Read(ctx, s.key)
		}
	})
	return view
}

// recover adds the journal to doc. early, unless it is nil, was read beside doc.
// The error is an outage of a bucket that has just answered.
func (s *State) recover(ctx context.Context, judged *engine.Judgement, doc *stamp.Document, early *journal.View) (*recovery, error) {
	r := &recovery{view: early}
	var content []byte
	var serial uint64
	if doc.Usable() {
		r.doc, r.record, content, serial = doc, doc.Record(), doc.Content, doc.Serial
		if doc.Stamp == nil {
			r.record = judged.Inherited
		}
	}
	expected := r.record.Open && r.record.Journal != ""
	if (expected && s.store.caller.fold != nil) || (early != nil && early.ShowsOtherThan(r.record.Journal)) {
		// Only a journal that is read after the state is sure to be no older than it. An early one
		// that shows no other run will do, since the opening then replaces no other run's journal.
		r.view = journal.Read(ctx, s.key)
	}
	if r.view == nil {
		if expected {
			r.record.Journal, r.record.Complete = "", false
		}
		return r, nil
	}

	r.found = r.view.Recover(serial, r.record)
	if judged.Uncommitted || doc != judged.Current.Doc {
		r.found.Spent = nil
	}
	if !r.found.Whole && !r.view.Quorum(judged.Deciders) {
		for i, c := range judged.Copies {
			if c.Err == nil && r.view.Missed(i) {
				return nil, r.view.Failures()
			}
		}
		if expected && !r.found.Found {
			s.leaveUnread(r, r.view.Failures())
			return r, nil
		}
	}
	if expected && !r.found.Whole {
		r.record.Complete = false
	}
	if expected && !r.found.Found {
		r.record.Journal = "" // S3 replication may yet bring it, so no stamp may say that it was taken in
	}
	r.mayBeTorn = expected && !r.found.Current
	if r.found.Next == nil && len(r.found.Leftovers) == 0 {
		return r, nil
	}

	folded, unknown, err := s.store.caller.fold(content, r.found.Next, r.found.Leftovers)
	if err != nil {
		s.leaveUnread(r, err)
		return r, nil
	}
	if next := r.found.Next; next != nil {
		r.doc, r.folded = stamp.New(folded), true
		r.record.InFlight, r.record.Interrupted, r.record.Omitted = next.Record.InFlight, next.Record.Interrupted, next.Record.Omitted
	}
	r.record.Interrupted = slices.Concat(r.record.Interrupted, unknown)
	return r, nil
}

// readTries bounds the reads of a state whose run goes on between the state and its journal.
const readTries = 3

// readUntorn returns a version and a journal that belong together. A run may rebase or remove its
// journal just after its checkpoint was read, and that checkpoint alone lacks what the journal had.
func (s *State) readUntorn(ctx context.Context) (*Version, error) {
	for try := 1; ; try++ {
		version, err := s.read(ctx, engine.ToRead)
		if err != nil || !s.recovered.mayBeTorn {
			return version, err
		}
		seen, err := s.engine.Observe(ctx, engine.ToRead)
		if err != nil {
			s.session = nil
			return nil, err
		}
		again := seen.Judgement()
		was, is := s.judged.Current.Doc, again.Current.Doc
		// A copy that a read would not trust, or that stands in for the primary's, may be one that the run has left behind.
		lostPrimary := s.judged.Copies[0].Err == nil && again.Copies[0].Err != nil
		telling := !lostPrimary && again.Obstacle == nil && (!again.Uncommitted || version.Unverified)
		if telling && is.Usable() && is.Sum == was.Sum && is.Record().Open && is.Record().Journal == was.Record().Journal {
			return version, nil
		}
		if try == readTries {
			s.key.Set.Warn(s.key.Problems.DoubtMoving())
			version.Unverified, version.Run.Complete = true, false
			return version, nil
		}
	}
}

// leaveUnread goes on without the journal. No stamp may then say that it was taken in.
func (s *State) leaveUnread(r *recovery, cause error) {
	r.record.Journal, r.record.Complete = "", false
	r.unread = s.key.Problems.JournalNotRead(s.key.Name+journal.Suffix, cause)
}

// show puts the recovered state in v.
func (r *recovery) show(v *Version) {
	v.Run = r.record
	v.Stale = v.Stale || r.mustSeal()
	if r.folded {
		v.Content, v.Serial = r.doc.Content, r.doc.Serial
	}
}

// OpenJournal precedes the Fence of a run that will Append, and whose read has followed
// ExpectApply. If the store refuses the journal, it says so and reports false.
func (s *State) OpenJournal(ctx context.Context) (opened bool, err error) {
	err = s.running(ctx, func() error {
		if err := s.mayWrite(ctx); err != nil {
			return err
		}
		if err := s.session.Writable(); err != nil {
			return err
		}
		return s.openJournal(ctx, s.judged.Deciders)
	})
	return s.log != nil, err
}

// openJournal makes one try, unless that is settled. It replaces no journal that was not read.
func (s *State) openJournal(ctx context.Context, deciders []string) error {
	if s.journalSettled || s.recovered.view == nil || s.recovered.unread != nil {
		return nil
	}
	if s.opening == nil {
		s.opening = journal.NewLog(s.recovered.view, s.recovered.found, deciders)
	}
	switch err := s.opening.Open(ctx); {
	case err == nil:
		s.log = s.opening
	case errors.Is(err, ErrOvertaken):
		return err
	case reach.Unreachable(err):
		return s.key.Problems.JournalNotOpened(err)
	case !reach.Refused(err):
		return err
	default:
		s.key.Set.Config.Progress(problem.GoingWithoutJournal(s.key.Name+journal.Suffix, err))
	}
	s.journalSettled = true
	return nil
}

// Append makes one try to store e in place of the run's last entry. If it fails, a
// checkpoint can still store the same. It may overlap a Write that leaves the run open.
func (s *State) Append(ctx context.Context, e JournalEntry) error { return s.log.Append(ctx, e) }

// journaled runs a write of the state with the record that names its journal. The
// first write seals the journal that it takes in, and the last removes the run's own.
func (s *State) journaled(ctx context.Context, deciders []string, run statemgr.Record, write func(statemgr.Record) error) error {
	if s.recovered.mustSeal() {
		if err := s.openJournal(ctx, deciders); err != nil {
			return err
		}
	}
	if s.log == nil {
		run.Journal = ""
		if !run.Open {
			run.Journal = s.recovered.record.Journal
		}
		return write(run)
	}
	run.Journal = s.log.Run
	err := s.log.Proving(func() error { return write(run) })
	switch {
	case err == nil && !run.Open:
		s.log.Close(ctx)
		s.resetJournal(&recovery{record: run})
	case reach.Refused(err) && !errors.Is(err, ErrOvertaken) && !s.fenced && !s.recovered.mustSeal():
		s.log.Close(ctx) // the run may not write the state, and its journal holds nothing
		s.resetJournal(&recovery{record: s.recovered.record})
	}
	return err
}

// resetJournal starts afresh from what a read has shown, or a last write has left.
func (s *State) resetJournal(r *recovery) {
	s.recovered, s.opening, s.log, s.journalSettled = r, nil, nil, false
}
