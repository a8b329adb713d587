// Package stamp is the stored form of a state: Terraform's JSON with one more
// top-level field, "s3ha", alone on the second line. remote-state-s3/FORMAT.md describes it.
package stamp

import (
	"cmp"

	"github.com/hashicorp/terraform/s3ha/internal/author"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// Format is the version of the stamp that this code writes.
const Format = 1

// Stamp says who wrote an object, and how far that writer had come.
type Stamp struct {
	Format int `json:"format"`
	// Writer is a nonce and Seq counts its writes, so no two writes are equal.
	Writer string `json:"writer"`
	Seq    uint64 `json:"seq"`
	// Sum ties the stamp to the content, so that a stamp which survives an edit
	// by hand vouches for nothing.
	Sum string `json:"sum"`
	// By is the process that made this write. It comes before the record, which may
	// be long, so that the first bytes of an object hold it.
	By *author.Author `json:"by,omitempty"`
	statemgr.Record
	// Replication is set by client replication only.
	Replication *Replication `json:"replication,omitempty"`
}

// Replication is a bucket's memory as an acceptor.
type Replication struct {
	// Buckets is the list that the writer used, primary first.
	Buckets []string `json:"buckets"`
	// Previous is the list being left. While it is set, a quorum is a quorum of both.
	Previous []string `json:"previous,omitempty"`
	// Origin is a nonce chosen at the first stamp. Terms compare only within an origin.
	Origin string `json:"origin"`
	// Promised is the lowest term from which the bucket still takes writes.
	Promised uint64 `json:"promised"`
	// Accepted names the version that the content is.
	Accepted Version `json:"accepted"`
	// History lists what Accepted descends from, oldest first.
	History []Ancestor `json:"history,omitempty"`
	// Deleted marks a tombstone.
	Deleted bool `json:"deleted,omitempty"`
}

// Version names one replicated write.
type Version struct {
	// Epoch rises whenever an operator overrules the quorum.
	Epoch  uint64 `json:"epoch"`
	Term   uint64 `json:"term"`
	Writer string `json:"writer"`
	Seq    uint64 `json:"seq"`
}

// Compare orders versions from old to new.
func (v Version) Compare(o Version) int {
	return cmp.Or(cmp.Compare(v.Epoch, o.Epoch), cmp.Compare(v.Term, o.Term), cmp.Compare(v.Seq, o.Seq))
}

// Ancestor is the last write adopted from an earlier writer.
type Ancestor struct {
	Writer string `json:"writer,omitempty"`
	Seq    uint64 `json:"seq,omitempty"`
	Sum    string `json:"sum"`
}
