package connect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"

	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/awsstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// diagnosis says what is wrong, and what to do about it.
type diagnosis struct{ summary, advice string }

// failure is an error with its diagnosis.
type failure struct {
	diagnosis
	err error
	// opaque hides err from errors.Is and errors.As.
	opaque bool
}

func (f *failure) Error() string { return f.err.Error() }

func (f *failure) Unwrap() error {
	if f.opaque {
		return nil
	}
	return f.err
}

// failed gives err a diagnosis, unless an earlier link of the credential chain,
// which knows the cause better, already has.
func failed(err error, d diagnosis) error {
	if has[*failure](err) {
		return err
	}
	if errors.Is(err, storage.ErrDrill) {
		return &failure{diagnosis: credentialsDrilled, err: err, opaque: true} // waiting would not end it
	}
	// A machine with no metadata service fails to connect to it. That means "no
	// credentials", and is neither a region's outage nor worth waiting for.
	f := &failure{diagnosis: d, err: err, opaque: awsstore.Unreachable(err)}
	if isPassing(err) || mayPass(err) && d.summary != noCredentials {
		return passing{f}
	}
	return f
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// errorCode returns the code with which a service refused, or "".
func errorCode(err error) string {
	if api, found := errors.AsType[smithy.APIError](err); found {
		return api.ErrorCode()
	}
	return ""
}

func expired(err error) bool { return strings.HasPrefix(errorCode(err), "ExpiredToken") }

// diagnostic presents a failure at start-up.
func diagnostic(ctx context.Context, err error) tfdiags.Diagnostic {
	if ctx.Err() != nil {
		return tfdiags.Sourceless(tfdiags.Error, "Interrupted while connecting to AWS", "No state was changed: "+ctx.Err().Error()+".")
	}
	d := invalidConfiguration
	if f, found := errors.AsType[*failure](err); found {
		d = f.diagnosis
	}
	return tfdiags.Sourceless(tfdiags.Error, d.summary, message.Explain(d.advice, errors.New(message.FromSDK(err))))
}

// advising presents a failure in the middle of a run, where only the text of an
// error reaches the user.
type advising struct{ *chain }

// Retrieve implements aws.CredentialsProvider.
func (a advising) Retrieve(ctx context.Context) (aws.Credentials, error) {
	creds, err := a.chain.Retrieve(ctx)
	if f, found := errors.AsType[*failure](err); found {
		err = fmt.Errorf("%s. %s Cause: %w", f.summary, f.advice, err)
	}
	return creds, err
}
