package backend

import (
	"fmt"
	"strings"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// WarnIfInterrupted says what the state last read leaves in doubt.
func (m *Manager) WarnIfInterrupted() {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.remote.latest()
	if last.record.Clean() {
		return
	}
	locked := m.lockID != ""
	m.stack.Console.Warn("An earlier run was interrupted", describeInterruption(m.remote.name, last.record, last.state, locked))
}

// noneImported makes Record.Inherit keep every interrupted create.
func noneImported(string) bool { return false }

func describeInterruption(name string, record statemgr.Record, state *states.State, locked bool) string {
	var paragraphs []string
	say := func(format string, args ...any) { paragraphs = append(paragraphs, fmt.Sprintf(format, args...)) }

	if record.Open {
		doubt := ""
		if !locked {
			doubt = ", or is still running"
		}
		say("The run that last wrote %s did not finish%s. What it had done by its last checkpoint is stored. "+
			"Anything that it began later is not on record.", name, doubt)
	}
	operations := record.Doubtful()
	if len(operations)+record.Omitted == 0 {
		say("No operation was in flight then. The next apply clears this warning.")
		return strings.Join(paragraphs, "\n\n")
	}
	say("These operations were in flight, and the state does not show their outcome:\n%s", listOperations(operations, record.Omitted))

	var blocks []string
	var taken []statemgr.Operation
	for _, op := range operations {
		if op.Action != statemgr.Create {
			continue
		}
		blocks = append(blocks, fmt.Sprintf("  import {\n    to = %s\n    id = \"...\"\n  }", text.Plain(op.Address)))
		if hasObject(state, op.Address) {
			taken = append(taken, op)
		}
	}
	if len(blocks) < len(operations) {
		say("An update or a delete needs nothing from you: a refresh finds out what became of it.")
	}
	if len(blocks) > 0 {
		say("A create may have left an object that no state knows, and an apply would make a second one. "+
			"Look for each object, and import it if it exists:\n\n%s", strings.Join(blocks, "\n"))
	}
	if len(taken) > 0 {
		say("The state has another object at these addresses, so import a leftover to a new address, or delete it:\n%s",
			listOperations(taken, 0))
	}
	if len(blocks)+record.Omitted > 0 {
		say(`A create stays on record until it is imported to its address, or "terraform state repair" clears it.`)
	}
	return strings.Join(paragraphs, "\n\n")
}

func listOperations(operations []statemgr.Operation, omitted int) string {
	var lines []string
	for _, op := range operations {
		lines = append(lines, fmt.Sprintf("  - %s %s", text.Plain(string(op.Action)), text.Plain(op.Address)))
	}
	if omitted > 0 {
		lines = append(lines, fmt.Sprintf("  - and %d more, which did not fit in the record", omitted))
	}
	return strings.Join(lines, "\n")
}
