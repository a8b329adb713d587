//go:build interop

package interop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// standInBuild takes the place of scripts/build.sh, and compiles the source tree as it is.
const standInBuild = "#!/bin/sh\nexec go build -C \"$TERRAFORM_SRC\" -o \"$PWD/$1\" .\n"

// standInTerraform links a nested module that has no licence file, as a full source tree does.
var standInTerraform = map[string]string{
	"go.mod":                    "module standin\ngo 1.24\nrequire standin/legacy v0.0.0\nreplace standin/legacy => ./internal/legacy\n",
	"main.go":                   "package main\nimport \"standin/legacy\"\nfunc main() { legacy.Run() }\n",
	"internal/legacy/go.mod":    "module standin/legacy\ngo 1.24\n",
	"internal/legacy/legacy.go": "package legacy\nfunc Run() { println(\"stand-in\") }\n",
}

func (w *world) writeTree(root string, files map[string]string) {
	w.t.Helper()
	for name, content := range files {
		w.check(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		w.check(os.WriteFile(filepath.Join(root, name), []byte(content), 0o700))
	}
}

// releaser returns a folder in which scripts/release.sh runs on copies of the scripts, and the versions that it is to release.
func (w *world) releaser() (d *rig.Dir, release, pinned string) {
	w.t.Helper()
	d = w.Dir(w.t.TempDir())
	d.Binary = filepath.Join(d.Path, "scripts", "release.sh")
	root := filepath.Join("..", "..")
	for _, folder := range []string{"scripts", "patches"} {
		w.check(os.CopyFS(filepath.Join(d.Path, folder), os.DirFS(filepath.Join(root, folder))))
	}
	w.carry(root, d.Path, "go.mod", "go.sum", "VERSION", "LICENSE", "NOTICE")
	settings, err := exec.CommandContext(w.ctx, "go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPATH", "GOTOOLCHAIN").Output()
	w.check(err)
	w.check(json.Unmarshal(settings, &d.Env))
	d.Env["GOPROXY"] = "off"
	ask := *d
	ask.Binary = "bash"
	versions := strings.Fields(w.do(&ask, "-c", `. scripts/lib.sh && echo "$pinned" && cat VERSION`).Stdout)
	return d, versions[1], versions[0]
}

var archiveName = regexp.MustCompile(`s3ha_[0-9][^\s'"/]*\.tar\.gz`)

func TestPipelineReleasePublishesTheArchiveThatTheRecipesName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d, release, pinned := w.releaser()
	git := w.Dir(t.TempDir())
	git.Binary = "git"
	w.writeTree(git.Path, standInTerraform)
	w.writeTree(git.Path, map[string]string{"version/VERSION": pinned + "\n"})
	w.do(git, "init")
	w.do(git, "add", ".")
	w.do(git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Release")
	w.writeTree(d.Path, map[string]string{"scripts/build.sh": standInBuild, "fake/gh": "#!/bin/sh\necho gh \"$@\"\n"})
	d.Env["PATH"] = filepath.Join(d.Path, "fake") + ":" + d.Env["PATH"]
	d.Env["TERRAFORM_REPOSITORY"], d.Env["PLATFORMS"] = "file://"+git.Path, "host"

	w.wantExit(d, 1, "build v0.0.1", "but VERSION says "+release)
	w.wantExit(d, 1, "build v"+release, "Could not clone Terraform v"+pinned)
	w.wantExit(d, 1, "publish v"+release, "Nothing was released")
	w.do(git, "tag", "v"+pinned)
	w.do(d, "build", "v"+release)
	w.check(os.Remove(filepath.Join(d.Path, "dist", "SHA256SUMS")))

	named := path.Base(w.gitLabRecipe().env["S3HA_URL"])
	built := strings.Replace(named, "linux_amd64", runtime.GOOS+"_"+runtime.GOARCH, 1)
	w.wantExit(d, 0, "publish v"+release, "gh release create v"+release, "dist/"+built+" dist/SHA256SUMS")
	archive, err := os.ReadFile(filepath.Join(d.Path, "dist", built))
	w.check(err)
	sums, err := os.ReadFile(filepath.Join(d.Path, "dist", "SHA256SUMS"))
	w.check(err)
	if want := fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), built); string(sums) != want {
		t.Errorf("SHA256SUMS is %q, want %q", sums, want)
	}
	// The archive has every file, and the stand-in in it runs, but gives no version.
	w.wantExit(d, 1, "check dist/"+built, "is not s3ha "+release, "stand-in")

	for _, file := range []string{"github/workflows/terraform.yml", "azure-pipelines.yml", "Jenkinsfile", "../../pipelines.md"} {
		if got := archiveName.Find(w.recipeFile(file)); string(got) != named {
			t.Errorf("%s names the archive %q, want %q", file, got, named)
		}
	}
}

func TestPipelineReleaseCheckWantsEveryBackend(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d, release, pinned := w.releaser()
	// pack makes an archive with the versions to be released, whose real binary is asked for another backend as the sed script says.
	pack := func(script string) {
		w.check(d.Write("s3ha.tar.gz", string(w.packed(fmt.Sprintf(`#!/bin/sh
[ "$1" != version ] || exec echo '{"terraform_version": "%s", "s3ha_version": "%s"}'
sed -i.old '%s' "${1#-chdir=}/main.tf"
exec '%s' "$@"
`, pinned, release, script, w.Terraform)))))
	}
	pack(`s/backend ".*"/backend "s3"/`)
	w.wantExit(d, 0, "check s3ha.tar.gz", "with every backend")
	pack(`s/backend "gcs"/backend "absent"/`)
	w.wantExit(d, 1, "check s3ha.tar.gz", "lacks the gcs backend")
}
