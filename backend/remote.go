package backend

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/backend/internal/stack"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// remoteState is one state in the store, in Terraform's types. It encodes and
// decodes, chooses serials, and keeps calls to the store from overlapping.
type remoteState struct {
	store   *remotestate.State
	console *console.Console
	key     string
	name    string // the key and the primary bucket, for messages

	// mu is held for the whole of each call to the store.
	mu   sync.Mutex
	last *snapshot // as last read or written; nil before the first read
}

// wait runs one call to the store, and says what it waits for if that takes long.
func (s *remoteState) wait(patience console.Patience, what string, f func(context.Context) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.console.Wait(patience, fmt.Sprintf("%s state %q", what, s.key), f)
}

// awaitLock returns nil if it is safe to start work, which may mean waiting for a
// lapsed lease to be renewed. It may overlap other calls.
func (s *remoteState) awaitLock() error {
	return s.console.Wait(console.Locking, fmt.Sprintf("the renewal of the lock on state %q", s.key), s.store.AwaitLock)
}

// latest returns the snapshot last seen, which is empty before the first read.
func (s *remoteState) latest() snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		return snapshot{}
	}
	return *s.last
}

// read returns the stored state, or nil. The caller must not modify it.
func (s *remoteState) read() (*states.State, error) {
	if err := s.wait(console.Reading, "a read of", s.fetch); err != nil {
		return nil, err
	}
	return s.latest().state, nil
}

// readOnce reads unless a snapshot is known already.
func (s *remoteState) readOnce() error {
	return s.wait(console.Reading, "a read of", func(ctx context.Context) error {
		if s.last != nil {
			return nil
		}
		return s.fetch(ctx)
	})
}

func (s *remoteState) fetch(ctx context.Context) error {
	s.last = nil
	got, err := s.store.Read(ctx)
	if err != nil {
		return stack.ExplainOutage(s.name, err)
	}
	read := &snapshot{content: got.Content, record: got.Run, needsWrite: got.Stale}
	if got.Content != nil {
		file, err := statefile.Read(bytes.NewBuffer(got.Content)) // a Buffer is not copied
		if err != nil {
			return fmt.Errorf("%s cannot be used, and is left as it is: %s\n\n"+
				`If it is damaged, "terraform state history" lists the versions that can be restored, `+
				`and "terraform state push -force FILE" replaces it with a good copy of your own`,
				got.Where, text.Plain(err.Error()))
		}
		read.state = file.State
		read.meta = tfstatemgr.SnapshotMeta{Lineage: file.Lineage, Serial: file.Serial}
	}
	s.last = read
	return nil
}

// allowReplacing follows a read that failed. It reports whether that was because
// the stored object is damaged, and if so lets the next write replace it.
func (s *remoteState) allowReplacing() (damaged bool) {
	_ = s.wait(console.Reading, "a read of", func(ctx context.Context) error {
		got, err := s.store.Salvage(ctx)
		if err != nil {
			return err // the read's own error is the one to show
		}
		if got.Content != nil {
			if _, err := statefile.Read(bytes.NewBuffer(got.Content)); err == nil {
				return nil
			}
		}
		s.last = &snapshot{needsWrite: true, damaged: true}
		damaged = true
		return nil
	})
	return damaged
}

// openJournal precedes the fence. It reports false if the run must go without a journal.
func (s *remoteState) openJournal() (opened bool, err error) {
	err = s.wait(console.Writing, "the journal of", func(ctx context.Context) (err error) {
		opened, err = s.store.OpenJournal(ctx)
		return err
	})
	return opened, err
}

// fence stores record beside the snapshot last read, or beside an empty state
// at serial 0, so that no earlier writer can write again.
func (s *remoteState) fence(record statemgr.Record) error {
	empty, err := encode(states.NewState(), tfstatemgr.SnapshotMeta{Lineage: tfstatemgr.NewLineage()})
	if err != nil {
		return err
	}
	next := s.latest()
	if next.content == nil {
		next = empty
	}
	next.record = record
	// The fence leaves the run and the digest open, so a write must follow even if nothing changes.
	next.needsWrite = true
	return s.wait(console.Writing, "a write of", func(ctx context.Context) error {
		if err := s.store.Fence(ctx, empty.content, record); err != nil {
			return err
		}
		s.last = &next
		return nil
	})
}

// nextSnapshot encodes state with the serial that follows from. If nothing has
// changed, it returns the latest snapshot again.
func (s *remoteState) nextSnapshot(state *states.State, from tfstatemgr.SnapshotMeta) (snapshot, error) {
	last := s.latest()
	meta := tfstatemgr.SnapshotMeta{Lineage: cmp.Or(from.Lineage, last.meta.Lineage), Serial: from.Serial + 1}
	if meta.Lineage == "" {
		meta.Lineage = tfstatemgr.NewLineage()
	}
	next, err := encode(state, meta)
	if err != nil {
		return snapshot{}, err
	}
	followsLast := meta.Lineage == last.meta.Lineage && from.Serial == last.meta.Serial
	if followsLast && last.sameState(next) {
		return last, nil
	}
	return next, nil
}

// watcher derives the context of a write, so as to follow its tries. What it
// attaches runs under remoteState.mu.
type watcher func(context.Context) context.Context

func unwatched(ctx context.Context) context.Context { return ctx }

// write stores next with record, unless the store has both already.
func (s *remoteState) write(patience console.Patience, next snapshot, record statemgr.Record, watch watcher) error {
	return s.wait(patience, "a write of", func(ctx context.Context) error {
		last := *s.last
		if !last.needsWrite && sameRecord(last.record, record) && bytes.Equal(last.content, next.content) {
			return nil
		}
		// A write that fails or panics may have landed all the same.
		last.needsWrite = true
		s.last = &last

		write := s.store.Write
		if last.damaged {
			write = s.store.ReplaceJunk
		}
		if err := write(watch(ctx), next.content, record); err != nil {
			return err
		}
		next.record = record
		next.needsWrite = false
		s.last = &next
		return nil
	})
}

func (s *remoteState) delete() error {
	return s.wait(console.Writing, "the deletion of", func(ctx context.Context) error {
		s.last = nil
		return s.store.Delete(ctx)
	})
}
