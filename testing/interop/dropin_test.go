//go:build interop

package interop

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

// growing has as many objects as it is told, so that each turn can add one.
const growing = rig.LedgerProvider + `
variable "objects" {
  default = 0
}

resource "ledger_object" "turn" {
  count = var.objects
  name  = "turn-${count.index}"
}
`

func objects(n int) string { return fmt.Sprint("-var=objects=", n) }

func turnName(index int) string { return fmt.Sprint("turn-", index) }

// turns has each of the others follow s3ha, and s3ha follow each of them.
var turns = []binary{s3ha, stock, s3ha, tofu, s3ha}

func (w *world) folders(backend rig.Backend) map[binary]*rig.Dir {
	w.t.Helper()
	dirs := map[binary]*rig.Dir{}
	for _, b := range []binary{s3ha, stock, tofu} {
		dirs[b] = w.stack(b, backend, growing)
	}
	return dirs
}

// threeWorkspaces allows for the warning that Terraform prints ahead of the list when dynamodb_table is set.
var threeWorkspaces = regexp.MustCompile(`(?m)^[* ] default\n[* ] ours\n[* ] theirs\n\n`)

func TestP8TakeTurnsOnOneState(t *testing.T) {
	onEachStore(t, rig.Locks, func(w *world, backend rig.Backend) {
		dirs := w.folders(backend)
		var last *rig.State
		for i, b := range turns {
			w.do(dirs[b], "apply", "-auto-approve", objects(i+1))
			state := w.wantStored(backend, i+1)
			if last != nil && (state.Lineage != last.Lineage || state.Serial <= last.Serial) {
				w.t.Fatalf("%s followed serial %d of %s with serial %d of %s", b, last.Serial, last.Lineage, state.Serial, state.Lineage)
			}
			if stamped := state.Stamp != nil; stamped != (b == s3ha) {
				w.t.Fatalf("after a turn of %s, the stamp is %s", b, state.Stamp)
			}
			last = state
		}

		w.do(dirs[s3ha], "workspace", "new", "ours")
		w.do(dirs[stock], "workspace", "new", "theirs")
		for b, d := range dirs {
			if got := w.do(d, "workspace", "list").Stdout; !threeWorkspaces.MatchString(got) {
				w.t.Errorf("%s lists the workspaces %q", b, got)
			}
		}
	})
}

var holderID = regexp.MustCompile(`(?s)Error acquiring the state lock.*Lock Info:\s+ID:\s+(\S+)`)

// wantRefused checks that a plan meets a lock, and returns the ID that it reports.
func (w *world) wantRefused(d *rig.Dir, args ...string) string {
	w.t.Helper()
	refused, err := d.Run(w.ctx, append([]string{"plan"}, args...)...)
	w.check(err)
	id := holderID.FindStringSubmatch(refused.Stderr)
	if refused.ExitCode != 1 || id == nil {
		w.t.Fatalf("%s did not report the lock:\n%s%s", d.Binary, refused.Stdout, refused.Stderr)
	}
	return id[1]
}

func TestP8RespectAndForceUnlockEachOthersLocks(t *testing.T) {
	onEachStore(t, []rig.Lock{rig.FileLock, rig.TableLock, rig.BothLocks}, func(w *world, backend rig.Backend) {
		dirs := w.folders(backend)
		for i := range len(turns) - 1 {
			holder, other, name := turns[i], turns[i+1], turnName(i)
			apply, err := dirs[holder].ApplyUntilBlocked(w.ctx, name, objects(i+1))
			w.check(err)

			id := w.wantRefused(dirs[other], objects(i+1))

			apply.Kill()
			w.check(w.Ledger.Release(ledger.Create, name))
			w.do(dirs[other], "force-unlock", "-force", id)
			w.do(dirs[other], "apply", "-auto-approve", objects(i+1))
			w.wantStored(backend, i+1)
		}
	})
}

// sameRelease returns s3ha built on stock's release, because Terraform refuses
// a saved plan of any other.
func (w *world) sameRelease() string {
	w.t.Helper()
	path := os.Getenv("S3HA_SAME_RELEASE")
	if path == "" {
		w.t.Fatal("S3HA_SAME_RELEASE is not set: run `make test-interop`")
	}
	return path
}

func TestP8ShareAFolderAndItsSavedPlans(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"block": nil, "flags": {"-backend-config=key=" + rig.Key}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			backend := w.Backend(rig.BothLocks)
			backend.Args["assume_role"] = `{ role_arn = "arn:aws:iam::123456789012:role/ci", tags = { team = "web" } }`
			if flags != nil {
				backend.Args["key"] = ""
			}
			d, err := w.Stack("app", backend, growing)
			w.check(err)
			ours, theirs := *d, *d
			ours.Binary, theirs.Binary = w.sameRelease(), w.path(stock)
			for i, pair := range [][2]*rig.Dir{{&ours, &theirs}, {&theirs, &ours}} {
				maker, taker := pair[0], pair[1]
				w.do(maker, append([]string{"init", "-reconfigure"}, flags...)...)
				w.do(maker, "plan", "-out=turn.tfplan", objects(i+1))
				w.do(taker, "apply", "turn.tfplan")
				w.do(taker, "plan", "-detailed-exitcode", objects(i+1))
				w.wantStored(backend, i+1)
			}
		})
	}
}

func TestStockRefusesAFolderAndAPlanWithAnAddedArgument(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d, err := w.Stack("app", w.Backend(rig.FileLock), growing)
	w.check(err)
	d.Binary = w.sameRelease()
	w.do(d, "init", "-backend-config=lock_ttl=30")
	w.do(d, "plan", "-out=turn.tfplan", objects(1))

	d.Binary = w.path(stock)
	w.wantExit(d, 1, "plan", "unsupported attribute")
	w.wantExit(d, 1, "init", "unsupported attribute")
	w.wantExit(d, 1, "apply turn.tfplan", "saved backend configuration is invalid")
}

func TestP8SwitchBinariesInOneFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.BothLocks)
	d := w.stack(stock, backend, growing)
	for i, b := range turns {
		d.Binary = w.path(b)
		w.do(d, "init", "-reconfigure")
		w.do(d, "plan", "-out=turn.tfplan", objects(i+1))
		w.do(d, "apply", "turn.tfplan")
		w.wantStored(backend, i+1)
	}
}
