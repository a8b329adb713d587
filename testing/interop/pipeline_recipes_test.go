//go:build interop

package interop

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

// runner runs a recipe's shell steps as its CI system would, each job in a fresh checkout.
type runner struct {
	*world
	recipe
	backend rig.Backend
	// script says whether the checkout has ci/s3ha-ci.sh.
	script bool
}

// launcher is a small program that becomes the real binary.
func (w *world) launcher() string { return "#!/bin/sh\nexec '" + w.Terraform + "' \"$@\"\n" }

func onEachRecipe(t *testing.T, test func(*runner)) {
	t.Parallel()
	for name, read := range recipeReaders {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			r := &runner{world: w, recipe: read(w), backend: w.Backend(rig.FileLock)}
			for _, name := range []string{"S3HA_URL", "S3HA_SHA256", "TF_S3_LOCK_TTL"} {
				if r.env[name] == "" {
					t.Fatalf("the recipe does not set %s", name)
				}
			}
			r.env["S3HA_URL"], r.env["S3HA_SHA256"] = w.published(w.packed(w.launcher()))
			r.env["TF_S3_LOCK_TTL"] = "10s"
			test(r)
		})
	}
}

// checkout returns a job's folder. The terraform that its runner comes with must never run.
func (r *runner) checkout() *rig.Dir {
	r.t.Helper()
	job, temp := r.Dir(r.t.TempDir()), r.t.TempDir()
	r.check(os.Mkdir(filepath.Join(job.Path, "infra"), 0o700))
	r.check(job.Write("infra/backend.tf", r.backend.Block()))
	r.check(job.Write("infra/main.tf", searchable(0)))
	if r.script {
		r.check(os.Symlink(r.example("pipelines"), filepath.Join(job.Path, "ci")))
	}
	r.check(os.WriteFile(filepath.Join(temp, "terraform"), []byte("#!/bin/sh\necho the wrong terraform\nexit 97\n"), 0o700))
	maps.Copy(job.Env, r.env)
	maps.Copy(job.Env, map[string]string{
		"PATH": temp + ":" + job.Env["PATH"], "RUNNER_TEMP": temp, "GITHUB_PATH": filepath.Join(temp, "path"),
		"CI_PROJECT_DIR": job.Path, "WORKSPACE": job.Path,
	})
	r.check(os.WriteFile(job.Env["GITHUB_PATH"], nil, 0o600))
	return job
}

var (
	gitHubVariable = regexp.MustCompile(`^\$\{\{ env\.(\w+) \}\}$`)
	azurePath      = regexp.MustCompile(`(?m)^##vso\[task.prependpath\](.*)$`)
)

func (r *runner) start(job *rig.Dir, step shellStep) *proc.Process {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), "step")
	// Some shells exec a file's last command unasked. A further line leaves that to the recipe.
	r.check(os.WriteFile(file, []byte(step.script+"\nexit $?\n"), 0o600))
	d := *job
	d.Path, d.Binary, d.Env = filepath.Join(job.Path, step.folder), r.shell[0], maps.Clone(job.Env)
	for name, value := range step.env {
		d.Env[name] = job.Env[gitHubVariable.ReplaceAllString(value, "$1")]
	}
	p, err := d.Start(append(slices.Clone(r.shell[1:]), file)...)
	r.check(err)
	return p
}

// steps runs each step until one fails, and returns the last result.
func (r *runner) steps(job *rig.Dir, steps []shellStep) (result proc.Result) {
	r.t.Helper()
	for _, step := range steps {
		var err error
		result, err = r.start(job, step).Wait(r.ctx)
		r.check(err)
		if result.ExitCode != 0 {
			break
		}
		added, err := os.ReadFile(job.Env["GITHUB_PATH"])
		r.check(err)
		if match := azurePath.FindStringSubmatch(result.Stdout); match != nil {
			added = []byte(match[1])
		}
		if folder := strings.TrimSpace(string(added)); folder != "" {
			job.Env["PATH"] = folder + ":" + job.Env["PATH"]
		}
	}
	return result
}

func (r *runner) want(result proc.Result, code int, phrase string) {
	r.t.Helper()
	if result.ExitCode != code || !strings.Contains(result.Stdout+result.Stderr, phrase) {
		r.t.Fatalf("want exit code %d and %q; got %d:\n%s%s", code, phrase, result.ExitCode, result.Stdout, result.Stderr)
	}
}

func (r *runner) planJob() *rig.Dir {
	r.t.Helper()
	job := r.checkout()
	r.want(r.steps(job, r.plan), 0, "Plan: ")
	return job
}

func (r *runner) applyJob(planned *rig.Dir) *rig.Dir {
	r.t.Helper()
	job := r.checkout()
	r.carry(planned.Path, job.Path, r.carried...)
	return job
}

// applyJobUntil returns the last step of the apply job, once the trap holds it.
func (r *runner) applyJobUntil(planned *rig.Dir, trap ledger.Trap) *proc.Process {
	r.t.Helper()
	r.check(r.Ledger.Set(trap))
	job, last := r.applyJob(planned), len(r.apply)-1
	r.want(r.steps(job, r.apply[:last]), 0, "")
	return r.heldBy(trap, r.start(job, r.apply[last]))
}

// The kill comes in the run's first create, when the killed run has done the least to outdate its plan.
func TestPipelineRecipeRecoversFromAKill(t *testing.T) {
	onEachRecipe(t, func(r *runner) {
		planned := r.planJob()
		r.applyJobUntil(planned, ledger.Trap{Op: ledger.Create, Name: rig.Slow, Effect: ledger.Hang, After: true}).Kill()
		r.check(r.Ledger.Release(ledger.Create, rig.Slow))

		r.want(r.steps(r.applyJob(planned), r.apply), 1, "Saved plan is stale")
		r.want(r.steps(r.applyJob(r.planJob()), r.apply), 0, "1 imported, 0 added")
		r.wantStored(r.backend, 1)
	})
}

func TestPipelineRecipeBuildsWithNoURLAndPassesASignalOn(t *testing.T) {
	onEachRecipe(t, func(r *runner) {
		repository, commits := r.standInRepository(r.launcher())
		r.script, r.env["S3HA_URL"], r.env["S3HA_REPOSITORY"], r.env["S3HA_COMMIT"] = true, "", repository, commits[0]
		apply := r.applyJobUntil(r.planJob(), ledger.Trap{Op: ledger.Create, Name: rig.Slow, Effect: ledger.Block})
		r.check(apply.Signal(syscall.SIGTERM))
		result, err := apply.Wait(r.ctx)
		r.check(err)
		r.want(result, 1, "Interrupt received")
		if _, locked := r.Cloud.Bucket(r.backend.Bucket).Get(rig.Key + ".tflock"); locked {
			r.t.Error("the lock was not released")
		}
	})
}

func TestPipelineRecipeStopsAtAWrongChecksum(t *testing.T) {
	onEachRecipe(t, func(r *runner) {
		repository, commits := r.standInRepository(r.launcher())
		r.script, r.env["S3HA_REPOSITORY"], r.env["S3HA_COMMIT"] = true, repository, commits[0]
		for sum, says := range map[string]string{strings.Repeat("0", 64): "FAILED", "REPLACE-ME": "sha256sum", "": "sha256sum"} {
			r.env["S3HA_SHA256"] = sum
			r.want(r.steps(r.checkout(), r.plan), 1, says)
		}
	})
}
