//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// pipeline returns a stack in which the example script runs, with the binary first on PATH.
func (w *world) pipeline(b binary, backend rig.Backend) *rig.Dir {
	w.t.Helper()
	d, err := w.Stack("pipeline", backend, rig.QuickThenSlow(2))
	w.check(err)
	bin := w.t.TempDir()
	w.check(os.Symlink(w.path(b), filepath.Join(bin, "terraform")))
	jq, err := servers.Program("jq")
	w.check(err)
	w.check(os.Symlink(jq, filepath.Join(bin, "jq")))
	d.Env["PATH"] = bin + string(os.PathListSeparator) + d.Env["PATH"]
	d.Env["TF_S3_LOCK_TTL"] = "10s"
	d.Binary = filepath.Join(w.example("pipelines"), "s3ha-ci.sh")
	return d
}

// applyUntil plans, starts the apply step, and returns once the trap holds it.
func (w *world) applyUntil(d *rig.Dir, trap ledger.Trap) *proc.Process {
	w.t.Helper()
	w.check(w.Ledger.Set(trap))
	w.do(d, "plan")
	apply, err := d.Start("apply")
	w.check(err)
	return w.heldBy(trap, apply)
}

func (w *world) heldBy(trap ledger.Trap, apply *proc.Process) *proc.Process {
	w.t.Helper()
	ctx, cancel := apply.Context(w.ctx)
	defer cancel()
	if err := w.Ledger.WaitHeld(ctx, trap.Op, trap.Name); err != nil {
		w.t.Fatalf("%v\n%+v", err, apply.Kill())
	}
	return apply
}

// killAfterSlowCreate kills the apply step when the slow object exists, and its provider has yet to say so.
func (w *world) killAfterSlowCreate(d *rig.Dir) {
	w.t.Helper()
	w.applyUntil(d, ledger.Trap{Op: ledger.Create, Name: rig.Slow, Effect: ledger.Hang, After: true}).Kill()
	w.check(w.Ledger.Release(ledger.Create, rig.Slow))
}

// importSlowAndRetry does what is left to a person when the slow object cannot be searched for.
func (w *world) importSlowAndRetry(d *rig.Dir, backend rig.Backend) {
	w.t.Helper()
	history, err := w.Ledger.Read()
	w.check(err)
	w.check(d.Write("import.tf", fmt.Sprintf("import {\n  to = ledger_object.slow\n  id = %q\n}\n", history[len(history)-1].ID)))
	w.do(d, "plan")
	w.wantExit(d, 0, "apply", "1 imported, 0 added")
	w.wantStored(backend, 3)
}

// searchable is rig.QuickThenSlow(n) with a slow object that a plan can look for.
func searchable(n int) string {
	return strings.Replace(rig.QuickThenSlow(n), `"ledger_object" "slow"`, `"ledger_listed" "slow"`, 1)
}

// nextJob returns a fresh checkout of d's configuration, with the saved plan and its lock file.
func (w *world) nextJob(d *rig.Dir) *rig.Dir {
	w.t.Helper()
	next := *d
	next.Path = w.t.TempDir()
	w.carry(d.Path, next.Path, "main.tf", "backend.tf", "tfplan", ".terraform.lock.hcl")
	return &next
}

func (w *world) carry(from, to string, files ...string) {
	w.t.Helper()
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(from, file))
		w.check(err)
		w.check(os.WriteFile(filepath.Join(to, file), content, 0o600))
	}
}

const onInterrupted = "TF_S3_ON_INTERRUPTED_CREATE"

func TestPipelineAdoptsWhenAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.FileLock)
	d := w.pipeline(s3ha, backend)
	w.check(d.Write("main.tf", searchable(2)))
	w.wantExit(d, 1, "apply", "run the plan step first")
	d.Env[onInterrupted] = "adopt"
	w.killAfterSlowCreate(d)

	d.Env[onInterrupted] = "stop"
	w.wantExit(d, 1, "plan", "to = ledger_listed.slow")
	w.wantExit(d, 1, "apply", "Cannot apply incomplete plan")

	delete(d.Env, onInterrupted)
	w.do(d, "plan")
	w.wantExit(d, 3, "apply", "create them again: ledger_listed.slow")

	// The variable comes too late for that plan, which still must not make a second object.
	d.Env[onInterrupted] = "adopt"
	w.wantExit(d, 1, "apply", "forbids a second one")

	w.do(d, "plan")
	w.wantExit(w.nextJob(d), 0, "apply", "1 imported, 0 added")
	w.wantStored(backend, 3)
}

func TestPipelineRepeatsACreateThatLeftNothingWhenAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.FileLock)
	d := w.pipeline(s3ha, backend)
	w.check(d.Write("main.tf", searchable(2)))
	d.Env[onInterrupted] = " Adopt\r"
	w.applyUntil(d, ledger.Trap{Op: ledger.Create, Name: rig.Slow, Effect: ledger.Hang}).Kill()
	w.check(w.Ledger.Release(ledger.Create, rig.Slow))

	overruled := backend
	overruled.Args = map[string]string{"on_interrupted_create": `"warn"`}
	other, err := w.Stack("overruled", overruled, searchable(2))
	w.check(err)
	other.Binary, other.Env = d.Binary, d.Env
	w.do(other, "plan")
	w.wantExit(other, 3, "apply", "create them again: ledger_listed.slow")

	w.do(d, "plan")
	w.wantExit(w.nextJob(d), 0, "apply", "1 added")
	w.wantStored(backend, 3)
}

func TestPipelineApplyInAJobOfItsOwnStopsARetryWithExitCode3(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.FileLock)
	d := w.pipeline(s3ha, backend)
	w.killAfterSlowCreate(d)

	w.do(d, "plan")
	w.wantExit(w.nextJob(d), 3, "apply", "create them again: ledger_object.slow Add an import block")
	w.importSlowAndRetry(d, backend)
}

// Users have copies of the script of 0.1.0, whose gate compares `state status -json` with the plan.
func TestPipelineScriptOfTheFirstReleaseStillGates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.FileLock)
	d := w.pipeline(s3ha, backend)
	releases, err := os.ReadFile(filepath.Join("..", "compat", "releases"))
	w.check(err)
	commit := strings.Fields(string(releases))[1]
	script, err := exec.CommandContext(w.ctx, "git", "show", commit+":docs/examples/pipelines/s3ha-ci.sh").Output()
	if err != nil {
		t.Fatalf("cannot read the script of commit %s, which needs a full clone: %v", commit, err)
	}
	w.check(os.WriteFile(d.Binary, script, 0o700))
	w.killAfterSlowCreate(d)

	w.do(d, "plan")
	w.wantExit(d, 3, "apply", "create them again: ledger_object.slow Add an import block")
	w.importSlowAndRetry(d, backend)
}

func TestPipelinePassesAKilledDeleteAndALostRegion(t *testing.T) {
	t.Parallel()
	w := newWorldOf(t, 3)
	d := w.pipeline(s3ha, w.replicated())
	w.do(d, "plan")
	w.do(d, "apply")
	w.check(d.Write("main.tf", rig.QuickThenSlow(1)))
	w.applyUntil(d, ledger.Trap{Op: ledger.Delete, Name: "quick-1", Effect: ledger.Hang}).Kill()
	w.check(w.Ledger.Release(ledger.Delete, "quick-1"))
	w.outage(w.Sites[0], region.Refuse)

	w.check(d.Write("main.tf", rig.QuickThenSlow(3)))
	w.do(d, "plan")
	w.wantExit(d, 0, "apply", "1 added")
}

func TestPipelineSignalToTheStepReachesTerraform(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.FileLock)
	apply := w.applyUntil(w.pipeline(s3ha, backend), ledger.Trap{Op: ledger.Create, Name: rig.Slow, Effect: ledger.Block})
	w.check(apply.Signal(syscall.SIGTERM))
	result, err := apply.Wait(w.ctx)
	w.check(err)
	if _, locked := w.Cloud.Bucket(backend.Bucket).Get(rig.Key + ".tflock"); locked || !strings.Contains(result.Stdout, "Interrupt received") {
		t.Errorf("want a graceful stop that releases the lock; locked: %t\n%+v", locked, result)
	}
	w.wantStored(backend, 2)
}

func TestPipelineRefusesStock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.pipeline(stock, w.Backend(rig.FileLock))
	w.wantExit(d, 1, "plan", "is not s3ha")
	w.wantExit(d, 1, "apply", "is not s3ha")
}

// Release 0.1.0 ignores the variable, so the script must not rely on it. A stand-in gives that version, and drops the variable.
func TestPipelineGatesTheFirstReleaseWhateverIsAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.pipeline(s3ha, w.Backend(rig.FileLock))
	version := regexp.MustCompile(`("s3ha_version":\s*)"[^"]+"`).
		ReplaceAllString(w.do(w.Dir(d.Path), "version", "-json").Stdout, `$1"0.1.0"`)
	standIn := fmt.Sprintf("#!/bin/sh\n[ $1 != version ] || exec echo '%s'\nunset %s\nexec '%s' \"$@\"\n", version, onInterrupted, w.Terraform)
	w.check(os.WriteFile(filepath.Join(d.Path, "terraform"), []byte(standIn), 0o700))
	d.Env["PATH"] = d.Path + string(os.PathListSeparator) + d.Env["PATH"]
	d.Env[onInterrupted] = "adopt"
	w.killAfterSlowCreate(d)

	w.do(d, "plan")
	w.wantExit(d, 3, "apply", "create them again: ledger_object.slow")
}
