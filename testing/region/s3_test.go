package region_test

import (
	"crypto/md5"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func TestQuirks(t *testing.T) {
	const etag = `"9dd4e461268c8034f5c8564e155c67a6"` // of "x"
	for _, tc := range []struct {
		quirk                region.Quirk
		method, key          string
		header, value        string
		onAWS, onLesserStore int
	}{
		{region.IgnoreConditions, "PUT", "k", "If-None-Match", "*", 412, 200},
		{region.RejectConditions, "PUT", "k", "If-Match", etag, 200, 501},
		{region.MissingIs412, "PUT", "missing", "If-Match", etag, 404, 412},
		{region.UnquotedETags, "PUT", "k", "If-Match", etag, 200, 412},
		{region.UnquotedETags, "PUT", "k", "If-Match", strings.Trim(etag, `"`), 200, 200},
		{region.RejectChecksums, "GET", "k", "X-Amz-Checksum-Mode", "ENABLED", 200, 400},
		{region.IgnoreDeleteConditions, "DELETE", "k", "If-Match", `"other"`, 412, 204},
		{region.IgnoreDeleteConditions, "PUT", "k", "If-Match", `"other"`, 412, 412},
	} {
		t.Run(string(tc.quirk), func(t *testing.T) {
			w := newWorld(t)
			w.bucket.Put("k", []byte("x"), nil)
			w.expect(tc.onAWS, tc.method, "/b/"+tc.key, "x", tc.header, tc.value)
			check(t, w.east.SetQuirks(tc.quirk))
			w.expect(tc.onLesserStore, tc.method, "/b/"+tc.key, "x", tc.header, tc.value)
		})
	}
}

func TestRacyStoreLetsTwoWritersWin(t *testing.T) {
	w := newWorld(t)
	check(t, w.bucket.SetQuirks(region.RacyConditions))
	overtake := func(region.Request) { w.bucket.Put("k", []byte("first"), nil) }
	w.Inject(region.Rule{Times: 1, Action: region.Action{Before: overtake}})
	w.expect(200, "PUT", "/b/k", "second", "If-None-Match", "*")
	w.expect(412, "PUT", "/b/k", "third", "If-None-Match", "*")
}

func TestRateLimitFollowsTheRegionsClock(t *testing.T) {
	w := newWorld(t)
	check(t, w.bucket.SetQuirks(region.OneWriteASecond))
	w.expect(200, "PUT", "/b/k", "x")
	w.east.SetClockOffset(-time.Hour) // however slowly the test runs, no second has passed
	w.expect(429, "PUT", "/b/k", "x")
	w.expect(200, "PUT", "/b/other", "x")
	w.east.SetClockOffset(time.Hour)
	date, err := http.ParseTime(w.expect(200, "PUT", "/b/k", "x").header.Get("Date"))
	check(t, err)
	equal(t, "Date is ahead", time.Until(date) > 30*time.Minute, true)
}

func TestBucketOptions(t *testing.T) {
	w := newWorld(t)
	w.east.CreateBucket("fresh", region.BucketOptions{FreshETags: true})
	w.east.CreateBucket("hidden", region.BucketOptions{DenyMissing: true})
	w.east.CreateBucket("locked", region.BucketOptions{ObjectLock: true})
	w.west.CreateBucket("far", region.BucketOptions{})

	etag := func(path string) string { return w.expect(200, "PUT", path, "x").header.Get("Etag") }
	first, second := etag("/fresh/k"), etag("/fresh/k")
	equal(t, "ETag repeats", first == second, false)
	w.expect(403, "GET", "/hidden/k", "")
	w.expect(403, "GET", "/hidden?list-type=2", "")
	w.expect(400, "PUT", "/locked/k", "x")
	w.expect(200, "PUT", "/locked/k", "x", "Content-MD5", md5Base64("x"))
	equal(t, "actual region", w.expect(301, "GET", "/far/k", "").header.Get("X-Amz-Bucket-Region"), "us-west-2")
	w.expect(301, "GET", "/b/k", "", "Authorization", "AWS4-HMAC-SHA256 Credential=key/20260101/us-west-2/s3/aws4_request")
}

func md5Base64(s string) string {
	sum := md5.Sum([]byte(s))
	return base64.StdEncoding.EncodeToString(sum[:])
}

func TestEncryption(t *testing.T) {
	const sse = "X-Amz-Server-Side-Encryption"
	w := newWorld(t)
	kms := []string{sse, "aws:kms", sse + "-Aws-Kms-Key-Id", "key"}
	equal(t, "unknown key", strings.Contains(w.expect(400, "PUT", "/b/k", "x", kms...).body, "KMS.NotFoundException"), true)
	w.east.SetKMSKey("key", true)
	w.expect(200, "PUT", "/b/k", "x", kms...)
	w.expect(200, "GET", "/b/k", "")
	w.east.SetKMSKey("key", false)
	equal(t, "disabled key", strings.Contains(w.expect(400, "GET", "/b/k", "").body, "KMS.DisabledException"), true)

	customer := func(letter string) []string {
		key := strings.Repeat(letter, 32)
		return []string{
			sse + "-Customer-Algorithm", "AES256",
			sse + "-Customer-Key", base64.StdEncoding.EncodeToString([]byte(key)),
			sse + "-Customer-Key-Md5", md5Base64(key),
		}
	}
	w.expect(400, "GET", "/b/k", "", customer("a")...)
	w.expect(200, "PUT", "/b/k", "x", customer("a")...)
	w.expect(400, "GET", "/b/k", "")
	w.expect(403, "GET", "/b/k", "", customer("b")...)
	w.expect(200, "GET", "/b/k", "", customer("a")...)
}

func TestChunkedBodies(t *testing.T) {
	const crc = "x-amz-checksum-crc32:NhCmhg==\r\n\r\n" // of "hello"
	w := newWorld(t)
	for body, status := range map[string]int{
		"2\r\nhe\r\n3;chunk-signature=0\r\nllo\r\n0\r\n" + crc: 200,
		"5\r\njello\r\n0\r\n" + crc:                            400,
		"5\r\nhello\r\n0\r\n\r\n":                              400,
		"ff\r\nhello\r\n":                                      400,
	} {
		w.expect(status, "PUT", "/b/k", body, "Content-Encoding", "aws-chunked", "X-Amz-Trailer", "x-amz-checksum-crc32")
	}
	equal(t, "stored", content(w.bucket, "k"), "hello")
}

func TestConditionalCompleteConflictsWithAnEarlierWrite(t *testing.T) {
	w := newWorld(t)
	etag := w.bucket.Put("k", []byte("old"), nil).ETag
	_, id, _ := strings.Cut(w.expect(200, "POST", "/b/k?uploads", "").body, "<UploadId>")
	id, _, _ = strings.Cut(id, "<")
	part := w.expect(200, "PUT", "/b/k?partNumber=1&uploadId="+id, "new").header.Get("Etag")
	list := "<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>" + part + "</ETag></Part></CompleteMultipartUpload>"
	w.bucket.Put("k", []byte("old"), nil)
	w.expect(412, "POST", "/b/k?uploadId="+id, list, "If-None-Match", "*")
	w.expect(409, "POST", "/b/k?uploadId="+id, list, "If-Match", etag)
	w.expect(204, "DELETE", "/b/k?uploadId="+id, "")
	w.expect(404, "POST", "/b/k?uploadId="+id, list)
}

func TestCopyIsAConditionalWrite(t *testing.T) {
	w := newWorld(t)
	first := w.expect(200, "PUT", "/b/k", "v1", "X-Amz-Tagging", "team=infra").header.Get("X-Amz-Version-Id")
	w.expect(200, "PUT", "/b/k", "v2")
	copyFirst := []string{"X-Amz-Copy-Source", "b/k?versionId=" + first, "If-None-Match", "*"}
	w.expect(200, "PUT", "/b/aside", "", copyFirst...)
	w.expect(412, "PUT", "/b/aside", "", copyFirst...)
	w.expect(404, "PUT", "/b/aside", "", "X-Amz-Copy-Source", "b/missing")
	equal(t, "copy", content(w.bucket, "aside"), "v1")
	tags := w.expect(200, "GET", "/b/aside?tagging", "").body
	equal(t, "tags are copied", strings.Contains(tags, "<Key>team</Key><Value>infra</Value>"), true)
}

func TestListingGroupsByDelimiter(t *testing.T) {
	w := newWorld(t)
	for _, key := range []string{"env:/a/k", "env:/a/l", "env:/b/k", "other"} {
		w.bucket.Put(key, nil, nil)
	}
	page := w.expect(200, "GET", "/b?list-type=2&prefix=env:/&delimiter=/", "").body
	equal(t, "groups", strings.Count(page, "<CommonPrefixes>"), 2)
	equal(t, "objects", strings.Count(page, "<Contents>"), 0)
}
