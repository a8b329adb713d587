// Package ledger is the cloud that the ledger provider manages: a folder with a
// file to which every create, update and delete is appended. The ledger is the
// truth about what exists, whatever a state says.
//
// Tests read it, and set traps in it to make chosen operations block or fail.
// The provider and the test are different processes and share only the folder.
package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	// ProviderSource is the provider's address. No registry serves it.
	ProviderSource = "s3ha.test/s3ha/ledger"
	// DirVariable is the environment variable that gives the provider its ledger's folder.
	DirVariable = "S3HA_LEDGER"
)

// Op is a kind of change.
type Op string

// The changes that the provider makes.
const (
	Create Op = "create"
	Update Op = "update"
	Delete Op = "delete"
)

// Object is something that the provider created.
type Object struct {
	// ID is unique. Name is not: creating a name twice makes a duplicate, as in most clouds.
	ID         string  `json:"id"`
	Name       string  `json:"name"`
	Value      *string `json:"value,omitempty"`
	Generation *int64  `json:"generation,omitempty"`
}

// Entry is one line of the ledger.
type Entry struct {
	Op Op `json:"op"`
	Object
}

// Ledger is a handle on a ledger's folder, safe for any number of goroutines and processes.
type Ledger struct{ dir string }

// Open opens the ledger in dir, and creates the folder if needed.
func Open(dir string) (*Ledger, error) {
	return &Ledger{dir: dir}, os.MkdirAll(dir, 0o700)
}

// Dir returns the ledger's folder.
func (l *Ledger) Dir() string { return l.dir }

func (l *Ledger) file() string { return filepath.Join(l.dir, "ledger.jsonl") }

// append makes one write, so that concurrent entries never interleave.
func (l *Ledger) append(e Entry) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(l.file(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	return errors.Join(err, f.Close())
}

// History is a ledger's entries, oldest first.
type History []Entry

// Read returns the entries made so far.
func (l *Ledger) Read() (History, error) {
	data, err := os.ReadFile(l.file())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var history History
	for line := range bytes.Lines(data) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // It is being written.
		}
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", l.file(), len(history)+1, err)
		}
		history = append(history, e)
	}
	return history, nil
}

// Count returns the number of entries for op.
func (h History) Count(op Op) int {
	n := 0
	for _, e := range h {
		if e.Op == op {
			n++
		}
	}
	return n
}

// Existing returns the objects that were created and not deleted, by name and then ID.
func (h History) Existing() []Object {
	byID := map[string]Object{}
	for _, e := range h {
		if e.Op == Delete {
			delete(byID, e.ID)
		} else {
			byID[e.ID] = e.Object
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

// Duplicates returns the names that more than one existing object has, sorted.
func (h History) Duplicates() []string {
	var names []string
	objects := h.Existing()
	for i := 1; i < len(objects); i++ {
		if objects[i].Name == objects[i-1].Name {
			names = append(names, objects[i].Name)
		}
	}
	return slices.Compact(names)
}
