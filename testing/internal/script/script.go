// Package script runs scenario scripts: testscript files whose commands drive
// Terraform, the embedded regions and the ledger. docs/testing.md is the
// reference for the commands.
package script

import (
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
	files, err := filepath.Glob(filepath.Join(dir, "*", "*.txtar"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts under %s (error: %v)", dir, err)
	}
	type group struct {
		topic     string
		lock      rig.Lock
		variables string
	}
	groups := map[group][]string{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		locks, err := lockTypes(data)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, lock := range locks {
			for _, variables := range variants(data) {
				g := group{filepath.Base(filepath.Dir(file)), lock, variables}
				groups[g] = append(groups[g], file)
			}
		}
	}
	for g, files := range groups {
		variables := strings.Fields(g.variables)
		name := append([]string{fmt.Sprintf("%s/lock=%s", g.topic, g.lock)}, variables...)
		t.Run(strings.Join(name, ","), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Files:               files,
				Cmds:                commands(),
				RequireExplicitExec: true,
				RequireUniqueNames:  true,
				Setup:               func(env *testscript.Env) error { return setUp(t, env, g.lock, variables) },
				Condition:           func(name string) (bool, error) { return condition(g.lock, variables, name) },
			})
		})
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

func condition(lock rig.Lock, variables []string, name string) (bool, error) {
	if strings.Contains(name, "=") {
		return slices.Contains(variables, name), nil
	}
	switch name {
	case "lockfile":
		return lock.UsesFile(), nil
	case "table":
		return lock.UsesTable(), nil
	case "locking":
		return lock != rig.NoLock, nil
	}
	return false, errors.New("want lockfile, table, locking or NAME=VALUE")
}

// session is the world of one running script.
type session struct {
	*testscript.TestScript
	rig  *rig.Rig
	lock rig.Lock

	env      map[string]string // of Terraform, apart from the script's own variables
	answer   string            // the next run's standard input
	exitCode int               // of the last run that ended
	faults   map[string]*region.Fault
	links    map[string]*region.Link

	mu   sync.Mutex // faults look up jobs from the regions' goroutines
	jobs map[string]*proc.Process
}

type sessionKey struct{}

func setUp(t *testing.T, env *testscript.Env, lock rig.Lock, variables []string) error {
	env.Vars = append(env.Vars, variables...)
	r, err := rig.New(3)
	if err != nil {
		return err
	}
	env.Defer(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	env.Values[sessionKey{}] = &session{
		rig: r, lock: lock, env: r.Env(),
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
