// Command apicheck fails if a tree breaks the exported Go names of a released one.
//
//	apicheck RELEASED_TREE WORK_TREE
//
// It is a module of its own, which keeps its dependencies out of the binary's.
package main

import (
	"errors"
	"fmt"
	"go/build"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/hashicorp/terraform/s3ha"

func main() {
	if len(os.Args) != 3 {
		exit("usage: apicheck RELEASED_TREE WORK_TREE")
	}
	breaks, compared, err := compare(os.Args[1], os.Args[2])
	if err != nil {
		exit("apicheck: " + err.Error())
	}
	if len(breaks) > 0 {
		exit("These changes break programs that use the released Go names:\n  " + strings.Join(breaks, "\n  "))
	}
	fmt.Printf("All %d released Go names are compatible.\n", compared)
}

func exit(message string) {
	fmt.Fprintln(os.Stderr, message)
	os.Exit(1)
}

// compare returns the incompatible changes, and how many names the release has.
func compare(releasedTree, workTree string) (breaks []string, compared int, err error) {
	folders, err := publicFolders(releasedTree)
	if err != nil {
		return nil, 0, err
	}
	before, after := newSurface(), newSurface()
	var released, current []types.Object
	for _, folder := range folders {
		old, err := load(releasedTree, folder)
		if err != nil {
			return nil, 0, err
		}
		now, err := load(workTree, folder)
		if err != nil {
			return nil, 0, err
		}
		for _, name := range old.Names() {
			if !old.Lookup(name).Exported() {
				continue
			}
			released = append(released, old.Lookup(name))
			if object := now.Lookup(name); object != nil {
				current = append(current, object)
			}
		}
	}
	if len(released) == 0 {
		return nil, 0, fmt.Errorf("%s exports no names", releasedTree)
	}
	if err := errors.Join(before.declare(released), after.declare(current)); err != nil {
		return nil, 0, err
	}
	for _, change := range apidiff.Changes(before.pkg, after.pkg).Changes {
		if !change.Compatible {
			breaks = append(breaks, strings.ReplaceAll(change.Message, exportedPrefix, ""))
		}
	}
	return breaks, len(released), nil
}

// publicFolders lists the packages that another module can import, relative to tree.
func publicFolders(tree string) ([]string, error) {
	var folders []string
	err := fs.WalkDir(os.DirFS(tree), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name == "internal" || name == "testdata" || path != "." && name[0] == '.' {
			return fs.SkipDir
		}
		if importable(filepath.Join(tree, path)) {
			folders = append(folders, path)
		}
		return nil
	})
	return folders, err
}

func importable(dir string) bool {
	pkg, _ := build.ImportDir(dir, 0) // load reports a package's errors.
	return len(pkg.GoFiles) > 0 && !pkg.IsCommand()
}

// load returns the names in a folder, in whichever module holds it. A folder
// that is gone has none.
func load(tree, folder string) (*types.Scope, error) {
	dir := filepath.Join(tree, folder)
	if !importable(dir) {
		return types.NewPackage("", "").Scope(), nil
	}
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, ".")
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", dir, err)
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) != 1 {
		return nil, fmt.Errorf("%s does not compile", dir)
	}
	return loaded[0].Types.Scope(), nil
}
