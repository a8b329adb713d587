package backend

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/backend/internal/atomicfile"
)

// localCopy is the file in the working directory that holds what the store
// would not take. Each manager has a name of its own, so no run overwrites
// another's. Calls must not overlap.
type localCopy struct {
	workspace string
	path      string // absolute; "" until first needed
	exists    bool
}

var unfitForFileName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

func newLocalCopy(workspace string) *localCopy {
	return &localCopy{workspace: unfitForFileName.ReplaceAllString(workspace, "_")}
}

// keep replaces the file atomically, so that a kill leaves a whole state.
func (c *localCopy) keep(content []byte) error {
	if c.path == "" {
		path, err := filepath.Abs(fmt.Sprintf("errored-%.64s-%s-%.6s.tfstate",
			c.workspace, time.Now().UTC().Format("20060102T150405Z"), strings.ToLower(rand.Text())))
		if err != nil {
			return err
		}
		c.path = path
	}
	if err := atomicfile.Write(c.path, content); err != nil {
		return err
	}
	c.exists = true
	return nil
}

// discard removes the file, and reports whether it did.
func (c *localCopy) discard() bool {
	if !c.exists || os.Remove(c.path) != nil {
		return false
	}
	c.exists = false
	return true
}
