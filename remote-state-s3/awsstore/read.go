package awsstore

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// maxObject is the most that one PUT can store. It is the limit of a Get that
// names none, so that a false Content-Length cannot ask for any amount of memory.
const maxObject = min(5<<30, math.MaxInt)

func (b *bucket) Get(ctx context.Context, key string, opts storage.GetOptions) (*storage.Object, error) {
	obj, err := b.read(ctx, key, opts)
	if err != nil {
		return nil, b.explain(ctx, err, s3Call{op: opGet, key: key})
	}
	return obj, nil
}

func (b *bucket) read(ctx context.Context, key string, opts storage.GetOptions) (*storage.Object, error) {
	if opts.Limit <= 0 || opts.Limit > maxObject {
		opts.Limit = maxObject
	}
	in := s3.GetObjectInput{
		Bucket:               &b.opts.Name,
		Key:                  &key,
		VersionId:            optional(opts.VersionID),
		SSECustomerAlgorithm: b.customerKey.algorithm,
		SSECustomerKey:       b.customerKey.key,
		SSECustomerKeyMD5:    b.customerKey.md5,
	}
	if opts.FirstBytes > 0 {
		in.Range = aws.String(fmt.Sprintf("bytes=0-%d", opts.FirstBytes-1))
	}
	obj, err := b.fetch(ctx, in, opts)
	if in.Range != nil && storeReply(err).status == http.StatusRequestedRangeNotSatisfiable {
		// The object is empty. The 416 lacks its ETag, without which the
		// caller's next write would be unconditional.
		in.Range = nil
		return b.fetch(ctx, in, opts)
	}
	return obj, err
}

// fetch reads the body within the attempt, so that a broken one restarts the
// whole read and two versions are never spliced.
func (b *bucket) fetch(ctx context.Context, in s3.GetObjectInput, opts storage.GetOptions) (obj *storage.Object, err error) {
	err = b.caller.do(ctx, func(ctx context.Context, a attempt) error {
		out, err := b.client.GetObject(ctx, &in, b.options(a), func(o *s3.Options) {
			if opts.FirstBytes > 0 { // the stored checksum covers the whole object
				o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
			}
		})
		if err != nil {
			return err
		}
		defer func() { _ = out.Body.Close() }()

		obj = describe(out)
		obj.Body, err = readBody(out.Body, out.ContentLength, opts)
		return err
	})
	return obj, err
}

func describe(out *s3.GetObjectOutput) *storage.Object {
	obj := &storage.Object{
		ETag:        aws.ToString(out.ETag),
		VersionID:   text.Spaced(aws.ToString(out.VersionId)),
		Metadata:    out.Metadata,
		Modified:    aws.ToTime(out.LastModified),
		Replication: text.Spaced(string(out.ReplicationStatus)),
	}
	if now, ok := awsmiddleware.GetServerTime(out.ResultMetadata); ok && !obj.Modified.IsZero() {
		obj.Age = max(now.Sub(obj.Modified), 0)
	}
	return obj
}

// readBody reads a reply whose length is nil if the store gave none.
func readBody(body io.Reader, length *int64, opts storage.GetOptions) ([]byte, error) {
	if opts.FirstBytes > 0 { // the store may have ignored the range
		body = io.LimitReader(body, opts.FirstBytes)
		if length != nil {
			length = aws.Int64(min(*length, opts.FirstBytes))
		}
	}

	var (
		data []byte
		err  error
	)
	switch {
	case length == nil:
		data, err = io.ReadAll(io.LimitReader(body, opts.Limit+1))
		if int64(len(data)) > opts.Limit {
			return nil, &tooLargeError{opts.Limit}
		}
	case *length > opts.Limit:
		return nil, &tooLargeError{opts.Limit}
	default:
		data = make([]byte, *length)
		if _, err = io.ReadFull(body, data); err == nil {
			// ReadFull drops an error that comes with the last bytes, as the
			// SDK's verdict on the checksum does.
			_, err = io.Copy(io.Discard, body)
		}
	}
	if err != nil {
		return nil, &brokenBodyError{err}
	}
	return data, nil
}

type tooLargeError struct{ limit int64 }

func (e *tooLargeError) Error() string { return fmt.Sprintf("the limit is %d bytes", e.limit) }

// brokenBodyError is a download that was cut short or failed its checksum.
type brokenBodyError struct{ err error }

func (e *brokenBodyError) Error() string { return "reading the reply: " + e.err.Error() }
func (e *brokenBodyError) Unwrap() error { return e.err }
