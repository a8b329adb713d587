package awsstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/internal/signing"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// diagnosis is what a failure means.
type diagnosis struct {
	// kind is one of package storage's errors, patience.ErrPassing, or nil for a plain refusal.
	kind error
	// advice says what is wrong and what to do. If empty, kind says it all.
	advice string
}

// storeError is a failed call, as callers and users see it.
type storeError struct {
	// action is what could not be done, and to what.
	action string
	diagnosis
	cause error
}

func (e *storeError) Error() string {
	msg := e.action + ": "
	if e.advice != "" {
		msg += e.advice + ": "
	} else if e.kind != nil {
		msg += e.kind.Error() + ": "
	}
	return text.Spaced(msg) + message.FromSDK(e.cause)
}

// Reason is the cause alone, for a message that names the bucket or table itself.
func (e *storeError) Reason() string {
	if errno, ok := errors.AsType[syscall.Errno](e.cause); ok && errors.Is(e.kind, storage.ErrUnreachable) {
		return errno.Error()
	}
	if exhausted, ok := errors.AsType[*exhaustedError](e.cause); ok {
		return message.FromSDK(exhausted.last)
	}
	return message.FromSDK(e.cause)
}

func (e *storeError) Unwrap() []error {
	if e.kind == nil {
		return []error{e.cause}
	}
	return []error{e.kind, e.cause}
}

// explain turns an error from caller.do into a storeError. It leaves the
// failures that are particular to a service to diagnose.
func explain(ctx context.Context, err error, action string, diagnose func(reply) diagnosis) error {
	if errors.Is(err, ctx.Err()) {
		return ctx.Err()
	}
	var d diagnosis
	switch r := storeReply(err); {
	case has[*exhaustedError](err) && has[*credentialsError](err):
		d = diagnosis{patience.ErrPassing, "no AWS credentials could be had for now"}
	case has[*exhaustedError](err):
		d.kind = storage.ErrUnreachable
	case has[*tooLargeError](err):
		d.kind = storage.ErrTooLarge
	case expired(err):
		d.advice = "the AWS credentials have expired or are not valid, and reloading them did not help; renew them and run the command again"
	case signing.Skewed(err):
		d.advice = "this machine's clock is too far from the store's; set it right"
	case r.is("SignatureDoesNotMatch", "InvalidSignatureException"):
		d.advice = "the store refused the request's signature; check the secret key and the region"
	case r.tooLarge():
		d.advice = "the store, or a proxy before it, refused the request for its size; raise that limit to more than 5 MiB"
	default:
		d = diagnose(r)
	}
	return &storeError{action: action, diagnosis: d, cause: err}
}

// operation is a kind of S3 request.
type operation struct {
	// action is a format for the key and the bucket.
	action     string
	permission string
}

// Scripts match the stock backend's "Unable to access object" and "Unable to
// list objects in S3 bucket".
var (
	opGet      = operation{"Unable to access object %q in S3 bucket %q", "s3:GetObject"}
	opPut      = operation{"Unable to write object %q in S3 bucket %q", "s3:PutObject"}
	opDelete   = operation{"Unable to delete object %q in S3 bucket %q", "s3:DeleteObject"}
	opList     = operation{"Unable to list objects in S3 bucket %[2]q with prefix %[1]q", "s3:ListBucket"}
	opVersions = operation{"Unable to list the versions of %q in S3 bucket %q", "s3:ListBucketVersions"}
)

// s3Call describes the request that failed. The meaning of a status depends on it.
type s3Call struct {
	op       operation
	key      string
	ifMatch  bool
	ifAbsent bool
	// missing is set if the store is known to lack a feature that the request asks for.
	missing diagnosis
}

func (b *bucket) explain(ctx context.Context, err error, call s3Call) error {
	action := fmt.Sprintf(call.op.action, call.key, b.opts.Name)
	return explain(ctx, err, action, func(r reply) diagnosis { return b.diagnose(r, call) })
}

func (b *bucket) diagnose(r reply, call s3Call) diagnosis {
	conditional := call.ifMatch || call.ifAbsent
	location := r.header.Get("X-Amz-Bucket-Region")
	redirected := r.status == http.StatusMovedPermanently || r.is("AuthorizationHeaderMalformed", "IllegalLocationConstraintException")

	switch {
	case call.missing != diagnosis{}:
		return call.missing
	case r.is("NoSuchBucket"):
		return diagnosis{advice: fmt.Sprintf("S3 bucket %q does not exist; create it or correct the bucket's name", b.opts.Name)}
	case redirected && location != "" && location != b.opts.Region:
		return diagnosis{advice: fmt.Sprintf("requested bucket from %q, actual location %q; correct the bucket's region", b.opts.Region, location)}
	case redirected:
		return diagnosis{advice: fmt.Sprintf("the bucket does not seem to be in region %q; check its region and endpoint", b.opts.Region)}

	case conditional && (r.status == http.StatusPreconditionFailed || r.status == http.StatusConflict),
		call.ifMatch && noSuchKey(r):
		return diagnosis{kind: storage.ErrConflict}
	case call.op == opGet && r.notImplemented() && b.customerKey.key != nil && !r.mentions("checksum"):
		return featureEncryption.diagnosis
	case call.op == opGet && r.notImplemented() && !b.opts.SkipChecksum:
		return diagnosis{advice: checksumAdvice}
	case r.notImplemented(),
		conditional && refusesCondition(r),
		call.op == opDelete && call.ifMatch && r.status == http.StatusBadRequest,
		call.op == opVersions && r.status == http.StatusMethodNotAllowed:
		return diagnosis{kind: storage.ErrUnsupported}

	case call.op == opGet && r.header.Get("X-Amz-Delete-Marker") == "true" &&
		(r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed):
		return diagnosis{kind: storage.ErrDeleted}
	case call.op == opGet && noSuchKey(r):
		return diagnosis{kind: storage.ErrNotFound}

	case r.is("InvalidObjectState"):
		return diagnosis{storage.ErrArchived, "it is archived; bring it back with aws s3api restore-object"}
	case strings.HasPrefix(r.code, "KMS."):
		return diagnosis{advice: "the KMS key cannot be used; check that kms_key_id names an enabled key in the bucket's own region, " +
			"and that the key which encrypted the object is still enabled"}
	case r.status == http.StatusForbidden:
		return diagnosis{storage.ErrDenied, "access denied; " + b.deniedAdvice(r, call)}
	case r.mentions("server side encryption", "encryption parameters", "customer key", "customer provided key", "secret key was invalid"):
		return diagnosis{advice: customerKeyAdvice}
	case r.status == http.StatusBadRequest && !b.opts.SkipChecksum && r.mentions("checksum"):
		return diagnosis{advice: checksumAdvice}
	}
	return diagnosis{}
}

const checksumAdvice = "the store refused a request that uses checksums; if it does not support them, set skip_s3_checksum = true"

const customerKeyAdvice = "sse_customer_key must be the key that the object was written with, or unset if it was written with none, " +
	"and takes effect only with encrypt = true"

func (b *bucket) deniedAdvice(r reply, call s3Call) string {
	if r.mentions("kms:") {
		return "the KMS key must allow kms:GenerateDataKey and kms:Decrypt"
	}
	advice := "the request needs " + call.op.permission
	if call.ifMatch {
		advice += " and s3:GetObject"
	}
	if call.op == opGet {
		advice += ", and without s3:ListBucket a key that does not exist also gives 403"
		if b.customerKey.key != nil {
			advice += "; " + customerKeyAdvice
		}
	}
	return advice
}

// noSuchKey accepts a bare 404 only from an S3 service: one from a proxy or a
// mistyped endpoint must not pass for "no state".
func noSuchKey(r reply) bool {
	return r.is("NoSuchKey", "NoSuchVersion") || r.is("NotFound") && r.header.Get("X-Amz-Request-Id") != ""
}

// refusesCondition reports whether the store says that conditions are what it lacks.
func refusesCondition(r reply) bool {
	return r.unsupported() && r.mentions("if-match", "if-none-match", "conditional")
}

func (t *table) explain(ctx context.Context, err error, api, id string) error {
	action := fmt.Sprintf("Unable to access item %q in DynamoDB table %q", id, t.name)
	return explain(ctx, err, action, func(r reply) diagnosis {
		switch {
		case r.is("ConditionalCheckFailedException"):
			return diagnosis{kind: storage.ErrConflict}
		case r.notImplemented(), r.is("ValidationException") && r.mentions("conditionexpression", "condition expression"):
			return diagnosis{kind: storage.ErrUnsupported}
		case r.is("ResourceNotFoundException"):
			return diagnosis{storage.ErrNoTable, fmt.Sprintf("the table does not exist in region %q; create it with the string partition key %s, or correct dynamodb_table",
				t.region, storage.KeyAttribute)}
		case r.is("AccessDeniedException") || r.status == http.StatusForbidden:
			return diagnosis{storage.ErrDenied, "access denied; the request needs dynamodb:" + api}
		case r.is("ValidationException") && r.mentions("schema", "missing the key", "mismatch for key"):
			return diagnosis{storage.ErrNoTable, fmt.Sprintf("the table must have the string partition key %s and no sort key", storage.KeyAttribute)}
		}
		return diagnosis{}
	})
}
