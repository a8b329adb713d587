package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

var (
	planAll  = work{name: "plan", title: "Plan to create", args: always("plan"), proof: regexp.MustCompile(`Plan: [1-9]\d+ to add, 0 to change`), fromNothing: true}
	applyAll = work{name: "apply", title: "Apply a saved plan to create", args: createAll.args, proof: createAll.proof, fromPlan: true}
	// planAndApply is for a shape whose plan would take a peer minutes to save.
	planAndApply = work{name: "apply", title: "Plan and create", args: always("apply", "-auto-approve"), proof: createAll.proof, fromNothing: true}
	planAgain    = work{name: "replan", title: "Plan with no changes to", args: plan.args, proof: plan.proof, fromSeed: true}
	destroyAll   = work{name: "destroy", title: "Destroy", args: always("destroy", "-auto-approve"), proof: regexp.MustCompile(`Resources: [1-9]\d+ destroyed`), fromSeed: true}
)

// A shape is a configuration that strains Terraform's core as its size grows.
type shape struct {
	// title has a %d for the size.
	name, title string
	// small is the first size. The second is ten times that.
	small int
	works []work
	// config is main.tf, with a %d for the size, and module is the text of ./module.
	config, module string
	// state is what an apply would leave. A peer would take too long to make it.
	state func(size int) []byte
}

const chainLength = 10

var shapes = []shape{
	{
		name: "count", title: "one `count` of %d", small: 400, works: []work{planAgain, destroyAll}, state: countState,
		config: `
resource "terraform_data" "a" {
  count = %d
  input = "text"
}
`,
	},
	{
		name: "modules", title: "%d modules of 10 chained resources", small: 40, works: []work{planAll, applyAll, planAgain, destroyAll},
		state: modulesState, module: chainModule(),
		config: `
module "m" {
  source = "./module"
  count  = %d
}
`,
	},
	{
		name: "for-each", title: "%d pairs of `for_each` instances", small: 200, works: []work{planAll, planAndApply, destroyAll}, state: pairsState,
		config: `
# range() stops at 1,024 values.
locals { keys = toset([for pair in setproduct(range(%d / 100), range(100)) : "k${pair[0] * 100 + pair[1]}"]) }

resource "terraform_data" "a" {
  for_each = local.keys
  input    = "text"
}

resource "terraform_data" "b" {
  for_each = local.keys
  input    = terraform_data.a[each.key].output
}
`,
	},
}

// coreRows do each shape's work at both of its sizes.
func coreRows() (all []row) {
	for _, s := range shapes {
		for _, w := range s.works {
			small, large := s.row(w, s.small), s.row(w, 10*s.small)
			small.variants, large.variants = []variant{ours, plain, tofu}, []variant{ours, plainOnce, tofuOnce}
			large.tenth, large.maxGrowth, large.impatient = small.name, 15, true
			large.targets = []target{atMost(wall, ours, 0.33, tofuOnce), atMost(memory, ours, 1, plainOnce)}
			all = append(all, small, large)
		}
	}
	return all
}

func (s shape) row(w work, size int) row {
	r := row{
		name: fmt.Sprintf("%s-%s-%d", s.name, w.name, size), title: w.title + " " + fmt.Sprintf(s.title, size), work: w,
		config: fmt.Sprintf(s.config, size), module: s.module, lock: rig.FileLock, repeats: 3,
	}
	if w.fromSeed {
		r.seed = func() []byte { return s.state(size) }
	}
	return r
}

func chainModule() string {
	text := "resource \"terraform_data\" \"r0\" { input = \"text\" }\n"
	for i := 1; i < chainLength; i++ {
		text += fmt.Sprintf("resource \"terraform_data\" \"r%d\" { input = terraform_data.r%d.output }\n", i, i-1)
	}
	return text
}

func countState(size int) []byte {
	var keys []string
	for i := range size {
		keys = append(keys, strconv.Itoa(i))
	}
	return stateOf(resourceOf("", "a", keys, nil))
}

func modulesState(size int) []byte {
	var resources []string
	for m := range size {
		var earlier []string
		for i := range chainLength {
			name := fmt.Sprintf("r%d", i)
			resources = append(resources, resourceOf(fmt.Sprintf("module.m[%d]", m), name, []string{"null"}, earlier))
			earlier = append(earlier, strconv.Quote("module.m.terraform_data."+name))
		}
	}
	return stateOf(resources...)
}

func pairsState(size int) []byte {
	var keys []string
	for i := range size {
		keys = append(keys, fmt.Sprintf(`"k%d"`, i))
	}
	return stateOf(resourceOf("", "a", keys, nil), resourceOf("", "b", keys, []string{`"terraform_data.a"`}))
}

// resourceOf is a terraform_data in a state. Its keys and dependencies are JSON values.
func resourceOf(module, name string, keys, dependencies []string) string {
	const value = `{"value": "text", "type": "string"}`
	var instances []string
	for i, key := range keys {
		instances = append(instances, fmt.Sprintf(`{"index_key": %s, "schema_version": 0, "dependencies": [%s],
"attributes": {"id": "%d", "input": %[4]s, "output": %[4]s, "triggers_replace": null}}`, key, strings.Join(dependencies, ","), i, value))
	}
	return fmt.Sprintf(`{"module": %q, "mode": "managed", "type": "terraform_data", "name": %q,
"provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [%s]}`, module, name, strings.Join(instances, ","))
}

func stateOf(resources ...string) []byte {
	return fmt.Appendf(nil, `{"version": 4, "serial": 1, "lineage": "bench", "outputs": {}, "resources": [%s]}`, strings.Join(resources, ","))
}
