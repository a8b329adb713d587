//go:build interop

package interop

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// packed returns an archive with the layout of `make dist`, whose terraform is the given program.
func (w *world) packed(program string) []byte {
	w.t.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	add := func(name string, mode int64, body string) {
		w.check(files.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(body))}))
		_, err := files.Write([]byte(body))
		w.check(err)
	}
	add("terraform", 0o755, program)
	for _, name := range []string{"LICENSE", "NOTICE", "THIRD-PARTY-NOTICES"} {
		add(name, 0o644, name)
	}
	w.check(errors.Join(files.Close(), compressed.Close()))
	return archive.Bytes()
}

// published serves body behind a redirect, as a release page does. With "?cut" the download breaks off.
func (w *world) published(body []byte) (url, checksum string) {
	routes := http.NewServeMux()
	routes.HandleFunc("/s3ha.tar.gz", func(reply http.ResponseWriter, r *http.Request) {
		http.Redirect(reply, r, "/stored?"+r.URL.RawQuery, http.StatusFound)
	})
	routes.HandleFunc("/stored", func(reply http.ResponseWriter, r *http.Request) {
		reply.Header().Set("Content-Length", strconv.Itoa(len(body)))
		sent := body
		if r.URL.Query().Has("cut") {
			sent = body[:len(body)/2]
		}
		_, _ = reply.Write(sent) // The client's result is what is tested.
	})
	server := httptest.NewServer(routes)
	w.t.Cleanup(server.Close)
	return server.URL + "/s3ha.tar.gz", fmt.Sprintf("%x", sha256.Sum256(body))
}

// standInRepository returns a repository with a commit for each program, which its `make install` installs.
// That spares a compile. `make test-build` tests the real `make install`.
func (w *world) standInRepository(programs ...string) (path string, commits []string) {
	w.t.Helper()
	git := w.Dir(w.t.TempDir())
	git.Binary = "git"
	w.do(git, "init")
	w.check(git.Write("Makefile", "install:\n\tmkdir -p $(PREFIX)/bin\n\tinstall program $(PREFIX)/bin/terraform\n"))
	for _, program := range programs {
		w.check(git.Write("program", program))
		w.do(git, "add", ".")
		w.do(git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Change the program")
		commits = append(commits, strings.TrimSpace(w.do(git, "rev-parse", "HEAD").Stdout))
	}
	return git.Path, commits
}

func standInNamed(name string) string {
	return "#!/bin/sh\necho '{\"s3ha_version\": \"" + name + "\"}'\n"
}

// wantInstalled checks that the prefix "cache" has the named stand-in, and nothing beside it.
func (w *world) wantInstalled(d *rig.Dir, name, after string) {
	w.t.Helper()
	bin := filepath.Join(d.Path, "cache", "bin")
	got, readErr := os.ReadFile(filepath.Join(bin, "terraform"))
	files, listErr := os.ReadDir(bin)
	if err := errors.Join(readErr, listErr); err != nil || string(got) != standInNamed(name) || len(files) != 1 {
		w.t.Fatalf("after %s, want only the binary %q; it is %q, among %v (error: %v)", after, name, got, files, err)
	}
}

func TestPipelineInstallBuildsEachCommitOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	repository, commits := w.standInRepository(standInNamed("first"), standInNamed("second"))
	d := w.pipeline(s3ha, w.Backend(rig.FileLock))
	absent := filepath.Join(t.TempDir(), "absent")
	for _, step := range []struct {
		repository, commit string
		code               int
		installed          string
	}{
		{repository, commits[0], 0, "first"},
		{absent, commits[0], 0, "first"},
		{absent, commits[1], 128, "first"},
		{repository, "main", 1, "first"},
		{repository, "", 1, "first"},
		{repository, commits[1], 0, "second"},
	} {
		d.Env["S3HA_REPOSITORY"], d.Env["S3HA_COMMIT"] = step.repository, step.commit
		w.wantExit(d, step.code, "install cache")
		w.wantInstalled(d, step.installed, fmt.Sprint(step))
	}
}

func TestPipelineInstallTakesAChecksumAsItIsPasted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.pipeline(s3ha, w.Backend(rig.FileLock))
	url, sum := w.published(w.packed(standInNamed("published")))
	d.Env["S3HA_URL"] = " " + url + "\r\n"
	for _, pasted := range []string{
		sum, strings.ToUpper(sum), " " + sum + " \r\n", "sha256:" + sum, "SHA256:" + sum, `"` + sum + `"`, "\ufeff" + sum + "\u00a0",
		sum + "  s3ha.tar.gz\r", sum + " *s3ha.tar.gz", "SHA256 (s3ha.tar.gz) = " + sum,
	} {
		w.check(os.RemoveAll(filepath.Join(d.Path, "cache")))
		d.Env["S3HA_SHA256"] = pasted
		w.wantExit(d, 0, "install cache")
		w.wantInstalled(d, "published", strconv.Quote(pasted))
	}
}

func TestPipelineInstallKeepsTheBinaryUnlessTheArchiveIsGood(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.pipeline(s3ha, w.Backend(rig.FileLock))
	// A build is possible throughout, and must happen only with no URL.
	repository, commits := w.standInRepository(standInNamed("built"))
	d.Env["S3HA_REPOSITORY"], d.Env["S3HA_COMMIT"] = repository, commits[0]
	oldURL, oldSum := w.published(w.packed(standInNamed("old")))
	url, sum := w.published(w.packed(standInNamed("new")))
	pageURL, pageSum := w.published([]byte("<html>Sign in</html>"))
	foreignURL, foreignSum := w.published(w.packed("\x7fELF\x00 for another platform"))
	stockURL, stockSum := w.published(w.packed("#!/bin/sh\necho '{}'\n"))
	for _, step := range []struct {
		url, sum        string
		code            int
		says, installed string
	}{
		{oldURL, oldSum, 0, "installed", "old"},
		{oldURL + ".absent", oldSum, 0, "already holds", "old"},
		{url, pageSum, 1, "does not match S3HA_SHA256", "old"},
		{url, "", 1, "64 hex digits", "old"},
		{url, sum[1:], 1, "64 hex digits", "old"},
		{url, sum + "0", 1, "64 hex digits", "old"},
		{url, sum + "  one\n" + oldSum + "  two\n", 1, "several checksums", "old"},
		{url + ".absent", sum, 1, "cannot download", "old"},
		{url + "?cut", sum, 1, "cannot download", "old"},
		{pageURL, pageSum, 1, "must be a .tar.gz archive", "old"},
		{foreignURL, foreignSum, 1, "an s3ha that runs on", "old"},
		{stockURL, stockSum, 1, "an s3ha that runs on", "old"},
		{url, sum, 0, "installed", "new"},
		{"", sum, 0, "", "built"},
		{url, sum, 0, "installed", "new"},
		{"", "", 0, "", "built"},
	} {
		d.Env["S3HA_URL"], d.Env["S3HA_SHA256"] = step.url, step.sum
		w.wantExit(d, step.code, "install cache", step.says)
		w.wantInstalled(d, step.installed, fmt.Sprint(step))
	}
}
