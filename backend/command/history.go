package command

import (
	"fmt"
	"strconv"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

var historyCommand = &Command{
	Name:     "history",
	synopsis: "List the stored versions of the state",
	description: `List the versions of the state that a versioned bucket keeps, newest first.
Each is a finished run, a checkpoint of a run in progress, a deletion, or
something unreadable. "terraform state restore" brings one back.

It takes no lock, writes nothing, and works even if the current state is
damaged or deleted. It needs the "s3" backend.`,
	flags:   []string{"json", "no-color"},
	failure: "Failed to list the versions of the state",
	run:     runHistory,
}

func (s *session) history() (*remotestate.History, error) {
	return read(s, "the versions of", s.state.History)
}

func runHistory(s *session) error {
	history, err := s.history()
	if err != nil {
		return err
	}
	if !history.Versioned {
		s.stack.Console.Warn("The bucket keeps no earlier versions", fmt.Sprintf(
			"Bucket %q has only the current object of state %q. To keep a history, turn on the bucket's versioning.", history.Bucket, history.Key))
	}
	if s.opts.json {
		return s.document(historyJSON{
			historyFormat, s.workspace, history.Key, history.Bucket, history.Versioned, convert(history.Versions, versionDocument),
		})
	}
	s.say(bold, "State %q of workspace %q has %s in bucket %q", history.Key, s.workspace, count(len(history.Versions), "version"), history.Bucket)
	if len(history.Versions) > 0 {
		s.blank()
		s.table(versionRows(history.Versions))
	}
	return nil
}

// isState reports whether a version begins like a state, and so has a serial.
func isState(v remotestate.PastVersion) bool {
	return v.Kind == remotestate.Finished || v.Kind == remotestate.Checkpoint
}

func versionRows(versions []remotestate.PastVersion) []row {
	rows := []row{newRow(bold, "VERSION", "WRITTEN", "KIND", "SERIAL", "SIZE", "NOTE")}
	newestLineage := ""
	for _, v := range versions {
		look, serial, bytes, note := amiss, none, size(v.Size), ""
		switch v.Kind {
		case remotestate.Finished:
			look = plain
		case remotestate.Checkpoint:
			look = dim
		case remotestate.Deletion:
			bytes = none
		}
		if isState(v) {
			serial = strconv.FormatUint(v.Serial, 10)
		}
		if newestLineage == "" {
			newestLineage = v.Lineage
		}
		if v.Latest {
			note = "latest"
		} else if v.Lineage != "" && v.Lineage != newestLineage {
			note = "lineage " + v.Lineage
		}
		rows = append(rows, newRow(look, v.ID, timestamp(v.Modified), string(v.Kind), serial, bytes, note))
	}
	return rows
}

// historyJSON is the output of state history -json.
type historyJSON struct {
	FormatVersion string        `json:"format_version"`
	Workspace     string        `json:"workspace"`
	Key           string        `json:"key"`
	Bucket        string        `json:"bucket"`
	Versioned     bool          `json:"versioned"`
	Versions      []versionJSON `json:"versions"`
}

type versionJSON struct {
	VersionID string           `json:"version_id"`
	Written   string           `json:"written"`
	Kind      remotestate.Kind `json:"kind"`
	Latest    bool             `json:"latest"`
	SizeBytes int64            `json:"size_bytes"`
	Serial    *uint64          `json:"serial"`
	Lineage   string           `json:"lineage"`
}

func versionDocument(v remotestate.PastVersion) versionJSON {
	doc := versionJSON{v.ID, timestamp(v.Modified), v.Kind, v.Latest, v.Size, nil, v.Lineage}
	if isState(v) {
		doc.Serial = &v.Serial
	}
	return doc
}
