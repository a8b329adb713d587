package conformance

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// testS3 runs the S3 probes on a new unversioned bucket and a new versioned one.
func testS3(t *testing.T, s store) {
	client := s3.NewFromConfig(s.config(t), func(o *s3.Options) { o.UsePathStyle = true })
	everywhere := slices.Concat(conditionProbes, objectProbes)
	all := slices.Concat(everywhere, versionProbes)
	checkDepartures(t, s, all)
	for bucket, probes := range map[string][]probe[object]{"unversioned": everywhere, "versioned": all} {
		_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket})
		require(t, err)
		if bucket == "versioned" {
			_, err := client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
				Bucket:                  &bucket,
				VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
			})
			require(t, err)
		}
		run(t, s, bucket, probes, func(t *testing.T, id string) object { return object{t, client, s.racers, bucket, id} })
	}
}

// object is a key that no other probe touches, and nor any key that begins with it.
type object struct {
	t           *testing.T
	client      *s3.Client
	racers      int
	bucket, key string
}

func (o object) sibling(suffix string) object {
	o.key += suffix
	return o
}

type putOption func(*s3.PutObjectInput)

func ifMatch(etag string) putOption { return func(in *s3.PutObjectInput) { in.IfMatch = &etag } }
func ifNoneMatch(etag string) putOption {
	return func(in *s3.PutObjectInput) { in.IfNoneMatch = &etag }
}

func (o object) put(body string, options ...putOption) (*s3.PutObjectOutput, error) {
	in := &s3.PutObjectInput{Bucket: &o.bucket, Key: &o.key, Body: strings.NewReader(body)}
	for _, option := range options {
		option(in)
	}
	return o.client.PutObject(o.t.Context(), in)
}

// seed stores body and returns its ETag.
func (o object) seed(body string, options ...putOption) string {
	o.t.Helper()
	out, err := o.put(body, options...)
	require(o.t, err)
	return aws.ToString(out.ETag)
}

// seedDeleted stores an object, deletes it and returns the ETag that it had.
func (o object) seedDeleted() string {
	o.t.Helper()
	etag := o.seed("old")
	require(o.t, o.remove(nil))
	return etag
}

func (o object) remove(ifMatch *string) error {
	_, err := o.client.DeleteObject(o.t.Context(), &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key, IfMatch: ifMatch})
	return err
}

func (o object) get(in s3.GetObjectInput) (*s3.GetObjectOutput, string, error) {
	in.Bucket, in.Key = &o.bucket, &o.key
	out, err := o.client.GetObject(o.t.Context(), &in)
	if err != nil {
		return nil, "", err
	}
	body, err := io.ReadAll(out.Body)
	return out, string(body), errors.Join(err, out.Body.Close())
}

// read returns the body, or the refusal.
func (o object) read(in s3.GetObjectInput) string {
	_, body, err := o.get(in)
	if err != nil {
		return outcome(err)
	}
	return body
}

func (o object) stored() string {
	if body := o.read(s3.GetObjectInput{}); body != "404 NoSuchKey" {
		return body
	}
	return "absent"
}

// tryPut reports the outcome of writing "new", and what is stored after it.
func (o object) tryPut(options ...putOption) string {
	_, err := o.put("new", options...)
	return report(outcome(err), o.stored())
}

func (o object) tryDelete(ifMatch string) string {
	return report(outcome(o.remove(&ifMatch)), o.stored())
}
