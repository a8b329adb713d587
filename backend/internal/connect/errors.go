package connect

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/awsstore"
)

// failure is an error that knows how to present itself as a diagnostic.
type failure struct {
	summary, advice string
	err             error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// failed gives err a summary and advice, unless an earlier link of the
// credential chain, which knows the cause better, already has.
func failed(err error, summary, advice string) error {
	if _, found := errors.AsType[*failure](err); found {
		return err
	}
	// A machine with no metadata service fails to connect to it. That means "no
	// credentials", and must not pass for a region's outage.
	if awsstore.Unreachable(err) {
		err = errors.New(err.Error())
	}
	if expired(err) {
		advice = "The credentials have expired. Renew them and run the command again."
	}
	return &failure{summary: summary, advice: advice, err: err}
}

func expired(err error) bool {
	api, found := errors.AsType[smithy.APIError](err)
	return found && strings.HasPrefix(api.ErrorCode(), "ExpiredToken")
}

func diagnostic(ctx context.Context, err error) tfdiags.Diagnostic {
	if ctx.Err() != nil {
		return tfdiags.Sourceless(tfdiags.Error, "Interrupted while connecting to AWS", "No state was changed: "+ctx.Err().Error()+".")
	}
	f, found := errors.AsType[*failure](err)
	if !found {
		f = &failure{summary: "Invalid AWS configuration", advice: "Check the backend's arguments, the AWS_ variables and the shared files."}
	}
	return tfdiags.Sourceless(tfdiags.Error, f.summary, text.Spaced(err.Error())+"\n\n"+f.advice)
}
