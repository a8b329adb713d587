package remotestate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// After any of these errors a run must start no more work.
var (
	// ErrLockLost: the lock was taken away, or its lease has run out.
	ErrLockLost = lock.ErrLost
	// ErrOvertaken: the stored state is no longer the one that this run knows.
	// What the run has must not be pushed over it.
	ErrOvertaken = errors.New("another writer has changed the state")
	// ErrNoQuorum: too few buckets answered.
	ErrNoQuorum = errors.New("too few buckets are available")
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
}

// engine is one way of keeping a state: direct, or by a quorum.
type engine interface {
	// read and salvage set the base of the writes that follow.
	read(ctx context.Context) (*Version, error)
	salvage(ctx context.Context) (*Version, error)
	fence(ctx context.Context, empty *stamp.Document, run statemgr.Record) error
	write(ctx context.Context, content *stamp.Document, run statemgr.Record) error
	overwrite(ctx context.Context, content *stamp.Document, run statemgr.Record) error
	// setJunkAside copies what salvage found, which next is about to replace.
	setJunkAside(ctx context.Context, next *stamp.Document) error
	remove(ctx context.Context) error
	// lockStages describes the lock.
	lockStages(ctx context.Context) []lock.Stage
	inspect(ctx context.Context, status *Status) error
	planRepair(ctx context.Context, keep *site) (*Repair, error)
}

// State is one workspace's state. Calls must not overlap, except for Lost. The
// context of a write should outlive the call: a slow replica finishes later.
type State struct {
	*cluster
	key    string
	engine engine

	held         atomic.Pointer[lock.Lock]
	lossReported atomic.Bool
	// unconditional: the store refuses conditions. judgesConditions: it has let
	// one pass, so a refusal is meant, even if a lagging read shows no cause.
	unconditional, judgesConditions atomic.Bool
	// hasRead: the engine has a base. fenced: it has written since.
	hasRead, fenced bool
}

// State returns the state under key. It makes no request.
func (s *Store) State(key string) *State {
	state := &State{cluster: s.cluster, key: key}
	if s.mode() == ClientCopies {
		state.engine = &quorum{State: state}
	} else {
		state.engine = &direct{State: state}
	}
	return state
}

// Read returns the current state, and makes it the base of the next write.
func (s *State) Read(ctx context.Context) (*Version, error) {
	return s.reading(ctx, s.engine.read)
}

// Salvage is Read for a state that may be junk, deleted, forked or at odds with
// its digest. Serial is the highest seen anywhere. Overwrite may follow it.
func (s *State) Salvage(ctx context.Context) (*Version, error) {
	return s.reading(ctx, s.engine.salvage)
}

func (s *State) reading(ctx context.Context, read func(context.Context) (*Version, error)) (*Version, error) {
	s.hasRead, s.fenced = false, false
	version, err := read(ctx)
	if err == nil {
		err = s.lockVerified(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.hasRead = true
	return version, nil
}

// ReplaceJunk is Overwrite for a caller that could not use what Salvage found.
// That is copied aside first, since the bucket may keep no versions.
func (s *State) ReplaceJunk(ctx context.Context, content []byte, run statemgr.Record) error {
	return s.writing(ctx, content, func(doc *stamp.Document) error {
		if err := s.engine.setJunkAside(ctx, doc); err != nil {
			return err
		}
		return s.engine.overwrite(ctx, doc, run)
	})
}

// Fence rewrites the version that was read, so that no earlier holder of the
// lock can write any more. If there is no state yet it stores empty.
func (s *State) Fence(ctx context.Context, empty []byte, run statemgr.Record) error {
	return s.writing(ctx, empty, func(doc *stamp.Document) error { return s.engine.fence(ctx, doc, run) })
}

// Write stores content, which it keeps. It is a checkpoint if run is open.
func (s *State) Write(ctx context.Context, content []byte, run statemgr.Record) error {
	return s.writing(ctx, content, func(doc *stamp.Document) error { return s.engine.write(ctx, doc, run) })
}

// Overwrite makes content the state in every copy, whatever Salvage found.
func (s *State) Overwrite(ctx context.Context, content []byte, run statemgr.Record) error {
	return s.writing(ctx, content, func(doc *stamp.Document) error { return s.engine.overwrite(ctx, doc, run) })
}

// Delete removes the state that was read.
func (s *State) Delete(ctx context.Context) error {
	if err := s.mayWrite(ctx); err != nil {
		return err
	}
	s.hasRead = false
	return s.noteLoss(s.engine.remove(ctx))
}

func (s *State) writing(ctx context.Context, content []byte, write func(*stamp.Document) error) error {
	if int64(len(content)) > MaxState-maxStamp {
		return fmt.Errorf("state %q is %d bytes, and with its stamp may be at most 2 GiB. Nothing was written", s.key, len(content))
	}
	doc := stamp.New(content)
	if doc.Flaw != nil {
		return fmt.Errorf("the new content of state %q was refused, because %w", s.key, doc.Flaw)
	}
	if err := s.mayWrite(ctx); err != nil {
		return err
	}
	if err := write(doc); err != nil {
		return s.noteLoss(err)
	}
	s.fenced = true
	return nil
}

// maxStamp leaves room for the largest stamp, with every address escaped.
const maxStamp = 8 * statemgr.MaxAddressBytes

// mayWrite stops a first write without the lock. Later writes are tried even
// then: they record work that is done, and fail if a successor has fenced.
func (s *State) mayWrite(ctx context.Context) error {
	if !s.hasRead {
		if _, err := s.Read(ctx); err != nil {
			return err
		}
	}
	if s.fenced {
		return nil
	}
	return s.Lost()
}

func (s *State) noteLoss(err error) error {
	if errors.Is(err, ErrOvertaken) {
		s.lossReported.Store(true)
	}
	return err
}

func (s *State) nonce() string { return fmt.Sprintf("%016x", s.opts.Rand()) }

// version describes what a bucket holds, or says why that is no usable state.
func (s *State) version(at *site, obj object) (*Version, error) {
	v := &Version{Where: s.where(at, obj)}
	doc := live(obj.doc)
	switch {
	case doc == nil:
		return v, nil
	case errors.Is(doc.Flaw, stamp.ErrEncrypted):
		return nil, fmt.Errorf("%s cannot be used: %w. It was left untouched.\nHave OpenTofu write it unencrypted first", v.Where, doc.Flaw)
	case doc.Flaw != nil:
		return nil, fmt.Errorf("%s cannot be used: %w. It was left untouched.\n%s.\n%s", v.Where, doc.Flaw, wayBack, pushOver)
	}
	v.Content, v.Serial, v.Lineage = doc.Content, doc.Serial, doc.Lineage
	if doc.Stamp != nil {
		v.Run, v.Stale = doc.Stamp.Record, doc.Stamp.Open
	}
	return v, nil
}

// IsEncrypted reports whether content is a state that OpenTofu has encrypted.
func IsEncrypted(content []byte) bool {
	_, flaw := stamp.ReadHead(content)
	return errors.Is(flaw, stamp.ErrEncrypted)
}

const wayBack = "If the bucket is versioned, find a good version with `terraform state history` and bring it back with `terraform state restore VERSION`"

const pushOver = "To replace it with a good copy of your own, run `terraform state push -force FILE`"

// replaceable says why no write of this release may replace obj, if so.
func (s *State) replaceable(at *site, obj object) error {
	switch doc := obj.doc; {
	case doc == nil:
	case doc.Stamp != nil && doc.Stamp.Format > stamp.Format:
		return fmt.Errorf("%s was written by a newer release of s3ha (stamp format %d). This release can read it but not change it, so upgrade", s.where(at, obj), doc.Stamp.Format)
	case errors.Is(doc.Flaw, stamp.ErrEncrypted):
		_, err := s.version(at, obj)
		return err
	}
	return nil
}

// noteDeletion warns when "no state" is somebody's doing, and not Terraform's.
func (s *State) noteDeletion(at *site, obj object) {
	if obj.marker && s.key == s.opts.DefaultKey {
		s.warn(s.where(at, obj), "The state was deleted", fmt.Sprintf(
			"There is no %s, but a delete marker shows that there was one. Terraform goes on as if nothing had been created.\n\n%s.", s.where(at, obj), wayBack))
	}
}

func (s *State) warnUnverified(why string) {
	s.warn(s.where(s.sites[0], object{}), "The state that was read is unverified", why)
}

func (s *State) reportRefusals(replies []reach.Reply[object]) {
	for i, reply := range replies {
		s.reportRefusal(s.sites[i], reply.Err)
	}
}

// reportRefusal warns of an error that will not pass, from a bucket that the
// run can do without.
func (s *State) reportRefusal(at *site, err error) {
	if err != nil && !unreachable(err) && !reach.Cancelled(err) {
		s.warn(s.where(at, object{}), "A copy of the state is not being kept up", fmt.Sprintf(
			"%v\n\nThis is not an outage. The run goes on without bucket %q; `terraform state status` shows where it stands.", err, at.name))
	}
}
