package scenarios

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/semver"
)

// output is what a command printed for programs to read, and how it ended.
type output struct {
	Args     []string
	ExitCode int
	// Documents is standard output if that is JSON, and Text if it is not.
	Documents []json.RawMessage `json:",omitempty"`
	Text      string            `json:",omitempty"`
}

func (r *sampleRig) output(args []string) output {
	result, err := r.dir.Run(r.ctx, args...)
	r.must(err)
	out := output{Args: args, ExitCode: result.ExitCode}
	if !strings.HasPrefix(result.Stdout, "{") {
		out.Text = result.Stdout
		return out
	}
	for decoder := json.NewDecoder(strings.NewReader(result.Stdout)); decoder.More(); {
		var document json.RawMessage
		r.must(decoder.Decode(&document))
		out.Documents = append(out.Documents, document)
	}
	return out
}

// varying names the fields that keep their type and not their value.
var varying = []string{
	// The clock, the machine and the release.
	"age_seconds", "written", "@timestamp", "platform", "terraform_version", "s3ha_version", "terraform", "ui",
	// Prose, whose wording docs/commands.md leaves free.
	"problems", "error", "where", "promises.name", "advice", "@message", "summary", "detail",
}

// changesIn lists what a reader of the released output would miss in got. New
// fields are no change, nor are new messages in a stream of them.
func (want output) changesIn(got output, versionIDs *strings.Replacer) []string {
	var changes []string
	if got.ExitCode != want.ExitCode {
		changes = append(changes, fmt.Sprintf("the exit code was %d, and is %d", want.ExitCode, got.ExitCode))
	}
	if got.Text != want.Text || len(want.Documents) <= 1 && len(got.Documents) != len(want.Documents) {
		return append(changes, fmt.Sprintf("it printed %q%s, and prints %q%s", want.Text, want.Documents, got.Text, got.Documents))
	}
	if semver.IsValid(got.streamRelease()) && semver.Compare(got.streamRelease(), want.streamRelease()) < 0 {
		return changes // the stream is Terraform's own, and an older Terraform lacks some of its fields
	}
	for _, document := range want.Documents {
		released := decodeJSON(versionIDs.Replace(string(document)))
		closest := []string{"it prints no JSON"}
		for i, candidate := range got.Documents {
			if found := changedFields("", released, decodeJSON(string(candidate))); i == 0 || len(found) < len(closest) {
				closest = found
			}
		}
		changes = append(changes, closest...)
	}
	return changes
}

// streamRelease returns the Terraform release that a stream of messages begins with, or "".
func (o output) streamRelease() string {
	var first struct{ Terraform string }
	if len(o.Documents) == 0 || json.Unmarshal(o.Documents[0], &first) != nil || first.Terraform == "" {
		return ""
	}
	return "v" + first.Terraform
}

func decodeJSON(document string) (value any) {
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		panic(err) // Every document has been decoded once.
	}
	return value
}

func changedFields(path string, want, got any) []string {
	changed := []string{fmt.Sprintf("%s was %#v, and is %#v", path, want, got)}
	if reflect.TypeOf(want) != reflect.TypeOf(got) {
		return changed
	}
	if slices.ContainsFunc(varying, func(name string) bool { return strings.HasSuffix(path, "."+name) }) {
		return nil
	}
	var changes []string
	switch want := want.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if value, present := got.(map[string]any)[name]; present {
				changes = append(changes, changedFields(path+"."+name, want[name], value)...)
			} else {
				changes = append(changes, path+"."+name+" is gone")
			}
		}
	case []any:
		if len(got.([]any)) != len(want) {
			return changed
		}
		for i, value := range got.([]any) {
			changes = append(changes, changedFields(path, want[i], value)...)
		}
	default:
		if path == ".format_version" {
			// A new field raises the minor part.
			want, _, _ = strings.Cut(want.(string), ".")
			got, _, _ = strings.Cut(got.(string), ".")
		}
		if want != got {
			return changed
		}
	}
	return changes
}

func TestChangedFields(t *testing.T) {
	const released = `{"format_version":"1.0","mode":"single","locks":[{"age_seconds":1,"lease":null}]}`
	for _, c := range []struct{ from, to, want string }{
		{`"mode"`, `"new":1,"mode"`, ""},
		{`"1.0"`, `"1.1"`, ""},
		{`:1,`, `:2,`, ""},
		{`"1.0"`, `"2.0"`, ".format_version was"},
		{`"single"`, `"one"`, ".mode was"},
		{`:1,`, `:"1",`, ".locks.age_seconds was"},
		{`"lease"`, `"ttl"`, ".locks.lease is gone"},
		{`}]`, `},{}]`, ".locks was"},
	} {
		today := strings.Replace(released, c.from, c.to, 1)
		got := strings.Join(changedFields("", decodeJSON(released), decodeJSON(today)), "\n")
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: want %q, got %q", today, c.want, got)
		}
	}
}
