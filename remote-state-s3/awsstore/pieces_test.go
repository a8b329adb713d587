package awsstore

import (
	"bytes"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

var contentTooLarge = region.Error{Status: http.StatusRequestEntityTooLarge}

// large is two pieces, in slices that end elsewhere than the pieces do.
func large() (data []byte, body [][]byte) {
	data = noise(pieceSize + 100)
	return data, [][]byte{data[:7], data[7 : pieceSize+9], data[pieceSize+9:]}
}

func TestPartsCarryWhatOneRequestWould(t *testing.T) {
	for name, options := range map[string]BucketOptions{
		"KMS":          {Encrypt: true, KMSKeyID: "alias/k", ACL: "private"},
		"customer key": {Encrypt: true, CustomerKey: noise(32), SkipChecksum: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, region.BucketOptions{ObjectLock: true})
			r.region.SetKMSKey("alias/k", true)
			data, body := large()
			put := storage.Put{Body: bodyOf("small"), Tags: map[string]string{"a": "b c"}, Metadata: map[string]string{"d": "e"}}
			put.IfMatch = mustPut(t, r.bucket(options), stateKey, put)
			whole, _ := r.stored.Get(stateKey)
			whole.Header.Del("X-Amz-Checksum-Sha256")

			r.inject("PutObject", 0, region.Action{Fail: contentTooLarge})
			put.Body = body
			b := r.bucket(options)
			etag := mustPut(t, b, stateKey, put)
			r.wantStored(t, string(data))
			got, _ := r.stored.Get(stateKey)
			if diff := cmp.Diff([]any{etag, whole.Header, whole.ACL, whole.Tags, whole.Metadata}, []any{got.ETag, got.Header, got.ACL, got.Tags, got.Metadata}); diff != "" {
				t.Error(diff)
			}

			r.cloud.ResetRequests()
			wantError(t, tryPut(t, b, storage.Put{Body: body, IfMatch: put.IfMatch}), storage.ErrConflict)
			wantError(t, tryPut(t, b, storage.Put{Body: body, IfAbsent: true}), storage.ErrConflict)
			r.requests(t, "PutObject", 0)
			r.requests(t, "AbortMultipartUpload", 2)
		})
	}
}

func TestUploadThatIsAlwaysCutGoesInParts(t *testing.T) {
	for name, maxAttempts := range map[string]int{"one attempt": 1, "several": attempts} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, region.BucketOptions{})
			r.config.RetryMaxAttempts = maxAttempts
			r.inject("PutObject", 0, region.Action{CutUpload: true})
			data, body := large()
			mustPut(t, r.bucket(BucketOptions{}), stateKey, storage.Put{Body: body})
			r.wantStored(t, string(data))
		})
	}
}

func TestFailedPartAbortsTheUpload(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.inject("PutObject|UploadPart", 0, region.Action{Fail: contentTooLarge})
	_, body := large()
	wantError(t, tryPut(t, r.bucket(BucketOptions{}), storage.Put{Body: body}), nil, "raise that limit")
	r.requests(t, "AbortMultipartUpload", 1)
	r.requests(t, "CompleteMultipartUpload", 0)
}

func TestRangesAreOfOneVersion(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	older, _ := large()
	newer := bytes.Repeat([]byte("n"), len(older))
	r.stored.Put(stateKey, older, nil)
	r.inject("GetObject", 2, region.Action{CutDownload: true})
	r.cloud.Inject(region.Rule{Nth: 4, Times: 1, Action: region.Action{Before: func(region.Request) { r.stored.Put(stateKey, newer, nil) }}})

	b := r.bucket(BucketOptions{})
	got := mustGet(t, b, stateKey, storage.GetOptions{})
	if stored, _ := r.stored.Get(stateKey); !bytes.Equal(got.Body, newer) || got.ETag != stored.ETag {
		t.Errorf("got %.10q with ETag %s, want the newer version", got.Body, got.ETag)
	}
	_, err := b.Get(t.Context(), stateKey, storage.GetOptions{Limit: pieceSize + 1})
	wantError(t, err, storage.ErrTooLarge)
	r.stored.Put(stateKey, nil, nil)
	if got := mustGet(t, b, stateKey, storage.GetOptions{}); len(got.Body) > 0 {
		t.Errorf("got %d bytes of an empty object", len(got.Body))
	}
}

// This test is not parallel, because it counts the allocations of the whole process.
func TestMemoryFollowsWhatArrives(t *testing.T) {
	allocated := func(r io.Reader, declared int64) (uint64, error) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readBody(r, &declared, storage.GetOptions{Limit: maxObject})
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc, err
	}
	if n, err := allocated(strings.NewReader("thirteen byte"), 1_900_000_000); err == nil || n > 2*trustedLength {
		t.Errorf("a false length took %d bytes and gave %v", n, err)
	}
	const size = 40 << 20
	if n, err := allocated(bytes.NewReader(make([]byte, size)), size); err != nil || n > size+size/10 {
		t.Errorf("a true length took %d bytes and gave %v", n, err)
	}
}

func TestReadBackAcceptsOnlyTheSameBytes(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	first := r.stored.Put(stateKey, []byte("first"), nil).ETag
	r.inject("PutObject", 1, region.Action{OmitHeader: "ETag", After: func(region.Request) { r.stored.Put(stateKey, []byte("them"), nil) }})
	wantError(t, tryPut(t, r.bucket(BucketOptions{}), storage.Put{Body: bodyOf("ours"), IfMatch: first}), storage.ErrConflict)
	r.wantStored(t, "them")
}

func TestWeakETagIsSentBackStrong(t *testing.T) {
	b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("ETag", `W/"a"`) })
	if got := mustGet(t, b, stateKey, storage.GetOptions{}).ETag; got != `"a"` {
		t.Errorf("got %s", got)
	}
}

func TestStoreWithoutMultipartIsNotBlamedForConditions(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.inject("PutObject", 0, region.Action{Fail: contentTooLarge})
	r.inject("CreateMultipartUpload", 0, region.Action{Fail: region.Error{Status: http.StatusNotImplemented}})
	_, body := large()
	wantError(t, tryPut(t, r.bucket(BucketOptions{}), storage.Put{Body: body, IfAbsent: true}), nil, "does not support multipart")
}

func TestDeniedProbeListsTheSuspects(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.cloud.Inject(region.Rule{Match: region.Match{KeySuffix: probeSuffix}, Action: region.Action{Fail: region.AccessDenied}})
	r.inject("PutObject", 0, region.Action{Fail: region.Error{Status: http.StatusNotImplemented}})
	wantError(t, tryPut(t, r.bucket(BucketOptions{Encrypt: true}), storage.Put{Body: bodyOf("x")}), storage.ErrUnsupported, "try without each of encrypt")
}
