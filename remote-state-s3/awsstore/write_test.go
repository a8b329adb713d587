package awsstore

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func overBothSchemes(t *testing.T, options region.BucketOptions, quirks []region.Quirk, test func(*testing.T, *rig)) {
	t.Parallel()
	t.Run("http", func(t *testing.T) { test(t, newRig(t, options, quirks...)) })
	t.Run("https", func(t *testing.T) {
		r := newRig(t, options, quirks...)
		r.useTLS()
		test(t, r)
	})
}

func TestPutIsOnePlainRequest(t *testing.T) {
	overBothSchemes(t, region.BucketOptions{ObjectLock: true}, nil, func(t *testing.T, r *rig) {
		data := noise(6 << 20) // past the SDK's thresholds for Expect and for multipart
		tags := map[string]string{"team name": "a+b =c", "größe": ""}
		mustPut(t, r.bucket(BucketOptions{ACL: "bucket-owner-full-control"}), stateKey,
			storage.Put{Body: [][]byte{data[:7], nil, data[7:]}, Tags: tags})

		sum := sha256.Sum256(data)
		wantHeaders(t, r.requests(t, "", 1)[0].Header, map[string]string{
			"Content-Type":                 "application/json",
			"X-Amz-Acl":                    "bucket-owner-full-control",
			"X-Amz-Sdk-Checksum-Algorithm": "SHA256",
			"X-Amz-Checksum-Sha256":        *base64Of(sum[:]),
			"X-Amz-Content-Sha256":         hex.EncodeToString(sum[:]),
			"Content-Encoding":             "",
			"X-Amz-Trailer":                "",
			"Expect":                       "",
		})
		r.wantStored(t, string(data))
		stored, _ := r.stored.Get(stateKey)
		if diff := cmp.Diff(tags, stored.Tags); diff != "" {
			t.Error(diff)
		}
	})
}

func TestSkipChecksumSendsNoneOnAnyRequest(t *testing.T) {
	overBothSchemes(t, region.BucketOptions{}, []region.Quirk{region.RejectChecksums}, func(t *testing.T, r *rig) {
		wantError(t, tryGet(t, r.bucket(BucketOptions{})), nil, "skip_s3_checksum")
		r.cloud.ResetRequests()

		b := r.bucket(BucketOptions{SkipChecksum: true})
		mustPut(t, b, stateKey, storage.Put{Body: bodyOf("x")})
		check(t, tryGet(t, b))
		_, err := b.List(t.Context(), "")
		check(t, err)
		_, err = b.Versions(t.Context(), stateKey)
		check(t, err)
		check(t, b.Delete(t.Context(), stateKey, ""))

		for _, req := range r.requests(t, "", 5) {
			for name, values := range req.Header {
				if line := strings.ToLower(name + ": " + values[0]); containsAny(line, "checksum", "trailer", "chunked", "streaming", "content-md5") {
					t.Errorf("%s carries %s", req.Op, line)
				}
			}
		}
	})
}

func TestSkipChecksumFallsBackToMD5ForObjectLock(t *testing.T) {
	r := newRig(t, region.BucketOptions{ObjectLock: true})
	b := r.bucket(BucketOptions{SkipChecksum: true})
	mustPut(t, b, stateKey, storage.Put{Body: bodyOf("1")})
	mustPut(t, b, stateKey, storage.Put{Body: bodyOf("2")})
	r.requests(t, "", 3)
	r.wantStored(t, "2")
}

func TestEncryptionHeaders(t *testing.T) {
	const (
		sse       = "X-Amz-Server-Side-Encryption"
		kms       = sse + "-Aws-Kms-Key-Id"
		algorithm = sse + "-Customer-Algorithm"
	)
	key := noise(32)
	keySum := md5.Sum(key)
	customer := map[string]string{sse: "", algorithm: "AES256", sse + "-Customer-Key": *base64Of(key), sse + "-Customer-Key-Md5": *base64Of(keySum[:])}
	none := map[string]string{sse: "", kms: "", algorithm: ""}

	for name, tc := range map[string]struct {
		options  BucketOptions
		put, get map[string]string
	}{
		"S3's keys":                    {BucketOptions{Encrypt: true}, map[string]string{sse: "AES256", kms: ""}, none},
		"KMS":                          {BucketOptions{Encrypt: true, KMSKeyID: "alias/k"}, map[string]string{sse: "aws:kms", kms: "alias/k"}, none},
		"customer key":                 {BucketOptions{Encrypt: true, CustomerKey: key}, customer, customer},
		"KMS without encrypt":          {BucketOptions{KMSKeyID: "alias/k"}, none, none},
		"customer key without encrypt": {BucketOptions{CustomerKey: key}, none, none},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, region.BucketOptions{})
			r.useTLS()
			r.region.SetKMSKey("alias/k", true)
			b := r.bucket(tc.options)
			mustPut(t, b, stateKey, storage.Put{Body: bodyOf("secret")})
			mustGet(t, b, stateKey, storage.GetOptions{})
			mustGet(t, b, stateKey, storage.GetOptions{FirstBytes: 2})

			wantHeaders(t, r.requests(t, "PutObject", 1)[0].Header, tc.put)
			for _, get := range r.requests(t, "GetObject", 2) {
				wantHeaders(t, get.Header, tc.get)
			}
		})
	}
}

func TestPutSendsTheWholeBodyAgain(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.inject("PutObject", 1, region.Action{CutUpload: true})
	r.inject("PutObject", 1, region.Action{Fail: region.SlowDown})
	data := noise(20 << 20)
	mustPut(t, r.bucket(BucketOptions{}), stateKey, storage.Put{Body: [][]byte{data[:100], data[100:]}, IfAbsent: true})
	r.requests(t, "", 3)
	r.wantStored(t, string(data))
}

func TestPartsReadAsTheirConcatenation(t *testing.T) {
	p := parts{nil, []byte("ab"), {}, []byte("c"), []byte("defgh"), nil}
	check(t, iotest.TestReader(io.NewSectionReader(p, 0, p.size()), bytes.Join(p, nil)))
}

func TestRefusedConditionsAreNotRetried(t *testing.T) {
	for name, tc := range map[string]struct {
		reply region.Error
		kind  error
	}{
		"409":                {region.Conflict, storage.ErrConflict},
		"501":                {region.Error{Status: 501, Code: "NotImplemented", Message: "no"}, storage.ErrUnsupported},
		"400 for the header": {region.Error{Status: 400, Code: "InvalidArgument", Message: "Unsupported header 'If-None-Match'"}, storage.ErrUnsupported},
		"400 for another":    {region.Error{Status: 400, Code: "InvalidArgument", Message: "Unsupported header 'x-amz-acl'"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, region.BucketOptions{})
			r.inject("PutObject", 0, region.Action{Fail: tc.reply})
			b := r.bucket(BucketOptions{SkipChecksum: true})
			wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("x"), IfAbsent: true}), tc.kind, tc.reply.Code)
			r.requests(t, "", 1)
		})
	}
}

func TestUnquotedETagsAreLearnedOnce(t *testing.T) {
	r := newRig(t, region.BucketOptions{}, region.UnquotedETags)
	b := r.bucket(BucketOptions{})
	first := r.stored.Put(stateKey, []byte("1"), nil).ETag
	second := mustPut(t, b, stateKey, storage.Put{Body: bodyOf("2"), IfMatch: first})

	r.cloud.ResetRequests()
	third := mustPut(t, b, stateKey, storage.Put{Body: bodyOf("3"), IfMatch: second})
	wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("4"), IfMatch: second}), storage.ErrConflict)
	r.wantStored(t, "3")
	check(t, b.Delete(t.Context(), stateKey, third))
	r.requests(t, "", 3)
}

func TestIgnoredDeleteConditionTeachesNothingAboutQuotes(t *testing.T) {
	r := newRig(t, region.BucketOptions{}, region.UnquotedETags, region.IgnoreDeleteConditions)
	b := r.bucket(BucketOptions{})
	check(t, b.Delete(t.Context(), "lock", r.stored.Put("lock", []byte("1"), nil).ETag))
	mustPut(t, b, stateKey, storage.Put{Body: bodyOf("2"), IfMatch: r.stored.Put(stateKey, []byte("1"), nil).ETag})
	r.wantStored(t, "2")
}

func TestQuotedETagsCostNothingExtra(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	b := r.bucket(BucketOptions{})
	first := r.stored.Put(stateKey, []byte("1"), nil).ETag
	mustPut(t, b, stateKey, storage.Put{Body: bodyOf("2"), IfMatch: first})
	wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("3"), IfMatch: first}), storage.ErrConflict)
	for _, req := range r.requests(t, "", 2) {
		wantHeaders(t, req.Header, map[string]string{"If-Match": first})
	}
}

func TestRealConflictIsNotSentUnquoted(t *testing.T) {
	var overwritten atomic.Bool
	b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.Method == http.MethodGet:
			w.Header().Set("ETag", `"successor"`)
		case strings.HasPrefix(req.Header.Get("If-Match"), `"`):
			w.WriteHeader(http.StatusPreconditionFailed)
		default: // this store ignores a condition that it cannot parse
			overwritten.Store(true)
		}
	})
	err := tryPut(t, b, storage.Put{Body: bodyOf("x"), IfMatch: `"mine"`})
	if overwritten.Load() {
		t.Fatal("the successor's object was overwritten")
	}
	wantError(t, err, storage.ErrConflict)
}
