package speedups

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

type set map[string]bool

func (s set) add(member string) { s[member] = true }

func (s set) sorted() []string { return slices.Sorted(maps.Keys(s)) }

var (
	randomID   = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|object-[0-9a-z]{10}`)
	deposedKey = regexp.MustCompile(`(deposed"?:? (?:object )?"?)([0-9a-f]{8})\b`)
	cycle      = regexp.MustCompile(`Cycle:.*`)
	edge       = regexp.MustCompile(`(?m)^\s*"\[root\] (.*)" -> "\[root\] (.*)"$`)
)

// Of a plan's or a state's top-level fields, these differ from run to run.
var incidental = []string{"timestamp", "lineage", "serial"}

// unordered names the lists that Terraform fills from a map, or sorts by a random key.
var unordered = set{
	"child_modules": true, "relevant_attributes": true, "check_results": true, "objects": true, "instances": true, "sensitive_attributes": true,
}

// stateFile is the part of a state that says which objects it holds.
type stateFile struct {
	Resources []struct {
		Module, Type, Name string
		Instances          []struct {
			Key             json.RawMessage `json:"index_key"`
			Status, Deposed string
			Attributes      struct{ ID string }
		}
	}
}

// A normalizer removes what is random from the results of one step.
type normalizer struct {
	// before is the state that the step began with. Both binaries must keep its IDs and keys.
	before string
	// owners has the address for each ID in the state that the step left.
	owners map[string]string
}

func newNormalizer(before, after string) (normalizer, error) {
	n := normalizer{before: before, owners: map[string]string{}}
	var state stateFile
	err := json.Unmarshal([]byte(cmp.Or(after, "{}")), &state)
	for _, r := range state.Resources {
		for _, i := range r.Instances {
			n.owners[i.Attributes.ID] = strings.ReplaceAll(fmt.Sprintf("%s %s %s", r.Module, r.Name, i.Key), `"`, "")
		}
	}
	return n, err
}

func (n normalizer) text(s string) string {
	s = randomID.ReplaceAllStringFunc(s, func(id string) string {
		if strings.Contains(n.before, id) {
			return id
		}
		return "new ID of " + n.owners[id]
	})
	return deposedKey.ReplaceAllStringFunc(s, func(match string) string {
		parts := deposedKey.FindStringSubmatch(match)
		if strings.Contains(n.before, `"`+parts[2]+`"`) {
			return match
		}
		return parts[1] + "new"
	})
}

// document returns a plan or a state with one value to a line. It is decoded without
// types, so that no field can escape the comparison.
func (n normalizer) document(text string) ([]string, error) {
	var fields map[string]any
	if err := json.Unmarshal([]byte(n.text(cmp.Or(text, "{}"))), &fields); err != nil {
		return nil, err
	}
	for _, name := range incidental {
		delete(fields, name)
	}
	sortLists("", fields)
	indented, err := json.MarshalIndent(fields, "", " ")
	return strings.Split(string(indented), "\n"), err
}

func sortLists(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			sortLists(name, field)
		}
	case []any:
		for _, element := range value {
			sortLists("", element)
		}
		if unordered[name] {
			// fmt prints a map in the order of its keys.
			slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	}
}

// A message is a line of `plan -json` or `apply -json`.
type message struct {
	Type       string
	Diagnostic json.RawMessage
	Hook       struct {
		Action   string
		Resource struct{ Addr string }
	}
}

func parseMessages(stdout string) (messages []message, err error) {
	for line := range strings.Lines(stdout) {
		var m message
		if err := json.Unmarshal([]byte(line), &m); err != nil {
			return nil, fmt.Errorf("%w in %q", err, line)
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func (n normalizer) diagnostics(messages []message) (lines []string) {
	for _, m := range messages {
		if m.Diagnostic != nil {
			// Some diagnostics list objects, one to a line, in the order in which they were planned.
			parts := strings.Split(cycle.ReplaceAllString(n.text(string(m.Diagnostic)), "Cycle"), `\n`)
			slices.Sort(parts)
			lines = append(lines, strings.Join(parts, `\n`))
		}
	}
	slices.Sort(lines)
	return lines
}

// A graph has the nodes that each node waits for.
type graph map[string][]string

func parseGraph(dot string) graph {
	g := graph{}
	for _, match := range edge.FindAllStringSubmatch(strings.ReplaceAll(dot, `\"`, `"`), -1) {
		g[match[1]] = append(g[match[1]], match[2])
	}
	return g
}

func (n normalizer) edges(g graph) []string {
	edges := set{}
	for from, targets := range g {
		for _, to := range targets {
			edges.add(n.text(from + " -> " + to))
		}
	}
	return edges.sorted()
}

// nodeOf returns the node that makes a change. It returns "" if the message is not about
// a change, or could be about any of several deposed objects.
func (g graph) nodeOf(m message) string {
	address := m.Hook.Resource.Addr
	if !strings.HasPrefix(m.Type, "apply_") {
		return ""
	}
	if m.Hook.Action != "delete" {
		return address
	}
	var found []string
	for name := range g {
		if strings.HasPrefix(name, address+" (destroy") {
			found = append(found, name)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// checkOrder returns the changes that began before one that they wait for had ended,
// and how many such pairs it checked.
func (g graph) checkOrder(messages []message) (early []string, pairs int) {
	began, ended := map[string]int{}, map[string]int{}
	for i, m := range messages {
		switch node := g.nodeOf(m); {
		case node == "":
		case m.Type == "apply_start":
			began[node] = i
		case m.Type == "apply_complete" || m.Type == "apply_errored":
			ended[node] = i
		}
	}
	for node, start := range began {
		for other := range g.awaited(node, set{}) {
			if end, ok := ended[other]; ok {
				pairs++
				if end > start {
					early = append(early, node+" began before the end of "+other)
				}
			}
		}
	}
	slices.Sort(early)
	return early, pairs
}

// awaited adds all that a node waits for, directly or not, to found.
func (g graph) awaited(node string, found set) set {
	for _, other := range g[node] {
		if !found[other] {
			found.add(other)
			g.awaited(other, found)
		}
	}
	return found
}
