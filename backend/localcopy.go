package backend

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/backend/internal/atomicfile"
)

// localCopy is the file that holds what the store would not take. Each apply
// has a name of its own, so no run overwrites another's. Calls must not overlap.
type localCopy struct {
	workspace string
	name      string // "" until first needed
	path      string // absolute; "" while there is no file
}

var unfitForFileName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

func newLocalCopy(workspace string) *localCopy {
	return &localCopy{workspace: unfitForFileName.ReplaceAllString(workspace, "_")}
}

// keep writes the file in the working directory, or else in the temporary one.
// It is replaced atomically, so that a kill leaves a whole state.
func (c *localCopy) keep(content []byte) error {
	if c.name == "" {
		c.name = fmt.Sprintf("errored-%.64s-%s-%.6s.tfstate",
			c.workspace, time.Now().UTC().Format("20060102T150405Z"), strings.ToLower(rand.Text()))
	}
	var failures []error
	for _, folder := range []string{".", os.TempDir()} {
		err := c.keepIn(folder, content)
		if err == nil {
			return nil
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (c *localCopy) keepIn(folder string, content []byte) error {
	path, err := filepath.Abs(filepath.Join(folder, c.name))
	if err != nil {
		return err
	}
	if err := atomicfile.Write(path, content); err != nil {
		return err
	}
	if path != c.path {
		c.discard() // an older copy in the other folder
	}
	c.path = path
	return nil
}

// discard removes the file, and reports whether it did.
func (c *localCopy) discard() bool {
	if c.path == "" || os.Remove(c.path) != nil {
		return false
	}
	c.path = ""
	return true
}
