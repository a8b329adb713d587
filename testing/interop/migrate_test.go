//go:build interop

package interop

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// These move a stack from stock and back, which docs/start.md describes.

func TestP8MoveOneBucketFromStockAndBackAfterAKill(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.BothLocks)
	d := w.stack(stock, backend, growing)
	d.Env["TF_S3_LOCK_TTL"], d.Env["TF_STATE_PERSIST_INTERVAL"] = "60s", "0s"
	w.do(d, "apply", "-auto-approve", objects(1))

	d.Binary = w.path(s3ha)
	w.do(d, "state", "status")
	w.do(d, "plan", "-detailed-exitcode", objects(1))
	w.do(d, "apply", "-auto-approve", objects(2))
	apply, err := d.ApplyUntilBlocked(w.ctx, turnName(2), objects(3))
	w.check(err)
	apply.Kill()

	d.Binary = w.path(stock)
	w.do(d, "force-unlock", "-force", w.wantRefused(d, objects(2)))
	w.do(d, "plan", "-detailed-exitcode", objects(2))
	w.wantStored(backend, 2)
}

func TestP8MoveFromStockToReplicasAndBack(t *testing.T) {
	t.Parallel()
	w := newWorldOf(t, 3)
	single := w.Backend(rig.BothLocks)
	d := w.stack(stock, single, growing)
	switchTo := func(b binary, backend rig.Backend) {
		d.Binary = w.path(b)
		w.check(d.SetBackend(backend))
		w.do(d, "init", "-reconfigure")
	}
	w.do(d, "apply", "-auto-approve", objects(1))
	lineage := w.fetch(single).Lineage

	replicated := w.replicated()
	replicated.Lock = rig.BothLocks
	switchTo(s3ha, replicated)
	w.wantExit(d, 2, "state status")
	w.wantExit(d, 0, "apply -auto-approve "+objects(1), "0 added, 0 changed")
	w.do(d, "state", "status")
	w.wantStored(rig.Backend{Site: w.Sites[2], Key: rig.Key}, 1)
	w.do(d, "apply", "-auto-approve", objects(2))

	w.do(d, "state", "status")
	switchTo(s3ha, single)
	w.do(d, "state", "repair", "-auto-approve", "-keep="+single.Bucket)
	switchTo(stock, single)
	w.do(d, "plan", "-detailed-exitcode", objects(2))
	w.do(d, "apply", "-auto-approve", objects(3))
	if got := w.wantStored(single, 3).Lineage; got != lineage {
		t.Errorf("the lineage went from %s to %s", lineage, got)
	}

	// The copies that were left in the replicas must not come back as the state.
	d.Binary = w.path(s3ha)
	w.check(d.SetBackend(replicated))
	w.wantExit(d, 1, "init -reconfigure", "has forked")
	w.do(d, "state", "repair", "-auto-approve", "-keep="+single.Bucket)
	w.wantStored(rig.Backend{Site: w.Sites[2], Key: rig.Key}, 3)
}
