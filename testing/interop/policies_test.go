//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// roles runs one stack under the example's policies. A role's name is its access key.
type roles struct {
	*world
	dir      *rig.Dir
	policies map[string]policy
}

// render returns the example's policies for a key in the world's buckets.
func (w *world) render(key string, variables ...string) map[string]policy {
	w.t.Helper()
	var buckets []string
	for _, site := range w.Sites {
		buckets = append(buckets, bucketARN(site.Bucket))
	}
	arns, err := json.Marshal(buckets)
	w.check(err)
	module := w.Dir(w.example(filepath.Join("buckets", "modules", "policies")))
	w.do(module, append([]string{"apply", "-auto-approve", "-var=key=" + key, "-var=bucket_arns=" + string(arns)}, variables...)...)
	var texts map[string]string
	w.check(json.Unmarshal([]byte(w.do(module, "output", "-json", "json").Stdout), &texts))

	policies := map[string]policy{}
	for role, text := range texts {
		policies[role], err = parsePolicy(text)
		w.check(err)
	}
	return policies
}

// enforce has the regions refuse whatever a role's policy does not allow.
func (w *world) enforce(backend rig.Backend, variables ...string) *roles {
	w.t.Helper()
	r := &roles{world: w, policies: w.render(backend.Key, variables...)}
	w.Cloud.Inject(region.Rule{
		Match: region.Match{Func: func(request region.Request) bool {
			denied, _ := r.policies[request.AccessKey].audit(request)
			return len(denied) > 0
		}},
		Action: region.Action{Fail: region.AccessDenied},
	})
	var err error
	r.dir, err = w.Stack("app", backend, growing)
	w.check(err)
	return r
}

// as returns the stack's folder, to be run under a role.
func (r *roles) as(role string) *rig.Dir {
	r.dir.Env["AWS_ACCESS_KEY_ID"] = role
	return r.dir
}

func (r *roles) run(role string, commands ...string) {
	r.t.Helper()
	for _, command := range commands {
		r.wantExit(r.as(role), 0, command)
	}
}

func applying(n int) string { return "apply -auto-approve " + objects(n) }

// everydayWork runs what each role is for, in the default workspace and in a named one.
func (r *roles) everydayWork() {
	r.t.Helper()
	r.run("plan", "init", "plan")
	r.run("apply", applying(1))
	r.run("read", "output")
	r.run("plan", "state status", "workspace list")
	r.restore(rig.Key)
	r.wantExit(r.as("apply"), 0, "state check", "0 failed, 0 warnings, 1 not checked")

	r.run("apply", "workspace new staging", applying(1))
	r.run("read", "output", "workspace list")
	r.run("plan", "plan")
	r.restore("env:/staging/" + rig.Key)
	r.run("apply", "state check")
	r.retryAfterKill()
	r.run("apply", "workspace select default", "workspace delete -force staging")
}

// retryAfterKill has each role meet the journal of a killed apply.
func (r *roles) retryAfterKill() {
	r.t.Helper()
	apply, err := r.as("apply").ApplyUntilBlocked(r.ctx, turnName(1), objects(2))
	r.check(err)
	apply.Kill()
	r.check(r.Ledger.Release(ledger.Create, turnName(1)))
	status := r.wantExit(r.as("plan"), 2, "state status -json")
	var found struct {
		Locks []struct{ Holder struct{ ID string } }
	}
	r.check(json.Unmarshal([]byte(status.Stdout), &found))
	r.run("plan", "force-unlock -force "+found.Locks[0].Holder.ID)

	r.run("read", "output")
	r.wantExit(r.as("plan"), 0, "plan "+objects(2), "An earlier run was interrupted", "ledger_object.turn[1]")
	r.run("estate", "state sync -all -auto-approve")
	r.run("apply", applying(2))
}

func (r *roles) restore(key string) {
	r.t.Helper()
	object, _ := r.Cloud.Bucket(r.Sites[0].Bucket).Get(key)
	r.run("apply", "state history", "state restore -auto-approve -- "+object.VersionID)
}

// stockWrite stores the primary's state again as stock would: with the next serial, and no stamp.
func (w *world) stockWrite(key string) {
	w.t.Helper()
	primary := w.Cloud.Bucket(w.Sites[0].Bucket)
	object, _ := primary.Get(key)
	var state struct {
		Version   int             `json:"version"`
		Release   string          `json:"terraform_version"`
		Serial    int             `json:"serial"`
		Lineage   string          `json:"lineage"`
		Outputs   json.RawMessage `json:"outputs"`
		Resources json.RawMessage `json:"resources"`
	}
	w.check(json.Unmarshal(object.Body, &state))
	state.Serial++
	body, err := json.MarshalIndent(state, "", "  ")
	w.check(err)
	primary.Put(key, body, nil)
}

// wantExact checks that each policy allowed every request so far, and has no action that none needed.
func (r *roles) wantExact() {
	r.t.Helper()
	for _, role := range []string{"read", "plan", "apply", "estate"} {
		requests := r.Cloud.Requests(region.Match{AccessKey: role})
		denied, unused := r.policies[role].audit(requests...)
		if len(denied)+len(unused) > 0 {
			r.t.Errorf("the %s policy lacks %q, and has no use for %q", role, denied, unused)
		}
		r.t.Logf("%s: %d requests", role, len(requests))
	}
}

// wantLimits checks that the roles cannot do what they are not for.
func (r *roles) wantLimits(backend rig.Backend) {
	r.t.Helper()
	before, err := r.Ledger.Read()
	r.check(err)
	r.wantExit(r.as("read"), 1, "plan", "AccessDenied")
	r.wantExit(r.as("plan"), 1, applying(9), "AccessDenied")
	if after, err := r.Ledger.Read(); err != nil || len(after) != len(before) {
		r.t.Errorf("the plan role changed resources before it was refused: %v (error: %v)", after, err)
	}
	backend.Key = "other.tfstate"
	r.check(r.dir.SetBackend(backend))
	r.wantExit(r.as("apply"), 1, "init -reconfigure", "AccessDenied")
}

func TestPoliciesForClientReplicationAllowExactlyWhatIsUsed(t *testing.T) {
	t.Parallel()
	w := newWorldOf(t, 3)
	backend := w.replicated()
	backend.Args["state_tags"], backend.Args["lock_tags"] = `{ terraform = "state" }`, `{ terraform = "lock" }`
	r := w.enforce(backend)
	r.everydayWork()

	w.outage(w.Sites[0], region.Refuse)
	r.run("apply", applying(2))
	r.run("plan", "plan")
	w.outage(w.Sites[0], region.Up)
	r.run("apply", "state repair -auto-approve")

	// Every role can prove that a write by stock follows the current version.
	w.stockWrite(rig.Key)
	r.run("read", "output")
	r.run("plan", "plan")
	r.run("estate", "state sync -all -auto-approve", "state status -all")

	// Another program's write makes a fork, whose repair sets a copy aside.
	foreign := `{"version": 4, "terraform_version": "1.5.0", "serial": 40, "lineage": "foreign"}`
	w.Cloud.Bucket(backend.Bucket).Put(rig.Key, []byte(foreign), nil)
	r.run("apply", "state repair -auto-approve -keep="+w.Sites[1].Bucket)
	r.wantExact()

	// When the buckets that answer disagree, a plan tries to write. Refused, it warns and goes on.
	w.outage(w.Sites[0], region.Refuse)
	r.run("apply", applying(3))
	w.outage(w.Sites[0], region.Up)
	w.outage(w.Sites[1], region.Refuse)
	w.wantExit(r.as("plan"), 0, "plan -detailed-exitcode "+objects(3), "may be out of date")
	w.outage(w.Sites[1], region.Up)

	r.wantLimits(backend)
}

func TestPoliciesForS3ReplicationAllowExactlyWhatIsUsed(t *testing.T) {
	t.Parallel()
	const table = "global-locks"
	w := newWorldOf(t, 2)
	primary, standby := w.Cloud.Bucket(w.Sites[0].Bucket), w.Cloud.Bucket(w.Sites[1].Bucket)
	for from, to := range map[*region.Bucket]*region.Bucket{primary: standby, standby: primary} {
		_, err := from.ReplicateTo(to, region.ReplicationOptions{DeleteMarkers: true})
		w.check(err)
	}
	_, err := w.Cloud.CreateGlobalTable(table, region.MRSC, primary.Region(), standby.Region())
	w.check(err)

	backend := w.replicated()
	backend.Lock = rig.NoLock
	backend.Args["replication_mode"], backend.Args["lock_ttl"], backend.Args["state_tags"] = `"s3"`, `"60s"`, `{ terraform = "state" }`
	backend.Args["dynamodb_table"], backend.Args["lock_id_prefix"] = `"`+table+`"`, `"`+primary.Name()+`"`
	r := w.enforce(backend, fmt.Sprintf("-var=table={arns=[%q,%q],lock_id_prefix=%q}",
		tableARN(w.Sites[0].Region, table), tableARN(w.Sites[1].Region, table), primary.Name()))
	r.everydayWork()

	w.outage(w.Sites[0], region.Refuse)
	r.dir.Env["TF_S3_FAILOVER"] = standby.Name()
	r.run("apply", applying(2))
	r.run("plan", "plan")
	r.run("read", "output")
	delete(r.dir.Env, "TF_S3_FAILOVER")
	w.outage(w.Sites[0], region.Up)
	r.run("apply", applying(3), "state repair -auto-approve")
	r.run("estate", "state status -all")
	r.wantExact()
	r.wantLimits(backend)
}

func TestPoliciesMatchOnlyTheirOwnStack(t *testing.T) {
	t.Parallel()
	w := newWorldOf(t, 3)
	site := w.Sites[0]
	table := tableARN(site.Region, "locks")
	withTable := fmt.Sprintf(`-var=table={arns=[%q],lock_id_prefix="acme"}`, table)
	for _, variables := range [][]string{nil, {withTable}, {`-var=workspaces=["prod"]`}, {withTable, `-var=workspaces=["prod"]`}} {
		apply := w.render(rig.Key, variables...)["apply"]
		for key, own := range map[string]bool{
			rig.Key: true, "env:/prod/" + rig.Key: true, "other/" + rig.Key: false, "env:/prod/other/" + rig.Key: false,
		} {
			all := []need{{action: "s3:ListBucketVersions", resource: bucketARN(site.Bucket), prefix: key}}
			for _, suffix := range []string{"", ".journal", ".check.x"} {
				for _, action := range []string{"s3:GetObject", "s3:PutObject"} {
					all = append(all, need{action: action, resource: bucketARN(site.Bucket) + "/" + key + suffix})
				}
			}
			if slices.Contains(variables, withTable) {
				all = append(all, need{action: "dynamodb:PutItem", resource: table, leadingKey: "acme/" + key})
			} else {
				all = append(all, need{action: "s3:DeleteObject", resource: bucketARN(site.Bucket) + "/" + key + ".tflock"})
			}
			for _, n := range all {
				if allowed := apply.allowing(n) >= 0; allowed != own {
					t.Errorf("with %q, allowed is %t for %+v", variables, allowed, n)
				}
			}
		}
	}
	if w.render(rig.Key, "-var=workspaces=[]")["apply"].allowing(need{action: "s3:GetObject", resource: bucketARN(site.Bucket) + "/env:/prod/" + rig.Key}) >= 0 {
		t.Error("a workspace is allowed, though none is listed")
	}
}
