//go:build interop

package servers

import (
	"io"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestSeaweedFSKeepsItsDataThroughAKill(t *testing.T) {
	ctx := t.Context()
	s, err := StartSeaweedFS(ctx, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Kill)
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &s.URL, UsePathStyle: true, HTTPClient: direct, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	object := &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key")}
	if _, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: object.Bucket}); err != nil {
		t.Fatal(err)
	}
	if _, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: object.Bucket, Key: object.Key, Body: strings.NewReader("kept")}); err != nil {
		t.Fatal(err)
	}

	s.Kill()
	if _, err := client.GetObject(ctx, object); err == nil {
		t.Fatal("a killed server answered")
	}

	if err := s.Restart(ctx); err != nil {
		t.Fatal(err)
	}
	out, err := client.GetObject(ctx, object)
	if err != nil {
		t.Fatal(err)
	}
	if body, err := io.ReadAll(out.Body); err != nil || string(body) != "kept" {
		t.Errorf("read %q, %v after the restart; want \"kept\"", body, err)
	}
}
