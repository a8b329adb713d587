package awsstore

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

var (
	// quick is for calls that must run into the limit.
	quick = Limits{Failover: 200 * time.Millisecond}
	// patient is for calls that must end for another reason: it outlasts bounded.
	patient = Limits{Failover: time.Minute}
)

func TestOutagesAreUnreachable(t *testing.T) {
	for name, tc := range map[string]struct {
		outage region.Outage
		limits Limits
		phrase string
	}{
		"refused":                {region.Refuse, Limits{}, "attempt 4"},
		"refused, with replicas": {region.Refuse, patient, "attempt 4"},
		"503":                    {region.Unavailable, Limits{}, "attempt 4"},
		"503, with replicas":     {region.Unavailable, patient, "attempt 4"},
		"silence, with replicas": {region.Silent, quick, "attempt 1: no progress for 200ms"},
		"DNS, with replicas":     {region.Up, patient, "no such host"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, region.BucketOptions{})
			check(t, r.region.SetOutage(tc.outage))
			if tc.outage == region.Up {
				r.config.BaseEndpoint = aws.String(region.UnresolvableURL)
			}
			b := r.bucket(BucketOptions{Limits: tc.limits})
			wantError(t, tryGet(t, b), storage.ErrUnreachable, tc.phrase, bucketName)
			wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("x")}), storage.ErrUnreachable, tc.phrase)
			_, err := r.table(tc.limits).Get(bounded(t), "id")
			wantError(t, err, storage.ErrUnreachable, tc.phrase, tableName)
		})
	}
}

func TestAttemptsAreTheClients(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.inject("GetObject", 0, region.Action{Fail: region.InternalError})
	wantError(t, tryGet(t, r.bucket(BucketOptions{})), storage.ErrUnreachable, "InternalError")
	r.requests(t, "", attempts)
}

func TestWithoutReplicasAStalledAttemptIsRetried(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.config.RetryMaxAttempts = 1000 // on a busy machine a healthy attempt can stall too
	b := r.bucket(BucketOptions{})
	b.(*bucket).caller.stall = 500 * time.Millisecond
	r.inject("PutObject", 2, region.Action{Hang: true})
	mustPut(t, b, stateKey, storage.Put{Body: bodyOf("x")})
	r.wantStored(t, "x")
}

func TestFailoverSpansRetries(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	// Each attempt fits the limit and no two do, so the third is never reached.
	r.inject("PutObject", 2, region.Action{Delay: 300 * time.Millisecond, Fail: region.InternalError})
	b := r.bucket(BucketOptions{Limits: Limits{Failover: 500 * time.Millisecond}})
	wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("x")}), storage.ErrUnreachable)
}

func TestPromptFailuresUseAtMostHalfOfFailover(t *testing.T) {
	const failover = 3 * time.Second
	c := caller{maxAttempts: 1000, failover: failover}
	var (
		tries  tally
		waited time.Duration
	)
	for {
		delay, again := c.backoff(&tries, io.ErrUnexpectedEOF)
		if !again {
			break
		}
		waited += delay
	}
	if waited > failover/2 || tries.outages < 5 {
		t.Errorf("waited %s over %d attempts", waited, tries.outages)
	}
}

func TestStalledTransfers(t *testing.T) {
	done := t.Context().Done()
	b := bucketServedBy(t, quick, func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			w.Header().Set("Content-Length", "10")
			_, _ = io.WriteString(w, "half ")
			flush(w)
		}
		<-done
	})
	wantError(t, tryGet(t, b), storage.ErrUnreachable, "no progress")
	wantError(t, tryPut(t, b, storage.Put{Body: [][]byte{make([]byte, 16<<20)}}), storage.ErrUnreachable, "no progress")
}

// The slow transfers take several times the limit, in steps well within it.
const (
	slowSteps = 100
	slowStep  = 30 * time.Millisecond
)

var slowLimits = Limits{Failover: time.Second}

// This one needs a real socket, whose buffers could hide the progress, and so real time.
func TestSlowUploadThatMovesIsFine(t *testing.T) {
	const piece = 32 << 10
	b := bucketServedBy(t, slowLimits, func(w http.ResponseWriter, req *http.Request) {
		pace := time.Tick(slowStep)
		for range slowSteps {
			<-pace
			if _, err := io.CopyN(io.Discard, req.Body, piece); err != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
		}
	})
	checkUnlessPaused(t, func() error { return tryPut(t, b, storage.Put{Body: [][]byte{make([]byte, slowSteps*piece)}}) })
}

// checkUnlessPaused demands that a slow transfer succeeds, if the machine lets it run.
func checkUnlessPaused(t *testing.T, transfer func() error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- transfer() }()
	var longestPause time.Duration
	for len(result) == 0 {
		began := time.Now()
		time.Sleep(slowStep)
		longestPause = max(longestPause, time.Since(began))
	}
	err := <-result
	if err != nil && longestPause > slowLimits.Failover/4 {
		t.Skipf("the machine itself paused for %s: %v", longestPause, err)
	}
	check(t, err)
}

// inMemory answers requests without a socket, so that a test can run in synctest's time.
type inMemory func(*http.Request) io.Reader

func (serve inMemory) Do(req *http.Request) (*http.Response, error) {
	body := serve(req)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Etag": {`"served"`}}, Body: io.NopCloser(body)}, req.Context().Err()
}

func (serve inMemory) bucket() storage.Bucket {
	config := configFor("http://127.0.0.1")
	config.HTTPClient = serve
	return bucketAt(config, BucketOptions{Limits: slowLimits})
}

// trickle is an endless reply that sends a byte at each step, until its request ends.
type trickle struct{ req *http.Request }

func (r trickle) Read(p []byte) (int, error) {
	time.Sleep(slowStep)
	return copy(p, "x"), r.req.Context().Err()
}

func TestSlowDownloadThatMovesIsFine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := inMemory(func(req *http.Request) io.Reader { return io.LimitReader(trickle{req}, slowSteps) }).bucket()
		if got := mustGet(t, b, stateKey, storage.GetOptions{}); len(got.Body) != slowSteps {
			t.Errorf("got %d bytes", len(got.Body))
		}
	})
}

func TestServerGetsTimeToStoreALargeBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := inMemory(func(req *http.Request) io.Reader {
			_, _ = io.Copy(io.Discard, req.Body)
			time.Sleep(slowLimits.Failover + drainTime + 500*time.Millisecond)
			return http.NoBody
		}).bucket()
		check(t, tryPut(t, b, storage.Put{Body: [][]byte{make([]byte, storedPerSecond)}}))
	})
}

func TestThrottlingIsWaitedOut(t *testing.T) {
	r := newRig(t, region.BucketOptions{}, region.OneWriteASecond)
	r.config.RetryMaxAttempts = 1
	b := r.bucket(BucketOptions{Limits: patient})
	mustPut(t, b, stateKey, storage.Put{Body: bodyOf("2"), IfMatch: mustPut(t, b, stateKey, storage.Put{Body: bodyOf("1")})})
	r.wantStored(t, "2")

	r.inject("PutItem", 2, region.Action{Fail: region.ReplicatedWriteConflict})
	r.inject("GetItem", 1, region.Action{Fail: region.Error{Status: 400, Code: "ProvisionedThroughputExceededException"}})
	table := r.table(Limits{})
	check(t, table.Put(t.Context(), "id", nil, nil))
	r.requests(t, "PutItem", 3)
	_, err := table.Get(t.Context(), "id")
	check(t, err)
	if body := string(r.requests(t, "GetItem", 2)[1].Body); !strings.Contains(body, `"ConsistentRead":true`) {
		t.Errorf("the read is not consistent: %s", body)
	}
}

func TestCancellationEndsAnyWait(t *testing.T) {
	for name, action := range map[string]region.Action{"for a reply": {Hang: true}, "between attempts": {Fail: region.SlowDown}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, region.BucketOptions{})
			r.config.RetryMaxAttempts = 1000
			fault := r.inject("GetObject", 0, action)
			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error, 1)
			go func() {
				_, err := r.bucket(BucketOptions{Limits: patient}).Get(ctx, stateKey, storage.GetOptions{})
				result <- err
			}()
			check(t, fault.WaitHits(bounded(t), 1))
			cancel()
			select {
			case err := <-result:
				wantError(t, err, context.Canceled)
			case <-bounded(t).Done():
				t.Fatal("the call went on")
			}
		})
	}
}

func TestCallersDeadlineIsNotAnOutage(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	check(t, r.region.SetOutage(region.Silent))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, r.table(patient).Delete(ctx, "id", nil), context.DeadlineExceeded)
}

func TestExpiredCredentialsAreReloaded(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	var current atomic.Value
	current.Store("first")
	r.config.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: current.Load().(string), SecretAccessKey: "testtest"}, nil
	}))
	b, table := r.bucket(BucketOptions{Limits: patient}), r.table(patient)
	check(t, tryPut(t, b, storage.Put{Body: bodyOf("1")}))

	r.cloud.ExpireKey("first")
	current.Store("second")
	check(t, tryPut(t, b, storage.Put{Body: bodyOf("2")}))
	r.cloud.ExpireKey("second")
	current.Store("third")
	check(t, table.Put(t.Context(), "id", nil, nil))

	r.cloud.ExpireKey("third")
	r.cloud.ResetRequests()
	wantError(t, tryGet(t, b), nil, "ExpiredToken", "renew")
	r.requests(t, "", 1+maxRefreshes)
}

func TestSkewedClockIsCorrected(t *testing.T) {
	storeTime := time.Now().Add(time.Hour)
	b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Date", storeTime.UTC().Format(http.TimeFormat))
		if signed, _ := time.Parse("20060102T150405Z", req.Header.Get("X-Amz-Date")); storeTime.Sub(signed).Abs() > 15*time.Minute {
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, "<Error><Code>RequestTimeTooSkewed</Code></Error>")
		}
	})
	check(t, tryGet(t, b))
}

func TestFailuresOfSTS(t *testing.T) {
	for name, tc := range map[string]struct {
		action region.Action
		limits Limits
		kind   error
	}{
		"500":    {region.Action{Fail: region.InternalError}, patient, patience.ErrPassing},
		"reset":  {region.Action{Drop: true}, patient, patience.ErrPassing},
		"denied": {region.Action{Fail: region.AccessDenied}, patient, nil},
		"404":    {region.Action{Fail: region.Error{Status: 404, Code: "NoSuchKey"}}, patient, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, region.BucketOptions{})
			r.inject("AssumeRole|GetCallerIdentity", 0, tc.action)
			client := sts.NewFromConfig(r.config, func(o *sts.Options) { o.Retryer = aws.NopRetryer{} })
			r.config.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, "arn:aws:iam::123456789012:role/ci"))
			wantError(t, tryGet(t, r.bucket(BucketOptions{Limits: tc.limits})), tc.kind, "getting AWS credentials")

			ctx, cancel := context.WithTimeout(t.Context(), tc.limits.Failover)
			defer cancel()
			_, err := client.GetCallerIdentity(ctx, nil)
			if got := Unreachable(err); got != (tc.kind != nil) {
				t.Errorf("Unreachable(%v) = %t", err, got)
			}
		})
	}
}
