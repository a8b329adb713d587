package awsstore

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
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
	call := s3Call{op: opPut, key: key, ifMatch: put.IfMatch != "", ifAbsent: put.IfAbsent}
	if put.IfMatch == storage.UnknownETag {
		return "", b.explain(ctx, storage.ErrNoETags, call)
	}
	var (
		in   s3.PutObjectInput
		etag string
	)
	err := b.matching(ctx, key, put.IfMatch, func(ifMatch *string) (err error) {
		omit := extras(b.refusedExtras.Load())
		for {
			hadMD5 := b.wantsMD5.Load()
			in = b.putInput(key, put, omit)
			in.IfMatch = ifMatch
			if etag, err = b.putConfirmed(ctx, in, put.Body); err == nil {
				b.refusedExtras.Or(uint32(omit))
				return nil
			}
			r := storeReply(err)
			// Object Lock demands some checksum, and Content-MD5 is the one that
			// stores without x-amz-checksum know.
			if r.status == http.StatusBadRequest && r.mentions("content-md5") && !hadMD5 {
				b.wantsMD5.Store(true)
				continue
			}
			suspects := suspectExtras(r, in) &^ omit
			if suspects == 0 || expired(err) {
				return err
			}
			omit |= suspects
		}
	})
	if err != nil {
		call.missing = b.missingFeature(ctx, storeReply(err), in)
		if call.missing == (diagnosis{}) && has[*partsError](err) && storeReply(err).unsupported() {
			call.missing.advice = "the object did not get through in one request, and the store does not support multipart uploads; " +
				"raise the size limit of the store or its proxy"
		}
		return "", b.explain(ctx, err, call)
	}
	// The store accepted a quoted ETag. Delete does not record this, because
	// many stores ignore the condition of a DELETE.
	if strings.HasPrefix(aws.ToString(in.IfMatch), `"`) {
		b.takesQuoted.Store(true)
	}
	return etag, nil
}

// unconfirmedWrites is how often a write is sent that is accepted and then not found.
const unconfirmedWrites = 2

var errUnconfirmed = errors.New("the write was not confirmed with an ETag, and reading back did not find it; check the endpoint and any proxy")

// putConfirmed stores the object. A reply without an ETag proves nothing, so
// then the ETag comes from a read that finds the same bytes.
func (b *bucket) putConfirmed(ctx context.Context, in s3.PutObjectInput, body parts) (string, error) {
	for range unconfirmedWrites {
		etag, err := b.upload(ctx, in, body)
		if err != nil || etag != "" {
			return strongETag(etag), err
		}
		found, err := b.read(ctx, *in.Key, storage.GetOptions{Limit: body.size()})
		switch {
		case err == nil && body.equal(found.Body):
			return found.ETag, nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case has[*credentialsError](err):
			return "", &exhaustedError{attempts: 1, last: err}
		case err != nil && !has[*tooLargeError](err) && !noSuchKey(storeReply(err)):
			// Keep only the text, or the read's status would be diagnosed as the write's.
			return "", &exhaustedError{attempts: 1, last: errors.New("reading back a write that was not confirmed with an ETag: " + err.Error())}
		}
	}
	return "", &exhaustedError{attempts: unconfirmedWrites, last: errUnconfirmed}
}

// upload sends the body in one request, or in parts if it does not get through whole.
func (b *bucket) upload(ctx context.Context, in s3.PutObjectInput, body parts) (etag string, err error) {
	large := body.size() > pieceSize
	if large && b.writesPieces.Load() {
		return b.putInParts(ctx, in, body)
	}
	sums, err := b.checksums(ctx, in, body)
	if err != nil {
		return "", err
	}
	send := func(ctx context.Context, a attempt) error {
		// Each attempt has its own reader: the transport may still hold the last one.
		in := in
		in.Body, in.ContentLength = io.NewSectionReader(body, 0, body.size()), aws.Int64(body.size())
		in.ChecksumSHA256, in.ContentMD5 = sums.sha256, sums.md5
		out, err := b.client.PutObject(ctx, &in, b.options(a), withPayloadHash(sums.payload))
		if err == nil {
			etag = aws.ToString(out.ETag)
		}
		return err
	}
	if large {
		err = b.caller.doWhole(ctx, uploadCut, send)
	} else {
		err = b.caller.do(ctx, send)
	}
	if errors.Is(err, errUsePieces) {
		return b.putInParts(ctx, in, body)
	}
	return etag, err
}

// checksums protect one request's body.
type checksums struct {
	// payload is the SHA-256 that is signed.
	payload []byte
	// sha256 and md5 are headers, nil if they are not to be sent.
	sha256, md5 *string
}

func (b *bucket) checksums(ctx context.Context, in s3.PutObjectInput, body parts) (sums checksums, err error) {
	if sums.payload, err = body.sum(ctx, sha256.New()); err != nil {
		return sums, err
	}
	if in.ChecksumAlgorithm != "" {
		sums.sha256 = base64Of(sums.payload)
	}
	sha256Refused := sums.sha256 == nil && !b.opts.SkipChecksum
	if sha256Refused || b.wantsMD5.Load() {
		var sum []byte
		sum, err = body.sum(ctx, md5.New())
		sums.md5 = base64Of(sum)
	}
	return sums, err
}

// putInput is all of a PUT but its body, the body's checksums and If-Match.
func (b *bucket) putInput(key string, put storage.Put, omit extras) s3.PutObjectInput {
	put = omit.without(put)
	in := s3.PutObjectInput{
		Bucket:               &b.opts.Name,
		Key:                  &key,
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
	if !b.opts.SkipChecksum && omit&extraChecksum == 0 {
		in.ChecksumAlgorithm = types.ChecksumAlgorithmSha256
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
	call := s3Call{op: opDelete, key: key, ifMatch: ifMatch != ""}
	if ifMatch == storage.UnknownETag {
		return b.explain(ctx, storage.ErrNoETags, call)
	}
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
	return b.explain(ctx, err, call)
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

	// The 412 is either a real conflict or a refusal of the quotes. Try without
	// them only if the object still has this ETag: after a real conflict, a store
	// that ignores a malformed condition would let the second write through.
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
	} else if storeReply(err).status == http.StatusBadRequest && !expired(err) {
		return refused
	}
	return err
}
