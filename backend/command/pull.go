package command

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/backend/internal/atomicfile"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/text"
)

// Pull is state pull -out, on any backend. It replaces the file at path with the
// state that mgr has read, and returns a line that says so. After an error the
// file is as it was.
func Pull(mgr tfstatemgr.Reader, workspace, path string) (string, tfdiags.Diagnostics) {
	shown := absolute(path)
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

// PullVersion is state pull -version. It prints that version, or with a path
// replaces that file with it. The current state is not read, so it may be damaged.
func PullVersion(version, path string) *Command {
	return &Command{Name: "pull -version", failure: "Failed to pull the version", run: func(s *session) error {
		err := s.pullVersion(strings.TrimSpace(version), path)
		if err != nil && path != "" {
			return fmt.Errorf("%w\n\n%s was left as it was", err, absolute(path))
		}
		return err
	}}
}

func (s *session) pullVersion(version, path string) error {
	chosen, err := s.pastSnapshot(version)
	if err != nil {
		return err
	}
	if chosen.record.Open {
		s.stack.Console.Warn("This version is a checkpoint", "Its run had not finished, and its outputs are those of the run before.")
	}
	if path != "" {
		if err := writeState(path, chosen.File); err != nil {
			return err
		}
		s.print(fmt.Sprintf("Wrote serial %d of workspace %q to %s", chosen.Serial, s.workspace, absolute(path)))
		return nil
	}
	var content strings.Builder
	if err := statefile.Write(chosen.File, &content); err != nil {
		return err
	}
	s.print(content.String())
	return nil
}

// joinVersion turns "-version V" into "-version=V". At a bare -version anywhere,
// Terraform would print its own version in place of a state, and succeed.
func joinVersion(args []string) []string {
	var joined []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "-version" || arg == "--version" {
			if arg = "-version="; i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				i++
				arg += args[i]
			}
		}
		joined = append(joined, arg)
	}
	return joined
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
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

// WarnOfPullOperand is for "state pull 2". As in stock, the operand is ignored and the current state is printed.
func WarnOfPullOperand(operand string) {
	new(console.Console).Warn("This is the current state", fmt.Sprintf(
		"\"terraform state pull\" ignores the argument %q. To pull an earlier version, run: terraform state pull -version=%s", operand, text.Word(operand)))
}
