package remotestate

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/engine"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/journal"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/paxos"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/single"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// After any of these errors a run must start no more work.
var (
	// ErrLockLost: the lock was taken away, or its lease has run out.
	ErrLockLost = problem.ErrLockLost
	// ErrOvertaken: the stored state is no longer the one that this run knows.
	// What the run has must not be pushed over it.
	ErrOvertaken = problem.ErrOvertaken
	// ErrNoQuorum: too few buckets answered.
	ErrNoQuorum = problem.ErrNoQuorum
)

// Version is the outcome of a read.
type Version struct {
	// Content is nil if there is no state. It has no stamp, and must not be modified.
	Content []byte
	Serial  uint64
	Lineage string
	// Where names the object, for messages.
	Where string
	// Run is the record of the run that wrote the state.
	Run statemgr.Record
	// Stale: a write would do good even if the content is unchanged.
	Stale bool
	// Unverified: the user has been warned that a newer version may exist.
	Unverified bool
	// Rivals are the other sides of a fork. Only Salvage sets them.
	Rivals []*Version
}

// State is one workspace's state. Calls must not overlap, except for Lost, AwaitLock
// and Append. The context of a write should outlive the call: a slow replica finishes later.
type State struct {
	store  *Store
	key    *replica.Key
	engine engine.Engine
	hold   *hold

	// session is nil until a read succeeds, and judged is what that read showed.
	session engine.Session
	judged  *engine.Judgement
	// fenced: the session has written.
	fenced bool

	// applying: reads look for a journal that was left over.
	applying bool
	// recovered is what the last read showed, journal included.
	recovered *recovery
	// opening is this run's journal from the first try to open it, and log once it is open.
	opening, log *journal.Log
	// journalSettled: the journal is open, or this run goes without.
	journalSettled bool
}

// State returns the state under key. It makes no request.
func (s *Store) State(key string) *State {
	state := &State{store: s, key: s.set.Key(key), hold: new(hold), recovered: new(recovery)}
	if s.mode == ClientCopies {
		state.engine = paxos.New(state.key, state.hold)
	} else {
		state.engine = single.New(state.key)
	}
	return state
}

// observe ends the session, if any, and looks at the store. leftovers has it read the journal too.
func (s *State) observe(ctx context.Context, purpose engine.Purpose, leftovers bool) (seen engine.Observation, view *journal.View, err error) {
	s.session, s.fenced = nil, false
	s.resetJournal(new(recovery))
	view = s.withJournal(ctx, leftovers, func() { seen, err = s.engine.Observe(ctx, purpose) })
	return seen, view, err
}

// Read returns the current state, and makes it the base of the next write.
func (s *State) Read(ctx context.Context) (*Version, error) {
	return starting(ctx, s, func() (*Version, error) { return s.readUntorn(ctx) })
}

// starting runs a call that changes no state, through an outage.
func starting[T any](ctx context.Context, s *State, try func() (T, error)) (T, error) {
	result, err := replica.Retried(ctx, s.key.Set, patience.Starting, try)
	return result, s.hold.noteLoss(err)
}

// running is the same for a call that does.
func (s *State) running(ctx context.Context, try func() error) error {
	return s.hold.noteLoss(s.key.Set.Retry(ctx, patience.Running, try))
}

func (s *State) read(ctx context.Context, purpose engine.Purpose) (*Version, error) {
	seen, view, err := s.observe(ctx, purpose, s.applying && purpose == engine.ToRead)
	if err != nil {
		return nil, err
	}
	judged := seen.Judgement()
	if judged.Obstacle != nil {
		return nil, judged.Obstacle
	}
	start, err := seen.Begin(ctx)
	if err != nil {
		return nil, err
	}
	if s.wasDeleted(judged.Current) {
		s.key.Set.Warn(s.key.Problems.Deleted(judged.Current.Facts()))
	}
	for _, doubt := range start.Doubts {
		s.key.Set.Warn(doubt)
	}
	version := s.version(judged.Current)
	version.Unverified = len(start.Doubts) > 0
	judged.Uncommitted = judged.Uncommitted && version.Unverified // Begin commits the version, or doubts it
	version.Stale = version.Stale || (version.Content != nil && start.Stale)
	// Nobody is shown a read that a write makes for itself, so that write must not count the journal as taken in.
	if purpose == engine.ToRead {
		if err := s.takeInJournal(ctx, judged, view, version); err != nil {
			return nil, err
		}
	}
	return s.adopt(ctx, start.Session, judged, version)
}

// takeInJournal adds the journal to version, which is the current one of judged.
func (s *State) takeInJournal(ctx context.Context, judged *engine.Judgement, early *journal.View, version *Version) error {
	r, err := s.recover(ctx, judged, judged.Current.Doc, early)
	if err != nil {
		return err
	}
	if r.unread != nil {
		s.key.Set.Warn(r.unread)
	}
	s.recovered = r
	r.show(version)
	return nil
}

// Salvage is Read for a state that may be junk, deleted, forked or at odds with
// its digest. Serial is the highest seen anywhere. Overwrite may follow it.
func (s *State) Salvage(ctx context.Context) (*Version, error) {
	return starting(ctx, s, func() (*Version, error) { return s.salvage(ctx) })
}

func (s *State) salvage(ctx context.Context) (*Version, error) {
	seen, _, err := s.observe(ctx, engine.ToSalvage, false)
	if err != nil {
		return nil, err
	}
	session, err := seen.BeginSalvage()
	if err != nil {
		return nil, err
	}
	judged := seen.Judgement()
	version := s.version(judged.Current)
	stored := version.Content
	if err := s.takeInJournal(ctx, judged, nil, version); err != nil {
		return nil, err
	}
	var rivals []replica.Copy
	for i, c := range judged.Copies {
		if judged.Buckets[i].Standing == consensus.Forked && c.Doc.Usable() && !bytes.Equal(c.Doc.Content, stored) {
			rivals = append(rivals, c)
		}
	}
	version.Rivals = s.distinctVersions(rivals)
	version.Serial = max(version.Serial, judged.HighestSerial)
	judged.Provisional = false // the operator decides on what was seen now
	return s.adopt(ctx, session, judged, version)
}

// adopt lets writes go through session, if the lock is sound.
func (s *State) adopt(ctx context.Context, session engine.Session, judged *engine.Judgement, version *Version) (*Version, error) {
	if err := s.lockVerified(ctx); err != nil {
		return nil, err
	}
	s.session, s.judged = session, judged
	return version, nil
}

// version describes c, which has no content unless it is a usable state.
func (s *State) version(c replica.Copy) *Version {
	v := &Version{Where: s.key.Problems.Where(c.Facts())}
	if c.Doc.Usable() {
		v.Content, v.Serial, v.Lineage = c.Doc.Content, c.Doc.Serial, c.Doc.Lineage
		v.Run = c.Doc.Record()
		v.Stale = v.Run.Open
	}
	return v
}

// distinctVersions describes each different state among copies once.
func (s *State) distinctVersions(copies []replica.Copy) (versions []*Version) {
	for _, c := range copies {
		if c.Doc.Usable() && !slices.ContainsFunc(versions, func(v *Version) bool { return bytes.Equal(v.Content, c.Doc.Content) }) {
			versions = append(versions, s.version(c))
		}
	}
	return versions
}

// wasDeleted reports whether "no state" is somebody's doing. Terraform itself
// deletes only the states of named workspaces.
func (s *State) wasDeleted(c replica.Copy) bool { return c.Marker && s.key.Name == s.store.defaultKey }

// Fence rewrites the version that was read, so that no earlier holder of the
// lock can write any more. If there is no state yet it stores empty.
func (s *State) Fence(ctx context.Context, empty []byte, run statemgr.Record) error {
	return s.write(ctx, empty, run, func(doc *stamp.Document, run statemgr.Record) error {
		if s.recovered.folded && !s.fenced {
			return s.session.Commit(ctx, s.recovered.doc, run)
		}
		return s.session.Fence(ctx, doc, run)
	})
}

// Write stores content, which it keeps. It is a checkpoint if run is open.
func (s *State) Write(ctx context.Context, content []byte, run statemgr.Record) error {
	return s.write(ctx, content, run, func(doc *stamp.Document, run statemgr.Record) error { return s.session.Commit(ctx, doc, run) })
}

// Overwrite makes content the state in every copy, whatever Salvage found. What only
// a journal had is stored first, so that it stays among the bucket's versions.
func (s *State) Overwrite(ctx context.Context, content []byte, run statemgr.Record) error {
	if r := s.recovered; r.folded && !s.fenced {
		// That write settles any fork, so it has the caller's record too, in case the second never comes.
		first := r.record
		first.Interrupted, first.Omitted = slices.Concat(first.Interrupted, run.Interrupted), max(first.Omitted, run.Omitted)
		if err := s.change(ctx, first, func(run statemgr.Record) error { return s.session.Overwrite(ctx, r.doc, run) }); err != nil {
			return err
		}
		return s.Write(ctx, content, run)
	}
	return s.write(ctx, content, run, func(doc *stamp.Document, run statemgr.Record) error { return s.session.Overwrite(ctx, doc, run) })
}

// ReplaceJunk is Overwrite for a caller that could not use what Salvage found.
// That is copied aside first, since the bucket may keep no versions.
func (s *State) ReplaceJunk(ctx context.Context, content []byte, run statemgr.Record) error {
	return s.write(ctx, content, run, func(doc *stamp.Document, run statemgr.Record) error {
		if err := s.key.SetJunkAside(ctx, s.judged.Replaced, doc); err != nil {
			return err
		}
		return s.session.Overwrite(ctx, doc, run)
	})
}

// Delete removes the state that was read.
func (s *State) Delete(ctx context.Context) error {
	defer func() { s.session = nil }()
	return s.change(ctx, statemgr.Record{}, func(statemgr.Record) error { return s.session.Delete(ctx) })
}

// maxStamp leaves room for the largest stamp, with every address escaped.
const maxStamp = 8 * statemgr.MaxAddressBytes

func (s *State) write(ctx context.Context, content []byte, run statemgr.Record, store func(*stamp.Document, statemgr.Record) error) error {
	if int64(len(content)) > MaxState-maxStamp {
		return s.key.Problems.TooLargeToWrite(len(content))
	}
	doc := stamp.New(content)
	if doc.Flaw != nil {
		return s.key.Problems.ContentRefused(doc.Flaw)
	}
	return s.change(ctx, run, func(run statemgr.Record) error { return store(doc, run) })
}

// change runs a call of the session, through an outage.
func (s *State) change(ctx context.Context, run statemgr.Record, call func(statemgr.Record) error) error {
	return s.running(ctx, func() error {
		if err := s.mayWrite(ctx); err != nil {
			return err
		}
		// A write that is bound to be refused must not seal another run's journal.
		if !s.fenced && s.recovered.mustSeal() {
			if err := s.session.Writable(); err != nil {
				return err
			}
		}
		if err := s.journaled(ctx, s.judged.Deciders, run, call); err != nil {
			return err
		}
		s.fenced = true
		return nil
	})
}

// mayWrite stops a first write without the lock. Later writes are tried even
// then: they record work that is done, and fail if a successor has fenced.
func (s *State) mayWrite(ctx context.Context) (err error) {
	switch {
	case s.fenced && s.session != nil:
		return nil
	case s.session == nil:
		_, err = s.read(ctx, engine.ToWrite)
	case s.judged.Provisional:
		err = s.confirmRead(ctx)
	}
	if err != nil {
		return err
	}
	return s.awaitLock(ctx)
}

// confirmRead looks again after a read that an outage or a slow primary cut short.
// The caller has built on that read, so the state must still be the same write.
func (s *State) confirmRead(ctx context.Context) error {
	seen, err := s.engine.Observe(ctx, engine.ToWrite)
	if err != nil {
		return err
	}
	judged := seen.Judgement()
	if judged.Obstacle != nil {
		return judged.Obstacle
	}
	if !stamp.Identical(judged.Current.Doc.Live(), s.judged.Current.Doc.Live()) {
		return s.key.Problems.Overtaken(judged.Current.Facts())
	}
	start, err := seen.Begin(ctx)
	if err != nil {
		return err
	}
	s.session, s.judged = start.Session, judged
	return nil
}

// IsEncrypted reports whether content is a state that OpenTofu has encrypted.
func IsEncrypted(content []byte) bool {
	_, flaw := stamp.ReadHead(content)
	return errors.Is(flaw, stamp.ErrEncrypted)
}
