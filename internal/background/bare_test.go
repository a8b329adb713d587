package background

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// productFolders hold the code that is linked into the binary.
var productFolders = []string{"backend", "internal", "remote-state-s3", "statemgr"}

func TestNoBareGoroutines(t *testing.T) {
	root := filepath.Join("..", "..")
	here := filepath.Join(root, "internal", "background")
	files := token.NewFileSet()
	check := func(path string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == here:
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if startsBareGoroutine(node) {
				t.Errorf("%s: use the package background, or a panic here exits with code 2", files.Position(node.Pos()))
			}
		}
		return nil
	}
	for _, folder := range productFolders {
		if err := filepath.WalkDir(filepath.Join(root, folder), check); err != nil {
			t.Error(err)
		}
	}
}

// startsBareGoroutine matches a go statement, and any Go or TryGo but this package's.
func startsBareGoroutine(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.GoStmt:
		return true
	case *ast.SelectorExpr:
		if name, ok := node.X.(*ast.Ident); ok && name.Name == "background" {
			return false
		}
		return node.Sel.Name == "Go" || node.Sel.Name == "TryGo"
	}
	return false
}
