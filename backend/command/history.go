package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

var historyCommand = &Command{
	Name:     "history",
	synopsis: "List the stored versions of the state",
	description: `List the versions of the state that the buckets keep, newest first, with who
wrote each. A run has one row, which counts its checkpoints.
"terraform state restore" brings a version back.

It takes no lock, writes nothing, and works even if the current state is
damaged or deleted. It needs the "s3" backend, and versioned buckets.`,
	flags:   []string{"checkpoints", "json", "limit", "no-color"},
	failure: "Failed to list the versions of the state",
	run:     runHistory,
}

func runHistory(s *session) error {
	history, err := read(s, "the versions of", func(ctx context.Context) (*remotestate.History, error) {
		return s.state.RecentHistory(ctx, s.opts.limit)
	})
	if err != nil {
		return err
	}
	s.warnOfMissing(history)
	var listed []string
	for _, b := range history.Buckets {
		if b.Err != nil {
			continue
		}
		listed = append(listed, strconv.Quote(b.Name))
		if !b.Versioned {
			s.stack.Console.Warn("The bucket keeps no earlier versions", fmt.Sprintf(
				"Bucket %q has only the current object of state %q. To keep a history, turn on the bucket's versioning.", b.Name, history.Key))
		}
	}
	if history.Undecided != nil {
		s.stack.Console.Warn("No version is marked as the latest", sentence(history.Undecided.Error()))
	}
	if s.opts.json {
		return s.document(historyDocument(s.workspace, history))
	}

	amount, where := count(len(history.Versions), "version"), "bucket"
	if history.Partial {
		amount = "more than " + amount
	}
	if len(listed) > 1 {
		where = "buckets"
	}
	s.say(bold, "State %q of workspace %q has %s in %s %s", history.Key, s.workspace, amount, where, strings.Join(listed, ", "))
	if len(history.Versions) > 0 {
		s.blank()
		s.table(withoutEmptyColumns(versionRows(foldRuns(history.Versions, s.opts.checkpoints), len(listed))))
	}
	return nil
}

func (s *session) warnOfMissing(history *remotestate.History) {
	for _, b := range history.Buckets {
		if b.Err != nil {
			s.stack.Console.Warn("A bucket is missing from the history", fmt.Sprintf(
				"Versions of state %q that only bucket %q has are left out.\n\nCause: %v", history.Key, b.Name, b.Err))
		}
	}
}

// isState reports whether a version begins like a state, and so has a serial.
func isState(v remotestate.PastVersion) bool {
	return v.Kind == remotestate.Finished || v.Kind == remotestate.Checkpoint
}

// historyLine is a version, and how many checkpoints of its run it stands for.
type historyLine struct {
	remotestate.PastVersion
	folded int
}

// foldRuns folds each checkpoint into the next write of its run that has a line. So it does
// a write that only stored a state again, but that is not counted, since it saved no work.
func foldRuns(versions []remotestate.PastVersion, unfolded bool) []historyLine {
	var lines []historyLine
	lineOf := map[string]int{}
	for _, v := range versions {
		if at, seen := lineOf[v.Origin.Run]; seen && !unfolded && !v.Latest && v.Origin.Run != "" {
			later := lines[at]
			switch {
			case v.Origin.Repeats:
				continue
			case v.Kind == remotestate.Checkpoint:
				lines[at].folded++
				continue
			case v.Kind == remotestate.Finished && later.Kind == v.Kind && later.Serial == v.Serial && later.Lineage == v.Lineage:
				continue
			}
		}
		lineOf[v.Origin.Run] = len(lines)
		lines = append(lines, historyLine{PastVersion: v})
	}
	return lines
}

// versionRows lays out the lines of a history that is merged from that many buckets.
func versionRows(lines []historyLine, buckets int) []row {
	const shortCommit = 12
	uses := map[string]int{}
	for _, v := range lines {
		uses[v.ID]++
	}
	rows := []row{newRow(bold, "VERSION", "WRITTEN", "KIND", "SERIAL", "SIZE", "COMMAND", "WHO", "COMMIT", "CI RUN", "NOTE")}
	newestLineage := ""
	for _, v := range lines {
		id, look, serial, bytes := v.ID, amiss, none, size(v.Size)
		if uses[id] > 1 {
			id = v.Bucket + ":" + id
		}
		switch v.Kind {
		case remotestate.Finished:
			look = plain
		case remotestate.Checkpoint:
			look = dim
		case remotestate.Deletion:
			bytes = none
		}
		if isState(v.PastVersion) {
			serial = strconv.FormatUint(v.Serial, 10)
		}
		newestLineage = cmp.Or(newestLineage, v.Lineage)
		by := v.Origin
		rows = append(rows, newRow(look, id, timestamp(v.Modified), string(v.Kind), serial, bytes, by.Command,
			cmp.Or(by.Actor, by.User), fmt.Sprintf("%.*s", shortCommit, by.Commit), by.URL, v.note(buckets, newestLineage)))
	}
	return rows
}

func (v historyLine) note(buckets int, newestLineage string) string {
	var notes []string
	if v.Origin.Repeats {
		notes = append(notes, "unchanged, stored again")
	}
	if v.folded > 0 {
		notes = append(notes, "+"+count(v.folded, "checkpoint"))
	}
	if len(v.Origin.Copies) < buckets {
		notes = append(notes, "only in "+strings.Join(convert(v.Origin.Copies, func(c remotestate.PastCopy) string { return c.Bucket }), " and "))
	}
	if v.Lineage != "" && v.Lineage != newestLineage {
		notes = append(notes, "lineage "+v.Lineage)
	}
	if v.Latest {
		notes = append(notes, "latest")
	}
	return strings.Join(notes, ", ")
}

// withoutEmptyColumns drops each column that has only its heading.
func withoutEmptyColumns(rows []row) []row {
	for column := len(rows[0].cells) - 1; column >= 0; column-- {
		if slices.ContainsFunc(rows[1:], func(r row) bool { return r.cells[column] != "" }) {
			continue
		}
		for i := range rows {
			rows[i].cells = slices.Delete(rows[i].cells, column, column+1)
		}
	}
	return rows
}
