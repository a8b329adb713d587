package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

var restoreCommand = &Command{
	Name:     "restore",
	synopsis: "Bring back an earlier version of the state",
	description: `Make VERSION the state again: an ID from "terraform state history", or a
serial, which means its last finished version. Under the state lock, it
shows what changes and asks before it stores that version as a new serial,
in every copy.

It changes no resource, and works even if the current state is damaged or
deleted. It needs the "s3" backend.`,
	operand: "VERSION",
	flags:   []string{"auto-approve", "input", "lock", "lock-timeout", "no-color"},
	failure: "Failed to restore the state",
	run:     runRestore,
}

// snapshot is a version that Terraform can decode.
type snapshot struct {
	*statefile.File
	record statemgr.Record
	// id is empty for the current state.
	id string
}

func decodeVersion(v *remotestate.Version, id string) (*snapshot, error) {
	file, err := decode(v.Content)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be decoded. Nothing was changed. Choose another version from `terraform state history`.\n\nCause: %w", v.Where, err)
	}
	return &snapshot{file, v.Run, id}, nil
}

func (s *session) past(id string) (*remotestate.Version, error) {
	return read(s, "version "+text.Word(id)+" of", func(ctx context.Context) (*remotestate.Version, error) { return s.state.Past(ctx, id) })
}

func runRestore(s *session) error {
	version, err := s.past(s.opts.operand)
	if err != nil {
		return err
	}
	chosen, err := decodeVersion(version, s.opts.operand)
	if err != nil {
		return err
	}
	// This can take long, so it comes before the lock.
	history, err := read(s, "the versions of", s.state.Landmarks)
	if errors.Is(err, storage.ErrDenied) {
		s.stack.Console.Warn("The versions could not be listed", fmt.Sprintf(
			"The restore goes on. The new serial is above that of every current copy, but an earlier version may have had it too.\n\nCause: %v", err))
		history, err = new(remotestate.History), nil
	}
	if err != nil {
		return err
	}
	s.warnOfMissing(history)
	return s.locked("state-restore", func() error { return s.restore(chosen, history.Versions) })
}

func (s *session) restore(chosen *snapshot, versions []remotestate.PastVersion) error {
	current, err := read(s, "a read of", s.state.Salvage)
	if err != nil {
		return err
	}
	last, err := s.lastReadable(current, versions)
	if err != nil {
		return err
	}
	// A serial that was used before could make a stale saved plan look fresh.
	highest := max(current.Serial, chosen.Serial)
	for _, v := range versions {
		highest = max(highest, v.Serial)
	}
	if highest == math.MaxUint64 {
		return fmt.Errorf("a version of state %q has serial %d, and there is no higher one. Nothing was changed", s.key, highest)
	}
	next := statefile.New(chosen.State, cmp.Or(chosen.Lineage, last.Lineage, tfstatemgr.NewLineage()), highest+1)
	var content bytes.Buffer
	if err := statefile.Write(next, &content); err != nil {
		return fmt.Errorf("the version cannot be encoded, and nothing was changed: %w", err)
	}
	records := []statemgr.Record{last.record, chosen.record}
	for _, rival := range current.Rivals {
		records = append(records, rival.Run)
	}
	record := inheritedRecord(records...)

	s.showRestore(last, chosen, next, record)
	if len(current.Rivals) > 0 {
		s.say(amiss, "The state has forked, and this restore replaces every side of the fork.")
		s.showReplaced(current.Rivals, content.Bytes())
	}
	if err := s.approve("Do you want to restore this version?"); err != nil {
		return err
	}
	err = s.wait(console.Writing, "a write of", func(ctx context.Context) error { return s.state.Overwrite(ctx, content.Bytes(), record) })
	if err != nil {
		return after("The restore did not finish. To see what is stored now, run: terraform state status", err)
	}
	s.say(bold+good, "Restored as serial %d. Run \"terraform plan\" to compare it with what exists.", next.Serial)
	return nil
}

// lastReadable returns the current state, or else the newest version that can
// be decoded. If there is none, its state is empty and has no lineage.
func (s *session) lastReadable(current *remotestate.Version, versions []remotestate.PastVersion) (*snapshot, error) {
	if last, err := decodeVersion(current, ""); err == nil {
		return last, nil
	}
	for _, v := range versions {
		if !isState(v) {
			continue
		}
		version, err := s.past(v.Bucket + ":" + v.ID)
		if s.interrupt.Err() != nil || errors.Is(err, storage.ErrUnreachable) {
			return nil, cmp.Or(err, errInterrupted)
		}
		if err != nil {
			continue
		}
		if last, err := decodeVersion(version, v.ID); err == nil {
			return last, nil
		}
	}
	return &snapshot{File: statefile.New(states.NewState(), "", 0), id: none}, nil
}

func (s *session) showRestore(last, chosen *snapshot, next *statefile.File, record statemgr.Record) {
	s.say(bold, "Version %s (serial %d) will become serial %d of state %q of workspace %q.",
		text.Plain(chosen.id), chosen.Serial, next.Serial, s.key, s.workspace)
	if chosen.record.Open {
		s.say(amiss, "It is a checkpoint: its run had not finished, and its outputs are those of the run before.")
	}
	if last.Lineage != "" && last.Lineage != next.Lineage {
		s.say(amiss, "It has another lineage, %q in place of %q, so it may belong to another stack.", next.Lineage, last.Lineage)
	}
	s.blank()
	switch last.id {
	case "":
		s.say(plain, "Compared with the current state, serial %d:", last.Serial)
	case none:
		s.say(plain, "The current state is deleted or unreadable. Compared with no state:")
	default:
		s.say(plain, "The current state is deleted or unreadable. Compared with the last readable version, %s (serial %d):", last.id, last.Serial)
	}
	s.showChanges(compare(last.State, next.State))
	if lines := operationLines(record); len(lines) > 0 {
		s.blank()
		s.say(amiss, "These interrupted operations will be on record:")
		s.bullets(lines)
	}
	s.blank()
}
