package connect

import (
	"io"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// viaProxy addresses AWS's own names, which reach the embedded region as their proxy.
const viaProxy = staticKeys + `; endpoints = null; use_path_style = null; http_proxy = "EAST"; insecure = true; dynamodb_table = "locks";`

func TestHostNames(t *testing.T) {
	for _, c := range []struct {
		name, arguments, variable string
		s3, dynamodb, sts         string
	}{
		{"default", ``, "", "main.s3.us-east-1.amazonaws.com", "dynamodb.us-east-1.amazonaws.com", "sts.us-east-1.amazonaws.com"},
		{"FIPS variable", ``, "AWS_USE_FIPS_ENDPOINT", "main.s3-fips.us-east-1.amazonaws.com", "dynamodb-fips.us-east-1.amazonaws.com", "sts-fips.us-east-1.amazonaws.com"},
		{"FIPS overruled", `use_fips_endpoint = false`, "AWS_USE_FIPS_ENDPOINT", "main.s3.us-east-1.amazonaws.com", "dynamodb.us-east-1.amazonaws.com", "sts.us-east-1.amazonaws.com"},
		{"dual-stack", `use_dualstack_endpoint = true`, "", "main.s3.dualstack.us-east-1.amazonaws.com", "dynamodb.us-east-1.api.aws", "sts.us-east-1.api.aws"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			if c.variable != "" {
				t.Setenv(c.variable, "true")
			}
			site := r.open(viaProxy + c.arguments)[0]
			_, err := site.Table.Get(t.Context(), "id")
			r.must(err)
			equal(r, "hosts", []string{r.put(site).Host, r.last("GetItem").Host, r.last("GetCallerIdentity").Host}, []string{c.s3, c.dynamodb, c.sts})
		})
	}
}

func TestEndpointsWinOverFIPS(t *testing.T) {
	r := newRig(t)
	equal(r, "host", "http://"+r.put(r.open(staticKeys + `; use_fips_endpoint = true; use_dualstack_endpoint = true`)[0]).Host, r.east.URL())
}

func TestGlobalEndpointVariableComesLast(t *testing.T) {
	r := newRig(t)
	t.Setenv("AWS_ENDPOINT_URL", r.west.URL())
	put := r.put(r.open(staticKeys + `; endpoints = { s3 = "EAST" }`)[0])
	equal(r, "regions", []string{put.Region, r.last("GetCallerIdentity").Region}, []string{"us-east-1", "us-west-2"})
}

func TestProxyExceptions(t *testing.T) {
	r := newRig(t)
	r.refused(viaProxy+`max_retries = 1; no_proxy = "amazonaws.com"`, "Cannot reach AWS STS")
	t.Setenv("HTTPS_PROXY", r.east.URL())
	r.refused(viaProxy+`max_retries = 1; https_proxy = ""`, "Cannot reach AWS STS")
	equal(r, "requests through the proxy", r.ops(region.Match{}), nil)
}

func TestCertificates(t *testing.T) {
	r := newRig(t)
	secure := staticKeys + `; max_retries = 1; endpoints = { s3 = "` + r.east.TLSURL() + `", sts = "` + r.east.TLSURL() + `" };`
	r.refused(secure, "Untrusted TLS certificate", "custom_ca_bundle")
	r.put(r.open(secure + `insecure = true`)[0])

	bundle := r.write("ca.pem", string(r.cloud.CACert()))
	r.put(r.open(secure + `custom_ca_bundle = "$HOME/ca.pem"`)[0])
	r.write("config", "[default]\nca_bundle = "+bundle+"\n")
	r.put(r.open(secure)[0])
}

func TestMultiRegionAccessPoint(t *testing.T) {
	const bucket = `bucket = "arn:aws:s3::123456789012:accesspoint/abc.mrap";`
	for name, arguments := range map[string]string{"through a proxy": viaProxy, "at a custom endpoint": staticKeys + `; use_path_style = null`} {
		r := newRig(t)
		r.cloud.RouteAccessPoint("abc", r.cloud.Bucket("west"))
		put := r.put(r.open(bucket + arguments)[0])
		equal(r, name, []string{put.Host, put.Algorithm, put.SigningRegion}, []string{"abc.mrap.accesspoint.s3-global.amazonaws.com", "AWS4-ECDSA-P256-SHA256", "*"})
		equal(r, "keys", r.cloud.Bucket("west").Keys(), []string{"state"})
	}
}

func TestObjectSettingsReachEveryBucket(t *testing.T) {
	r := newRig(t)
	r.east.SetKMSKey("alias/east", true)
	r.west.SetKMSKey("alias/west", true)
	sites := r.open(staticKeys + `; acl = "private"; encrypt = true; kms_key_id = "alias/east"; skip_s3_checksum = true;` + westWith(`kms_key_id = "alias/west"`))
	for i, key := range []string{"alias/east", "alias/west"} {
		h := r.put(sites[i]).Header
		equal(r, "headers", []string{h.Get("X-Amz-Acl"), h.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"), h.Get("X-Amz-Checksum-Sha256")}, []string{"private", key, ""})
	}

	const customerKey = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="
	put := r.put(r.open(viaProxy + `encrypt = true; sse_customer_key = "` + customerKey + `"`)[0])
	equal(r, "customer key", put.Header.Get("X-Amz-Server-Side-Encryption-Customer-Key"), customerKey)
}

func TestAttempts(t *testing.T) {
	for arguments, want := range map[string]int{``: 5, `max_retries = 2; retry_mode = "adaptive"`: 2, `max_retries = 0`: 4} {
		r := newRig(t)
		t.Setenv("AWS_MAX_ATTEMPTS", "4")
		site := r.open(staticKeys + ";" + arguments)[0]
		r.cloud.ResetRequests()
		r.fail(region.Match{}, region.InternalError)
		if err := r.tryPut(site); !isOutage(err) {
			t.Errorf("got %v", err)
		}
		equal(r, arguments, len(r.ops(region.Match{Service: region.S3})), want)
	}
}

func TestOneConnectionAndStocksUserAgent(t *testing.T) {
	r := newRig(t)
	r.keysInEnvironment()
	t.Setenv("AWS_CA_BUNDLE", r.write("ca.pem", string(r.cloud.CACert())))
	t.Setenv("TF_APPEND_USER_AGENT", "pipeline/7")
	site := r.open(assumeRole + `; dynamodb_table = "locks"`)[0]
	_, err := site.Table.Get(t.Context(), "id")
	r.must(err)
	put := r.put(site)
	for _, request := range r.cloud.Requests(region.Match{}) {
		equal(r, request.Op+"'s connection", request.Conn, put.Conn)
		if agent := request.Header.Get("User-Agent"); !strings.HasPrefix(agent, "APN/1.0 HashiCorp/1.0 Terraform/1.") || !strings.HasSuffix(agent, " pipeline/7") {
			t.Errorf("%s has the user agent %q", request.Op, agent)
		}
	}
}

func TestLogHoldsNoSecrets(t *testing.T) {
	r := newRig(t)
	path := r.write("log", "")
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	r.must(err)
	log.SetOutput(file)
	put := r.put(r.open(webIdentity + ";" + assumeRole)[0])
	log.SetOutput(io.Discard)
	r.must(file.Close())

	logged, err := os.ReadFile(path)
	r.must(err)
	if !strings.Contains(string(logged), `S3 PutObject bucket "main" key "state"`) {
		t.Errorf("the write is not in the log:\n%s", logged)
	}
	for _, secret := range []string{"oidc-token", string(put.Body), put.AccessKey, put.Header.Get("X-Amz-Security-Token")} {
		if strings.Contains(string(logged), secret) {
			t.Errorf("%q is in the log:\n%s", secret, logged)
		}
	}
}
