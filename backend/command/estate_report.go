package command

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tfbackend "github.com/hashicorp/terraform/internal/backend"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// tally counts the outcomes of a command on an estate.
type tally struct {
	States    int `json:"states"`
	Attention int `json:"need_attention"`
	Failed    int `json:"failed"`
	Synced    int `json:"synced"`
	// Others are the objects that were passed over.
	Others int `json:"other_objects"`
}

// estateOutput is a table or a JSON document. It gets the states in the order of their keys.
type estateOutput interface {
	add(outcome)
	// end is told whether every bucket was listed, and every object gone through.
	end(total tally, complete bool)
}

// report does the work, shows it, and returns the worst of its outcomes. fine judges a state that did not fail.
func (e *estate) report(verb string, work func(remotestate.Candidate) outcome, fine func(*remotestate.Status) bool) error {
	var out estateOutput = &estateTable{estate: e, otherLists: map[string][]string{}}
	if e.opts.json {
		out = beginEstateJSON(e)
	}
	var total tally
	allFine := true
	e.each(verb, work, func(o outcome) {
		if o.status == nil {
			total.Others++
			return
		}
		total.States++
		if len(o.status.Problems) > 0 {
			total.Attention++
		}
		if o.failed {
			total.Failed++
		}
		if o.synced {
			total.Synced++
		}
		allFine = allFine && fine(o.status)
		out.add(o)
	})

	interrupted := e.interrupt.Err() != nil
	unlisted := slices.ContainsFunc(e.found.Buckets, func(b remotestate.ListedBucket) bool { return b.Error != "" })
	out.end(total, !interrupted && !unlisted)
	switch {
	case interrupted:
		return failf("Interrupted", "Some states were not reached. Nothing is lost, and the command can be run again.")
	case total.Failed > 0:
		return failf("Some states failed", "%d of %s could not be examined or synced. The output says why. That did not hold the others up.",
			total.Failed, count(total.States, "state"))
	case unlisted || !allFine:
		return errAttention
	}
	return nil
}

// workspaceOf goes by the configured workspace_key_prefix.
func (e *estate) workspaceOf(key string) string {
	if prefix := e.stack.Settings.WorkspaceKeyPrefix; prefix != "" {
		rest, under := strings.CutPrefix(key, prefix+"/")
		if name, _, named := strings.Cut(rest, "/"); under && named {
			return name
		}
	}
	return tfbackend.DefaultStateName
}

// estateJSON prints one document piece by piece, so that it need not hold the states.
type estateJSON struct {
	*estate
	// last is the state that waits to learn whether a comma follows it.
	last string
}

type listedJSON struct {
	Bucket string `json:"bucket"`
	Region string `json:"region"`
	Error  string `json:"error"`
}

// member encodes v for a place that many spaces deep.
func member[T any](v T, depth int) string {
	encoded, _ := json.MarshalIndent(v, strings.Repeat(" ", depth), "  ") // our own types, and values that were decoded as JSON: cannot fail
	return string(encoded)
}

func beginEstateJSON(e *estate) *estateJSON {
	buckets := convert(e.found.Buckets, func(b remotestate.ListedBucket) listedJSON { return listedJSON(b) })
	e.print(fmt.Sprintf("{\n  \"format_version\": %q,\n  \"generated_at\": %q,\n  \"prefix\": %s,\n  \"buckets\": %s,\n  \"states\": [",
		statusFormat, timestamp(e.listed), member(e.opts.prefix, 2), member(buckets, 2)))
	return &estateJSON{estate: e}
}

func (j *estateJSON) add(o outcome) {
	if j.last != "" {
		j.print(j.last + ",")
	}
	var given []promise
	if len(o.status.Buckets) > 0 {
		given = promises(j.stack.Settings, o.status)
	}
	j.last = "    " + member(statusDocument(j.workspaceOf(o.status.Key), o.status, given), 4)
}

func (j *estateJSON) end(total tally, complete bool) {
	if j.last != "" {
		j.print(j.last)
	}
	j.print(fmt.Sprintf("  ],\n  \"summary\": %s,\n  \"complete\": %t\n}", member(total, 2), complete))
}

// estateTable keeps one short line for each state, to put those that need attention first.
type estateTable struct {
	*estate
	lines []estateLine
	// advice has, once, the cure of each kind of finding that has one for all states.
	advice []string
	// reasons are the findings that are a state's own.
	reasons []string
	// otherLists has, for each finding of another list of buckets, the keys that share it.
	otherLists map[string][]string
	unseen     int
}

type estateLine struct {
	rank int
	row
}

func (t *estateTable) add(o outcome) {
	status := o.status
	key := text.Plain(status.Key)
	found := conditions(status)
	rank, look, words := len(conditionKinds), good, []string{}
	for _, c := range found {
		rank, look = min(rank, c.rank), amiss
		words = append(words, c.words)
		if advice := conditionKinds[c.rank].advice; advice != "" && !slices.Contains(t.advice, advice) {
			t.advice = append(t.advice, advice)
		}
	}
	for i, code := range status.Codes {
		switch finding := status.Problems[i]; {
		case code == codeOtherList:
			finding = strings.Replace(finding, fmt.Sprintf("state %q", status.Key), "The state", 1)
			t.otherLists[finding] = append(t.otherLists[finding], key)
		case conditionKinds[kindOf(code)].advice == "":
			t.reasons = append(t.reasons, key+": "+finding)
		}
	}
	if len(found) == 0 {
		words = append(words, "healthy")
	}
	if o.synced {
		words = append(words, "synced")
	}
	if o.failed {
		look = bad
	}
	if len(status.Unseen) > 0 {
		t.unseen++
	}

	serial, written, copies := none, none, 0
	for _, b := range status.Buckets {
		if b.Standing == remotestate.Current {
			if copies++; copies == 1 {
				serial, written = strconv.FormatUint(b.Serial, 10), text.Age(b.Age)
			}
		}
	}
	share := none
	if len(status.Buckets) > 0 {
		share = fmt.Sprintf("%d/%d", copies, len(status.Buckets))
	}
	t.lines = append(t.lines, estateLine{rank, newRow(look, key, share, serial, written, strings.Join(words, "; "))})
}

// maxKeysNamed bounds the keys before a finding that they share. The table has them all.
const maxKeysNamed = 3

// otherListReasons gives each of those findings once.
func (t *estateTable) otherListReasons() []string {
	return convert(slices.Sorted(maps.Keys(t.otherLists)), func(finding string) string {
		keys := t.otherLists[finding]
		named := strings.Join(keys[:min(len(keys), maxKeysNamed)], ", ")
		if more := len(keys) - maxKeysNamed; more > 0 {
			named += fmt.Sprintf(" and %d more", more)
		}
		if len(keys) > 1 {
			named = "For each of " + named
		}
		return named + ": " + finding
	})
}

// asNarrow keeps a suggested sync to the states that this command went through.
func (t *estateTable) asNarrow(advice string) string {
	if !strings.HasSuffix(advice, " -all") {
		return advice
	}
	if t.opts.prefix != "" {
		advice += " -prefix=" + text.Word(t.opts.prefix)
	}
	if len(t.opts.backendConfig) > 0 {
		advice += "\nGive it the same -backend-config."
	}
	return advice
}

// longTable is the number of lines beyond which the summary has scrolled away, and is given again.
const longTable = 30

func (t *estateTable) end(total tally, _ bool) {
	t.say(bold, "%s", t.summary(total))
	var unlisted []string
	for _, b := range t.found.Buckets {
		if b.Error != "" {
			unlisted = append(unlisted, fmt.Sprintf("Bucket %q in %s could not be listed, so a state that only it holds is missing here. -json has the error.", b.Bucket, b.Region))
		}
	}
	t.bullets(slices.Concat(unlisted, t.reasons, t.otherListReasons(), convert(t.advice, t.asNarrow)))
	if t.unseen > 0 {
		t.say(plain, "A digest or a lock of %s could not be checked. -json says which, under \"unseen\".", count(t.unseen, "state"))
	}
	if len(t.lines) == 0 {
		return
	}
	slices.SortStableFunc(t.lines, func(a, b estateLine) int { return cmp.Compare(a.rank, b.rank) })
	header := []row{newRow(bold, "KEY", "COPIES", "SERIAL", "AGE", "STATUS")}
	t.blank()
	t.table(append(header, convert(t.lines, func(l estateLine) row { return l.row })...))
	if len(t.lines) > longTable {
		t.blank()
		t.say(bold, "%s", t.summary(total))
	}
}

func (t *estateTable) summary(total tally) string {
	summary := fmt.Sprintf("%s: %d healthy, %d in need of attention.", count(total.States, "state"), total.States-total.Attention, total.Attention)
	switch {
	case total.States > 0:
	case t.opts.prefix != "":
		summary = fmt.Sprintf("No state has a key that starts with %q.", t.opts.prefix)
	default:
		summary = "No state was found in the buckets."
	}
	if total.Synced > 0 {
		summary += fmt.Sprintf(" Synced %d.", total.Synced)
	}
	if total.Others > 0 {
		summary += fmt.Sprintf(" Passed over %s.", count(total.Others, "other object"))
	}
	return summary
}
