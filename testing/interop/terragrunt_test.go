//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// terragrunt returns the example, with only its list of buckets replaced.
func (w *world) terragrunt() *rig.Dir {
	w.t.Helper()
	d := w.Dir(w.example("terragrunt"))
	d.Binary = w.path("terragrunt")
	w.confine(d, nil)
	d.Env["TG_TF_PATH"] = w.Terraform
	d.Env["TG_BACKEND_BOOTSTRAP"] = "false"
	d.Env["TG_TELEMETRY_TRACE_EXPORTER"], d.Env["TG_TELEMETRY_METRIC_EXPORTER"] = "none", "none"
	d.Env["TG_NON_INTERACTIVE"], d.Env["TG_NO_COLOR"] = "true", "true"

	site := func(s rig.Site) string {
		return fmt.Sprintf("bucket = %q, region = %q, endpoints = { s3 = %[3]q, dynamodb = %[3]q, sts = %[3]q }", s.Bucket, s.Region, s.URL)
	}
	w.check(d.Write("buckets.hcl", fmt.Sprintf(
		"locals {\n  backend = { %s, use_path_style = true, failover_timeout = \"1m\", replica_buckets = [{ %s }, { %s }] }\n}\n",
		site(w.Sites[0]), site(w.Sites[1]), site(w.Sites[2]))))
	return d
}

func TestP6P7TerragruntAppliesDependentUnitsWithThePrimaryDown(t *testing.T) {
	t.Parallel()
	w := newWorldOf(t, 3)
	wantSubnet := func(want string, sites ...rig.Site) {
		t.Helper()
		for _, site := range sites {
			state, err := w.State(site.Bucket, "app/terraform.tfstate")
			w.check(err)
			if got := string(state.Outputs["subnet"]); got != `"`+want+`"` {
				t.Fatalf("%s has the subnet %s, want %s", site.Bucket, got, want)
			}
		}
	}
	w.wantExit(w.terragrunt(), 0, "run --all -- apply")
	wantSubnet("10.0.1.0/24", w.Sites...)

	// A fresh checkout, as in CI, so that init too must do without the primary.
	w.outage(w.Sites[0], region.Refuse)
	d := w.terragrunt()
	d.Env["TF_VAR_cidr"] = "10.9.0.0/16"
	w.wantExit(d, 0, "run --all -- apply", "Region us-east-1 is unreachable")
	wantSubnet("10.9.1.0/24", w.Sites[1:]...)
	w.wantExit(d, 2, "run --working-dir network -- state status -json", `"standing": "unreachable"`)

	pulled := filepath.Join(t.TempDir(), "pulled.tfstate")
	w.wantExit(d, 0, "run --working-dir network -- state pull -out="+pulled)
	data, err := os.ReadFile(pulled)
	w.check(err)
	state, err := rig.ParseState(data)
	w.check(err)
	if got := string(state.Outputs["cidr"]); got != `"10.9.0.0/16"` {
		t.Errorf("the pulled state has the output %s", got)
	}

	// The docs warn of this option. It fails in the outage, and afterwards reads what the primary had before.
	const direct = "run --working-dir app --dependency-fetch-output-from-state -- plan -detailed-exitcode"
	w.wantExit(d, 1, direct, "connection refused")
	w.outage(w.Sites[0], region.Up)
	w.wantExit(d, 2, direct, `"10.9.1.0/24" -> "10.0.1.0/24"`)

	w.wantExit(d, 0, "run --all -- apply")
	wantSubnet("10.9.1.0/24", w.Sites...)
}
