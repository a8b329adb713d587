// Package intent is what a run records of a create before it begins, so that a
// later run can find the object. backend/README.md describes the fields.
package intent

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/terraform/s3ha/internal/text"
)

// Intent describes the object that a create was to make. It holds nothing sensitive.
type Intent struct {
	// Values are planned attributes that identify the object, by name.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// ID is set if the create is known to have succeeded: a journal has its result, and the state does not.
	ID string `json:"id,omitempty"`
	// Provider is the address of the provider configuration that was asked.
	Provider string `json:"provider,omitempty"`
	// Withheld names the planned attributes that are sensitive or did not fit.
	Withheld []string `json:"withheld,omitempty"`
	// Tags maps a digest of each tag's key to one of its value. A provider's default
	// tags are among them, and nothing tells whether those are sensitive.
	Tags map[string]string `json:"tags,omitempty"`
	// Looked is the route by which the run looked before the create, if it did.
	Looked Route `json:"looked,omitempty"`
	// Seen holds a digest for each object that was there already.
	Seen []string `json:"seen,omitempty"`
}

// Route is a way to ask a provider for an object.
type Route string

// The routes, in the order in which they are tried.
const (
	ByIdentity Route = "identity"
	ByListing  Route = "list"
	ByImportID Route = "import_id"
)

// Lines returns the ID and the values as "name = value", safe to print.
func (i Intent) Lines() []string {
	var lines []string
	if i.ID != "" {
		id, _ := json.Marshal(i.ID) // a string always encodes
		lines = append(lines, text.Plain("id = "+string(id)))
	}
	for _, name := range slices.Sorted(maps.Keys(i.Values)) {
		if value, err := json.Marshal(i.Values[name]); err == nil { // this puts it on one line
			lines = append(lines, text.Plain(name+" = "+string(value)))
		}
	}
	return lines
}

// Encoded is an Intent as a JSON object, or "" for none. Unlike an Intent it can
// be compared, and it keeps the fields that a later release adds.
type Encoded string

// Encode returns i in its stored form.
func (i Intent) Encode() Encoded {
	object, err := json.Marshal(i)
	if err != nil || string(object) == "{}" {
		return ""
	}
	return Encoded(object)
}

// Decode returns the zero Intent for what it cannot understand, which proves nothing.
func (e Encoded) Decode() Intent {
	var i Intent
	if json.Unmarshal([]byte(e), &i) != nil {
		return Intent{}
	}
	return i
}

// MarshalJSON writes the object itself, and not a string that holds it.
func (e Encoded) MarshalJSON() ([]byte, error) {
	if !json.Valid([]byte(e)) {
		return []byte("null"), nil
	}
	return []byte(e), nil
}

// UnmarshalJSON is the reverse.
func (e *Encoded) UnmarshalJSON(object []byte) error {
	if string(object) != "null" {
		*e = Encoded(object)
	}
	return nil
}
