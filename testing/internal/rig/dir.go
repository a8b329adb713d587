package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
)

// Dir is a working folder and the way Terraform is run in it. Change its fields
// between runs, or copy it, to run another binary or environment there.
type Dir struct {
	Path   string
	Binary string
	Env    map[string]string
	// Stdin answers prompts.
	Stdin string

	rig *Rig
}

// Dir returns a Dir for a folder that the caller owns.
func (r *Rig) Dir(path string) *Dir {
	return &Dir{Path: path, Binary: r.Terraform, Env: r.Env(), rig: r}
}

// Stack creates a folder with a backend and a main.tf. It does not run init.
func (r *Rig) Stack(name string, backend Backend, config string) (*Dir, error) {
	d := r.Dir(r.path("stacks", name))
	if err := os.MkdirAll(d.Path, 0o700); err != nil {
		return nil, err
	}
	return d, errors.Join(d.SetBackend(backend), d.Write("main.tf", config))
}

// Write writes a file in the folder.
func (d *Dir) Write(name, content string) error {
	return os.WriteFile(filepath.Join(d.Path, name), []byte(content), 0o600)
}

// SetBackend writes backend.tf.
func (d *Dir) SetBackend(b Backend) error { return d.Write("backend.tf", b.Block()) }

// Start starts Terraform in the background. Rig.Close kills it if it still runs.
func (d *Dir) Start(args ...string) (*proc.Process, error) {
	cmd := exec.Command(d.Binary, args...)
	cmd.Dir = d.Path
	cmd.Stdin = strings.NewReader(d.Stdin)
	cmd.Env = []string{"PWD=" + d.Path}
	for name, value := range d.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	p, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	d.rig.mu.Lock()
	defer d.rig.mu.Unlock()
	d.rig.processes = append(d.rig.processes, p)
	return p, nil
}

// Run runs Terraform to its end. A non-zero exit code is a result, not an error.
func (d *Dir) Run(ctx context.Context, args ...string) (proc.Result, error) {
	p, err := d.Start(args...)
	if err != nil {
		return proc.Result{}, err
	}
	return p.Wait(ctx)
}

// Do runs Terraform and expects it to succeed. Its error holds what was printed.
func (d *Dir) Do(ctx context.Context, args ...string) (proc.Result, error) {
	result, err := d.Run(ctx, args...)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s %s: exit code %d", d.Binary, strings.Join(args, " "), result.ExitCode)
	}
	if err != nil {
		return result, fmt.Errorf("%w\n%s%s", err, result.Stdout, result.Stderr)
	}
	return result, nil
}
