//go:build interop

// Package differential runs the same scripts and the same faults on stock
// Terraform and on s3ha. testing/README.md describes it.
package differential

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/script"
	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
)

func TestMain(m *testing.M) {
	// Runs wait out backoffs, so more go at once than there are cores. -parallel still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func stockPath() (string, error) {
	if path := os.Getenv("S3HA_STOCK"); path != "" {
		return filepath.Abs(path)
	}
	return servers.Program("terraform")
}

// onStock runs a case on stock, which must pass it: otherwise it compares nothing.
func onStock(t *testing.T, c script.Case) script.Outcome {
	t.Helper()
	outcome := c.Try(script.Options{Terraform: must(stockPath())(t), ExpectStock: true})
	if !outcome.Passed {
		t.Fatalf("stock does not do what the script expects of it:\n%s", outcome.Log)
	}
	return outcome
}

// compare judges s3ha's outcome on a case that stock has passed.
func compare(t *testing.T, ours script.Outcome, documented bool) {
	t.Helper()
	switch {
	case ours.Crashed:
		t.Fatalf("s3ha crashed or hung:\n%s", ours.Log)
	case !ours.Passed && !documented:
		t.Fatalf("stock passes and s3ha does not, and %s does not name the case:\n%s", tablePath, ours.Log)
	case ours.Passed && documented:
		t.Fatalf("%s names the case, but s3ha does what stock does", tablePath)
	}
}

// TestScripts holds s3ha to what each script expects of stock. Where the table
// names a script, s3ha must fail that, and do what its [!stock] lines say.
func TestScripts(t *testing.T) {
	t.Parallel()
	documented := must(readTable())(t)
	for _, c := range must(script.Cases("testdata"))(t) {
		if c.Topic() == sweepTopic {
			continue
		}
		t.Run(c.Script()+"/"+c.Variant(), func(t *testing.T) {
			t.Parallel()
			onStock(t, c)
			compare(t, c.Try(script.Options{ExpectStock: true}), documented[c.Script()])
			if !documented[c.Script()] {
				return
			}
			if ours := c.Try(script.Options{}); !ours.Passed {
				t.Errorf("s3ha differs from stock, but not as the script says:\n%s", ours.Log)
			}
		})
	}
}
