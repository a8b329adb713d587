package backend

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// stored is one state in the store. It encodes and decodes, chooses serials,
// and keeps calls to the store from overlapping.
type stored struct {
	remote  *remotestate.State
	console *console.Console
	name    string // for messages

	mu   sync.Mutex
	last *version // as last read or written; nil before the first read
}

// version does not change once made.
type version struct {
	content []byte // nil if there is no state
	meta    tfstatemgr.SnapshotMeta
	// state is nil if there is none, and must not be modified.
	state  *states.State
	record statemgr.Record
	// stale: the store needs a write even if nothing changes.
	stale bool
	// unusable: the store holds something that is no state, and the next write replaces it.
	unusable bool
}

// call runs one call to the store.
func (s *stored) call(patience console.Patience, what string, f func(context.Context) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.console.Wait(patience, what+" "+s.name, f)
}

// current returns the version last seen, which is empty before the first read.
func (s *stored) current() version {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		return version{}
	}
	return *s.last
}

// read returns the stored state, or nil. The caller must not modify it.
func (s *stored) read() (*states.State, error) {
	if err := s.call(console.Reading, "a read of", s.fetch); err != nil {
		return nil, err
	}
	return s.current().state, nil
}

// readOnce reads unless a version is known already.
func (s *stored) readOnce() error {
	return s.call(console.Reading, "a read of", func(ctx context.Context) error {
		if s.last != nil {
			return nil
		}
		return s.fetch(ctx)
	})
}

func (s *stored) fetch(ctx context.Context) error {
	s.last = nil
	got, err := s.remote.Read(ctx)
	if err != nil {
		return err
	}
	v := &version{content: got.Content, record: got.Run, stale: got.Stale}
	if got.Content != nil {
		file, err := statefile.Read(bytes.NewBuffer(got.Content)) // a Buffer is not copied
		if err != nil {
			return fmt.Errorf("%s cannot be used, and is left as it is: %s\n\n"+
				`If it is damaged, "terraform state history" lists the versions that can be restored, `+
				`and "terraform state push -force FILE" replaces it with a good copy of your own`,
				got.Where, text.Plain(err.Error()))
		}
		v.state, v.meta = file.State, tfstatemgr.SnapshotMeta{Lineage: file.Lineage, Serial: file.Serial}
	}
	s.last = v
	return nil
}

// salvage follows a read that failed. It reports whether that was because the
// store holds no usable state, and then lets the next write replace what is there.
func (s *stored) salvage() (unusable bool) {
	_ = s.call(console.Reading, "a read of", func(ctx context.Context) error {
		got, err := s.remote.Salvage(ctx)
		if err != nil {
			return err // the read's own error is the one to show
		}
		if got.Content != nil {
			if _, err := statefile.Read(bytes.NewBuffer(got.Content)); err == nil {
				return nil
			}
		}
		s.last, unusable = &version{stale: true, unusable: true}, true
		return nil
	})
	return unusable
}

// fence stores record beside the version last read, or beside an empty state
// at serial 0, so that no earlier writer can write again.
func (s *stored) fence(record statemgr.Record) error {
	empty, err := encode(states.NewState(), tfstatemgr.SnapshotMeta{Lineage: tfstatemgr.NewLineage()})
	if err != nil {
		return err
	}
	next := s.current()
	if next.content == nil {
		next = empty
	}
	// Only a last write closes what a fence opens.
	next.record, next.stale = record, true
	return s.call(console.Writing, "a write of", func(ctx context.Context) error {
		if err := s.remote.Fence(ctx, empty.content, record); err != nil {
			return err
		}
		s.last = &next
		return nil
	})
}

// successor returns the version that stores state after from: the current one
// again if nothing has changed, and otherwise one with the next serial.
func (s *stored) successor(state *states.State, from tfstatemgr.SnapshotMeta) (version, error) {
	last := s.current()
	meta := tfstatemgr.SnapshotMeta{Lineage: cmp.Or(from.Lineage, last.meta.Lineage), Serial: from.Serial + 1}
	if meta.Lineage == "" {
		meta.Lineage = tfstatemgr.NewLineage()
	}
	next, err := encode(state, meta)
	if err == nil && meta.Lineage == last.meta.Lineage && from.Serial == last.meta.Serial && last.sameState(next) {
		return last, nil
	}
	return next, err
}

// write stores v with record, unless the store has both already.
func (s *stored) write(patience console.Patience, v version, record statemgr.Record) error {
	return s.call(patience, "a write of", func(ctx context.Context) error {
		last := *s.last
		if !last.stale && sameRecord(last.record, record) && bytes.Equal(last.content, v.content) {
			return nil
		}
		store := s.remote.Write
		if last.unusable {
			store = s.remote.ReplaceJunk
		}
		if err := store(ctx, v.content, record); err != nil {
			last.stale = true // it may have landed all the same
			s.last = &last
			return err
		}
		v.record, v.stale = record, false
		s.last = &v
		return nil
	})
}

func (s *stored) delete() error {
	return s.call(console.Writing, "the deletion of", func(ctx context.Context) error {
		s.last = nil
		return s.remote.Delete(ctx)
	})
}

func encode(state *states.State, meta tfstatemgr.SnapshotMeta) (version, error) {
	var buf bytes.Buffer
	file := statefile.New(state, meta.Lineage, meta.Serial)
	if err := statefile.Write(file, &buf); err != nil {
		return version{}, fmt.Errorf("the state cannot be encoded: %w", err)
	}
	return version{content: buf.Bytes(), meta: meta, state: file.State}, nil
}

// sameState compares v with an encoded version, apart from their serials,
// lineages and Terraform versions. It encodes again only what another program or
// release has laid out.
func (v version) sameState(encoded version) bool {
	if v.content == nil {
		return false
	}
	if bytes.Equal(body(v.content), body(encoded.content)) {
		return true
	}
	if bytes.HasPrefix(v.content, signature(encoded.content)) {
		return false
	}
	again, err := encode(v.state, v.meta)
	return err == nil && bytes.Equal(body(again.content), body(encoded.content))
}

// signature returns the lines before the serial, which name the format and the
// release of Terraform that encoded content.
func signature(content []byte) []byte {
	head, _, _ := bytes.Cut(content, []byte("\n  \"serial\": "))
	return head
}

// body returns what follows the metadata, which comes first in a state file.
func body(content []byte) []byte {
	return content[max(0, bytes.Index(content, []byte("\n  \"outputs\": "))):]
}

func sameRecord(a, b statemgr.Record) bool {
	return a.Open == b.Open && a.Omitted == b.Omitted &&
		slices.Equal(a.InFlight, b.InFlight) && slices.Equal(a.Interrupted, b.Interrupted)
}
