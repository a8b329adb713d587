package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// work is a command to measure.
type work struct {
	name, title string
	// args may depend on the number of the run.
	args func(run int) []string
	// proof matches the output of a run that did the work.
	proof *regexp.Regexp
	// fromPlan: every run applies planFile to the bucket as it was when the plan was made.
	fromPlan bool
	// fromSeed: every run finds the row's seed, which no program has touched. fromNothing: it finds no state.
	fromSeed, fromNothing bool
	// seeds: every run finds an estate with empty replicas.
	seeds bool
}

const planFile = "saved.tfplan"

var (
	pull      = work{name: "pull", title: "`state pull`", args: always("state", "pull"), proof: regexp.MustCompile(`"name": ?"changing"`)}
	output    = work{name: "output", title: "`output`", args: always("output"), proof: regexp.MustCompile(`greeting = "hello"`)}
	plan      = work{name: "plan", title: "`plan`, no changes", args: always("plan"), proof: regexp.MustCompile(`No changes\.`)}
	createAll = work{args: always("apply", planFile), proof: regexp.MustCompile(`Resources: [1-9]\d* added, 0 changed`), fromPlan: true}
	applyOne  = work{
		name: "apply", title: "`apply` of one change", proof: regexp.MustCompile(`Resources: 0 added, 1 changed`),
		args: func(run int) []string { return []string{"apply", "-auto-approve", "-var=run=" + strconv.Itoa(run+1)} },
	}
	// applyEach makes the changes of eachConfig one at a time.
	applyEach = work{
		proof: regexp.MustCompile(`Resources: 0 added, [1-9]\d+ changed`),
		args:  func(run int) []string { return append(applyOne.args(run), "-parallelism=1") },
	}
)

// eachConfig adds var.changes small resources to dataConfig. All follow var.run.
const eachConfig = `
variable "changes" {}

resource "terraform_data" "each" {
  count = var.changes
  input = var.run
}
`

func always(args ...string) func(int) []string { return func(int) []string { return args } }

// dataConfig has n resources with inputs of the given size. One follows var.run.
func dataConfig(n, inputBytes int) string {
	return fmt.Sprintf(`
variable "run" { default = "0" }

locals { text = %q }

resource "terraform_data" "bulk" {
  count = %d
  input = local.text
}

resource "terraform_data" "changing" { input = var.run }

output "greeting" { value = "hello" }
`, strings.Repeat("x", inputBytes), n-1)
}

// dataState is a state of dataConfig's bulk resource.
func dataState(n, inputBytes int) []byte {
	state := []byte(`{"version": 4, "serial": 1, "lineage": "bench", "outputs": {}, "resources": [{"mode": "managed",
"type": "terraform_data", "name": "bulk", "provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [`)
	value := fmt.Sprintf(`{"value": %q, "type": "string"}`, strings.Repeat("x", inputBytes))
	for i := range n - 1 {
		if i > 0 {
			state = append(state, ',')
		}
		state = fmt.Appendf(state, `{"index_key": %[1]d, "schema_version": 0,
"attributes": {"id": "%[1]d", "input": %[2]s, "output": %[2]s, "triggers_replace": null}}`, i, value)
	}
	return append(state, "]}]}"...)
}

// slowConfig has n objects that take a second each to create.
func slowConfig(n int) string { return ledgerConfig(n, time.Second) }

// instantConfig has n objects that take no time.
func instantConfig(n int) string { return ledgerConfig(n, 0) }

func ledgerConfig(n int, delay time.Duration) string {
	return rig.LedgerProvider + fmt.Sprintf(`
resource "ledger_object" "each" {
  count = %d
  name  = "object-${count.index}"
  delay = %q
}
`, n, delay)
}
