package awsstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const (
	bucketName = "state"
	tableName  = "locks"
	stateKey   = "app.tfstate"
	attempts   = 4
)

// rig is one embedded region with a bucket and a table.
type rig struct {
	cloud  *region.Cloud
	region *region.Region
	stored *region.Bucket
	items  *region.Table
	config aws.Config
}

func newRig(t *testing.T, options region.BucketOptions, quirks ...region.Quirk) *rig {
	t.Helper()
	t.Parallel()
	cloud := region.New()
	t.Cleanup(cloud.Close)
	east, err := cloud.Start("us-east-1")
	check(t, err)
	check(t, east.SetQuirks(quirks...))
	return &rig{cloud, east, east.CreateBucket(bucketName, options), east.CreateTable(tableName), configFor(east.URL())}
}

func (r *rig) useTLS() {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.cloud.CACert())
	r.config.BaseEndpoint = aws.String(r.region.TLSURL())
	r.config.HTTPClient = directClient().WithTransportOptions(func(tr *http.Transport) {
		tr.TLSClientConfig = &tls.Config{RootCAs: roots}
	})
}

func (r *rig) bucket(o BucketOptions) storage.Bucket { return bucketAt(r.config, o) }

func (r *rig) table(l Limits) storage.Table {
	return NewTable(dynamodb.NewFromConfig(r.config), tableName, l)
}

// inject applies action to the next requests for op, or to all if times is 0.
func (r *rig) inject(op string, times int, action region.Action) *region.Fault {
	return r.cloud.Inject(region.Rule{Match: region.Match{Op: op}, Times: times, Action: action})
}

// requests returns the requests for op ("" for all), of which there must be want.
func (r *rig) requests(t *testing.T, op string, want int) []region.Request {
	t.Helper()
	got := r.cloud.Requests(region.Match{Op: op})
	if len(got) != want {
		t.Fatalf("got %d requests for %q, want %d", len(got), op, want)
	}
	return got
}

func (r *rig) wantStored(t *testing.T, want string) {
	t.Helper()
	if got, _ := r.stored.Get(stateKey); string(got.Body) != want {
		t.Fatalf("the bucket holds %d bytes %.20q, want %d bytes %.20q", len(got.Body), got.Body, len(want), want)
	}
}

// directClient ignores the environment's proxy.
func directClient() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(tr *http.Transport) { tr.Proxy = nil })
}

// configFor has the checksum settings that the SDK's config loader defaults to.
func configFor(endpoint string) aws.Config {
	return aws.Config{
		Region:                     "us-east-1",
		BaseEndpoint:               &endpoint,
		Credentials:                credentials.NewStaticCredentialsProvider("test", "testtest", ""),
		HTTPClient:                 directClient(),
		Retryer:                    func() aws.Retryer { return retry.AddWithMaxAttempts(retry.NewStandard(), attempts) },
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
	}
}

func s3At(config aws.Config) *s3.Client {
	return s3.NewFromConfig(config, func(o *s3.Options) { o.UsePathStyle = true })
}

func bucketAt(config aws.Config, o BucketOptions) storage.Bucket {
	if o.Name == "" {
		o.Name = bucketName
	}
	o.Region = config.Region
	return NewBucket(s3At(config), o)
}

func serve(t *testing.T, h http.Handler) aws.Config {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return configFor(server.URL)
}

// bucketServedBy is for replies that no embedded region gives.
func bucketServedBy(t *testing.T, l Limits, h http.HandlerFunc) storage.Bucket {
	t.Parallel()
	withETag := func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("ETag", `"served"`)
		h(w, req)
	}
	return bucketAt(serve(t, http.HandlerFunc(withETag)), BucketOptions{Limits: l})
}

// bounded turns a call that would hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func bodyOf(s string) [][]byte { return [][]byte{[]byte(s)} }

func mustPut(t *testing.T, b storage.Bucket, key string, put storage.Put) string {
	t.Helper()
	etag, err := b.Put(bounded(t), key, put)
	check(t, err)
	return etag
}

func mustGet(t *testing.T, b storage.Bucket, key string, opts storage.GetOptions) *storage.Object {
	t.Helper()
	obj, err := b.Get(bounded(t), key, opts)
	check(t, err)
	return obj
}

func tryPut(t *testing.T, b storage.Bucket, put storage.Put) error {
	_, err := b.Put(bounded(t), stateKey, put)
	return err
}

func tryGet(t *testing.T, b storage.Bucket) error {
	_, err := b.Get(bounded(t), stateKey, storage.GetOptions{})
	return err
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError demands an error of that kind and no other (nil for a plain
// refusal), which holds the phrases.
func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one of kind %v", kind)
	}
	for _, k := range []error{
		storage.ErrNotFound, storage.ErrDeleted, storage.ErrConflict, storage.ErrUnsupported,
		storage.ErrUnreachable, storage.ErrDenied, storage.ErrTooLarge, patience.ErrPassing, context.Canceled, context.DeadlineExceeded,
	} {
		if got, want := errors.Is(err, k), errors.Is(kind, k); got != want {
			t.Errorf("errors.Is(%q) = %t, want %t: %v", k, got, want, err)
		}
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q: %v", phrase, err)
		}
	}
}

func wantHeaders(t *testing.T, got http.Header, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got.Get(name) != value {
			t.Errorf("header %s is %q, want %q", name, got.Get(name), value)
		}
	}
}
