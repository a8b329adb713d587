package config

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/hashicorp/terraform/internal/command/workdir"
	"github.com/hashicorp/terraform/internal/configs"
)

// mixedReplicas has objects that differ in their attributes, and an untyped null.
const mixedReplicas = `[{bucket="west",region="us-west-2",kms_key_id=null},` +
	`{bucket="eu",region="eu-west-1",endpoints={s3="http://eu"},assume_role={` + roleARN + `,policy_arns=[],tags={}}}]`

func evaluate(t *testing.T, src string) cty.Value {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(src), "value", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	val, diags := expr.Value(nil)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return val
}

func mustLoad(t *testing.T, val cty.Value) *Settings {
	t.Helper()
	s, diags := Load(val)
	if diags.HasErrors() {
		t.Fatal(describe(diags))
	}
	return s
}

func TestSchemaIsSound(t *testing.T) {
	if err := Schema().InternalValidate(); err != nil {
		t.Error(err)
	}
}

func TestEveryArgumentIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/arguments.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, attrs := range []attributes{Schema().Attributes, roleAttributes(), webIdentityAttributes()} {
		for name := range attrs {
			if !strings.Contains(string(page), "`"+name+"`") {
				t.Errorf("%s is not in docs/arguments.md", name)
			}
		}
	}
}

// A value that changed in storage would make every command ask for a new init.
func TestConfigurationSurvivesStorage(t *testing.T) {
	for _, replicas := range []string{mixedReplicas, "[]", "null", "true ? null : " + mixedReplicas} {
		given := decode(t, "lock_ttl = 30; use_lockfile = true; state_tags = {}; replica_buckets = "+replicas)

		directory := &workdir.BackendConfigState{Type: "s3"}
		if err := directory.SetConfig(given, Schema()); err != nil {
			t.Fatal(err)
		}
		if stored, err := directory.Config(Schema()); err != nil || !stored.RawEquals(given) {
			t.Errorf("%s: the working directory gave %#v, %v", replicas, stored, err)
		}

		plan, err := directory.PlanData(Schema(), nil, "default")
		if err != nil {
			t.Fatal(err)
		}
		planned, err := plan.Config.Decode(Schema().ImpliedType())
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(mustLoad(t, given), mustLoad(t, planned)); diff != "" {
			t.Errorf("%s: the saved plan differs:\n%s", replicas, diff)
		}
	}
}

func TestHashFollowsReplicas(t *testing.T) {
	hash := func(replicas string) int {
		return (&configs.Backend{Type: "s3", Config: parseBody(t, minimal+"replica_buckets = "+replicas)}).Hash(Schema())
	}
	original := hash(mixedReplicas)
	if hash(strings.ReplaceAll(mixedReplicas, ",", " , ")) != original {
		t.Error("spacing changed the hash")
	}
	if hash(strings.Replace(mixedReplicas, "http://eu", "http://other", 1)) == original {
		t.Error("another endpoint kept the hash")
	}
}

func TestEverySourceGivesTheSameSettings(t *testing.T) {
	want := mustLoad(t, decode(t, `lock_ttl = "30s"; replica_buckets = `+mixedReplicas))
	if len(want.Sites) != 3 {
		t.Fatalf("got the sites %v", want.Sites)
	}
	override := func(body hcl.Body) cty.Value { return decodeBody(t, configs.MergeBodies(parseBody(t, minimal), body)) }
	remoteState, err := Schema().CoerceValue(evaluate(t, "{\n"+minimal+"lock_ttl = 30\nreplica_buckets = "+mixedReplicas+"\n}"))
	if err != nil {
		t.Fatal(err)
	}
	// init takes a flag's text as it is for a primitive type, and as HCL otherwise.
	flag := func(name, text string) cty.Value {
		if Schema().Attributes[name].Type.IsPrimitiveType() {
			return cty.StringVal(text)
		}
		return evaluate(t, text)
	}

	for source, val := range map[string]cty.Value{
		"flags": override(configs.SynthBody("flags", map[string]cty.Value{
			"lock_ttl": flag("lock_ttl", "30s"), "replica_buckets": flag("replica_buckets", mixedReplicas),
		})),
		"file from Windows":      override(parseBody(t, "\ufefflock_ttl = 30\r\nreplica_buckets = "+mixedReplicas+"\r\n")),
		"terraform_remote_state": remoteState,
	} {
		if diff := cmp.Diff(want, mustLoad(t, val)); diff != "" {
			t.Errorf("%s (-block +got):\n%s", source, diff)
		}
	}
}

func TestReplicasFromTypedVariables(t *testing.T) {
	replicas := evaluate(t, `[{ bucket = "eu", region = "eu-west-1", profile = "eu" }, { bucket = "west", region = "us-west-2" }]`)
	attrs := decode(t, "").AsValueMap()
	attrs["replica_buckets"] = replicas
	want := mustLoad(t, cty.ObjectVal(attrs))

	withOptional := cty.ObjectWithOptionalAttrs(map[string]cty.Type{
		"bucket": cty.String, "region": cty.String, "profile": cty.String, "endpoints": stringMap,
	}, []string{"profile", "endpoints"})
	for _, ty := range []cty.Type{cty.List(stringMap), cty.List(withOptional), cty.Set(withOptional)} {
		typed, err := convert.Convert(replicas, ty)
		if err != nil {
			t.Fatal(err)
		}
		attrs["replica_buckets"] = typed.Mark("sensitive")
		if diff := cmp.Diff(want, mustLoad(t, cty.ObjectVal(attrs))); diff != "" {
			t.Errorf("%s:\n%s", ty.FriendlyName(), diff)
		}
	}
}

// The file is the "config" that Terraform 1.15.5 wrote to .terraform/terraform.tfstate.
func TestReadsWhatStockStored(t *testing.T) {
	raw, err := os.ReadFile("testdata/stock-config.json")
	if err != nil {
		t.Fatal(err)
	}
	val, err := (&workdir.BackendConfigState{Type: "s3", ConfigRaw: raw}).Config(Schema())
	if err != nil {
		t.Fatal(err)
	}
	if s := mustLoad(t, val); s.Sites[0].Bucket != "main" || s.Auth.AssumeRole.Tags["team"] != "infra" || s.Auth.WebIdentity.Token != "dummy" {
		t.Errorf("got %+v", s)
	}
}
