package awsstore

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func flush(w http.ResponseWriter) { w.(http.Flusher).Flush() }

func TestGetIsOneRequestIntoAnExactBuffer(t *testing.T) {
	r := newRig(t, region.BucketOptions{Versioned: true})
	stored := r.stored.Put(stateKey, noise(7<<20+1), nil)
	got := mustGet(t, r.bucket(BucketOptions{}), stateKey, storage.GetOptions{Limit: int64(len(stored.Body))})
	if !bytes.Equal(got.Body, stored.Body) || cap(got.Body) != len(got.Body) || got.VersionID != stored.VersionID {
		t.Errorf("got %d bytes in a buffer of %d, version %q", len(got.Body), cap(got.Body), got.VersionID)
	}
	wantHeaders(t, r.requests(t, "", 1)[0].Header, map[string]string{"Range": ""})
}

func TestBrokenBodyRestartsTheRead(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	r.stored.Put(stateKey, bytes.Repeat([]byte("a"), 1<<20), nil)
	newer := bytes.Repeat([]byte("b"), 1<<20-1)
	r.inject("GetObject", 1, region.Action{CutDownload: true, Midway: func(region.Request) { r.stored.Put(stateKey, newer, nil) }})

	got := mustGet(t, r.bucket(BucketOptions{}), stateKey, storage.GetOptions{})
	if stored, _ := r.stored.Get(stateKey); !bytes.Equal(got.Body, newer) || got.ETag != stored.ETag {
		t.Errorf("got %d bytes with ETag %s, want the newer version", len(got.Body), got.ETag)
	}
	r.requests(t, "", 2)
}

func TestCorruptBodyRestartsTheRead(t *testing.T) {
	var gets atomic.Int32
	b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, _ *http.Request) {
		sum := sha256.Sum256([]byte("good"))
		w.Header().Set("X-Amz-Checksum-Sha256", *base64Of(sum[:]))
		_, _ = io.WriteString(w, map[bool]string{true: "gold", false: "good"}[gets.Add(1) == 1])
	})
	if got := mustGet(t, b, stateKey, storage.GetOptions{}); string(got.Body) != "good" {
		t.Errorf("got %q", got.Body)
	}
}

func TestLimit(t *testing.T) {
	// Neither reply ever ends, so reading on would not give ErrTooLarge.
	for name, start := range map[string]func(http.ResponseWriter){
		"with a length":    func(w http.ResponseWriter) { w.Header().Set("Content-Length", "11") },
		"without a length": func(w http.ResponseWriter) { _, _ = w.Write(make([]byte, 11)) },
	} {
		t.Run(name, func(t *testing.T) {
			b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, req *http.Request) {
				start(w)
				flush(w)
				<-req.Context().Done()
			})
			_, err := b.Get(bounded(t), stateKey, storage.GetOptions{Limit: 10})
			wantError(t, err, storage.ErrTooLarge, stateKey, "10 bytes")
		})
	}
}

func TestStoreWithoutLengthsOrRanges(t *testing.T) {
	b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, _ *http.Request) {
		flush(w)
		_, _ = io.WriteString(w, "0123456789")
	})
	for want, opts := range map[string]storage.GetOptions{"0123456789": {Limit: 10}, "012": {FirstBytes: 3}} {
		if got := mustGet(t, b, stateKey, opts); string(got.Body) != want {
			t.Errorf("got %q, want %q", got.Body, want)
		}
	}
}

func TestAgeIsByTheStoresClock(t *testing.T) {
	written := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	for name, tc := range map[string]struct {
		date []string
		want time.Duration
	}{
		"later":   {[]string{written.Add(90 * time.Second).Format(http.TimeFormat)}, 90 * time.Second},
		"earlier": {[]string{written.Add(-time.Second).Format(http.TimeFormat)}, 0},
		"no date": {nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Date"] = tc.date
				w.Header().Set("Last-Modified", written.Format(http.TimeFormat))
				w.Header().Set("X-Amz-Replication-Status", "REPLICA")
			})
			if got := mustGet(t, b, stateKey, storage.GetOptions{}); got.Age != tc.want || !got.Modified.Equal(written) || !got.Copied() {
				t.Errorf("got %+v, want a replica of age %s", got, tc.want)
			}
		})
	}
}

func TestListPagesThroughEverything(t *testing.T) {
	r := newRig(t, region.BucketOptions{})
	var want []storage.Entry
	for i := range 2001 {
		want = append(want, storage.Entry{Key: r.stored.Put(fmt.Sprintf("env:/w +%%%04d", i), []byte("x"), nil).Key, Size: 1})
	}
	r.stored.Put("other", nil, nil)
	got, err := r.bucket(BucketOptions{}).List(t.Context(), "env:/")
	check(t, err)
	if !slices.Equal(got, want) {
		t.Errorf("got %d entries, want the %d that were stored", len(got), len(want))
	}
}

func TestVersionsPageToTheEndOfTheKey(t *testing.T) {
	r := newRig(t, region.BucketOptions{Versioned: true})
	for range 1500 {
		r.stored.Put(stateKey, []byte("x"), nil)
		r.stored.Put(stateKey+".tflock", []byte("x"), nil)
		r.stored.Delete(stateKey + ".tflock")
	}
	got, err := r.bucket(BucketOptions{}).Versions(t.Context(), stateKey)
	check(t, err)
	if !slices.EqualFunc(got, r.stored.Versions(stateKey), func(v storage.ObjectVersion, o region.Object) bool { return v.ID == o.VersionID }) {
		t.Errorf("got %d versions, want the key's 1500, newest first", len(got))
	}
	r.requests(t, "", 2)
}

func TestVersionsAndMarkersInterleave(t *testing.T) {
	line := func(kind, id string, second int) string {
		return fmt.Sprintf("<%s><Key>k</Key><VersionId>%s</VersionId><IsLatest>%t</IsLatest><LastModified>2001-01-01T00:00:0%dZ</LastModified></%[1]s>",
			kind, id, id == "e", second)
	}
	lines := []string{line("DeleteMarker", "e", 3), line("Version", "d", 3), line("DeleteMarker", "c", 2), line("Version", "b", 1), line("Version", "a", 1)}
	reversed := slices.Clone(lines)
	slices.Reverse(reversed)

	for name, lines := range map[string][]string{"newest first": lines, "oldest first": reversed} {
		t.Run(name, func(t *testing.T) {
			b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, _ *http.Request) {
				_, _ = fmt.Fprintf(w, "<ListVersionsResult>%s</ListVersionsResult>", lines)
			})
			versions, err := b.Versions(t.Context(), "k")
			check(t, err)
			var got string
			for _, v := range versions {
				got += v.ID
			}
			if got != "edcba" {
				t.Errorf("got order %s, want edcba", got)
			}
		})
	}
}

func TestListingThatGoesNowhereIsAnError(t *testing.T) {
	for name, next := range map[string]string{
		"no marker":   "",
		"same marker": "<NextContinuationToken>t</NextContinuationToken><NextKeyMarker>k</NextKeyMarker>",
	} {
		t.Run(name, func(t *testing.T) {
			b := bucketServedBy(t, Limits{}, func(w http.ResponseWriter, _ *http.Request) {
				_, _ = fmt.Fprintf(w, "<Result><IsTruncated>true</IsTruncated>%s</Result>", next)
			})
			_, err := b.List(bounded(t), "")
			wantError(t, err, nil, "cut the listing short")
			_, err = b.Versions(bounded(t), "k")
			wantError(t, err, nil, "cut the listing short")
		})
	}
}
