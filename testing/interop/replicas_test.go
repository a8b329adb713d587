//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

func TestP6P7KillOneOfThreeSeaweedFSServersDuringAnApply(t *testing.T) {
	const finished = 45
	t.Parallel()
	w := newWorld(t)
	server, primary := w.seaweedFS("us-east-1")
	_, west := w.seaweedFS("us-west-2")
	_, europe := w.seaweedFS("eu-west-1")
	in := func(site rig.Site) rig.Backend { return rig.Backend{Site: site, Key: rig.Key, Lock: rig.FileLock} }
	backend := in(primary)
	backend.Replicas = []rig.Site{west, europe}
	// A killed server refuses at once, so only a busy one would feel the timeout.
	backend.Args = map[string]string{"failover_timeout": `"1m"`}
	d := w.stack(s3ha, backend, rig.QuickThenSlow(finished))

	apply, err := d.ApplyUntilBlocked(w.ctx, rig.Slow)
	w.check(err)
	w.awaitStored(in(primary), finished)
	server.Kill()
	w.check(w.Ledger.Release(ledger.Create, rig.Slow))
	result, err := apply.Wait(w.ctx)
	w.check(err)
	if output := result.Stdout + result.Stderr; result.ExitCode != 0 || strings.Count(output, "Region us-east-1 is unreachable") != 1 {
		t.Fatalf("want the apply to succeed and to name the lost region once; its exit code was %d:\n%s", result.ExitCode, output)
	}
	w.wantStored(in(west), finished+1)
	w.wantStored(in(europe), finished+1)

	// Another run starts and finishes while the server is down.
	w.check(d.Write("main.tf", rig.QuickThenSlow(finished+1)))
	w.do(d, "apply", "-auto-approve")
	newest := w.wantStored(in(west), finished+2)

	// The server returns with what it had, and an apply with no changes catches it up.
	w.check(server.Restart(w.ctx))
	w.awaitStored(in(primary), finished)
	w.do(d, "apply", "-auto-approve")
	if state := w.wantStored(in(primary), finished+2); state.Serial != newest.Serial {
		t.Errorf("the primary has serial %d, and its replica had %d", state.Serial, newest.Serial)
	}
	w.do(d, "state", "status")

	// Stock knows only the primary, and finds nothing to do.
	w.do(w.stack(stock, in(primary), rig.QuickThenSlow(finished+1)), "plan", "-detailed-exitcode")
}
