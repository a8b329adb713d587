//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

const largeOutput = `
output "large" {
  value     = file("large.txt")
  sensitive = true
}`

// A state that goes in parts is stored whole by a store that others wrote, and stock reads it.
func TestSizeLimitBeforeSeaweedFS(t *testing.T) {
	t.Parallel()
	const limit = 6 << 20
	w := newWorld(t)
	_, site := w.seaweedFS("us-east-1")
	store, err := url.Parse(site.URL)
	w.check(err)
	var refused atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(store)
	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, req *http.Request) {
		if req.ContentLength > limit {
			refused.Store(true)
			reply.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		forward.ServeHTTP(reply, req)
	}))
	defer proxy.Close()
	site.URL = proxy.URL
	backend := rig.Backend{Site: site, Key: rig.Key, Lock: rig.FileLock}

	large := strings.Repeat("x", limit)
	ours := w.stack(s3ha, backend, largeOutput)
	w.check(ours.Write("large.txt", large))
	if result := w.do(ours, "apply", "-auto-approve"); strings.Contains(result.Stdout+result.Stderr, "Warning") || !refused.Load() {
		t.Errorf("want a refused upload and no warning; refused: %t\n%+v", refused.Load(), result)
	}
	if got := w.do(w.stack(stock, backend, largeOutput), "output", "-raw", "large").Stdout; got != large {
		t.Errorf("stock Terraform read %d bytes, want %d", len(got), len(large))
	}
}
