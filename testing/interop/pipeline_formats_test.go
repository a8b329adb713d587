//go:build interop

package interop

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// recipe is what one CI system's example runs on its main branch.
type recipe struct {
	// shell is how that system runs a step's file.
	shell       []string
	env         map[string]string
	plan, apply []shellStep
	// carried names the files that go from the plan job to the apply job.
	carried []string
}

type shellStep struct {
	script, folder string
	env            map[string]string
}

var recipeReaders = map[string]func(*world) recipe{
	"github":  (*world).gitHubRecipe,
	"gitlab":  (*world).gitLabRecipe,
	"azure":   (*world).azureRecipe,
	"jenkins": (*world).jenkinsRecipe,
}

func (w *world) recipeFile(name string) []byte {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "..", "docs", "examples", "pipelines", name))
	w.check(err)
	return content
}

// gitHubStep is a step of a workflow or of an action.
type gitHubStep struct {
	Uses, Run string
	With, Env map[string]string
}

// gitHubRecipe leaves ${{ env.NAME }} in a step's variables, to be filled in when it runs.
func (w *world) gitHubRecipe() recipe {
	var workflow struct {
		Env      map[string]string
		Defaults struct{ Run map[string]string }
		Jobs     map[string]struct{ Steps []gitHubStep }
	}
	var action struct{ Runs struct{ Steps []gitHubStep } }
	w.check(yaml.Unmarshal(w.recipeFile("github/workflows/terraform.yml"), &workflow))
	w.check(yaml.Unmarshal(w.recipeFile("github/actions/setup-s3ha/action.yml"), &action))
	maps.DeleteFunc(workflow.Env, func(_, value string) bool { return strings.HasPrefix(value, "${{ vars.") })
	r := recipe{shell: []string{"bash", "-eo", "pipefail"}, env: workflow.Env}

	actionSteps := func(inputs map[string]string) (steps []shellStep) {
		// Callers of the released action pass these two.
		inputs["repository"], inputs["commit"] = "${{ env.S3HA_REPOSITORY }}", "${{ env.S3HA_COMMIT }}"
		for _, step := range action.Runs.Steps {
			env := map[string]string{}
			for name, value := range step.Env {
				env[name] = inputs[strings.TrimSuffix(strings.TrimPrefix(value, "${{ inputs."), " }}")]
			}
			if step.Run != "" {
				steps = append(steps, shellStep{script: step.Run, env: env})
			}
		}
		return steps
	}
	job := func(name string) (steps []shellStep) {
		for _, step := range workflow.Jobs[name].Steps {
			switch {
			case step.Run != "":
				steps = append(steps, shellStep{script: step.Run, folder: workflow.Defaults.Run["working-directory"]})
			case step.Uses == "./.github/actions/setup-s3ha":
				steps = append(steps, actionSteps(step.With)...)
			case strings.HasPrefix(step.Uses, "actions/upload-artifact") && name == "plan":
				r.carried = strings.Fields(step.With["path"])
			}
		}
		return steps
	}
	r.plan, r.apply = job("plan"), job("apply")
	return r
}

func (w *world) gitLabRecipe() recipe {
	type job struct {
		Before    []string `yaml:"before_script"`
		Script    []string
		Artifacts struct{ Paths []string }
	}
	var file struct {
		Variables            map[string]string
		Default, Plan, Apply job
	}
	w.check(yaml.Unmarshal(w.recipeFile("gitlab-ci.yml"), &file))
	// All of a job's lines share one shell.
	steps := func(j job) []shellStep {
		return []shellStep{{script: strings.Join(file.Default.Before, "\n") + "\n" + strings.Join(j.Script, "\n")}}
	}
	return recipe{[]string{"bash", "-eo", "pipefail"}, file.Variables, steps(file.Plan), steps(file.Apply), file.Plan.Artifacts.Paths}
}

func (w *world) azureRecipe() recipe {
	type job struct {
		Job   string
		Steps []struct {
			Bash, Template, Task string
			Folder               string `yaml:"workingDirectory"`
			Inputs               map[string]string
		}
	}
	var file struct {
		Variables map[string]string
		Jobs      []job
	}
	w.check(yaml.Unmarshal(w.recipeFile("azure-pipelines.yml"), &file))
	r := recipe{shell: []string{"bash"}, env: file.Variables}
	var read func(job) []shellStep
	read = func(j job) (steps []shellStep) {
		for _, step := range j.Steps {
			switch {
			case step.Bash != "":
				steps = append(steps, shellStep{script: step.Bash, folder: step.Folder})
			case step.Template != "":
				var template job
				w.check(yaml.Unmarshal(w.recipeFile(step.Template), &template))
				steps = append(steps, read(template)...)
			case step.Task == "CopyFiles@2" && j.Job == "plan":
				for name := range strings.FieldsSeq(step.Inputs["Contents"]) {
					r.carried = append(r.carried, filepath.Join(step.Inputs["SourceFolder"], name))
				}
			}
		}
		return steps
	}
	r.plan, r.apply = read(file.Jobs[0]), read(file.Jobs[1])
	return r
}

var (
	jenkinsVariable = regexp.MustCompile(`(?m)^ +([A-Z0-9_]+) = '(.*)'$`)
	jenkinsShell    = regexp.MustCompile(`(?s)sh '''(.*?)'''|setUpS3ha\(\)`)
	jenkinsStash    = regexp.MustCompile(`stash name: 'plan', includes: '(.*)'`)
)

func (w *world) jenkinsRecipe() recipe {
	file := string(w.recipeFile("Jenkinsfile"))
	r := recipe{shell: []string{"sh", "-xe"}, env: map[string]string{}, carried: strings.Split(jenkinsStash.FindStringSubmatch(file)[1], ",")}
	for _, match := range jenkinsVariable.FindAllStringSubmatch(file, -1) {
		r.env[match[1]] = match[2]
	}
	parts := strings.Split(file, "stage(")
	setUp := jenkinsShell.FindAllStringSubmatch(parts[0], -1)[1][1]
	stage := func(text string) (steps []shellStep) {
		for _, match := range jenkinsShell.FindAllStringSubmatch(text, -1) {
			steps = append(steps, shellStep{script: cmp.Or(match[1], setUp)})
		}
		return steps
	}
	r.plan, r.apply = stage(parts[1]), stage(parts[2])
	return r
}
