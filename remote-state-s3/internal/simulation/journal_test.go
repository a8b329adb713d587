package simulation

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/journal"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

const journalKey = key + journal.Suffix

const (
	appendsTaken   = "appends acknowledged"
	appendsRefused = "appends refused as overtaken"
	fallbacks      = "checkpoints in place of an append"
	foldedReads    = "reads that took a journal in"
	namingReads    = "reads that named a leftover"
)

var (
	errForgotten = errors.New("an acknowledged append is neither seen nor named")
	errUnsealed  = errors.New("an append was acknowledged after a takeover")
)

// entryOf returns the entry that turns base into next. Its changes are the names that next adds.
func entryOf(base, next state, run statemgr.Record) remotestate.JournalEntry {
	changes, _ := json.Marshal(next.Resources[len(base.Resources):]) // strings only: cannot fail
	return remotestate.JournalEntry{Base: base.Serial, Serial: next.Serial, Record: run, Changes: changes}
}

func describeJournal(put storage.Put) string {
	var stored struct {
		Owner   string
		Seq     uint64
		Entries []remotestate.JournalEntry
	}
	text, err := gzip.NewReader(bytes.NewReader(bytes.Join(put.Body, nil)))
	if err == nil {
		err = json.NewDecoder(text).Decode(&stored)
	}
	if err != nil {
		return err.Error()
	}
	description := fmt.Sprintf("write %d of %.4s", stored.Seq, stored.Owner)
	for _, e := range stored.Entries {
		description += fmt.Sprintf(", %.4s adds %s to serial %d", e.Run, e.Changes, e.Base)
	}
	return description
}

// lacks returns the resources that e adds and s does not have.
func (s state) lacks(e remotestate.JournalEntry) (names []string) {
	_ = json.Unmarshal(e.Changes, &names) // entryOf wrote them
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(s.Resources, name) })
}

// fold is a remotestate.Fold.
func fold(content []byte, next *remotestate.JournalEntry, leftovers []remotestate.JournalEntry) (_ []byte, unknown []statemgr.Operation, _ error) {
	s := decode(content)
	if next != nil {
		s.Serial, s.Resources = next.Serial, append(s.Resources, s.lacks(*next)...)
		content = s.encode()
	}
	for _, e := range leftovers {
		unknown = append(unknown, e.Record.Interrupted...)
		for _, name := range s.lacks(e) {
			unknown = append(unknown, statemgr.Operation{Address: name, Action: statemgr.Create})
		}
	}
	return content, unknown, nil
}

// fold remembers the checkpoint under what it returns. The history of the state is one of checkpoints.
func (p *process) fold(content []byte, next *remotestate.JournalEntry, leftovers []remotestate.JournalEntry) ([]byte, []statemgr.Operation, error) {
	folded, unknown, err := fold(content, next, leftovers)
	if next != nil {
		p.under[identity(folded)] = decode(content).String()
		p.count(foldedReads)
	}
	if len(unknown) > 0 {
		p.count(namingReads)
	}
	return folded, unknown, err
}

func identity(content []byte) *byte {
	if len(content) == 0 {
		return nil
	}
	return &content[0]
}

// appendOrSave puts the newest resource on record, as the backend does before a create.
func (p *process) appendOrSave() error {
	began, resource := time.Now(), p.current.Resources[len(p.current.Resources)-1]
	err := p.state.Append(p.ctx, entryOf(p.stored, p.current, p.recordOf(open)))
	p.say("appends "+resource, err)
	if errors.Is(err, remotestate.ErrOvertaken) {
		p.count(appendsRefused)
	}
	if err != nil {
		p.count(fallbacks)
		err = p.write(open)
	} else {
		p.count(appendsTaken)
	}
	if err == nil && p.alive(p.link) {
		p.witness(&p.acknowledged, began, resource)
	}
	return err
}

// sighting is some resources that a process has had acknowledged, or was shown.
type sighting struct {
	who       string
	from, to  int64
	resources []string
}

func (p *process) witness(list *[]sighting, began time.Time, resources ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, sighting{p.name, int64(began.Sub(p.began)), int64(time.Since(p.began)), resources})
}

// shownBy lists what v has or names.
func shownBy(v *remotestate.Version) []string {
	resources := decode(v.Content).Resources
	for _, op := range v.Run.Doubtful() {
		resources = append(resources, op.Address)
	}
	return resources
}

// namedIn splits the steps of a repair into words, some of which are resources.
func namedIn(steps []string) (words []string) {
	for _, word := range strings.Fields(strings.Join(steps, " ")) {
		words = append(words, strings.Trim(word, `.,:;"()`))
	}
	return words
}

// forgotten names an acknowledged append that a later read neither has nor names,
// and that nobody had been shown and then removed on purpose.
func forgotten(acknowledged, shown, dismissed []sighting) error {
	for _, a := range acknowledged {
		has := func(s sighting) bool { return slices.Contains(s.resources, a.resources[0]) }
		for _, read := range shown {
			excused := slices.ContainsFunc(dismissed, func(d sighting) bool { return d.to <= read.to && has(d) })
			if read.from >= a.to && !has(read) && !excused {
				return fmt.Errorf("%s recorded %s, and then %s was shown %q", a.who, a.resources[0], read.who, read.resources)
			}
		}
	}
	return nil
}

// unsealed names an append that was acknowledged, though another run had written since its run's fence.
func unsealed(acknowledged []sighting, calls []call) error {
	for _, a := range acknowledged {
		fence := calls[slices.IndexFunc(calls, func(c call) bool { return c.who == a.who && c.verb == fences })]
		for _, c := range calls {
			if c.done && c.verb != reads && c.who != a.who && c.from >= fence.to && c.to <= a.from {
				return fmt.Errorf("%s %s [%s], and then %s recorded %s", c.who, c.verb, c.value, a.who, a.resources[0])
			}
		}
	}
	return nil
}

func (w *world) checkJournal() {
	// The quorums of a failover, or of two bucket lists, need not meet, and a fork has a journal on each side.
	if w.failover || w.stock || len(w.layouts) > 1 {
		return
	}
	w.fail(errForgotten, forgotten(w.acknowledged, w.shown, w.dismissed))
	w.fail(errUnsealed, unsealed(w.acknowledged, w.calls))
}
