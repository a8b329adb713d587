package config

import (
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/tfdiags"
)

const (
	minimal = "bucket = \"main\"\nkey = \"app.tfstate\"\nregion = \"us-east-1\"\n"

	oneReplica  = `replica_buckets = [{ bucket = "west", region = "us-west-2" }]`
	customerB64 = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="
	keyUUID     = "1234abcd-12ab-34cd-86ef-1234567890ab"
	keyMRK      = "mrk-1234abcd12ab34cd56ef1234567890ab"
	roleARN     = `role_arn = "arn:aws:iam::123456789012:role/ci"`
	accessPoint = `bucket = "arn:aws:s3::123456789012:accesspoint/abc.mrap"`
)

type env = map[string]string

func TestMain(m *testing.M) {
	os.Clearenv()
	os.Exit(m.Run())
}

func parseBody(t *testing.T, src string) hcl.Body {
	t.Helper()
	file, diags := hclsyntax.ParseConfig([]byte(src), "backend.tf", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return file.Body
}

// decodeBody decodes as terraform init does.
func decodeBody(t *testing.T, body hcl.Body) cty.Value {
	t.Helper()
	val, diags := hcldec.Decode(body, Schema().NoneRequired().DecoderSpec(), nil)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return val
}

// decode lays arguments, separated by semicolons, over the minimal block.
func decode(t *testing.T, arguments string) cty.Value {
	t.Helper()
	return decodeBody(t, configs.MergeBodies(parseBody(t, minimal), parseBody(t, strings.ReplaceAll(arguments, ";", "\n"))))
}

// run makes the calls that Terraform makes, and returns all that a user would see.
func run(t *testing.T, arguments string, variables env) (*Settings, tfdiags.Diagnostics) {
	t.Helper()
	for name, value := range variables {
		t.Setenv(name, value)
	}
	val := decode(t, arguments)
	diags := Validate(val)
	if diags.HasErrors() {
		return nil, diags
	}
	s, more := Load(val)
	return s, diags.Append(more)
}

func describe(diags tfdiags.Diagnostics) string {
	var lines []string
	for _, d := range diags {
		lines = append(lines, d.Severity().String()+": "+d.Description().Summary+": "+d.Description().Detail)
	}
	return strings.Join(lines, "\n")
}
