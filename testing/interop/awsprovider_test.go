//go:build interop && awsprovider

package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
)

func (w *world) moto() string {
	w.t.Helper()
	moto, err := servers.StartMoto(w.ctx, w.t.TempDir())
	w.check(err)
	w.t.Cleanup(moto.Kill)
	return moto.URL
}

// useAWSProvider has the folder's "aws" provider be the real one, with every service at the endpoint.
func (w *world) useAWSProvider(d *rig.Dir, endpoint string) {
	w.t.Helper()
	programs, err := filepath.Glob(filepath.Join(os.Getenv("S3HA_TOOLS_BIN"), "../plugins/*/hashicorp/aws/*/*/terraform-provider-aws*"))
	if len(programs) == 0 {
		w.t.Fatalf("S3HA_TOOLS_BIN has no AWS provider (error: %v): run `make test-aws-provider`", err)
	}
	// An override spares each command the provider's checksum, and the empty mirror keeps init from any registry.
	w.check(d.Write("cli.tfrc", fmt.Sprintf(`provider_installation {
  dev_overrides { "hashicorp/aws" = %q }
  filesystem_mirror { path = %q }
}`, filepath.Dir(programs[0]), w.t.TempDir())))
	w.check(d.Write("moto_override.tf", fmt.Sprintf(`provider "aws" {
  s3_use_path_style          = true
  skip_metadata_api_check    = true
  skip_requesting_account_id = true
  endpoints {
    dynamodb  = %[1]q
    ec2       = %[1]q
    iam       = %[1]q
    kms       = %[1]q
    s3        = %[1]q
    s3control = %[1]q
    sts       = %[1]q
  }
}`, endpoint)))
	d.Env["TF_CLI_CONFIG_FILE"], d.Env["AWS_ENDPOINT_URL"] = filepath.Join(d.Path, "cli.tfrc"), endpoint
	// S3 Control, which serves a bucket's tags, puts the account before the endpoint's host.
	target, err := url.Parse(endpoint)
	w.check(err)
	w.confine(d, map[string]http.Handler{"123456789012." + target.Host: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
	}}})
}

// Moto ignores a request for a table's replicas, and the provider would wait for them. So they are only planned.
const noTableReplicas = `
resource "aws_dynamodb_table" "locks" {
  dynamic "replica" {
    for_each = []
    content { region_name = replica.value }
  }
}
`

func TestAWSProviderAppliesTheBucketExamples(t *testing.T) {
	for example, resources := range map[string]int{"client": 15, "s3-replication": 16} {
		t.Run(example, func(t *testing.T) {
			w := newWorld(t)
			endpoint := w.moto()
			d := w.Dir(filepath.Join(w.example("buckets"), example))
			w.useAWSProvider(d, endpoint)
			w.do(d, "get")
			if example == "s3-replication" {
				w.wantExit(d, 0, "plan -var=name=acme", `consistency_mode = "STRONG"`)
				w.check(d.Write("table_override.tf", noTableReplicas))
			}
			w.wantExit(d, 0, "apply -auto-approve -var=name=acme", fmt.Sprint(resources, " added"))

			// The example's output must be a backend that works on what it created.
			var arguments map[string]json.RawMessage
			w.check(json.Unmarshal([]byte(w.do(d, "output", "-json", "backend").Stdout), &arguments))
			backend := rig.Backend{Site: rig.Site{URL: endpoint}, Args: map[string]string{"failover_timeout": `"1m"`}}
			for name, value := range arguments {
				backend.Args[name] = string(value)
			}
			app := w.stack(s3ha, backend, growing)
			w.do(app, "apply", "-auto-approve", objects(1))
			w.wantStored(rig.Backend{Site: rig.Site{Bucket: "acme-us-east-1", Region: "us-east-1", URL: endpoint}, Key: rig.Key}, 1)
		})
	}
}

// A second create of a role fails, and one of a VPC makes a duplicate.
const fortyResources = `
provider "aws" {
  region = "us-east-1"
}

locals {
  trust = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role" "quick" {
  count              = 18
  name               = "quick-${count.index}"
  assume_role_policy = local.trust
}

resource "aws_vpc" "quick" {
  count      = 18
  cidr_block = "10.${count.index}.0.0/16"
}

resource "aws_iam_role" "slow" {
  count              = 2
  name               = "slow-${count.index}"
  assume_role_policy = local.trust
  depends_on         = [aws_iam_role.quick, aws_vpc.quick]
}

resource "aws_vpc" "slow" {
  count      = 2
  cidr_block = "172.16.${count.index}.0/24"
  depends_on = [aws_iam_role.quick, aws_vpc.quick]
}
`

// createCounter stands before moto and counts the creates of each name. It
// withholds the reply to the first create of each slow resource.
type createCounter struct {
	url  string
	moto http.Handler
	held chan struct{}

	mu      sync.Mutex
	creates map[string]int
}

func (c *createCounter) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // Moto refuses a request that was cut short.
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body))
	if action := form.Get("Action"); action == "CreateRole" || action == "CreateVpc" {
		name := form.Get("RoleName") + form.Get("CidrBlock")
		c.mu.Lock()
		c.creates[name]++
		first := c.creates[name] == 1
		c.mu.Unlock()
		if first && (strings.HasPrefix(name, "slow") || strings.HasPrefix(name, "172.")) {
			c.moto.ServeHTTP(httptest.NewRecorder(), r)
			c.held <- struct{}{}
			<-r.Context().Done()
			return
		}
	}
	c.moto.ServeHTTP(reply, r)
}

func (c *createCounter) repeated() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, count := range c.creates {
		n += min(count-1, 1)
	}
	return n
}

// countCreates starts moto behind a createCounter.
func (w *world) countCreates() *createCounter {
	w.t.Helper()
	moto, err := url.Parse(w.moto())
	w.check(err)
	counter := &createCounter{moto: httputil.NewSingleHostReverseProxy(moto), held: make(chan struct{}, 4), creates: map[string]int{}}
	front := httptest.NewServer(counter)
	w.t.Cleanup(front.Close)
	counter.url = front.URL
	return counter
}

func (w *world) awsStack(b binary, backend rig.Backend, config, endpoint string) *rig.Dir {
	w.t.Helper()
	// Stock's init would try to install the provider.
	d := w.stack(b, backend, "")
	w.check(d.Write("main.tf", config))
	w.useAWSProvider(d, endpoint)
	return d
}

// applyUntilWithheld starts an apply, and waits until n creates have landed without a reply.
func (w *world) applyUntilWithheld(d *rig.Dir, counter *createCounter, n int) *proc.Process {
	w.t.Helper()
	apply, err := d.Start("apply", "-auto-approve")
	w.check(err)
	w.t.Cleanup(func() { apply.Kill() })
	ctx, cancel := apply.Context(w.ctx)
	defer cancel()
	for range n {
		select {
		case <-counter.held:
		case <-ctx.Done():
			w.t.Fatalf("%v\n%+v", context.Cause(ctx), apply.Kill())
		}
	}
	return apply
}

var namedSlow = regexp.MustCompile(`- create aws_\w+\.slow\[\d\]`)

func TestAWSProviderP1P2KillAfter36Of40Resources(t *testing.T) {
	for _, b := range []binary{s3ha, stock} {
		t.Run(string(b), func(t *testing.T) {
			w := newWorld(t)
			counter := w.countCreates()
			backend := w.Backend(rig.FileLock)
			d := w.awsStack(b, backend, fortyResources, counter.url)
			apply := w.applyUntilWithheld(d, counter, 4)
			// Both binaries get the same time, which is several of s3ha's default intervals.
			time.Sleep(5 * time.Second)
			finished := strings.Count(apply.Kill().Stdout, "Creation complete")
			stored := 0
			if state, err := w.State(backend.Bucket, rig.Key); err == nil {
				stored = len(state.Instances)
			}

			w.do(d, "force-unlock", "-force", w.wantRefused(d))
			retry := w.wantExit(d, 1, "apply -auto-approve")
			named := len(namedSlow.FindAllString(retry.Stdout+retry.Stderr, -1))
			refused, repeated := strings.Count(retry.Stderr, "EntityAlreadyExists"), counter.repeated()
			t.Logf("%d finished, %d stored, %d named as in flight; the retry met %d \"already exists\" errors and made %d duplicates",
				finished, stored, named, refused, repeated-refused)
			if finished != 36 || (b == s3ha && (stored != 36 || named != 4 || repeated != 4)) {
				t.Errorf("want 36 finished and stored, and only the 4 that are named created again:\n%+v", retry)
			}
		})
	}
}

const fourVPCs = `
provider "aws" {
  region = "us-east-1"
}

resource "aws_vpc" "quick" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_vpc" "slow" {
  count      = 3
  cidr_block = "172.16.${count.index}.0/24"
  depends_on = [aws_vpc.quick]
}
`

// findVPC returns the ID of the only VPC that has the block of addresses.
func (w *world) findVPC(endpoint, cidr string) string {
	w.t.Helper()
	query := url.Values{"Action": {"DescribeVpcs"}, "Version": {"2016-11-15"}, "Filter.1.Name": {"cidr"}, "Filter.1.Value.1": {cidr}}
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, endpoint, strings.NewReader(query.Encode()))
	w.check(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// Moto takes the service and the region from here, and checks no signature.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0")
	reply, err := http.DefaultClient.Do(request)
	w.check(err)
	body, err := io.ReadAll(reply.Body)
	w.check(errors.Join(err, reply.Body.Close()))
	var found struct {
		IDs []string `xml:"vpcSet>item>vpcId"`
	}
	w.check(xml.Unmarshal(body, &found))
	if len(found.IDs) != 1 {
		w.t.Fatalf("want one VPC with %s, got:\n%s", cidr, body)
	}
	return found.IDs[0]
}

var offeredImport = regexp.MustCompile(`import \{\s+to = aws_vpc\.slow\[(\d)\]\s+id = "\.\.\."\s+\}`)

// The steps after the cancel are those of "After a kill or a cancel" in docs/checkpoints.md.
func TestAWSProviderP2CancelAndRecoverByTheManual(t *testing.T) {
	w := newWorld(t)
	counter := w.countCreates()
	d := w.awsStack(s3ha, w.Backend(rig.FileLock), fourVPCs, counter.url)
	apply := w.applyUntilWithheld(d, counter, 3)
	w.check(apply.Signal(os.Interrupt))
	cancelled, err := apply.Wait(w.ctx)
	w.check(err)
	if cancelled.ExitCode != 1 || strings.Count(cancelled.Stderr, "Error: creating EC2 VPC") != 3 {
		t.Fatalf("want the provider's own error for each of three creates:\n%+v", cancelled)
	}

	plan := w.wantExit(d, 0, "plan", "An earlier run was interrupted", "3 to add")
	var imports []string
	for _, offer := range offeredImport.FindAllStringSubmatch(plan.Stderr, -1) {
		id := w.findVPC(counter.url, "172.16."+offer[1]+".0/24")
		imports = append(imports, strings.Replace(offer[0], "...", id, 1))
	}
	w.check(d.Write("imports.tf", strings.Join(imports, "\n")))
	w.wantExit(d, 0, "apply -auto-approve", "3 imported, 0 added, 0 changed, 0 destroyed")

	if clean := w.wantExit(d, 0, "plan -detailed-exitcode"); strings.Contains(clean.Stderr, "interrupted") {
		t.Errorf("the warning remains:\n%s", clean.Stderr)
	}
	if n := counter.repeated(); n != 0 {
		t.Errorf("%d VPCs were created again", n)
	}
}
