//go:build interop

package interop

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

// While lock_id_prefix is rolled out, stock pipelines still use the bucket-named
// lock and digest. Each side must exclude the other and read what it wrote.
func TestP8RollOutLockIDPrefixBesideStock(t *testing.T) {
	onEachStore(t, []rig.Lock{rig.TableLock}, rollOut)
}

func rollOut(w *world, backend rig.Backend) {
	dirs := map[binary]*rig.Dir{stock: w.stack(stock, backend, growing)}
	w.do(dirs[stock], "apply", "-auto-approve", objects(1))
	backend.Args = map[string]string{"lock_id_prefix": `"acme"`, "consistency_timeout": `"0s"`}
	dirs[s3ha] = w.stack(s3ha, backend, growing)

	made := 1
	for _, pair := range [][2]binary{{s3ha, stock}, {stock, s3ha}} {
		holder, other := dirs[pair[0]], dirs[pair[1]]
		for _, killed := range []bool{false, true} {
			name := turnName(made)
			made++
			apply, err := holder.ApplyUntilBlocked(w.ctx, name, objects(made))
			w.check(err)
			id := w.wantRefused(other, objects(made))
			if killed {
				apply.Kill()
				w.do(other, "force-unlock", "-force", id)
			}
			w.check(w.Ledger.Release(ledger.Create, name))
			if result, err := apply.Wait(w.ctx); err != nil || (!killed && result.ExitCode != 0) {
				w.t.Fatalf("the apply of %s failed (error: %v):\n%s", pair[0], err, result.Stderr)
			}

			made++
			w.do(other, "apply", "-auto-approve", objects(made))
			w.wantStored(backend, made)
			if killed && pair[0] == s3ha {
				// Stock knows only the bucket-named half of the lock.
				w.do(holder, "force-unlock", "-force", id)
			}
			w.do(holder, "plan", "-detailed-exitcode", objects(made))
		}
	}
}
