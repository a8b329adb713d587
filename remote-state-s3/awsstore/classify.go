package awsstore

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/internal/sendcheck"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Unreachable reports whether an error from any AWS SDK client is an outage (no
// DNS answer, a refused or broken connection, a timeout, a server error) rather
// than a refusal. A bad certificate, a cancelled context and a bucket's or
// table's failure to get credentials are not outages.
func Unreachable(err error) bool {
	return unanswered(err) && !has[*credentialsError](err)
}

// mayPass reports whether another attempt could succeed.
func mayPass(err error) bool {
	return unanswered(err) || throttled(err) || errors.Is(err, patience.ErrPassing)
}

// connectionFailed reports whether a request timed out or its connection broke.
func connectionFailed(err error) bool {
	return Unreachable(err) && replyIn(err).status < http.StatusMultipleChoices
}

// unanswered reports whether the service that was asked, be it the store or one
// for credentials, gave no answer or a server error.
func unanswered(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return false
	}
	if errors.Is(err, storage.ErrUnreachable) {
		return true
	}
	if r := replyIn(err); r.status >= http.StatusMultipleChoices {
		if r.notImplemented() {
			return false
		}
		return r.status >= http.StatusInternalServerError || r.status == http.StatusRequestTimeout ||
			r.is("RequestTimeout", "RequestTimeoutException", "IncompleteBody")
	}
	if misconfigured(err) {
		return false
	}
	var timeout interface{ Timeout() bool }
	return has[*smithyhttp.RequestSendError](err) || has[*brokenBodyError](err) ||
		has[*net.OpError](err) || has[*net.DNSError](err) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.As(err, &timeout) && timeout.Timeout()
}

// misconfigured reports whether a request failed because of the client's
// settings: its endpoint, its proxy or the certificates that it trusts.
func misconfigured(err error) bool {
	return sendcheck.Misconfigured(err) || errors.Is(err, http.ErrSchemeMismatch) ||
		has[*tls.CertificateVerificationError](err) || has[tls.RecordHeaderError](err)
}

// throttled reports whether the service asked for the request to be made later.
func throttled(err error) bool {
	r := replyIn(err)
	_, listed := retry.DefaultThrottleErrorCodes[r.code]
	return listed || r.status == http.StatusTooManyRequests ||
		r.is("ReplicatedWriteConflictException", "TransactionConflictException", "OperationAborted", "KMS.ThrottlingException")
}

// expired reports whether the store refused credentials that may have been replaced since.
func expired(err error) bool {
	return storeReply(err).is("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired",
		"InvalidToken", "InvalidAccessKeyId", "InvalidClientTokenId", "UnrecognizedClientException")
}

// reply is what a service answered. It is zero if there was no answer.
type reply struct {
	status        int
	header        http.Header
	code, message string
}

func replyIn(err error) reply {
	var r reply
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		r.status, r.header = e.Response.StatusCode, e.Response.Header
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		r.code, r.message = e.ErrorCode(), e.ErrorMessage()
	}
	return r
}

// storeReply is the reply of S3 or DynamoDB in err. It ignores a reply from a
// credential service, whose 403 or 404 says nothing about an object.
func storeReply(err error) reply {
	if has[*credentialsError](err) {
		return reply{}
	}
	return replyIn(err)
}

func (r reply) is(codes ...string) bool { return slices.Contains(codes, r.code) }

func (r reply) notImplemented() bool {
	return r.status == http.StatusNotImplemented || r.is("NotImplemented")
}

// unsupported reports whether the store says that it lacks a feature: with a
// 501, or with a 400 whose code or message says so.
func (r reply) unsupported() bool {
	return r.notImplemented() || r.status == http.StatusBadRequest &&
		(containsAny(r.code, "Unsupported", "NotSupported") ||
			r.mentions("unsupported", "not support", "not implement", "unimplemented", "not allowed"))
}

// mentions reports whether the message holds one of the lower-case phrases.
func (r reply) mentions(phrases ...string) bool {
	return containsAny(strings.ToLower(r.message), phrases...)
}

func containsAny(s string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(s, p) })
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
