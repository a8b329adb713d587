//go:build interop

package differential

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/script"
)

const (
	tablePath   = "docs/differences.md"
	tableHeader = "| Case | Stock | s3ha | Test |\n|---|---|---|---|\n"
)

var codeSpan = regexp.MustCompile("`([^`]+)`")

// readTable returns the names in the last column of the table of deliberate differences.
func readTable() (map[string]bool, error) {
	page, err := os.ReadFile("../../" + tablePath)
	if err != nil {
		return nil, err
	}
	_, rest, found := strings.Cut(string(page), tableHeader)
	if !found {
		return nil, fmt.Errorf("%s has no table that starts with %q", tablePath, tableHeader)
	}
	rows, _, _ := strings.Cut(rest, "\n\n")
	names := map[string]bool{}
	for row := range strings.Lines(rows) {
		cells := strings.Split(strings.TrimSpace(row), "|")
		if len(cells) != 6 {
			return nil, fmt.Errorf("%s: this row does not have four cells: %s", tablePath, row)
		}
		for _, span := range codeSpan.FindAllStringSubmatch(cells[4], -1) {
			names[span[1]] = true
		}
	}
	return names, nil
}

// TestTableNamesOnlyCases finds the names that no script accounts for. TestSweep
// checks what follows the variant in the name of a generated case.
func TestTableNamesOnlyCases(t *testing.T) {
	cases := must(script.Cases("testdata"))(t)
	for name := range must(readTable())(t) {
		known := slices.ContainsFunc(cases, func(c script.Case) bool {
			if c.Topic() == sweepTopic {
				return strings.HasPrefix(name, sweepPrefix(c))
			}
			return name == c.Script()
		})
		if !known {
			t.Errorf("%s names %s, which is not a case", tablePath, name)
		}
	}
}

// TestOnlyDocumentedScriptsBranch keeps a script from having [!stock] lines that never run.
func TestOnlyDocumentedScriptsBranch(t *testing.T) {
	documented := must(readTable())(t)
	for _, c := range must(script.Cases("testdata"))(t) {
		branches := strings.Contains(string(must(os.ReadFile(c.File))(t)), "[!stock]")
		if branches && !documented[c.Script()] {
			t.Errorf("%s has [!stock] lines, and %s does not name it", c.Script(), tablePath)
		}
	}
}
