package scenarios

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

const readmeStack = rig.LedgerProvider + `
resource "ledger_object" "network" { name = "network" }

resource "ledger_listed" "server" {
  name       = "server"
  depends_on = [ledger_object.network]
}
`

// The README's transcript is what a killed apply and its retry print.
func TestREADMEQuotesTheBinary(t *testing.T) {
	// A lease in a table has no age, so the retry waits for it however late it starts.
	o := newOperator(t, map[string]string{"use_lockfile": "false"}, readmeStack)
	readme, err := os.ReadFile("../../README.md")
	o.must(err)
	transcript := regexp.MustCompile("(?s)```console\n" +
		`\$ export ([^\n]*)\n` +
		`\$ terraform ([^#\n]*)#[^\n]*\n(.*?)` +
		`\$ terraform ([^#\n]*)#[^\n]*\n(.*?)` + "```").FindStringSubmatch(string(readme))
	if transcript == nil {
		t.Fatal("the README has no console block with an export and two terraform commands")
	}
	variables, first, firstQuote, retry, retryQuote := transcript[1], transcript[2], transcript[3], transcript[4], transcript[5]

	// start joins standard error to standard output, as a job's log does.
	start := func(args string) *proc.Process {
		cmd := exec.Command("/bin/sh", "-c", `exec "$0" `+args+" -no-color 2>&1", o.dir.Binary)
		cmd.Dir, cmd.Env = o.dir.Path, strings.Fields(variables)
		for name, value := range o.dir.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		p, err := proc.Start(cmd)
		o.must(err)
		t.Cleanup(func() { p.Kill() })
		return p
	}

	o.must(o.rig.Ledger.Set(ledger.Trap{Op: ledger.Create, Name: "server", Effect: ledger.Hang, After: true}))
	killed := start(first)
	ctx, cancel := killed.Context(o.ctx)
	defer cancel()
	o.must(o.rig.Ledger.WaitHeld(ctx, ledger.Create, "server"))
	o.must(killed.WaitOutput(ctx, regexp.MustCompile(`server: Creating\.\.\.\n`), 1))
	checkQuote(t, firstQuote, killed.Kill().Stdout)

	o.must(o.rig.Ledger.Release(ledger.Create, "server"))
	result, err := start(retry).Wait(o.ctx)
	o.must(err)
	checkQuote(t, retryQuote, result.Stdout)
	history, err := o.rig.Ledger.Read()
	o.must(err)
	if creates := history.Count(ledger.Create); result.ExitCode != 0 || creates != 2 {
		t.Errorf("the retry exited with %d after %d creates in all, want 0 and 2", result.ExitCode, creates)
	}
}

// slowMachine matches the lines that are printed only when a step takes long.
var slowMachine = regexp.MustCompile(`(?m)^(?:Still waiting|Waiting for|The lease on|Releasing state lock|\S+: Still creating).*\n`)

// checkQuote requires that quote is the whole of printed, but for blank and slowMachine lines.
// A line of "…" stands for any lines, and a "…" within a line for part of it.
func checkQuote(t *testing.T, quote, printed string) {
	t.Helper()
	pattern := `\A\n*`
	for line := range strings.Lines(quote) {
		switch line = strings.TrimSuffix(line, "\n"); line {
		case "":
		case "…":
			pattern += `(?:.*\n)*`
		default:
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".+") + `\n+`
		}
	}
	if !regexp.MustCompile(pattern + `\z`).MatchString(slowMachine.ReplaceAllString(printed, "")) {
		t.Errorf("the README quotes:\n%s\nbut the binary printed:\n%s", quote, printed)
	}
}
