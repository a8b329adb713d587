// Package script runs scenario scripts: testscript files whose commands drive
// Terraform, the embedded regions and the ledger. testing/scenarios/README.md is the
// reference for the commands.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// patience bounds each run and each wait. It is there to end a hung test, not
// to judge speed, so it allows for a very busy machine.
const patience = 2 * time.Minute

// Run runs every dir/TOPIC/NAME.txtar, as the parallel subtest TOPIC/lock=TYPE/NAME.
// The variables of a "# with:" line follow the lock type in that name.
func Run(t *testing.T, dir string) {
	cases, err := Cases(dir)
	if err != nil {
		t.Fatal(err)
	}
	groups := map[string][]Case{}
	for _, c := range cases {
		name := c.Topic() + "/" + c.Variant()
		groups[name] = append(groups[name], c)
	}
	for name, group := range groups {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			params := group[0].params(Options{}, nil)
			for _, c := range group[1:] {
				params.Files = append(params.Files, c.File)
			}
			testscript.Run(t, params)
		})
	}
}

// Case is a script with one of its lock types and one of its "# with:" lines.
type Case struct {
	File      string
	Lock      rig.Lock
	Variables []string
}

// Cases returns the cases of every dir/TOPIC/NAME.txtar.
func Cases(dir string) ([]Case, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*", "*.txtar"))
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no scripts under %s", dir)
	}
	var cases []Case
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		locks, err := lockTypes(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		for _, lock := range locks {
			for _, variables := range variants(data) {
				cases = append(cases, Case{File: file, Lock: lock, Variables: strings.Fields(variables)})
			}
		}
	}
	return cases, nil
}

// Topic is the name of the script's folder.
func (c Case) Topic() string { return filepath.Base(filepath.Dir(c.File)) }

// Script names the script as TOPIC/NAME.
func (c Case) Script() string {
	return c.Topic() + "/" + strings.TrimSuffix(filepath.Base(c.File), ".txtar")
}

// Variant tells the cases of one script apart: "lock=TYPE", then the variables.
func (c Case) Variant() string {
	return strings.Join(append([]string{"lock=" + string(c.Lock)}, c.Variables...), ",")
}

// params sets testscript up for the case. If outcome is not nil, it receives what the session saw.
func (c Case) params(options Options, outcome *Outcome) testscript.Params {
	return testscript.Params{
		Files:               []string{c.File},
		Cmds:                commands(),
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			return c.setUp(env, options, cmp.Or(outcome, &Outcome{}))
		},
		Condition: func(name string) (bool, error) { return c.condition(options, name) },
	}
}

var (
	locksLine = regexp.MustCompile(`(?m)^# locks:(.*)$`)
	withLine  = regexp.MustCompile(`(?m)^# with:(.*)$`)
)

// variants returns the NAME=VALUE words of each "# with:" line. A script with
// no such line has one variant, which sets nothing.
func variants(script []byte) []string {
	var lines []string
	for _, match := range withLine.FindAllSubmatch(script, -1) {
		lines = append(lines, string(match[1]))
	}
	if lines == nil {
		return []string{""}
	}
	return lines
}

// lockTypes returns the lock types that a script's "# locks:" line asks for.
func lockTypes(script []byte) ([]rig.Lock, error) {
	match := locksLine.FindSubmatch(script)
	if match == nil {
		return []rig.Lock{rig.FileLock}, nil
	}
	var locks []rig.Lock
	for name := range strings.SplitSeq(strings.TrimSpace(string(match[1])), " ") {
		if !slices.Contains(rig.Locks, rig.Lock(name)) {
			return nil, fmt.Errorf("%q is not one of the lock types %v", name, rig.Locks)
		}
		locks = append(locks, rig.Lock(name))
	}
	return locks, nil
}

func (c Case) condition(options Options, name string) (bool, error) {
	if strings.Contains(name, "=") {
		return slices.Contains(c.Variables, name), nil
	}
	switch name {
	case "lockfile":
		return c.Lock.UsesFile(), nil
	case "table":
		return c.Lock.UsesTable(), nil
	case "locking":
		return c.Lock != rig.NoLock, nil
	case "stock":
		return options.ExpectStock, nil
	case "peer":
		return options.Terraform != "", nil
	}
	return false, errors.New("want lockfile, table, locking, stock, peer or NAME=VALUE")
}

// session is the world of one running script.
type session struct {
	*testscript.TestScript
	rig  *rig.Rig
	lock rig.Lock

	options Options
	outcome *Outcome

	env      map[string]string // of Terraform, apart from the script's own variables
	answer   string            // the next run's standard input
	exitCode int               // of the last run that ended
	faults   map[string]*region.Fault
	links    map[string]*region.Link

	mu   sync.Mutex // faults look up jobs from the regions' goroutines
	jobs map[string]*proc.Process
}

type sessionKey struct{}

func (c Case) setUp(env *testscript.Env, options Options, outcome *Outcome) error {
	// A program that a script starts with exec does not get the rig's environment.
	env.Vars = append(env.Vars, "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true")
	env.Vars = append(env.Vars, c.Variables...)
	r, err := rig.New(3)
	if err != nil {
		return err
	}
	env.Defer(func() {
		if err := r.Close(); err != nil {
			env.T().Fatal(err)
		}
	})
	r.Terraform = cmp.Or(options.Terraform, r.Terraform)
	env.Values[sessionKey{}] = &session{
		rig: r, lock: c.Lock, options: options, outcome: outcome, env: r.Env(),
		faults: map[string]*region.Fault{}, links: map[string]*region.Link{}, jobs: map[string]*proc.Process{},
	}
	for _, site := range r.Sites {
		name := strings.ToUpper(strings.ReplaceAll(site.Region, "-", "_"))
		env.Setenv(name, site.URL)
		env.Setenv(name+"_TLS", r.Cloud.Region(site.Region).TLSURL())
	}
	env.Setenv("UNRESOLVABLE", region.UnresolvableURL)
	bundle := filepath.Join(env.WorkDir, ".ca.pem")
	env.Setenv("CA_BUNDLE", bundle)
	return os.WriteFile(bundle, r.Cloud.CACert(), 0o600)
}
