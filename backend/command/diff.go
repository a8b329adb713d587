package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/states/statefile"
	"github.com/hashicorp/terraform/s3ha/backend/internal/statediff"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

var diffCommand = &Command{
	Name:     "diff",
	synopsis: "Show what changed between two versions of the state",
	description: `Show the resources and outputs that differ between two versions of the
state, with the attributes that changed. A version is an ID or a serial,
from "terraform state history". TO defaults to the current state.

Values are masked if either version marks them sensitive, if they repeat
such a value, or if they are named like a secret. A state does not mark
every secret, so read the output before you publish it.

It takes no lock and writes nothing. It needs the "s3" backend.`,
	operand:  "FROM",
	optional: "TO",
	flags:    []string{"no-color"},
	failure:  "Failed to compare the versions of the state",
	run:      runDiff,
}

func runDiff(s *session) error {
	from, err := s.pastSnapshot(s.opts.operand)
	if err != nil {
		return err
	}
	var to *snapshot
	if s.opts.optional == "" {
		to, err = s.currentSnapshot()
	} else {
		to, err = s.pastSnapshot(s.opts.optional)
	}
	if err != nil {
		return err
	}

	if to.id == none {
		s.showMissing(from)
		return nil
	}
	s.say(bold, "State %q of workspace %q", s.key, s.workspace)
	s.say(plain, "From: %s", describeSide(from))
	s.say(plain, "To:   %s", describeSide(to))
	if from.Lineage != "" && to.Lineage != "" && from.Lineage != to.Lineage {
		s.say(amiss, "Their lineages differ, %q and %q, so they may belong to different stacks.", from.Lineage, to.Lineage)
	}
	s.blank()
	if diff := compare(from.State, to.State); s.showDiff(diff) {
		n := countSigns(diff)
		s.say(bold, "Resources: %d added, %d changed, %d removed.", n[statediff.Added], n[statediff.Changed], n[statediff.Removed])
	}
	return nil
}

// showMissing is the diff of a version with a state that has been deleted.
func (s *session) showMissing(from *snapshot) {
	s.say(bold+amiss, "State %q of workspace %q has been deleted. That destroyed no resource.", s.key, s.workspace)
	s.say(plain, "To bring back %s, run: terraform state restore %s", describeSide(from), text.Word(from.id))
	s.blank()
	s.say(plain, "That would add:")
	s.showDiff(compare(states.NewState(), from.State))
}

// pastSnapshot reads and decodes the version that an ID or a serial names.
func (s *session) pastSnapshot(name string) (*snapshot, error) {
	version, err := s.past(name)
	if err != nil {
		return nil, err
	}
	return decodeVersion(version, name)
}

// currentSnapshot reads the state as a plan would, with what its journal adds.
func (s *session) currentSnapshot() (*snapshot, error) {
	version, err := read(s, "a read of", s.state.Read)
	if errors.Is(err, storage.ErrUnreachable) || (err != nil && !s.wasDeleted()) {
		return nil, after("The current state cannot be read. To compare two stored versions instead, run: terraform state diff FROM TO", err)
	}
	if err != nil || version.Content == nil {
		return &snapshot{File: statefile.New(states.NewState(), "", 0), id: none}, nil
	}
	return decodeVersion(version, "")
}

// wasDeleted tells why a read failed. It refuses a deleted state whose digest remains.
func (s *session) wasDeleted() bool {
	if s.interrupt.Err() != nil || s.stack.Settings.Table == "" {
		return false
	}
	status, err := s.examine()
	return err == nil && slices.Contains(status.Codes, codeDeleted)
}

func describeSide(v *snapshot) string {
	var name string
	switch v.id {
	case "":
		name = fmt.Sprintf("the current state, serial %d", v.Serial)
	case fmt.Sprint(v.Serial), fmt.Sprint("serial:", v.Serial):
		name = fmt.Sprintf("serial %d", v.Serial)
	default:
		name = fmt.Sprintf("version %s, serial %d", text.Plain(v.id), v.Serial)
	}
	if v.record.Open {
		name += ", of a run that had not finished"
	}
	return name
}
