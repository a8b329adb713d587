//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// example returns a copy of a folder of docs/examples.
func (w *world) example(name string) string {
	w.t.Helper()
	dir := w.t.TempDir()
	w.check(os.CopyFS(dir, os.DirFS(filepath.Join("..", "..", "docs", "examples", name))))
	return dir
}

// confine sends every request that is not for a loopback address to a proxy.
// That serves the given hosts itself, and for any other fails the test.
func (w *world) confine(d *rig.Dir, hosts map[string]http.Handler) {
	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if handler, ok := hosts[r.Host]; ok {
			handler.ServeHTTP(reply, r)
			return
		}
		w.t.Errorf("a request was meant for another host: %s %s", r.Method, r.RequestURI)
		reply.WriteHeader(http.StatusForbidden)
	}))
	w.t.Cleanup(proxy.Close)
	d.Env["HTTP_PROXY"], d.Env["HTTPS_PROXY"] = proxy.URL, proxy.URL
}

// replicated returns a backend with every region after the first as a replica.
func (w *world) replicated() rig.Backend {
	backend := w.Backend(rig.FileLock)
	backend.Replicas = w.Sites[1:]
	// These outages refuse at once, so only a busy machine would feel the timeout.
	backend.Args["failover_timeout"] = `"1m"`
	// They also last, so there is no use in waiting for them to pass.
	backend.Args["max_retries"] = "2"
	return backend
}

func (w *world) outage(site rig.Site, outage region.Outage) {
	w.t.Helper()
	w.check(w.Cloud.Region(site.Region).SetOutage(outage))
}

// wantExit runs a command and checks its exit code, and that it prints each phrase, however that is wrapped.
func (w *world) wantExit(d *rig.Dir, code int, command string, phrases ...string) proc.Result {
	w.t.Helper()
	result, err := d.Run(w.ctx, strings.Fields(command)...)
	output := result.Stdout + result.Stderr
	if err != nil || result.ExitCode != code {
		w.t.Fatalf("%s: exit code %d, want %d (error: %v):\n%s", command, result.ExitCode, code, err, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			w.t.Fatalf("%s does not say %q:\n%s", command, phrase, output)
		}
	}
	return result
}
