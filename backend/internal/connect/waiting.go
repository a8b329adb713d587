package connect

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/awsstore"
)

// passing marks a failure to get or check credentials that is worth another try.
type passing struct{ error }

func (p passing) Unwrap() []error { return []error{patience.ErrPassing, p.error} }

func isPassing(err error) bool { return errors.Is(err, patience.ErrPassing) }

// mayPass reports whether a service for credentials was out, or asked to be called later.
func mayPass(err error) bool {
	// STS gives these when it fails to fetch the keys of a token's issuer.
	if code := errorCode(err); code == "IDPCommunicationError" || code == "InvalidIdentityToken" {
		return true
	}
	// The replies of a container's agent have a status, but not the SDK's usual type.
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) {
		switch reply.HTTPStatusCode() {
		case http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway,
			http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
	}
	return throttled(err) || awsstore.Unreachable(err)
}

func throttled(err error) bool {
	_, listed := retry.DefaultThrottleErrorCodes[errorCode(err)]
	return listed
}

func (k *sdk) policy() patience.Policy {
	p := patience.Policy{MaxAttempts: k.cfg.Retryer().MaxAttempts()}
	if len(k.settings.Sites) > 1 {
		p.Failover = k.settings.FailoverTimeout
	}
	return p
}

// rideOut repeats a step of start-up while it fails in a way that may pass.
func (k *sdk) rideOut(ctx context.Context, step func(context.Context) error) error {
	p := k.policy()
	return p.Retry(ctx, patience.Starting, p.FirstLimit(), isPassing, func(limit time.Duration) error {
		return step(patience.WithLimit(ctx, limit))
	})
}

// limit is how long one request for credentials or identity may take. It grows
// with the limit of the try that needs them. A short failover_timeout does not
// shorten it, since all buckets may be waiting for the same credentials.
func (k *sdk) limit(ctx context.Context) time.Duration {
	least := patience.Policy{MaxAttempts: k.policy().MaxAttempts}.FirstLimit()
	ofTry, _ := patience.Limit(ctx)
	return min(max(ofTry, least), k.timeout)
}

// limitCalls is an entry for APIOptions, for the clients that the SDK's chain makes by itself.
func (k *sdk) limitCalls(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("LimitCall",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			ctx, cancel := context.WithTimeout(ctx, k.limit(ctx))
			defer cancel()
			return next.HandleInitialize(ctx, in)
		}), middleware.Before)
}
