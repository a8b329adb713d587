package awsstore

import (
	"context"
	"io"
	"log"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/internal/background"
)

const (
	parallelParts = 4
	// abortTimeout bounds the clean-up of an upload, which outlives an interrupt.
	abortTimeout = 2 * time.Second
)

// putInParts stores what in describes with a multipart upload. Only its
// completion changes the object, and that request carries the condition.
func (b *bucket) putInParts(ctx context.Context, in s3.PutObjectInput, body parts) (etag string, err error) {
	id, err := b.createUpload(ctx, in)
	if err != nil {
		return "", &partsError{err}
	}
	defer func() {
		if etag == "" {
			b.abortUpload(ctx, in, id)
		}
	}()
	done, err := b.uploadParts(ctx, in, id, body)
	if err != nil {
		return "", &partsError{err}
	}
	b.writesPieces.Store(true)
	return b.completeUpload(ctx, in, id, done)
}

// partsError is a failure of a multipart upload before any condition was sent.
type partsError struct{ err error }

func (e *partsError) Error() string { return "sending it in parts: " + e.err.Error() }
func (e *partsError) Unwrap() error { return e.err }

func (b *bucket) createUpload(ctx context.Context, in s3.PutObjectInput) (id *string, err error) {
	create := s3.CreateMultipartUploadInput{
		Bucket:               in.Bucket,
		Key:                  in.Key,
		ContentType:          in.ContentType,
		ACL:                  in.ACL,
		Metadata:             in.Metadata,
		Tagging:              in.Tagging,
		ChecksumAlgorithm:    in.ChecksumAlgorithm,
		ServerSideEncryption: in.ServerSideEncryption,
		SSEKMSKeyId:          in.SSEKMSKeyId,
		SSECustomerAlgorithm: in.SSECustomerAlgorithm,
		SSECustomerKey:       in.SSECustomerKey,
		SSECustomerKeyMD5:    in.SSECustomerKeyMD5,
	}
	err = b.caller.do(ctx, func(ctx context.Context, a attempt) error {
		out, err := b.client.CreateMultipartUpload(ctx, &create, b.options(a))
		if err == nil {
			id = out.UploadId
		}
		return err
	})
	return id, err
}

func (b *bucket) uploadParts(ctx context.Context, in s3.PutObjectInput, id *string, body parts) ([]types.CompletedPart, error) {
	done := make([]types.CompletedPart, (body.size()+pieceSize-1)/pieceSize)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for i := range done {
		background.In(group, func() (err error) {
			done[i], err = b.uploadPart(ctx, in, id, int32(i+1), body.section(int64(i)*pieceSize, pieceSize))
			return err
		})
	}
	return done, group.Wait()
}

func (b *bucket) uploadPart(ctx context.Context, in s3.PutObjectInput, id *string, number int32, body parts) (types.CompletedPart, error) {
	sums, err := b.checksums(ctx, in, body)
	if err != nil {
		return types.CompletedPart{}, err
	}
	done := types.CompletedPart{PartNumber: &number, ChecksumSHA256: sums.sha256}
	err = b.caller.do(ctx, func(ctx context.Context, a attempt) error {
		out, err := b.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket:               in.Bucket,
			Key:                  in.Key,
			UploadId:             id,
			PartNumber:           &number,
			Body:                 io.NewSectionReader(body, 0, body.size()),
			ContentLength:        aws.Int64(body.size()),
			ChecksumAlgorithm:    in.ChecksumAlgorithm,
			ChecksumSHA256:       sums.sha256,
			ContentMD5:           sums.md5,
			SSECustomerAlgorithm: in.SSECustomerAlgorithm,
			SSECustomerKey:       in.SSECustomerKey,
			SSECustomerKeyMD5:    in.SSECustomerKeyMD5,
		}, b.options(a), withPayloadHash(sums.payload))
		if err == nil {
			done.ETag = out.ETag
		}
		return err
	})
	return done, err
}

// completeUpload joins the parts into the object. If it cannot tell whether that
// happened, it returns no ETag and no error, and the caller reads the object back.
func (b *bucket) completeUpload(ctx context.Context, in s3.PutObjectInput, id *string, done []types.CompletedPart) (etag string, err error) {
	complete := s3.CompleteMultipartUploadInput{
		Bucket:               in.Bucket,
		Key:                  in.Key,
		UploadId:             id,
		MultipartUpload:      &types.CompletedMultipartUpload{Parts: done},
		IfMatch:              in.IfMatch,
		IfNoneMatch:          in.IfNoneMatch,
		SSECustomerAlgorithm: in.SSECustomerAlgorithm,
		SSECustomerKey:       in.SSECustomerKey,
		SSECustomerKeyMD5:    in.SSECustomerKeyMD5,
	}
	err = b.caller.do(ctx, func(ctx context.Context, a attempt) error {
		out, err := b.client.CompleteMultipartUpload(ctx, &complete, b.options(a))
		if err == nil {
			etag = aws.ToString(out.ETag)
		}
		return err
	})
	if storeReply(err).is("NoSuchUpload") {
		// An attempt whose reply was lost may have completed it.
		return "", nil
	}
	return etag, err
}

// abortUpload frees the parts of a failed upload, which are billed until then.
func (b *bucket) abortUpload(ctx context.Context, in s3.PutObjectInput, id *string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	err := b.caller.do(ctx, func(ctx context.Context, a attempt) error {
		_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: in.Bucket, Key: in.Key, UploadId: id}, b.options(a))
		return err
	})
	if err != nil {
		log.Printf("[WARN] backend-s3: a failed upload of %q to bucket %q was not aborted: %q", *in.Key, b.opts.Name, err)
	}
}
