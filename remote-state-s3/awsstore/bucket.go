package awsstore

import (
	"crypto/md5"
	"encoding/base64"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/internal/sendcheck"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// BucketOptions name a bucket and say how its objects are written.
type BucketOptions struct {
	// Name is a bucket's name or an access point's ARN.
	Name string
	// Region is the configured region, for error messages.
	Region string
	// ACL is the canned ACL of every object, if not empty.
	ACL string
	// Encrypt asks for server-side encryption: with KMSKeyID or CustomerKey if
	// one is set, else with S3's own keys. Without it both are ignored, as in
	// the stock backend.
	Encrypt  bool
	KMSKeyID string
	// CustomerKey is the raw SSE-C key, not its base64 form.
	CustomerKey []byte
	// SkipChecksum sends and requests no x-amz-checksum on any request.
	SkipChecksum bool
	Limits       Limits
}

type bucket struct {
	client      *s3.Client
	opts        BucketOptions
	caller      *caller
	customerKey customerKey

	// What earlier replies have shown about the store, so that later requests
	// need not find it out again.
	takesQuoted   atomic.Bool   // If-Match works with a quoted ETag
	wantsUnquoted atomic.Bool   // If-Match works only with the quotes removed
	wantsMD5      atomic.Bool   // a write needs Content-MD5
	writesPieces  atomic.Bool   // a large object needs a multipart upload
	readsPieces   atomic.Bool   // a large object must be read in ranges
	refusedExtras atomic.Uint32 // the extras that writes must leave out
}

// customerKey holds the SSE-C headers, all nil if there is no key.
type customerKey struct{ algorithm, key, md5 *string }

// NewBucket returns the bucket o.Name, reached through client. The client's
// retryer sets only the number of attempts.
func NewBucket(client *s3.Client, o BucketOptions) storage.Bucket {
	c := client.Options()
	b := &bucket{client: client, opts: o, caller: newCaller(c.HTTPClient, c.Credentials, c.Retryer, o.Limits)}
	if o.Encrypt && o.KMSKeyID == "" && len(o.CustomerKey) > 0 {
		sum := md5.Sum(o.CustomerKey)
		b.customerKey = customerKey{aws.String("AES256"), base64Of(o.CustomerKey), base64Of(sum[:])}
	}
	return b
}

func (b *bucket) Name() string { return b.opts.Name }

// options sets up the client for one attempt.
func (b *bucket) options(a attempt) func(*s3.Options) {
	return func(o *s3.Options) {
		o.HTTPClient, o.Credentials, o.Retryer = a.http, a.credentials, a.retryer
		o.APIOptions = append(o.APIOptions, b.caller.signing, sendcheck.Headers)
		o.ContinueHeaderThresholdBytes = -1
		// Put sets its own checksum. The SDK's would bring aws-chunked framing.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.DisableLogOutputChecksumValidationSkipped = true
		if b.opts.SkipChecksum {
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	}
}

func base64Of(b []byte) *string { return aws.String(base64.StdEncoding.EncodeToString(b)) }

// optional gives nil for "", which leaves a parameter out of the request.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
