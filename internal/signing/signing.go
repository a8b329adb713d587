// Package signing keeps the AWS SDK's signatures valid behind a tunnel that
// rewrites headers, and on a machine whose clock is wrong.
package signing

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// NewOption returns an entry for the APIOptions of any service's client. The
// requests that share it share what is learned of the service's clock. Where a
// request has several, the last one counts.
func NewOption() func(*middleware.Stack) error {
	offset := new(atomic.Int64)
	return func(stack *middleware.Stack) error {
		return errors.Join(unsignAcceptEncoding(stack), correctClock(stack, offset))
	}
}

// unsignAcceptEncoding moves the step that sets the header to after the signer.
// The clients of STS and IAM have no such step.
func unsignAcceptEncoding(stack *middleware.Stack) error {
	step, ok := stack.Finalize.Get("DisableAcceptEncodingGzip")
	if !ok {
		return nil
	}
	if _, err := stack.Finalize.Remove(step.ID()); err != nil {
		return err
	}
	return stack.Finalize.Add(step, middleware.After)
}

// correctClock gives the SDK's retry step a place to keep the offset that it
// takes from each reply's date. Only S3's client has one of its own.
func correctClock(stack *middleware.Stack, offset *atomic.Int64) error {
	step, _ := stack.Finalize.Get("Retry")
	attempts, ok := step.(*retry.Attempt)
	if !ok {
		return nil
	}
	attempts.ClientSkew = offset
	if _, added := stack.Finalize.Get(signAgainID); added {
		return nil
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc(signAgainID, signAgain), attempts.ID(), middleware.Before)
}

const signAgainID = "SignAgainByTheServicesClock"

// signAgain repeats a request whose time was refused, however few attempts are allowed.
func signAgain(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleFinalize(ctx, in)
	request, ok := in.Request.(*smithyhttp.Request)
	if !ok || !Skewed(err) || request.RewindStream() != nil {
		return out, metadata, err
	}
	return next.HandleFinalize(ctx, in)
}

// Skewed reports whether a service refused the time at which a request was signed.
func Skewed(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return false
	}
	switch refusal.ErrorCode() {
	case "RequestTimeTooSkewed", "RequestExpired", "RequestInTheFuture":
		return true
	case "InvalidSignatureException", "SignatureDoesNotMatch":
		message := strings.ToLower(refusal.ErrorMessage())
		return strings.Contains(message, "signature expired") || strings.Contains(message, "signature not yet current")
	}
	return false
}
