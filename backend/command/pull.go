package command

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/backend/internal/atomicfile"
)

// Pull is state pull -out, on any backend. It replaces the file at path with the
// state that mgr has read, and returns a line that says so. After an error the
// file is as it was.
func Pull(mgr tfstatemgr.Reader, workspace, path string) (string, tfdiags.Diagnostics) {
	shown := path
	if absolute, err := filepath.Abs(path); err == nil {
		shown = absolute
	}
	fail := func(summary, cause string) (string, tfdiags.Diagnostics) {
		return "", tfdiags.Diagnostics{tfdiags.Sourceless(tfdiags.Error, summary, fmt.Sprintf("%s.\n\n%s was left as it was.", cause, shown))}
	}

	// Export makes an empty state up where there is none.
	if mgr.State() == nil {
		return fail("No state to pull", fmt.Sprintf("Workspace %q has no state", workspace))
	}
	file := tfstatemgr.Export(mgr)
	if err := writeState(path, file); err != nil {
		return fail("Failed to write the state to a file", sentence(err.Error()))
	}
	return fmt.Sprintf("Wrote serial %d of workspace %q to %s", file.Serial, workspace, shown), nil
}

func writeState(path string, file *statefile.File) error {
	var content bytes.Buffer
	if err := statefile.Write(file, &content); err != nil {
		return err
	}
	target, err := replaceable(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(target, content.Bytes())
}

// replaceable returns the file that a shell's ">" would write. A rename would
// put a plain file in place of a link, a device or a pipe.
func replaceable(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("-out must name a regular file. To print the state, omit -out")
	}
	return filepath.EvalSymlinks(path)
}
