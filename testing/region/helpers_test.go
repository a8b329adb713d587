package region_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// world is a cloud of three regions, with the versioned bucket "b" in the first.
type world struct {
	*region.Cloud
	t                  *testing.T
	ctx                context.Context
	client             *http.Client
	east, west, europe *region.Region
	bucket             *region.Bucket
}

func newWorld(t *testing.T) *world {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	w := &world{Cloud: region.New(), t: t, ctx: ctx, client: &http.Client{Transport: &http.Transport{}}}
	t.Cleanup(w.Close)
	start := func(name string) *region.Region {
		r, err := w.Start(name)
		check(t, err)
		return r
	}
	w.east, w.west, w.europe = start("us-east-1"), start("us-west-2"), start("eu-west-1")
	w.bucket = w.east.CreateBucket("b", region.BucketOptions{Versioned: true})
	return w
}

// answer is a reply read to its end, or the error that broke it off.
type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

// send makes one unsigned request to the first region. Headers are name and value in turn.
func (w *world) send(ctx context.Context, method, path, body string, headers ...string) answer {
	req, err := http.NewRequestWithContext(ctx, method, w.east.URL()+path, strings.NewReader(body))
	if err != nil {
		return answer{err: err}
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return answer{err: err}
	}
	data, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(data), errors.Join(err, resp.Body.Close())}
}

func (w *world) start(ctx context.Context, method, path, body string, headers ...string) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- w.send(ctx, method, path, body, headers...) }()
	return done
}

func (w *world) expect(status int, method, path, body string, headers ...string) answer {
	w.t.Helper()
	a := w.send(w.ctx, method, path, body, headers...)
	if a.err != nil || a.status != status {
		w.t.Fatalf("%s %s %v: status %d, error %v, body %s; want status %d", method, path, headers, a.status, a.err, a.body, status)
	}
	return a
}

func (w *world) waitDone(m region.Match) region.Request {
	w.t.Helper()
	r, err := w.WaitRequest(w.ctx, m)
	check(w.t, err)
	return r
}

// config is for SDK clients of r that make one attempt.
func (w *world) config(r *region.Region, accessKey string) aws.Config {
	return aws.Config{
		Region:       r.Name(),
		BaseEndpoint: new(r.URL()),
		HTTPClient:   w.client,
		Retryer:      func() aws.Retryer { return aws.NopRetryer{} },
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: "secret"}, nil
		}),
	}
}

func content(b *region.Bucket, key string) string {
	if o, ok := b.Get(key); ok {
		return string(o.Body)
	}
	return "absent"
}

// code returns the AWS error code, or "" for success.
func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
