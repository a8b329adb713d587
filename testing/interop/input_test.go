//go:build interop

package interop

import (
	"bytes"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const tofuEncryption = `
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase for one test"
    }
    method "aes_gcm" "method" {
      keys = key_provider.pbkdf2.key
    }
    state {
      method = method.aes_gcm.method
    }
  }
}
`

func TestAStateThatOpenTofuEncryptedIsRefusedAndLeftUntouched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.BothLocks)
	ours := w.stack(s3ha, backend, growing)
	theirs := w.stack(tofu, backend, growing+tofuEncryption)
	w.do(theirs, "apply", "-auto-approve", objects(1))
	bucket := w.Cloud.Bucket(backend.Bucket)
	before, _ := bucket.Get(backend.Key)
	if !bytes.Contains(before.Body, []byte("encrypted_data")) {
		t.Fatalf("OpenTofu did not encrypt the state: %s", before.Body)
	}
	w.check(ours.Write("encrypted.json", string(before.Body)))
	w.check(ours.Write("plain.json", w.do(theirs, "state", "pull").Stdout))

	w.Cloud.ResetRequests()
	for _, command := range []string{
		"init -reconfigure", "plan", "apply -auto-approve", "state pull", "state status", "state repair -auto-approve",
		"state push -force plain.json", "state push -force encrypted.json",
	} {
		result, err := ours.Run(w.ctx, strings.Fields(command)...)
		w.check(err)
		if said := strings.Join(strings.Fields(result.Stdout+result.Stderr), " "); result.ExitCode == 0 || !strings.Contains(said, "encrypted by OpenTofu") {
			t.Errorf("%s ended with %d and said: %s", command, result.ExitCode, said)
		}
	}
	if writes := w.Cloud.Requests(region.Match{Op: "PutObject|DeleteObject", Key: backend.Key}); len(writes) > 0 {
		t.Errorf("the state was written %d times", len(writes))
	}
	w.do(theirs, "plan", "-detailed-exitcode", objects(1))

	// What the refusal recommends works.
	backend.Key = "plain.tfstate"
	w.check(ours.SetBackend(backend))
	w.do(ours, "init", "-reconfigure")
	w.do(ours, "state", "push", "plain.json")
	w.do(ours, "plan", "-detailed-exitcode", objects(1))
}

// Stock and another store must agree with s3ha on how a key is escaped.
func TestP8ShareAKeyThatNeedsEscaping(t *testing.T) {
	onEachStore(t, []rig.Lock{rig.BothLocks}, func(w *world, backend rig.Backend) {
		backend.Key = "Büro 東京/a+b 100%/c%20d.tfstate"
		ours, theirs := w.stack(s3ha, backend, growing), w.stack(stock, backend, growing)
		w.do(ours, "workspace", "new", "a+b")
		w.do(theirs, "workspace", "select", "a+b")
		w.do(theirs, "apply", "-auto-approve", objects(1))
		_, err := ours.ApplyUntilBlocked(w.ctx, turnName(1), objects(2))
		w.check(err)
		w.wantRefused(theirs)
		if list := w.do(theirs, "state", "list").Stdout; !strings.Contains(list, "turn[0]") {
			w.t.Errorf("stock finds %q", list)
		}
		if list := w.do(ours, "workspace", "list").Stdout; !strings.Contains(list, "* a+b\n") {
			w.t.Errorf("s3ha lists %q", list)
		}
	})
}

// From stock a plain init is enough. Only the way back needs -reconfigure.
func TestP8SwitchBinariesWithAPartialConfiguration(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.BothLocks)
	backend.Args["key"] = ""
	d, err := w.Stack("app", backend, growing)
	w.check(err)
	for i, turn := range []struct {
		binary binary
		init   string
	}{{stock, "init"}, {s3ha, "init"}, {stock, "init -reconfigure"}} {
		d.Binary = w.path(turn.binary)
		w.do(d, append(strings.Fields(turn.init), "-backend-config=key="+backend.Key)...)
		w.do(d, "apply", "-auto-approve", objects(i+1))
		w.wantStored(backend, i+1)
	}
}
