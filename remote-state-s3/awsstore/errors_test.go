package awsstore

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func TestMissingBucketIsNotAMissingState(t *testing.T) {
	b := newRig(t, region.BucketOptions{}).bucket(BucketOptions{Name: "typo"})
	const phrase = `S3 bucket "typo" does not exist`
	wantError(t, tryGet(t, b), nil, phrase, "Unable to access object")
	wantError(t, tryPut(t, b, storage.Put{IfMatch: `"abc"`}), nil, phrase)
	wantError(t, b.Delete(t.Context(), stateKey, ""), nil, phrase)
	_, err := b.List(t.Context(), "env:/")
	wantError(t, err, nil, phrase, `Unable to list objects in S3 bucket "typo" with prefix "env:/"`)
}

func TestForeign404IsNotAMissingState(t *testing.T) {
	wantError(t, tryGet(t, bucketServedBy(t, Limits{}, http.NotFound)), nil, "404")
}

func TestWrongRegion(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	west, err := r.cloud.Start("us-west-2")
	check(t, err)
	west.CreateBucket("far", region.BucketOptions{})
	wantError(t, tryGet(t, r.bucket(BucketOptions{Name: "far"})), nil, `requested bucket from "us-east-1", actual location "us-west-2"`)
}

func TestDenied(t *testing.T) {
	r := newRig(t, region.BucketOptions{DenyMissing: true})
	b := r.bucket(BucketOptions{})
	wantError(t, tryGet(t, b), storage.ErrDenied, "Unable to access object", "without s3:ListBucket")
	_, err := b.List(t.Context(), "")
	wantError(t, err, storage.ErrDenied, "needs s3:ListBucket")
	r.inject("PutItem", 0, region.Action{Fail: region.AccessDenied})
	wantError(t, r.table(Limits{}).Put(t.Context(), "id", nil, nil), storage.ErrDenied, "needs dynamodb:PutItem")
	r.requests(t, "", 3)
}

func TestBadKMSKey(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	b := r.bucket(BucketOptions{Encrypt: true, KMSKeyID: "alias/k"})
	wantError(t, tryPut(t, b, storage.Put{}), nil, "kms_key_id", "KMS.NotFoundException")
	r.region.SetKMSKey("alias/k", true)
	check(t, tryPut(t, b, storage.Put{}))
	r.region.SetKMSKey("alias/k", false)
	wantError(t, tryGet(t, b), nil, "still enabled", "KMS.DisabledException")
}

func TestWrongCustomerKey(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.useTLS()
	keys := noise(64)
	check(t, tryPut(t, r.bucket(BucketOptions{Encrypt: true, CustomerKey: keys[:32]}), storage.Put{Body: bodyOf("x")}))
	wantError(t, tryGet(t, r.bucket(BucketOptions{Encrypt: true, CustomerKey: keys[32:]})), storage.ErrDenied, "sse_customer_key")
	wantError(t, tryGet(t, r.bucket(BucketOptions{})), nil, "sse_customer_key")
}

func TestMissingTable(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	_, err := NewTable(dynamodb.NewFromConfig(r.config), "typo", Limits{}).Get(t.Context(), "id")
	wantError(t, err, storage.ErrNoTable, `"typo"`, `does not exist in region "us-east-1"`, "ResourceNotFoundException")
}

func TestUntrustedCertificateIsNotAnOutage(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.config.BaseEndpoint = aws.String(r.region.TLSURL())
	wantError(t, tryGet(t, r.bucket(BucketOptions{})), nil, "certificate")
}

func TestRequestThatCannotBeSentIsNotAnOutage(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	wrongScheme := configFor(strings.Replace(r.region.URL(), "http", "ftp", 1))
	wantError(t, tryGet(t, bucketAt(wrongScheme, BucketOptions{})), nil, "ftp")
	wantError(t, tryGet(t, bucketAt(configFor("http:///path"), BucketOptions{})), nil)

	r.config.Credentials = credentials.NewStaticCredentialsProvider("test", "testtest", "two\nlines")
	wantError(t, tryGet(t, r.bucket(BucketOptions{})), nil, "X-Amz-Security-Token")
	_, err := r.table(Limits{}).Get(t.Context(), "id")
	wantError(t, err, nil, "X-Amz-Security-Token")
	r.requests(t, "", 0)
}

func TestWordsOfAnErrorDecideNothing(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.config.HTTPClient = smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) {
		return nil, errors.New("connection reset after an invalid header field")
	})
	wantError(t, tryGet(t, r.bucket(BucketOptions{})), storage.ErrUnreachable)
}

func TestStoreTextCarriesNoControlCharacters(t *testing.T) {
	t.Parallel()
	config := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"__type":"Odd","message":"one\u001b[2J\r\n\u009b\u202etwo"}`)
	}))
	_, err := NewTable(dynamodb.NewFromConfig(config), tableName, Limits{}).Get(t.Context(), "id")
	wantError(t, err, nil, "one", "two")
	if strings.ContainsFunc(err.Error(), func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
		t.Errorf("got %q", err)
	}
}
