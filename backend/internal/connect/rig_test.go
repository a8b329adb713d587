package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const (
	roleARN     = `role_arn = "arn:aws:iam::123456789012:role/ci"`
	assumeRole  = `assume_role = { ` + roleARN + ` }`
	skipChecks  = `skip_credentials_validation = true; skip_requesting_account_id = true`
	staticKeys  = `access_key = "ARGUMENT"; secret_key = "secret"`
	twoReplicas = `replica_buckets = [` +
		`{ bucket = "west", region = "us-west-2", endpoints = { s3 = "WEST", dynamodb = "WEST", sts = "WEST" } },` +
		`{ bucket = "eu", region = "eu-west-1", endpoints = { s3 = "EU", dynamodb = "EU", sts = "EU" } }]`
)

func TestMain(m *testing.M) {
	os.Clearenv()
	log.SetOutput(io.Discard)
	// No name resolves, so a request that misses its endpoint cannot leave the machine.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests have no DNS")
	}}
	os.Exit(m.Run())
}

// rig is three regions, each with a bucket and a table, and a home directory.
type rig struct {
	*testing.T
	cloud          *region.Cloud
	east, west, eu *region.Region
	home           string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, cloud: region.New(), home: t.TempDir()}
	t.Cleanup(r.cloud.Close)
	start := func(name, bucket string) *region.Region {
		reg, err := r.cloud.Start(name)
		r.must(err)
		reg.CreateBucket(bucket, region.BucketOptions{})
		reg.CreateTable("locks")
		return reg
	}
	r.east, r.west, r.eu = start("us-east-1", "main"), start("us-west-2", "west"), start("eu-west-1", "eu")
	t.Setenv("HOME", r.home)
	t.Setenv("AWS_CONFIG_FILE", r.write("config", ""))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", r.write("credentials", ""))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", r.serve(http.NotFound))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name, content string) string {
	path := filepath.Join(r.home, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (r *rig) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	r.Cleanup(server.Close)
	return server.URL
}

func (r *rig) keysInEnvironment() {
	r.Setenv("AWS_ACCESS_KEY_ID", "ENVIRONMENT")
	r.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
}

func profileKeys(profile, key string) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = secret\n", profile, key)
}

// settings lays arguments, separated by semicolons, over a block for the bucket
// "main". EAST, WEST and EU in quotes stand for the regions' URLs.
func (r *rig) settings(arguments string) *config.Settings {
	r.Helper()
	expand := strings.NewReplacer(";", "\n", `"EAST"`, `"`+r.east.URL()+`"`, `"WEST"`, `"`+r.west.URL()+`"`, `"EU"`, `"`+r.eu.URL()+`"`)
	parse := func(src string) hcl.Body {
		r.Helper()
		file, diags := hclsyntax.ParseConfig([]byte(expand.Replace(src)), "backend.tf", hcl.InitialPos)
		if diags.HasErrors() {
			r.Fatal(diags)
		}
		return file.Body
	}
	base := parse(`bucket = "main"; key = "state"; region = "us-east-1"; use_path_style = true
		endpoints = { s3 = "EAST", dynamodb = "EAST", sts = "EAST", iam = "EAST" }`)
	val, hclDiags := hcldec.Decode(configs.MergeBodies(base, parse(arguments)), config.Schema().DecoderSpec(), nil)
	if hclDiags.HasErrors() {
		r.Fatal(hclDiags)
	}
	s, diags := config.Load(val)
	r.must(diags.Err())
	return s
}

func (r *rig) open(arguments string) []Site {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	sites, diags := Open(ctx, r.settings(arguments))
	r.must(diags.Err())
	return sites
}

// refused expects Open to fail with a summary and a detail that holds the phrases.
func (r *rig) refused(arguments, summary string, phrases ...string) {
	r.Helper()
	sites, diags := Open(r.Context(), r.settings(arguments))
	if sites != nil || len(diags) != 1 || diags[0].Description().Summary != summary {
		r.Fatalf("want the error %q, got %v", summary, diags.Err())
	}
	for _, phrase := range phrases {
		if !strings.Contains(diags[0].Description().Detail, phrase) {
			r.Errorf("want %q in %v", phrase, diags.Err())
		}
	}
}

func (r *rig) tryPut(site Site) error {
	_, err := site.Bucket.Put(r.Context(), "state", storage.Put{Body: [][]byte{[]byte("the state's body")}})
	return err
}

// put writes an object and returns the request as the region saw it.
func (r *rig) put(site Site) region.Request {
	r.Helper()
	r.must(r.tryPut(site))
	return r.last("PutObject")
}

func (r *rig) last(op string) region.Request {
	r.Helper()
	requests := r.cloud.Requests(region.Match{Op: op})
	if len(requests) == 0 {
		r.Fatalf("there was no %s", op)
	}
	return requests[len(requests)-1]
}

// ops lists the operations of the matching requests, in order.
func (r *rig) ops(m region.Match) []string {
	var ops []string
	for _, request := range r.cloud.Requests(m) {
		ops = append(ops, request.Op)
	}
	return ops
}

func (r *rig) fail(m region.Match, err region.Error) {
	r.cloud.Inject(region.Rule{Match: m, Action: region.Action{Fail: err}})
}

func equal[T any](r *rig, what string, got, want T) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
