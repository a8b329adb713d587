package main

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files maps a path to its content, in which MODULE stands for the module's path.
type files map[string]string

const declarations = `
type Mode string
const Single Mode = "single"
type Store struct { Key string; Mode Mode; next *Store }
func (*Store) Read() ([]Mode, error) { return nil, nil }
type Reader interface { Read() ([]Mode, error) }
func Open(Mode) *Store { return nil }
`

const facade = `package store
import "MODULE/store/internal/engine"
type ( Mode = engine.Mode; Store = engine.Store; Reader = engine.Reader )
const Single = engine.Single
func Open(m Mode) *Store { return engine.Open(m) }
`

var released = files{
	"go.mod":       "module MODULE\ngo 1.26\n",
	"store/a.go":   "package store" + declarations,
	"backend/a.go": "package backend\nimport \"MODULE/store\"\nfunc New() *store.Store { return nil }\n",
	"testing/a.go": "package testing\nvar Region string\n",
}

func tree(t *testing.T, changes files) string {
	all, dir := maps.Clone(released), t.TempDir()
	maps.Copy(all, changes)
	for name, content := range all {
		if content == "" {
			continue
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "MODULE", module)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// moved puts the store behind a facade, with one replacement in its declarations.
func moved(from, to string) files {
	return files{"store/a.go": facade, "store/internal/engine/a.go": "package engine" + strings.Replace(declarations, from, to, 1)}
}

func TestCompare(t *testing.T) {
	old := tree(t, nil)
	for _, c := range []struct {
		name    string
		changes files
		want    string
	}{
		{"nothing", nil, ""},
		{"new name", files{"store/b.go": "package store\nfunc Map[T any](T) {}\n"}, ""},
		{"nested module", files{"testing/go.mod": "module MODULE/testing\ngo 1.26\n"}, ""},
		{"facade", moved("", ""), ""},
		{"facade with a new field", moved("Key string", "Key, Bucket string"), ""},

		{"removed name", files{"testing/a.go": "package testing\n"}, "testing.Region: removed"},
		{"removed package", files{"testing/a.go": ""}, "testing.Region: removed"},
		{"new import path", files{"testing/go.mod": "module MODULE/tests\ngo 1.26\n"}, "testing.Region: removed"},
		{"facade loses a method", moved("*Store) Read", "*Store) read"), "Read: removed"},
		{"facade loses a field", moved("Key string;", ""), "Key: removed"},
		{"facade changes a field", moved("Key string", "Key int"), "changed from string to int"},
		{"facade changes a constant", moved(`"single"`, `"one"`), "store.Single: value changed"},
		{"facade widens an interface", moved("interface {", "interface { Close();"), "Close: added"},
		{"facade is not comparable", moved("next *Store", "next []Store"), "comparable"},
		{"one type becomes two", files{
			"backend/a.go": "package backend\ntype store struct{}\nfunc New() *store { return nil }\n",
		}, "backend.New: changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			breaks, _, err := compare(old, tree(t, c.changes))
			got := strings.Join(breaks, "\n")
			if err != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("want %q, got %q and the error %v", c.want, got, err)
			}
		})
	}
}
