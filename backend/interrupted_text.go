package backend

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// outcome is what became of the interrupted creates at one address. The JSON stream has these names.
type outcome string

const (
	outcomeAdopted      outcome = "adopted"
	outcomeImported     outcome = "imported"
	outcomeNone         outcome = "none"
	outcomeFound        outcome = "found"
	outcomeUnproven     outcome = "unproven"
	outcomeSeveral      outcome = "several"
	outcomeUnsearchable outcome = "unsearchable"
	outcomeNotSearched  outcome = "not_searched"
)

// maxShown caps the objects that a message lists for one address.
const maxShown = 10

func (l *leftover) outcome() outcome {
	switch {
	case l.finding == nil:
		return outcomeNotSearched
	case l.adopted != nil:
		return outcomeAdopted
	case l.importing:
		return outcomeImported
	case l.finding.Failure != nil:
		return outcomeUnsearchable
	case l.finding.Nothing():
		return outcomeNone
	case l.finding.Proven():
		return outcomeFound
	case len(l.finding.Candidates) == 1:
		return outcomeUnproven
	}
	return outcomeSeveral
}

// complete reports whether every create that may have left an object is on record.
func (f *finder) complete() bool {
	return (!f.record.Open || f.record.Complete) && f.record.Omitted == 0
}

func (f *finder) warning() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	paragraphs := []string{f.verdict()}
	operations := f.record.Doubtful()
	if slices.ContainsFunc(operations, func(op statemgr.Operation) bool { return op.Action != statemgr.Create }) {
		paragraphs = append(paragraphs, "An update or a delete needs nothing from you: a refresh finds out what became of it.")
	}
	refused := slices.ContainsFunc(f.leftovers, func(l *leftover) bool { return l.refused })
	for _, l := range f.leftovers {
		if !l.refused {
			paragraphs = append(paragraphs, l.advice())
		}
	}
	if !refused && (slices.ContainsFunc(f.leftovers, (*leftover).needsUser) || f.record.Omitted > 0) {
		paragraphs = append(paragraphs, "A second create would duplicate what the first one left. "+f.wayOut())
	}
	if who := f.record.OpenedBy.Describe(); f.record.Open && who != "" {
		paragraphs = append(paragraphs, "The interrupted run:\n"+who)
	}
	return strings.Join(paragraphs, "\n\n")
}

// verdict says how much of the interrupted work is saved, and lists what is in doubt.
func (f *finder) verdict() string {
	inDoubt := listOperations(f.record.Doubtful(), f.record.Omitted)
	if !f.record.Open {
		return fmt.Sprintf("These operations on %s were cut short, and the state does not show how they ended:\n%s", f.name, inDoubt)
	}
	ended := fmt.Sprintf("The last run on %s did not finish", f.name)
	if !f.locked {
		ended += ", or is still running"
	}
	const mayLackMore = ". Its work up to its last checkpoint is saved. It may have created more after that, so check its log. "
	switch {
	case f.record.Complete && inDoubt == "":
		return ended + ". Everything that it created is saved. The next apply clears this warning."
	case f.record.Complete:
		return ended + ". Everything that it created is saved, except for what was still in progress:\n" + inDoubt
	case inDoubt == "":
		return ended + mayLackMore + "The next apply clears this warning."
	}
	return ended + mayLackMore + "These were in progress at that checkpoint:\n" + inDoubt
}

// wayOut says how to be rid of creates that may have left an object. A repair
// forgets them, so it comes only after a search that covers the unlisted ones too.
func (f *finder) wayOut() string {
	const settle = "Import or delete each object that is this stack's. "
	if f.complete() {
		return settle + `If none is left, "terraform state repair" clears this warning.`
	}
	return settle + "This list may be incomplete, so also look for anything else that the interrupted run created. " +
		`Only after that, run "terraform state repair", which clears this warning and looks for nothing.`
}

func (l *leftover) needsUser() bool {
	return !slices.Contains([]outcome{outcomeAdopted, outcomeImported, outcomeNone}, l.outcome())
}

// advice says what was found at one address, and what to do about it.
func (l *leftover) advice() string {
	address := text.Plain(l.address)
	target := cty.StringVal("...")
	var said string
	switch l.outcome() {
	case outcomeAdopted:
		return address + ": the object that it created was found. This plan imports it."
	case outcomeNone:
		return address + ": nothing new is there, so the create left no object. An apply clears it from this list."
	case outcomeImported:
		if l.twin {
			return address + ": this plan imports an object. The create stays on this list, because more than one fits it." + l.listCandidates()
		}
		return address + ": this plan imports an object, which clears the create from this list."
	case outcomeFound:
		said, target = "the object that it created was found. Import it:", l.finding.Candidates[0].Target
	case outcomeUnproven:
		only := l.finding.Candidates[0]
		said, target = fmt.Sprintf("one object fits, but %s. If it is this stack's, import it:", text.Plain(only.Doubt)), only.Target
	case outcomeSeveral:
		said = fmt.Sprintf("%d objects fit:%s\n%s", len(l.finding.Candidates), l.listCandidates(), l.searchBy())
	case outcomeUnsearchable:
		said = fmt.Sprintf("cannot be searched: %s.%s\n%s", strings.TrimRight(text.Plain(text.Spaced(l.finding.Failure.Error())), ". "), l.listCandidates(), l.searchBy())
	case outcomeNotSearched:
		said = "this command did not look it up.\n" + l.searchBy()
		if id := l.intents[len(l.intents)-1].ID; id != "" {
			said, target = "its object was created, and the state does not have it. Import it:", cty.StringVal(id)
		}
	}
	advice := fmt.Sprintf("%s: %s\n\n  import {\n    to = %s\n    %s\n  }", address, said, address, importArgument(target))
	if l.occupied {
		aside := l.addr
		aside.Resource.Resource.Name += "_replaced"
		advice += fmt.Sprintf("\n\nThe state has another object at this address, so the block does nothing yet. "+
			"Either delete the object that the interrupted create left, or keep it by first moving the other one aside, "+
			"where the next apply destroys it:\n\n  terraform state mv %s %s", text.Word(l.address), text.Word(aside.String()))
	}
	return advice
}

func (l *leftover) searchBy() string {
	var lines []string
	for _, recorded := range l.intents {
		for _, line := range recorded.Lines() {
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	if len(lines) == 0 {
		return "Look for the object, and import it if it exists:"
	}
	return "Look for the object by these values:\n  " + strings.Join(lines, "\n  ") + "\nImport it if it exists:"
}

func (l *leftover) listCandidates() string {
	var list strings.Builder
	for i, candidate := range l.finding.Candidates {
		if i == maxShown {
			fmt.Fprintf(&list, "\n  - and %d more", len(l.finding.Candidates)-i)
			break
		}
		list.WriteString("\n  - " + importArgument(candidate.Target))
	}
	return list.String()
}

// importArgument returns the line of an import block that names target.
func importArgument(target cty.Value) string {
	literal := func(value cty.Value) string { return string(hclwrite.TokensForValue(value).Bytes()) }
	if target.Type() == cty.String {
		return "id = " + literal(target)
	}
	var parts []string
	attributes := target.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if !attributes[name].IsNull() {
			parts = append(parts, text.Plain(name)+" = "+literal(attributes[name]))
		}
	}
	return "identity = { " + strings.Join(parts, ", ") + " }"
}

// reminder is the warning in one line.
func (f *finder) reminder() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := map[string]int{}
	for _, l := range f.leftovers {
		switch {
		case l.needsUser():
			counts["may have left an object"]++
		case l.outcome() == outcomeNone:
			counts["left nothing"]++
		default:
			counts["imported by this plan"]++
		}
	}
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[what], what))
	}
	if len(parts) == 0 {
		parts = []string{"none known"}
	}
	if !f.complete() {
		parts = append(parts, "and the list may be incomplete")
	}
	return fmt.Sprintf("Interrupted creates: %s. See the warning above.", strings.Join(parts, ", "))
}

// interruptionJSON is the warning as data.
type interruptionJSON struct {
	Complete bool           `json:"complete"`
	Omitted  int            `json:"omitted"`
	Creates  []leftoverJSON `json:"creates"`
}

type leftoverJSON struct {
	Address string                     `json:"address"`
	Outcome outcome                    `json:"outcome"`
	Reason  string                     `json:"reason"`
	Values  map[string]json.RawMessage `json:"values"`
	Objects []objectJSON               `json:"objects"`
}

// objectJSON has the one argument that an import block needs.
type objectJSON struct {
	ID       string                   `json:"id,omitempty"`
	Identity *ctyjson.SimpleJSONValue `json:"identity,omitempty"`
}

func (f *finder) document() interruptionJSON {
	f.mu.Lock()
	defer f.mu.Unlock()
	doc := interruptionJSON{Complete: f.complete(), Omitted: f.record.Omitted, Creates: []leftoverJSON{}}
	for _, l := range f.leftovers {
		entry := leftoverJSON{Address: l.address, Outcome: l.outcome(), Values: map[string]json.RawMessage{}, Objects: []objectJSON{}}
		maps.Copy(entry.Values, l.intents[len(l.intents)-1].Values)
		add := func(target cty.Value) {
			if target.Type() == cty.String {
				entry.Objects = append(entry.Objects, objectJSON{ID: target.AsString()})
			} else {
				entry.Objects = append(entry.Objects, objectJSON{Identity: &ctyjson.SimpleJSONValue{Value: target}})
			}
		}
		if l.adopted != nil {
			add(l.adopted.Target)
		} else if l.finding != nil {
			for _, candidate := range l.finding.Candidates {
				add(candidate.Target)
			}
		}
		switch entry.Outcome {
		case outcomeUnsearchable:
			entry.Reason = l.finding.Failure.Error()
		case outcomeUnproven:
			entry.Reason = l.finding.Candidates[0].Doubt
		}
		doc.Creates = append(doc.Creates, entry)
	}
	return doc
}

// listOperations names each operation once, however many runs began it.
func listOperations(operations []statemgr.Operation, omitted int) string {
	var lines []string
	for _, op := range operations {
		if line := fmt.Sprintf("  - %s %s", text.Plain(string(op.Action)), text.Plain(op.Address)); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if omitted > 0 {
		lines = append(lines, fmt.Sprintf("  - and %d more, too many to list", omitted))
	}
	return strings.Join(lines, "\n")
}
