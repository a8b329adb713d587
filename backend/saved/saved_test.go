package saved

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/command/workdir"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/configs/configschema"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
)

// The schemas of three binaries. The later one has two arguments that sort side by side.
var (
	stock = config.StockSchema()
	first = narrow(config.Schema(), firstAdded)
	later = func() *configschema.Block {
		schema := config.Schema()
		schema.Attributes["later_a"] = &configschema.Attribute{Type: cty.String, Optional: true}
		schema.Attributes["later_b"] = &configschema.Attribute{Type: cty.String, Optional: true}
		return schema
	}()
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func block(t *testing.T, argument string) *configs.Backend {
	t.Helper()
	file, diags := hclsyntax.ParseConfig([]byte("bucket = \"b\"\nkey = \"k\"\n"+argument), "backend.tf", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return &configs.Backend{Type: "s3", Config: file.Body}
}

func decode(t *testing.T, argument string, schema *configschema.Block) cty.Value {
	t.Helper()
	val, diags := hcldec.Decode(block(t, argument).Config, schema.DecoderSpec(), nil)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return val
}

// save returns the folder and the plan that the later binary makes.
func save(t *testing.T, argument string) (*workdir.BackendConfigState, *plans.Backend) {
	t.Helper()
	folder := &workdir.BackendConfigState{Type: "s3"}
	must(t, SetConfig(folder, decode(t, argument, later), later))
	plan, err := PlanData(folder, later, "default")
	must(t, err)
	return folder, plan
}

// The file is the "config" that Terraform 1.15.5 wrote to .terraform/terraform.tfstate.
func TestSavesExactlyStocksArguments(t *testing.T) {
	names := func(raw []byte) []string {
		var arguments map[string]json.RawMessage
		must(t, json.Unmarshal(raw, &arguments))
		return slices.Sorted(maps.Keys(arguments))
	}
	raw, err := os.ReadFile("../internal/config/testdata/stock-config.json")
	must(t, err)
	folder, _ := save(t, "")
	if diff := cmp.Diff(names(raw), names(folder.ConfigRaw)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsSavedReadsBack(t *testing.T) {
	for _, argument := range []string{
		"", `lock_ttl = ""`, `later_a = "x"`, "state_tags = {}", "replica_buckets = null", "replica_buckets = []",
		`replica_buckets = true ? null : ["typed"]`, `replica_buckets = [{ bucket = "west", region = "us-west-2" }]`,
	} {
		want := decode(t, argument, later)
		folder, plan := save(t, argument)
		if got, err := folder.Config(later); err != nil || !got.RawEquals(want) {
			t.Errorf("%s: the folder gave %#v, %v", argument, got, err)
		}
		if got, err := PlannedConfig(plan, later); err != nil || !got.RawEquals(want) {
			t.Errorf("%s: the plan gave %#v, %v", argument, got, err)
		}
	}
}

func TestTheOldestBinaryThatKnowsEveryArgumentSharesThem(t *testing.T) {
	for argument, schema := range map[string]*configschema.Block{"": stock, "later_a = null": stock, "lock_ttl = 30": first} {
		folder, plan := save(t, argument)
		_, err := folder.Config(schema)
		must(t, err)
		_, err = plan.Config.Decode(schema.ImpliedType())
		must(t, err)
		if b := block(t, argument); Hash(b, later) != b.Hash(schema) {
			t.Errorf("%q: the hashes differ", argument)
		}
	}
}

func TestABinaryThatLacksAnArgumentRefusesIt(t *testing.T) {
	for argument, schema := range map[string]*configschema.Block{"lock_ttl = 30": stock, `later_a = "x"`: first} {
		folder, plan := save(t, argument)
		if _, err := folder.Config(schema); err == nil {
			t.Errorf("%s: the folder was read", argument)
		}
		if _, err := plan.Config.Decode(schema.ImpliedType()); err == nil {
			t.Errorf("%s: the plan was read", argument)
		}
	}
	_, plan := save(t, `later_a = "x"`)
	if _, err := PlannedConfig(plan, config.Schema()); err == nil || !strings.Contains(err.Error(), `"later_a"`) {
		t.Errorf("got %v", err)
	}
}

func TestReadsThePlansOfOtherBinaries(t *testing.T) {
	for _, schema := range []*configschema.Block{stock, first} {
		plan, err := plans.NewBackend("s3", decode(t, "", schema), schema, "default")
		must(t, err)
		if got, err := PlannedConfig(plan, later); err != nil || !got.RawEquals(decode(t, "", later)) {
			t.Errorf("%d arguments: got %#v, %v", len(schema.Attributes), got, err)
		}
	}
}

func TestEveryChangeOfTheBlockIsSeen(t *testing.T) {
	old := &workdir.BackendConfigState{Type: "s3", Hash: uint64(block(t, "").Hash(first))}
	seen := map[int]string{}
	for _, argument := range []string{"", `acl = "x"`, `lock_ttl = "x"`, `lock_id_prefix = "x"`, `later_a = "x"`, `later_a = "y"`, `later_b = "x"`} {
		hash := Hash(block(t, argument), later)
		if other, found := seen[hash]; found {
			t.Errorf("%q has the hash of %q", argument, other)
		}
		seen[hash] = argument
		if got := hasOldHash(old, block(t, argument), later); got != (argument == "") {
			t.Errorf("%q: HasOldHash gave %t", argument, got)
		}
	}
}
