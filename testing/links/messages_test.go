package links

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// stockTitles are the quoted messages that come from Terraform itself.
var stockTitles = []string{"Saved plan is stale", "Unsupported argument"}

// Each code span in the first column of docs/troubleshooting.md is part of one of
// the product's strings. A "…" there stands for a formatting verb.
func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	repo := os.DirFS(root)
	page, err := fs.ReadFile(repo, "docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	messages := append(productStrings(t, repo), stockTitles...)
	rows := regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(string(page), -1)
	if len(rows) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, span := range codeSpan.FindAllString(strings.Join(rows, "\n"), -1) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Trim(span, "`")), "…", "%[a-z]")
		if !slices.ContainsFunc(messages, regexp.MustCompile(pattern).MatchString) {
			t.Errorf("no message has %s", span)
		}
	}
}

// productStrings returns the string literals of the product's code, without its tests.
func productStrings(t *testing.T, repo fs.FS) []string {
	var literals []string
	collect := func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repo, file)
		if err != nil {
			return err
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(file, -1, len(source)), source, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if text, err := strconv.Unquote(literal); kind == token.STRING && err == nil {
				literals = append(literals, text)
			}
		}
		return nil
	}
	for _, folder := range []string{"backend", "internal", "remote-state-s3", "statemgr"} {
		if err := fs.WalkDir(repo, folder, collect); err != nil {
			t.Fatal(err)
		}
	}
	return literals
}
