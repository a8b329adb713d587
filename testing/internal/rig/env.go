package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

const providerProgram = "terraform-provider-ledger"

// Env returns the whole environment of a run. Only PATH is inherited, for provisioners.
func (r *Rig) Env() map[string]string {
	return map[string]string{
		"PATH":               os.Getenv("PATH"),
		"HOME":               r.path("home"),
		"TMPDIR":             r.root,
		"CHECKPOINT_DISABLE": "1",
		"TF_CLI_ARGS":        "-no-color",
		"TF_CLI_CONFIG_FILE": r.path("home", "cli.tfrc"),
		"TF_IN_AUTOMATION":   "1",

		"AWS_ACCESS_KEY_ID":         servers.AccessKey,
		"AWS_SECRET_ACCESS_KEY":     servers.SecretKey,
		"AWS_EC2_METADATA_DISABLED": "true",
		// A service with no endpoint of its own must still stay on this machine.
		"AWS_ENDPOINT_URL": r.Sites[0].URL,

		ledger.DirVariable: r.Ledger.Dir(),
	}
}

// writeHome writes a CLI configuration whose only source of providers is a
// folder that holds the ledger provider, so that init never asks a registry.
func (r *Rig) writeHome() error {
	provider, err := providerPath()
	if err != nil {
		return err
	}
	mirror := r.path("home", "providers")
	release := filepath.Join(mirror, ledger.ProviderSource, "1.0.0", runtime.GOOS+"_"+runtime.GOARCH)
	if err := os.MkdirAll(release, 0o700); err != nil {
		return err
	}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
	return errors.Join(
		os.Symlink(provider, filepath.Join(release, providerProgram)),
		os.WriteFile(r.path("home", "cli.tfrc"), []byte(config), 0o600),
	)
}

func terraformPath() (string, error) {
	if path := os.Getenv("S3HA_TERRAFORM"); path != "" {
		return executable(path, "check S3HA_TERRAFORM")
	}
	return built("terraform", "run `make build`")
}

func providerPath() (string, error) {
	if dir := os.Getenv("S3HA_LEDGER_DIR"); dir != "" {
		return executable(filepath.Join(dir, providerProgram), "check S3HA_LEDGER_DIR")
	}
	return built(providerProgram, "run `go build -o bin/ ./testing/cmd/"+providerProgram+"`")
}

// built finds a program in bin/ of the module that holds the working folder.
func built(name, advice string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return executable(filepath.Join(dir, "bin", name), advice)
		}
	}
	return "", fmt.Errorf("cannot find bin/%s: run this inside the repository", name)
}

func executable(path, advice string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if _, err := exec.LookPath(path); err != nil {
		return "", fmt.Errorf("%w: %s", err, advice)
	}
	return path, nil
}
