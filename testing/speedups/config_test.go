//go:build speedups

package speedups

import (
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// A module has the variables "in" and "extra", and the outputs "first" and "second".
type module struct {
	// nodes refer only to earlier ones.
	nodes   []*node
	outputs [2][]reference
	// notes are the moved and removed blocks of the next step.
	notes []note
}

type note struct{ feature, block string }

// A kind is the part of an address before the name.
type kind string

const (
	builtin  kind = "terraform_data"
	external kind = "ledger_object"
	data     kind = "data.terraform_remote_state"
	call     kind = "module"
	local    kind = "local"
	check    kind = "check"
)

type repetition string

const (
	single  repetition = ""
	count   repetition = "count"
	forEach repetition = "for_each"
)

type failure int

const (
	succeeds failure = iota
	inProvisioner
	inPostcondition
)

// A node is a block, whose one value is a digest of its revision and of all that it refers to.
type node struct {
	kind kind
	name string
	each repetition
	size int
	// uneven adds var.extra to size, which differs between the instances of a module.
	uneven bool

	references             []reference
	dependsOn, triggeredBy []*node
	// A new revision updates a resource, and a new generation replaces it.
	revision, generation int

	createFirst, sensitive, conditions, aliased bool
	fails                                       failure
	child                                       *module
	// gone: the node was removed, and references to it are left out.
	gone bool
}

// A reference is written to suit whatever repetition its target has at the time.
type reference struct {
	to    *node
	style style
	// pick chooses the attribute and the instance.
	pick int
}

type style int

const (
	whole style = iota
	splat
	fixed
	matching
	length
	styles
)

func (n *node) address() string { return string(n.kind) + "." + n.name }
func (n *node) managed() bool   { return n.kind == builtin || n.kind == external }
func (n *node) empty() bool     { return n.each != single && n.size == 0 }

// instance is the address of an instance, which exists unless n is empty.
func (n *node) instance(pick int) string {
	switch i := pick % max(n.size, 1); n.each {
	case count:
		return fmt.Sprintf("%s[%d]", n.address(), i)
	case forEach:
		return fmt.Sprintf(`%s["k%d"]`, n.address(), i)
	}
	return n.address()
}

// key is the expression for an instance's own key.
func (n *node) key() string {
	return map[repetition]string{single: `""`, count: "count.index", forEach: "each.key"}[n.each]
}

// covers reports whether n has an instance for each key of other.
func (n *node) covers(other *node) bool {
	return n.each != single && n.each == other.each && n.size >= other.size && !other.uneven
}

// A writer renders a configuration and notes the features that it uses.
type writer struct {
	ledger   bool
	files    map[string]string
	features set
}

func (w *writer) reference(from *node, r reference) string {
	to := r.to
	if to.kind == local {
		w.features.add("local")
		return to.address()
	}
	attribute := map[kind][2]string{
		builtin: {"output", "input"}, external: {"value", "name"}, data: {"outputs.echo", "defaults"}, call: {"first", "second"},
	}[to.kind][r.pick%2]
	use := func(feature string) {
		if to.kind == call {
			feature += " of a module"
		}
		w.features.add(feature)
	}
	switch {
	case r.style == whole && to.kind == call:
		use("whole")
		return to.address()
	case to.each == single:
		return to.address() + "." + attribute
	case r.style == length:
		return "length(" + to.address() + ")"
	case r.style == splat && to.each == count:
		use("splat")
		return to.address() + "[*]." + attribute
	case r.style == fixed && !to.empty():
		use("fixed instance")
		return to.instance(r.pick/2) + "." + attribute
	case r.style == matching && to.covers(from):
		w.features.add("[" + from.key() + "]")
		return fmt.Sprintf("%s[%s].%s", to.address(), from.key(), attribute)
	case r.style == matching && to.each == from.each:
		return fmt.Sprintf(`try(%s[%s].%s, "none")`, to.address(), from.key(), attribute)
	}
	use("whole")
	return fmt.Sprintf("{ for k, v in %s : k => v.%s }", to.address(), attribute)
}

func (w *writer) value(n *node) string {
	parts := []string{fmt.Sprint(n.revision), n.key()}
	if len(n.references) == 0 {
		parts = append(parts, "var.in")
	}
	for _, r := range n.references {
		if !r.to.gone {
			parts = append(parts, w.reference(n, r))
		}
	}
	value := "md5(jsonencode([" + strings.Join(parts, ", ") + "]))"
	if n.sensitive {
		w.features.add("sensitive")
		return "sensitive(" + value + ")"
	}
	return value
}

// meta returns the repetition and depends_on of a block.
func (w *writer) meta(n *node) (lines []string) {
	use := func(feature string) {
		if n.kind == call {
			feature += " on a module"
		}
		w.features.add(feature)
	}
	size := fmt.Sprint(n.size)
	if n.uneven {
		size += " + var.extra"
	}
	switch n.each {
	case count:
		use("count")
		lines = append(lines, "count = "+size)
	case forEach:
		use("for_each")
		lines = append(lines, fmt.Sprintf(`for_each = toset([for i in range(%s) : "k${i}"])`, size))
	}
	var addresses []string
	for _, other := range n.dependsOn {
		if !other.gone {
			addresses = append(addresses, other.address())
		}
	}
	if len(addresses) > 0 {
		use("depends_on")
		lines = append(lines, "depends_on = ["+strings.Join(addresses, ", ")+"]")
	}
	return lines
}

func block(header string, lines ...string) string {
	return header + " {\n  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ") + "\n}"
}

func condition(header, expression string) string {
	return block(header, "condition = "+expression, `error_message = "It does not hold."`)
}

func (w *writer) lifecycle(n *node) string {
	lines := []string{fmt.Sprint("create_before_destroy = ", n.createFirst)}
	if !n.createFirst {
		lines = nil
	}
	for _, other := range n.triggeredBy {
		switch {
		case other.gone || other.empty():
		case other.covers(n):
			lines = append(lines, fmt.Sprintf("replace_triggered_by = [%s[%s]]", other.address(), n.key()))
		default:
			lines = append(lines, fmt.Sprintf("replace_triggered_by = [%s]", other.address()))
		}
	}
	if n.conditions {
		w.features.add("conditions")
		lines = append(lines, condition("precondition", w.value(n)+` != var.in`), condition("postcondition", `self.id != ""`))
	}
	if n.fails == inPostcondition {
		lines = append(lines, condition("postcondition", `self.id == "never"`))
	}
	return block("lifecycle", lines...)
}

func (w *writer) resource(n *node) string {
	lines := w.meta(n)
	if n.kind == builtin {
		lines = append(lines, "input = "+w.value(n), fmt.Sprint("triggers_replace = ", n.generation))
	} else {
		w.features.add("external provider")
		lines = append(lines, `name = "object"`, "value = "+w.value(n), fmt.Sprint("generation = ", n.generation))
	}
	if n.aliased {
		lines = append(lines, "provider = ledger.other")
	}
	if n.fails == inProvisioner {
		lines = append(lines, block(`provisioner "local-exec"`, `command = "exit 1"`))
	}
	return block(fmt.Sprintf("resource %q %q", n.kind, n.name), append(lines, w.lifecycle(n))...)
}

// remoteState is what the data sources read.
const remoteState = `{"version": 4, "serial": 1, "lineage": "remote", "outputs": {}, "resources": []}`

func (w *writer) node(dir string, n *node) string {
	switch n.kind {
	case local:
		return block("locals", n.name+" = "+w.value(n))
	case check:
		w.features.add("check")
		return block(fmt.Sprintf("check %q", n.name), condition("assert", `can(regex("^[0-7]", `+w.value(n)+`)) && var.in != ""`))
	case data:
		return block(fmt.Sprintf(`data "terraform_remote_state" %q`, n.name), append(w.meta(n),
			`backend = "local"`, `config = { path = "remote.json" }`, "defaults = { echo = "+w.value(n)+" }")...)
	case call:
		if dir != "." {
			w.features.add("nested module")
		}
		w.module(path.Join(dir, n.name), n.child)
		extra := map[repetition]string{single: "0", count: "count.index % 2", forEach: `each.key == "k1" ? 1 : 0`}[n.each]
		return block(fmt.Sprintf("module %q", n.name), append(w.meta(n), fmt.Sprintf(`source = "./%s"`, n.name), "in = "+w.value(n), "extra = "+extra)...)
	}
	return w.resource(n)
}

func (w *writer) module(dir string, m *module) {
	root := dir == "."
	blocks := []string{`variable "in" { default = "root" }`, `variable "extra" { default = 0 }`}
	if w.ledger {
		blocks = append(blocks, rig.LedgerProvider)
	}
	if w.ledger && root {
		blocks = append(blocks, `provider "ledger" {}`, `provider "ledger" { alias = "other" }`)
	}
	output := func(name, value string) {
		blocks = append(blocks, block(fmt.Sprintf("output %q", name), "value = "+value, fmt.Sprint("sensitive = ", root)))
	}
	for i, n := range m.nodes {
		blocks = append(blocks, w.node(dir, n))
		// Some values reach the plan and the state whole, and not only as digests.
		if root && n.kind != check && i%3 == 0 {
			output(n.name, n.address())
		}
	}
	output("first", w.value(&node{references: m.outputs[0]}))
	output("second", w.value(&node{references: m.outputs[1]}))
	for _, note := range m.notes {
		w.features.add(note.feature)
		blocks = append(blocks, note.block)
	}
	w.files[path.Join(dir, "main.tf")] = strings.Join(blocks, "\n") + "\n"
}
