//go:build speedups

package speedups

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

const (
	stateName = "terraform.tfstate"
	ledgerDir = "ledger"
)

// A folder is where both binaries work on one history, in turn.
type folder struct {
	t   *testing.T
	dir *rig.Dir
}

func newFolder(t *testing.T, r *rig.Rig) folder {
	f := folder{t, r.Dir(t.TempDir())}
	f.dir.Env[ledger.DirVariable] = filepath.Join(f.dir.Path, ledgerDir)
	f.write(map[string]string{"remote.json": remoteState})
	return f
}

func (f folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) write(files map[string]string) {
	for name, content := range files {
		f.must(os.MkdirAll(filepath.Join(f.dir.Path, filepath.Dir(name)), 0o700))
		f.must(f.dir.Write(name, content))
	}
}

// A world is what an apply changes: the files of the state and of the ledger.
type world map[string]string

func (f folder) world() world {
	w, root := world{}, os.DirFS(f.dir.Path)
	names, err := fs.Glob(root, ledgerDir+"/*")
	f.must(err)
	for _, name := range append(names, stateName) {
		if info, err := fs.Stat(root, name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
			continue
		}
		content, err := fs.ReadFile(root, name)
		f.must(err)
		w[name] = string(content)
	}
	return w
}

func (f folder) restore(w world) {
	for _, name := range []string{ledgerDir, stateName} {
		f.must(os.RemoveAll(filepath.Join(f.dir.Path, name)))
	}
	f.write(w)
}

func (f folder) run(binary string, args ...string) proc.Result {
	dir := *f.dir
	dir.Binary = binary
	result, err := dir.Run(f.t.Context(), args...)
	f.must(err)
	return result
}

// An outcome is what one binary made of a step.
type outcome struct {
	binary, planFile                          string
	plan, shown, planGraph, applyGraph, apply proc.Result
	after                                     world
}

func (o *outcome) applied() bool { return o.plan.ExitCode == 0 && o.apply.ExitCode == 0 }

func (f folder) plan(binary, planFile string, s step) *outcome {
	o := &outcome{binary: binary, planFile: planFile}
	graphType := "-type=plan"
	for _, option := range s.options {
		if option == "-destroy" || option == "-refresh-only" {
			graphType += option
		}
	}
	o.planGraph = f.run(binary, "graph", graphType)
	o.plan = f.run(binary, append([]string{"plan", "-json", "-out=" + planFile}, s.options...)...)
	if o.plan.ExitCode == 0 {
		o.shown = f.run(binary, "show", "-json", planFile)
		o.applyGraph = f.run(binary, "graph", "-plan="+planFile)
	}
	return o
}

func (f folder) apply(o *outcome, planFile string, before world) {
	f.restore(before)
	if o.plan.ExitCode == 0 {
		o.apply = f.run(o.binary, "apply", "-json", planFile)
	}
	o.after = f.world()
}

// An aspect is one thing on which the binaries must agree.
type aspect struct {
	name  string
	lines []string
}

func (f folder) messages(r proc.Result) []message {
	messages, err := parseMessages(r.Stdout)
	f.must(err)
	return messages
}

func (f folder) aspects(o *outcome, before world) []aspect {
	n, err := newNormalizer(before[stateName], o.after[stateName])
	f.must(err)
	plan, err := n.document(o.shown.Stdout)
	f.must(err)
	state, err := n.document(o.after[stateName])
	f.must(err)
	ending := func(r proc.Result, lines []string) []string {
		// The members of a cycle can take many lines.
		stderr, _, _ := strings.Cut(r.Stderr, "Cycle:")
		return append(lines, fmt.Sprint("exit code ", r.ExitCode), cmp.Or(stderr, "no standard error"))
	}
	return []aspect{
		{"the plan graph", ending(o.planGraph, n.edges(parseGraph(o.planGraph.Stdout)))},
		{"the diagnostics of the plan", ending(o.plan, n.diagnostics(f.messages(o.plan)))},
		{"the plan", ending(o.shown, plan)},
		{"the apply graph", ending(o.applyGraph, n.edges(parseGraph(o.applyGraph.Stdout)))},
		{"the diagnostics of the apply", ending(o.apply, n.diagnostics(f.messages(o.apply)))},
		{"the state", state},
	}
}
