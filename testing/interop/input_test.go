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

// A folder, unlike a saved plan, also passes between releases.
func TestP8SwitchBinariesWithAPartialConfiguration(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	backend := w.Backend(rig.BothLocks)
	backend.Args["key"] = ""
	d, err := w.Stack("app", backend, growing)
	w.check(err)
	for i, pair := range [][2]binary{{stock, s3ha}, {s3ha, stock}} {
		d.Binary = w.path(pair[0])
		w.do(d, "init", "-reconfigure", "-backend-config=key="+backend.Key)
		d.Binary = w.path(pair[1])
		w.do(d, "apply", "-auto-approve", objects(i+1))
		w.wantStored(backend, i+1)
	}
}

// One case for each check that stock makes without a request.
func TestP8ValidateRefusesWhatStockRefuses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	role := func(attrs string) string { return `{ role_arn = "arn:aws:iam::123456789012:role/ci", ` + attrs + ` }` }
	cases := []map[string]string{
		{"region": ""},
		{"region": `""`},
		{"bucket": `" "`},
		{"key": `"/a"`},
		{"key": `"a//b"`},
		{"workspace_key_prefix": `"a/"`},
		{"kms_key_id": `"no key"`},
		{"kms_key_id": `"alias/a"`, "sse_customer_key": `"MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="`},
		{"assume_role": `{ role_arn = "ci" }`},
		{"assume_role": role(`duration = "1m"`)},
		{"assume_role": role(`policy = "[]"`)},
		{"assume_role": role(`policy_arns = ["p"]`)},
		{"assume_role": role(`session_name = "a b"`)},
		{"assume_role": role(`external_id = "a"`)},
		{"assume_role": role(`source_identity = "a"`)},
		{"assume_role_with_web_identity": role("")},
		{"shared_credentials_file": `"a"`, "shared_credentials_files": `["a"]`},
		{"endpoint": `"http://127.0.0.1"`},
		{"endpoints": `{ sso = "host" }`},
		{"iam_endpoint": `"http://a b"`},
		{"ec2_metadata_service_endpoint": `"host"`},
		{"ec2_metadata_service_endpoint_mode": `"IPv5"`},
		{"force_path_style": "true"},
		{"retry_mode": `"legacy"`},
		{"allowed_account_ids": `["1"]`, "forbidden_account_ids": `["2"]`},
	}
	d := w.Dir(t.TempDir())
	validate := func(args map[string]string, want int) {
		backend := w.Backend(rig.NoLock)
		backend.Args = args
		w.check(d.Write("main.tf", backend.RemoteState("app", "default")))
		for _, b := range []binary{stock, s3ha} {
			d.Binary = w.path(b)
			result, err := d.Run(w.ctx, "validate")
			w.check(err)
			if result.ExitCode != want {
				t.Errorf("%s ended with %d for %v:\n%s", b, result.ExitCode, args, result.Stderr)
			}
		}
	}
	validate(nil, 0)
	for _, args := range cases {
		validate(args, 1)
	}
}
