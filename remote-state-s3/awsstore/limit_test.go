package awsstore

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func TestTheCallsLimitWins(t *testing.T) {
	const limit = 7 * time.Second
	for _, limits := range []Limits{{}, quick, patient} {
		synctest.Test(t, func(t *testing.T) {
			config := configFor("http://127.0.0.1")
			config.HTTPClient = inMemory(func(req *http.Request) io.Reader {
				<-req.Context().Done()
				return http.NoBody
			})
			began := time.Now()
			_, err := bucketAt(config, BucketOptions{Limits: limits}).Get(patience.WithLimit(t.Context(), limit), stateKey, storage.GetOptions{})
			wantError(t, err, storage.ErrUnreachable, "no progress for 7s")
			if took := time.Since(began); took != limit {
				t.Errorf("with %+v the call took %s", limits, took)
			}
		})
	}
}

func TestCredentialsHaveTheirOwnLimit(t *testing.T) {
	for name, tc := range map[string]struct {
		takes     time.Duration
		err, kind error
	}{
		"slow":      {takes: 40 * time.Second},
		"silent":    {takes: time.Hour, kind: patience.ErrPassing},
		"throttled": {err: &smithy.GenericAPIError{Code: "Throttling"}, kind: patience.ErrPassing},
		"passing":   {err: patience.ErrPassing, kind: patience.ErrPassing},
		"refused":   {err: errors.New("no")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := configFor("http://127.0.0.1")
				config.HTTPClient = inMemory(func(*http.Request) io.Reader { return http.NoBody })
				config.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
					select {
					case <-time.After(tc.takes):
						return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "testtest"}, tc.err
					case <-ctx.Done():
						return aws.Credentials{}, ctx.Err()
					}
				})
				_, err := bucketAt(config, BucketOptions{}).Put(patience.WithLimit(t.Context(), time.Second), stateKey, storage.Put{Body: bodyOf("x")})
				if tc.err == nil && tc.kind == nil {
					check(t, err)
					return
				}
				wantError(t, err, tc.kind, "getting AWS credentials")
				if Unreachable(err) {
					t.Errorf("taken for an outage: %v", err)
				}
			})
		})
	}
}

// A NAT gateway that forgets its connections leaves all of them open and dead.
func TestDeadConnectionsAreNotUsedAgain(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const pooled = 3
			type bornKey struct{}
			var (
				forgotten atomic.Bool
				arrived   sync.WaitGroup
			)
			arrived.Add(pooled)
			done := t.Context().Done()
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				switch {
				case !forgotten.Load():
					arrived.Done()
					arrived.Wait()
				case req.Context().Value(bornKey{}) == false:
					<-done
				}
				w.Header().Set("ETag", `"served"`)
			}))
			server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
				return context.WithValue(ctx, bornKey{}, forgotten.Load())
			}
			server.EnableHTTP2 = http2
			server.StartTLS()
			t.Cleanup(server.Close)
			config := configFor(server.URL)
			config.HTTPClient = server.Client()
			b := bucketAt(config, BucketOptions{Limits: patient})

			var calls sync.WaitGroup
			for range pooled {
				calls.Go(func() { _ = tryGet(t, b) })
			}
			calls.Wait()
			forgotten.Store(true)
			_, err := b.Put(patience.WithLimit(t.Context(), time.Second), stateKey, storage.Put{Body: bodyOf("x")})
			wantError(t, err, storage.ErrUnreachable, "no progress")
			check(t, tryPut(t, b, storage.Put{Body: bodyOf("x")}))
		})
	}
}
