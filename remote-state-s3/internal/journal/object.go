// Package journal keeps what a run has done since its last checkpoint, in one small
// object beside the state. remote-state-s3/FORMAT.md describes the object, and
// remote-state-s3/REPLICATION.md says why the protocol is safe.
//
// A run opens the journal before it fences the state, by a compare-and-swap of
// what it has read there. That seals the journal against the run before: its next
// write fails, so it can record nothing that its successor has not read.
//
//	object.go  the stored form
//	view.go    reading every bucket's copy, and what the copies add to a state
//	log.go     one run's opening, appends and closing
//	site.go    one bucket's part in those
package journal

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"

	"github.com/hashicorp/terraform/s3ha/statemgr"
)

const (
	// Suffix follows the state's key.
	Suffix = ".journal"
	// Format is the version of the object that this code writes.
	Format = 1
	// MaxChanges is the most that one entry may hold. Past that a checkpoint costs no more.
	MaxChanges = 8 << 20
	// maxObject bounds an object, packed or unpacked. It has room for the entries that an opening carries over.
	maxObject = 8 * MaxChanges
)

// Entry is all that one run has done since a checkpoint. Each replaces the one before.
type Entry struct {
	// Run names the journal, as the stamps of that run do.
	Run string `json:"run"`
	// The entry turns any of the run's checkpoints from serial Base on into the state at Serial.
	Base   uint64 `json:"base"`
	Serial uint64 `json:"serial"`
	// Record is the run's record at Serial.
	Record statemgr.Record `json:"record"`
	// Changes holds the resources that differ. Only the caller knows their form.
	Changes json.RawMessage `json:"changes"`
}

// object is the body of a journal.
type object struct {
	Format int `json:"format"`
	// Owner is the run that may write next, and Seq counts its writes.
	Owner string `json:"owner"`
	Seq   uint64 `json:"seq"`
	// Buckets are those of which the owner's writes need a quorum.
	Buckets []string `json:"buckets"`
	// Entries has the owner's entry. Until it has written one, it has those of earlier runs.
	Entries []Entry `json:"entries"`
	// Follows is set until then too. It names the runs that the opening has sealed. Of each, Entries
	// has all that its checkpoints lack, from the given serial on.
	Follows map[string]uint64 `json:"follows,omitempty"`
	// Closed: the owner has finished, and this empty object stands for no journal.
	Closed bool `json:"closed,omitempty"`
}

// The flaws that an object can have. None quotes the content, which is secret.
var (
	errNotJournal = errors.New("it is damaged, or is not a journal")
	errNewer      = errors.New("a later release of s3ha wrote it")
	errTooLarge   = errors.New("it is over the size limit of a journal")
)

func (o *object) encode() ([]byte, error) {
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	if len(text) > maxObject {
		return nil, errTooLarge
	}
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	_, err = packer.Write(text)
	err = errors.Join(err, packer.Close())
	return body.Bytes(), err
}

func parse(body []byte) (*object, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, errNotJournal
	}
	text, err := io.ReadAll(io.LimitReader(unpacker, maxObject+1))
	if err != nil {
		return nil, errNotJournal
	}
	if len(text) > maxObject {
		return nil, errTooLarge
	}
	var o object
	switch err := json.Unmarshal(text, &o); {
	case o.Format > Format:
		return nil, errNewer
	case err != nil || o.Format < 1 || o.Owner == "" || len(o.Buckets) == 0 || hasRun(&o, ""):
		return nil, errNotJournal
	}
	return &o, nil
}

// ownedBy accepts a nil object.
func (o *object) ownedBy(run string) bool { return o != nil && o.Owner == run }

// follows accepts a nil object.
func (o *object) follows(run string, serial uint64) bool {
	if o == nil {
		return false
	}
	least, sealed := o.Follows[run]
	return sealed && serial >= least
}

// entries accepts a nil object.
func (o *object) entries() []Entry {
	if o == nil {
		return nil
	}
	return o.Entries
}
