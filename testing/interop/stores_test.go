//go:build interop

package interop

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

// passesALeaseOn checks that the store is accepted for a lease, and that the next run takes over from a killed one.
func passesALeaseOn(w *world, backend rig.Backend) {
	backend.Args = map[string]string{"lock_ttl": `"20s"`, "skip_s3_checksum": "true"}
	d := w.stack(s3ha, backend, growing)
	apply, err := d.ApplyUntilBlocked(w.ctx, turnName(0), objects(1))
	w.check(err)
	apply.Kill()
	w.check(w.Ledger.Release(ledger.Create, turnName(0)))
	w.do(d, "apply", "-auto-approve", objects(1))
	w.wantStored(backend, 1)
}

func TestP3LeaseOnMoto(t *testing.T) {
	onEachStore(t, []rig.Lock{rig.FileLock, rig.TableLock}, passesALeaseOn)
}

func TestP3LeaseOnSeaweedFS(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, site := w.seaweedFS("us-east-1")
	passesALeaseOn(w, rig.Backend{Site: site, Key: "Büro/a+b 100%.tfstate", Lock: rig.FileLock})
}
