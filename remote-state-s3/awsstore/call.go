// Package awsstore implements storage.Bucket and storage.Table on the AWS SDK.
//
// It makes one SDK call per attempt and retries by itself, because the SDK's
// retries cannot bound a request by lack of progress, restart a read whose body
// broke, or reload credentials that the store says have expired.
package awsstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/internal/signing"
)

// Limits bound how long a call waits for its region. A store that retries by
// itself gives each call a limit, which takes their place.
type Limits struct {
	// Failover is how long a region may make no progress, retries included,
	// before it counts as unreachable. It is 0 without replicas: there is then
	// nowhere else to go, so every attempt gets a generous limit of its own.
	Failover time.Duration
}

const (
	// attemptStall is how long one attempt may make no progress without replicas.
	attemptStall = 30 * time.Second
	// credentialsLimit is as long as the SDK lets a credential_process run.
	credentialsLimit = time.Minute

	outageBackoff      = 40 * time.Millisecond
	maxOutageBackoff   = 5 * time.Second
	throttleBackoff    = 200 * time.Millisecond
	maxThrottleBackoff = time.Second

	// minThrottledAttempts is how often a throttled call is tried, even if the
	// client allows fewer attempts. Some stores take one write a second for each
	// key, and this is enough for a few writers to take turns.
	minThrottledAttempts = 10
	// maxRefreshes is how often a call is signed anew after its credentials were refused.
	maxRefreshes = 2
)

// caller runs the calls of one SDK client.
type caller struct {
	http        aws.HTTPClient
	credentials aws.CredentialsProvider // nil for anonymous requests
	retryer     aws.Retryer
	signing     func(*middleware.Stack) error
	maxAttempts int
	// closeIdle drops the client's idle connections, if the client can.
	closeIdle func()
	// failover is how long all attempts together may make no progress, or 0 if
	// each has its own deadline.
	failover time.Duration
	// stall is how long one attempt may make no progress.
	stall time.Duration
}

func newCaller(http aws.HTTPClient, credentials aws.CredentialsProvider, retryer aws.Retryer, l Limits) *caller {
	c := &caller{
		http:        vettedClient{http},
		signing:     signing.NewOption(),
		credentials: credentials,
		retryer:     aws.NopRetryer{},
		maxAttempts: retryer.MaxAttempts(),
		closeIdle:   func() {},
		stall:       attemptStall,
	}
	if pool, ok := http.(interface{ CloseIdleConnections() }); ok {
		c.closeIdle = pool.CloseIdleConnections
	}
	if r, ok := retryer.(aws.RetryerV2); ok {
		c.retryer = singleAttempt{r}
	}
	if c.maxAttempts < 1 {
		c.maxAttempts = retry.DefaultMaxAttempts
	}
	if l.Failover > 0 {
		c.failover, c.stall = l.Failover, l.Failover
	}
	return c
}

// within returns the caller for a call under ctx, which may carry its own limit.
func (c *caller) within(ctx context.Context) *caller {
	limit, ok := patience.Limit(ctx)
	if !ok || limit <= 0 {
		return c
	}
	limited := *c
	limited.failover, limited.stall = limit, limit
	return &limited
}

// singleAttempt turns a retryer's retries off and keeps its pacing, which is
// what retry_mode = "adaptive" asks for.
type singleAttempt struct{ aws.RetryerV2 }

func (singleAttempt) IsErrorRetryable(error) bool { return false }

// attempt holds the client options that one attempt must use.
type attempt struct {
	http        aws.HTTPClient
	credentials aws.CredentialsProvider
	retryer     aws.Retryer
}

// request makes one attempt, and has read all of the reply when it returns.
type request func(context.Context, attempt) error

// do repeats send until it succeeds, is refused, or the limits are spent, which
// gives an *exhaustedError. If ctx ends first, the error is ctx.Err().
func (c *caller) do(ctx context.Context, send request) error {
	c = c.within(ctx)
	var (
		tries    tally
		deadline time.Time
	)
	for n := 1; ; n++ {
		if n == 1 || c.failover == 0 {
			deadline = time.Now().Add(c.stall)
		}
		var err error
		if deadline, err = c.try(ctx, deadline, send); err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}

		if expired(err) {
			if tries.refreshes++; tries.refreshes > maxRefreshes {
				return err
			}
			if cache, ok := c.credentials.(interface{ Invalidate() }); ok {
				cache.Invalidate()
			}
			deadline = time.Now().Add(c.stall) // the region did answer
			continue
		}
		if !mayPass(err) {
			return err
		}

		delay, ok := c.backoff(&tries, err)
		if !ok || c.failover > 0 && delay >= time.Until(deadline) {
			return &exhaustedError{attempts: n, last: err}
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// try makes one attempt, and cancels it at deadline. Bytes sent or received
// postpone the deadline, and so does the time that credentials take to arrive.
// try returns the new deadline, for the next attempt.
func (c *caller) try(ctx context.Context, deadline time.Time, send request) (time.Time, error) {
	began := time.Now()
	credentials, err := c.fetchCredentials(ctx)
	if err != nil {
		return deadline, err
	}
	deadline = deadline.Add(time.Since(began))

	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	dog := startWatchdog(deadline, c.stall, cancel)
	err = send(watched, attempt{http: watchedClient{c.http, dog}, credentials: credentials, retryer: c.retryer})
	deadline = dog.stop()
	if err == nil || ctx.Err() != nil {
		return deadline, err
	}
	if watched.Err() != nil {
		err = stallError{c.stall}
		dog.hangUp()
	}
	if connectionFailed(err) {
		// Whatever killed this connection may have killed the idle ones too.
		c.closeIdle()
	}
	return deadline, err
}

// fetchCredentials gets the credentials before the SDK asks for them, so that a
// failure has a type of its own. From inside the SDK, an error reply of STS
// would look like the store's, and with SigV4A only its text would be left.
func (c *caller) fetchCredentials(ctx context.Context) (aws.CredentialsProvider, error) {
	if c.credentials == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, credentialsLimit)
	defer cancel()
	creds, err := c.credentials.Retrieve(ctx)
	if err != nil {
		if ctx.Err() != nil {
			err = stallError{credentialsLimit}
		}
		return nil, &credentialsError{err}
	}
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return creds, nil }), nil
}

// tally counts the failed attempts of one call, by their cause.
type tally struct {
	outages, throttles, refreshes int
	// outageWait is the time spent in backoff after outages.
	outageWait time.Duration
}

// backoff records a failure and returns the pause before the next attempt, or
// false if there is to be none.
func (c *caller) backoff(t *tally, err error) (time.Duration, bool) {
	if throttled(err) && !unanswered(err) {
		t.throttles++
		delay := jitter(throttleBackoff, t.throttles, maxThrottleBackoff)
		return delay, t.throttles < max(c.maxAttempts, minThrottledAttempts)
	}

	t.outages++
	base, ceiling := outageBackoff, maxOutageBackoff
	if throttled(err) {
		base = throttleBackoff
	}
	if c.failover > 0 {
		ceiling = min(ceiling, c.failover/8)
	}
	delay := jitter(base, t.outages, ceiling)
	t.outageWait += delay
	// A region that fails promptly is given up well before one that is silent.
	return delay, t.outages < c.maxAttempts && (c.failover == 0 || t.outageWait <= c.failover/2)
}

// jitter picks a pause in the upper half of base, doubled for each failure after the first.
func jitter(base time.Duration, failures int, ceiling time.Duration) time.Duration {
	d := min(base<<min(failures-1, 16), ceiling)
	return d/2 + rand.N(d/2+1)
}

// exhaustedError is the last failure of a call that retrying did not cure.
type exhaustedError struct {
	attempts int
	last     error
}

func (e *exhaustedError) Error() string {
	return fmt.Sprintf("gave up after attempt %d: %v", e.attempts, e.last)
}

func (e *exhaustedError) Unwrap() error { return e.last }

// credentialsError is a failure to get credentials: the store was not asked.
type credentialsError struct{ err error }

func (e *credentialsError) Error() string { return "getting AWS credentials: " + e.err.Error() }
func (e *credentialsError) Unwrap() error { return e.err }
