package links

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const root = "../.."

func TestEveryLinkAndNamedPageExists(t *testing.T) {
	tracked, err := exec.CommandContext(t.Context(), "git", "-C", root, "ls-files", "-z").Output()
	if err != nil {
		t.Fatalf("listing the tracked files needs a git clone: %v", err)
	}
	repo := os.DirFS(root)
	pages := 0
	for file := range strings.SplitSeq(strings.TrimSuffix(string(tracked), "\x00"), "\x00") {
		// Patches name Terraform's pages, and this package names made-up ones.
		if path.Ext(file) == ".patch" || path.Dir(file) == "testing/links" {
			continue
		}
		text, err := fs.ReadFile(repo, file)
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted, and not yet committed
		}
		if err != nil {
			t.Fatal(err)
		}
		check := missingPages
		if path.Ext(file) == ".md" {
			check = brokenLinks
			pages++
		}
		for _, place := range check(repo, file, string(text)) {
			t.Errorf("%s does not exist", place)
		}
	}
	if pages == 0 {
		t.Error("git lists no Markdown file")
	}
}

var sample = fstest.MapFS{
	"README.md":   {Data: []byte("# Top\n")},
	"docs/a.md":   {Data: []byte("# P1: `lock_ttl`, and [more](b.md)\n## Twice\n## Twice\n```sh\n# comment\n```\n")},
	"docs/x/y.tf": {},
}

func TestBrokenLinks(t *testing.T) {
	page := strings.Join([]string{
		"[a](#p1-lock_ttl-and-more) [`b`](a.md#twice-1) [c](../README.md#top) [d](x) [e](https://example.com/no.md) `[f](no.md)`",
		"```", "[g](no.md)", "```",
		"[h](README.md) [i](a.md#comment) [j](#twice-2)",
		"[k]: ../../README.md",
	}, "\n")
	want := []string{"docs/a.md:5: README.md", "docs/a.md:5: a.md#comment", "docs/a.md:5: #twice-2", "docs/a.md:6: ../../README.md"}
	if got := brokenLinks(sample, "docs/a.md", page); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMissingPages(t *testing.T) {
	text := "See docs/a.md, ../a.md#twice, ../../a.md, sums.md5 and https://example.com/no.md.\nSee docs/no.md or docs/a.md#no, and ../no.md."
	want := []string{"docs/x/y.tf:2: docs/no.md", "docs/x/y.tf:2: docs/a.md#no", "docs/x/y.tf:2: ../no.md"}
	if got := missingPages(sample, "docs/x/y.tf", text); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
