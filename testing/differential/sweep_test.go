//go:build interop

package differential

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/script"
)

// sweepTopic is the folder of the scripts that have a sweep command.
const sweepTopic = "sweep"

// sweepPrefix is what the table's names of a script's generated cases start with.
func sweepPrefix(c script.Case) string { return c.Script() + "/" + c.Variant() + "/" }

// TestSweep runs each script with no fault to learn its requests, and then once
// for each fault that those allow.
func TestSweep(t *testing.T) {
	t.Parallel()
	documented := must(readTable())(t)
	for _, c := range must(script.Cases("testdata"))(t) {
		if c.Topic() != sweepTopic {
			continue
		}
		t.Run(strings.TrimPrefix(c.Script(), sweepTopic+"/")+"/"+c.Variant(), func(t *testing.T) {
			t.Parallel()
			faults := faultsOf(t, c)
			for name := range documented {
				rest, ours := strings.CutPrefix(name, sweepPrefix(c))
				if ours && !slices.ContainsFunc(faults, func(f fault) bool { return f.name == rest }) {
					t.Errorf("%s names %s, which is not a case", tablePath, name)
				}
			}
			for _, f := range faults {
				t.Run(f.name, func(t *testing.T) {
					t.Parallel()
					tryFault(t, c, f, documented[sweepPrefix(c)+f.name])
				})
			}
		})
	}
}

func faultsOf(t *testing.T, c script.Case) []fault {
	stock := onStock(t, c)
	ours := c.Try(script.Options{ExpectStock: true})
	compare(t, ours, false)
	faults := singleFaults(count(stock.Swept), count(ours.Swept))
	if len(faults) == 0 {
		t.Fatal("the script has no sweep command, or the two make no request in common")
	}
	return append(faults, withheldPermissions(count(ours.Swept))...)
}

func tryFault(t *testing.T, c script.Case, f fault, documented bool) {
	ours := c.Try(script.Options{ExpectStock: true, Fault: f.ours})
	if ours.Passed && ours.Hits == 0 {
		if f.mayMiss {
			t.Skip("s3ha did not make the request in this run")
		}
		t.Fatal("the fault met no request")
	}
	// Stock's backoff is slow, and no outcome of its could change these verdicts.
	if ours.Passed || ours.Crashed {
		compare(t, ours, documented)
		return
	}

	stock := c.Try(script.Options{Terraform: must(stockPath())(t), ExpectStock: true, Fault: f.stock})
	switch {
	case stock.Passed:
		compare(t, ours, documented)
	case documented:
		t.Errorf("%s names the case, but stock fails it too:\n%s", tablePath, stock.Log)
	case !f.refusal || stock.Hits == 0 || ours.Hits == 0:
		t.Errorf("both fail, and no refused request explains it.\nstock:\n%s\ns3ha:\n%s", stock.Log, ours.Log)
	default:
		t.Log("both fail")
	}
}
