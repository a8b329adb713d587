package awsstore

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func (b *bucket) Put(ctx context.Context, key string, put storage.Put) (string, error) {
	body := parts(put.Body)
	sum, err := body.sum(ctx, sha256.New())
	if err != nil {
		return "", err
	}
	in := b.putInput(key, put, sum)

	var etag string
	send := func() error {
		if b.wantsMD5.Load() && in.ContentMD5 == nil {
			md5Sum, err := body.sum(ctx, md5.New())
			if err != nil {
				return err
			}
			in.ContentMD5 = base64Of(md5Sum)
		}
		return b.caller.do(ctx, func(ctx context.Context, a attempt) error {
			// Each attempt has its own reader: the transport may still hold the last one.
			in := in
			in.Body = io.NewSectionReader(body, 0, *in.ContentLength)
			out, err := b.client.PutObject(ctx, &in, b.options(a), withPayloadHash(sum))
			if err == nil {
				etag = aws.ToString(out.ETag)
			}
			return err
		})
	}
	err = b.matching(ctx, key, put.IfMatch, func(ifMatch *string) error {
		in.IfMatch = ifMatch
		err := send()
		// Object Lock demands some checksum, and Content-MD5 is the one that
		// stores without x-amz-checksum know.
		if r := storeReply(err); in.ContentMD5 == nil && r.status == http.StatusBadRequest && r.mentions("content-md5") {
			b.wantsMD5.Store(true)
			err = send()
		}
		return err
	})
	if err != nil {
		return "", b.explain(ctx, err, s3Call{op: opPut, key: key, ifMatch: put.IfMatch != "", ifAbsent: put.IfAbsent})
	}
	// Only a PUT shows this: many stores ignore the condition of a DELETE.
	if strings.HasPrefix(aws.ToString(in.IfMatch), `"`) {
		b.takesQuoted.Store(true)
	}
	return etag, nil
}

// putInput is all of a PUT but its body and If-Match.
func (b *bucket) putInput(key string, put storage.Put, sha256Sum []byte) s3.PutObjectInput {
	in := s3.PutObjectInput{
		Bucket:               &b.opts.Name,
		Key:                  &key,
		ContentLength:        aws.Int64(parts(put.Body).size()),
		ContentType:          aws.String("application/json"),
		ACL:                  types.ObjectCannedACL(b.opts.ACL),
		Metadata:             put.Metadata,
		Tagging:              optional(tagging(put.Tags)),
		SSECustomerAlgorithm: b.customerKey.algorithm,
		SSECustomerKey:       b.customerKey.key,
		SSECustomerKeyMD5:    b.customerKey.md5,
	}
	if put.IfAbsent {
		in.IfNoneMatch = aws.String("*")
	}
	if !b.opts.SkipChecksum {
		in.ChecksumAlgorithm, in.ChecksumSHA256 = types.ChecksumAlgorithmSha256, base64Of(sha256Sum)
	}
	switch {
	case !b.opts.Encrypt || b.customerKey.key != nil:
	case b.opts.KMSKeyID != "":
		in.ServerSideEncryption, in.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, &b.opts.KMSKeyID
	default:
		in.ServerSideEncryption = types.ServerSideEncryptionAes256
	}
	return in
}

// tagging encodes tags as a query string, with %20 for a space because not
// every store reads a plus sign as one.
func tagging(tags map[string]string) string {
	query := url.Values{}
	for name, value := range tags {
		query.Set(name, value)
	}
	return strings.ReplaceAll(query.Encode(), "+", "%20")
}

// withPayloadHash gives the signer the body's SHA-256, which it would otherwise compute again.
func withPayloadHash(sum []byte) func(*s3.Options) {
	set := middleware.InitializeMiddlewareFunc("KnownPayloadHash", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		return next.HandleInitialize(v4.SetPayloadHash(ctx, hex.EncodeToString(sum)), in)
	})
	return s3.WithAPIOptions(func(stack *middleware.Stack) error { return stack.Initialize.Add(set, middleware.After) })
}

func (b *bucket) Delete(ctx context.Context, key, ifMatch string) error {
	err := b.matching(ctx, key, ifMatch, func(ifMatch *string) error {
		return b.caller.do(ctx, func(ctx context.Context, a attempt) error {
			in := s3.DeleteObjectInput{Bucket: &b.opts.Name, Key: &key, IfMatch: ifMatch}
			_, err := b.client.DeleteObject(ctx, &in, b.options(a))
			return err
		})
	})
	if err == nil || ifMatch == "" && noSuchKey(storeReply(err)) {
		return nil
	}
	return b.explain(ctx, err, s3Call{op: opDelete, key: key, ifMatch: ifMatch != ""})
}

// matching calls write with etag in the form that the store wants for If-Match,
// or with nil if etag is empty. Some stores hand out quoted ETags and answer 412
// unless they come back bare.
func (b *bucket) matching(ctx context.Context, key, etag string, write func(ifMatch *string) error) error {
	bare := strings.Trim(etag, `"`)
	if bare == etag || bare == "" {
		return write(optional(etag))
	}
	if b.wantsUnquoted.Load() {
		return write(&bare)
	}
	refused := write(&etag)
	if storeReply(refused).status != http.StatusPreconditionFailed || b.takesQuoted.Load() {
		return refused
	}

	// A real conflict must not be sent again: it would cost a second upload, and
	// a store that ignores a malformed condition would let it through.
	current, err := b.read(ctx, key, storage.GetOptions{FirstBytes: 1})
	if err != nil && (has[*exhaustedError](err) || ctx.Err() != nil) {
		return err
	}
	if err != nil || strings.Trim(current.ETag, `"`) != bare {
		return refused
	}

	err = write(&bare)
	if err == nil {
		b.wantsUnquoted.Store(true)
	} else if storeReply(err).status == http.StatusBadRequest && !stale(err) {
		return refused
	}
	return err
}
