//go:build interop

package interop

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

// seaweedFS starts a server that plays the region, and creates a bucket on it.
func (w *world) seaweedFS(region string) (*servers.Server, rig.Site) {
	w.t.Helper()
	server, err := servers.StartSeaweedFS(w.ctx, w.t.TempDir())
	w.check(err)
	w.t.Cleanup(server.Kill)
	site := rig.Site{Bucket: "state-" + region, Region: region, URL: server.URL, S3Only: true}
	w.check(site.CreateBucket(w.ctx))
	return server, site
}

func TestP1KillOnSeaweedFSLeavesAllFinishedWorkStored(t *testing.T) {
	const finished = 45
	t.Parallel()
	w := newWorld(t)
	_, site := w.seaweedFS("us-east-1")
	backend := rig.Backend{Site: site, Key: rig.Key, Lock: rig.FileLock}
	d := w.stack(s3ha, backend, rig.QuickThenSlow(finished))

	apply, err := d.ApplyUntilBlocked(w.ctx, rig.Slow)
	w.check(err)
	w.awaitStored(backend, finished)
	apply.Kill()
	w.wantStored(backend, finished)

	// Stock reads the checkpoint, and adds only what is missing.
	w.check(w.Ledger.Release(ledger.Create, rig.Slow))
	w.do(w.stack(stock, backend, rig.QuickThenSlow(finished)), "apply", "-auto-approve", "-lock=false")
	w.wantStored(backend, finished+1)
}
