//go:build speedups

package speedups

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A step is one plan and its apply.
type step struct {
	files map[string]string
	// options are those of `terraform plan`.
	options  []string
	features set
}

type generator struct {
	*rand.Rand
	root          *module
	ledger, large bool
	names         int
	// features are those of the mutations since the last step.
	features set
}

// history returns the steps of a seed.
func history(seed int) []step {
	g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), ledger: seed%8 == 4, large: seed%5 == 0, features: set{}}
	g.root = g.module(0)
	steps := []step{g.step()}
	for range 2 + g.IntN(3) {
		moved := g.mutate()
		switch {
		case !moved && g.oneIn(2):
			// Terraform refuses a target that leaves a move out.
			steps = append(steps, g.step(g.option("-target"), g.option("-target")))
		case g.oneIn(3):
			steps = append(steps, g.step(g.option("-replace")))
		default:
			steps = append(steps, g.step())
		}
		if g.oneIn(6) {
			steps = append(steps, g.step("-refresh-only"))
		}
	}
	return append(steps, g.step("-destroy"))
}

// step renders the configuration, and then drops what lasts for only one step.
func (g *generator) step(options ...string) step {
	w := writer{ledger: g.ledger, files: map[string]string{}, features: g.features}
	w.module(".", g.root)
	g.features = set{}
	for _, p := range g.places() {
		p.in.notes, p.node.fails = nil, succeeds
	}
	return step{files: w.files, options: slices.DeleteFunc(options, func(o string) bool { return o == "" }), features: w.features}
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func choose[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) name() string {
	g.names++
	// The letter keeps the order of names from being that of dependencies.
	return fmt.Sprintf("%c%d", 'a'+g.IntN(26), g.names)
}

func (g *generator) module(depth int) *module {
	m := &module{}
	for range []int{7, 3, 2}[depth] + g.IntN(2) {
		m.nodes = append(m.nodes, g.node(m.nodes, depth))
	}
	for i := range m.outputs {
		m.outputs[i] = g.references(m.nodes)
	}
	return m
}

// some returns up to n of the nodes that are wanted.
func (g *generator) some(nodes []*node, n int, wanted func(*node) bool) []*node {
	found := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !wanted(n) })
	g.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	return found[:min(n, len(found))]
}

func (g *generator) references(earlier []*node) (references []reference) {
	for _, to := range g.some(earlier, choose(g, 0, 1, 1, 2, 2, 3), func(n *node) bool { return n.kind != check }) {
		references = append(references, reference{to: to, style: style(g.IntN(int(styles))), pick: g.IntN(1000)})
	}
	return references
}

func (g *generator) dependsOn(earlier []*node) []*node {
	return g.some(earlier, choose(g, 0, 0, 0, 1, 2), func(n *node) bool { return n.kind != check && n.kind != local })
}

func (g *generator) node(earlier []*node, depth int) *node {
	kinds := []kind{builtin, builtin, builtin, builtin, builtin, builtin, data, local, check}
	kinds = append(kinds, slices.Repeat([]kind{call}, []int{3, 2, 0}[depth])...)
	n := &node{kind: choose(g, kinds...), name: g.name(), references: g.references(earlier), sensitive: g.oneIn(10)}
	if len(earlier) == 0 {
		n.kind = builtin
	}
	if n.kind == local || n.kind == check {
		return n
	}
	n.each, n.size, n.uneven = choose(g, single, count, forEach), 1+g.IntN(3), depth > 0 && g.oneIn(3)
	n.dependsOn = g.dependsOn(earlier)
	if n.kind == call {
		n.child = g.module(depth + 1)
	}
	if n.kind != builtin {
		return n
	}
	if g.large && depth == 0 && (len(earlier) == 0 || g.oneIn(4)) {
		n.each, n.size = choose(g, count, forEach), 25+g.IntN(15)
	}
	// Pairs of instances are too rare to leave to chance.
	if len(n.references) > 0 && g.oneIn(3) {
		first := &n.references[0]
		n.each, n.size, first.style = first.to.each, first.to.size, matching
	}
	if g.ledger && g.oneIn(2) {
		n.kind, n.aliased = external, depth == 0 && g.oneIn(3)
	}
	n.createFirst, n.conditions = g.oneIn(5), g.oneIn(5)
	n.triggeredBy = g.some(earlier, choose(g, 0, 0, 0, 1), (*node).managed)
	return n
}

// A place is a node and where it is.
type place struct {
	node  *node
	in    *module
	calls []*node
}

func (p place) earlier() []*node { return p.in.nodes[:slices.Index(p.in.nodes, p.node)] }

func (g *generator) places() (all []place) {
	var walk func(m *module, calls []*node)
	walk = func(m *module, calls []*node) {
		for _, n := range m.nodes {
			all = append(all, place{n, m, calls})
			if n.child != nil {
				walk(n.child, append(slices.Clone(calls), n))
			}
		}
	}
	walk(g.root, nil)
	return all
}

// option returns -target or -replace with an address, or "" if nothing suits.
func (g *generator) option(name string) string {
	suitable := slices.DeleteFunc(g.places(), func(p place) bool {
		return !p.node.managed() && (name != "-target" || p.node.kind != call)
	})
	if len(suitable) == 0 {
		return ""
	}
	p, option := choose(g, suitable...), name+"="
	for _, c := range p.calls {
		option += c.instance(g.IntN(100)) + "."
	}
	if name == "-target" && g.oneIn(2) {
		return option + p.node.address()
	}
	return option + p.node.instance(g.IntN(100))
}

// mutate changes a few nodes, each in one way. It reports whether any was moved.
func (g *generator) mutate() (moved bool) {
	places := g.places()
	g.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
	mayMove := !g.oneIn(3)
	chosen := min(len(places), 4+g.IntN(4))
	// Chance alone would seldom orphan an instance.
	if i := slices.IndexFunc(places[chosen:], func(p place) bool { return p.node.each != single && p.node.size > 1 }); i >= 0 {
		g.shrink(places[chosen+i].node)
	}
	for _, p := range places[:chosen] {
		n := p.node
		switch choice := g.IntN(10); {
		case !n.managed() && n.kind != call || choice == 0:
			n.revision++
		case choice == 1:
			n.references, n.dependsOn = g.references(p.earlier()), g.dependsOn(p.earlier())
			p.in.nodes = append(p.in.nodes, g.node(p.in.nodes, len(p.calls)))
		case choice == 2 && len(p.in.nodes) > 1:
			g.remove(p)
		case choice <= 5 && mayMove && g.oneIn(2):
			g.move(p)
			moved = true
		case choice <= 5:
			g.resize(n)
		case n.kind == call:
			moved = g.mutateCall(p, mayMove) || moved
		default:
			g.replace(n)
		}
	}
	return moved
}

func (g *generator) mutateCall(p place, mayMove bool) (moved bool) {
	switch {
	case mayMove && g.oneIn(2):
		g.move(p)
		return true
	case len(p.in.nodes) > 1:
		g.remove(p)
	}
	return false
}

func (g *generator) resize(n *node) {
	if n.each == single || g.oneIn(4) {
		g.switchRepetition(n)
		return
	}
	n.size += 1 + g.IntN(2)
	g.features.add("grow")
}

func (g *generator) shrink(n *node) {
	if g.oneIn(4) {
		n.size = 0
		g.features.add("shrink to zero")
		return
	}
	n.size -= 1 + g.IntN(n.size/2)
	g.features.add("shrink")
}

func (g *generator) switchRepetition(n *node) {
	n.each = choose(g, slices.DeleteFunc([]repetition{single, count, forEach}, func(r repetition) bool { return r == n.each })...)
	n.size = max(n.size, 1)
	g.features.add("switch of repetition")
}

func (g *generator) move(p place) {
	n := p.node
	feature, from, to := "moved resource", n.address(), ""
	if n.kind == call {
		feature = "moved module"
	}
	if g.oneIn(3) {
		feature, from = "moved instance", n.instance(0)
		g.switchRepetition(n)
		to = n.instance(0)
	} else {
		n.name = g.name()
		to = n.address()
	}
	p.in.notes = append(p.in.notes, note{feature, block("moved", "from = "+from, "to = "+to)})
}

func (g *generator) remove(p place) {
	p.node.gone = true
	p.in.nodes = slices.DeleteFunc(p.in.nodes, func(n *node) bool { return n.gone })
	if g.oneIn(2) {
		lifecycle := block("lifecycle", fmt.Sprint("destroy = ", g.oneIn(3)))
		p.in.notes = append(p.in.notes, note{"removed block", block("removed", "from = "+p.node.address(), lifecycle)})
	}
}

func (g *generator) replace(n *node) {
	n.generation++
	switch {
	case n.createFirst && g.oneIn(2):
		n.createFirst = false
		n.generation -= g.IntN(2)
		g.features.add("create_before_destroy unset")
	case g.oneIn(7):
		n.createFirst, n.fails = true, choose(g, inProvisioner, inProvisioner, inPostcondition)
	case g.oneIn(4):
		n.createFirst = true
	}
}
