package storagetest

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func bodies(t *testing.T, b Bucket) {
	b.read(t, storage.GetOptions{}, storage.ErrNotFound)
	b.write(t, storage.Put{}, nil)
	b.holds(t, "")

	first := []byte("ab")
	b.write(t, storage.Put{Body: [][]byte{first, nil, []byte("\x00\xff")}}, nil)
	equal(t, "the caller's part", string(first), "ab")

	// The store shares no memory with the writer or a reader.
	clear(first)
	clear(b.holds(t, "ab\x00\xff").Body)
	b.holds(t, "ab\x00\xff")
}

func wholeVersions(t *testing.T, b Bucket) {
	short, long := strings.Repeat("a", 50_000), strings.Repeat("b", 70_000)
	b.put(t, key, short)
	written := make(chan struct{})
	defer func() { <-written }()
	background.Go(func() {
		defer close(written)
		for _, body := range []string{long, short, long, short, long} {
			if _, err := b.Put(t.Context(), key, storage.Put{Body: parts(body)}); err != nil {
				t.Error(err)
			}
		}
	})
	for range 10 {
		if got := string(b.read(t, storage.GetOptions{}, nil).Body); got != short && got != long {
			t.Errorf("read %d bytes that nobody wrote", len(got))
		}
	}
}

func limit(t *testing.T, b Bucket) {
	b.put(t, key, "abcd")
	equal(t, "body", string(b.read(t, storage.GetOptions{Limit: 4}, nil).Body), "abcd")
	b.read(t, storage.GetOptions{Limit: 3}, storage.ErrTooLarge)
	b.read(t, storage.GetOptions{Limit: 2, FirstBytes: 3}, storage.ErrTooLarge)
}

func firstBytes(t *testing.T, b Bucket) {
	b.read(t, storage.GetOptions{FirstBytes: 4}, storage.ErrNotFound)
	for body, want := range map[string]string{"": "", "ab": "ab", "abcd": "abcd", "abcdefgh": "abcd"} {
		etag := b.put(t, key, body)
		got := b.read(t, storage.GetOptions{FirstBytes: 4, Limit: 4}, nil)
		equal(t, "first bytes", string(got.Body), want)
		equal(t, "ETag", got.ETag, etag)
	}
}

func metadata(t *testing.T, b Bucket) {
	b.write(t, storage.Put{Body: parts("ab"), Metadata: map[string]string{"Writer": "Me", "serial": "7"}}, nil)
	want := map[string]string{"writer": "Me", "serial": "7"}
	equal(t, "metadata", b.holds(t, "ab").Metadata, want)
	equal(t, "metadata with the first bytes", b.read(t, storage.GetOptions{FirstBytes: 1}, nil).Metadata, want)
}

func tags(t *testing.T, b Bucket) {
	if b.Tags == nil {
		t.Skip("this store does not show its tags")
	}
	want := map[string]string{"team name": "a+b =c", storage.CheckpointTag: "true"}
	b.write(t, storage.Put{Tags: want, Metadata: map[string]string{"writer": "me"}}, nil)
	equal(t, "tags", b.Tags(key), want)

	b.put(t, key, "next")
	equal(t, "tags left from the last version", len(b.Tags(key)), 0)
	equal(t, "metadata left from the last version", len(b.holds(t, "next").Metadata), 0)
}

func age(t *testing.T, b Bucket) {
	if b.Advance == nil {
		t.Skip("this store's clock cannot be moved")
	}
	began := time.Now().Truncate(time.Second)
	b.put(t, key, "x")
	written := time.Now()
	b.Advance(time.Hour + 500*time.Millisecond)

	got := b.holds(t, "x")
	if got.Modified.Nanosecond() != 0 || got.Modified.Before(began) || got.Modified.After(written) {
		t.Errorf("Modified is %s, want a whole second from %s to %s", got.Modified, began, written)
	}
	if got.Age%time.Second != 0 || got.Age < time.Hour || got.Age > time.Hour+10*time.Minute {
		t.Errorf("Age is %s, want about an hour in whole seconds", got.Age)
	}
}

func replica(t *testing.T, b Bucket) {
	if b.Replicate == nil {
		t.Skip("nothing replicates to this store")
	}
	b.Replicate(key, "theirs")
	equal(t, "Copied", b.holds(t, "theirs").Copied(), true)
	b.put(t, key, "ours")
	equal(t, "Replication", b.holds(t, "ours").Replication, "")
}

func listing(t *testing.T, b Bucket) {
	for _, key := range []string{"env/b/deep", "env/a", "envoy", "other/env/a", "env/gone"} {
		b.put(t, key, "old version")
		b.put(t, key, key)
	}
	wantKind(t, b.Delete(t.Context(), "env/gone", ""), nil)
	for prefix, keys := range map[string][]string{
		"":     {"env/a", "env/b/deep", "envoy", "other/env/a"},
		"env":  {"env/a", "env/b/deep", "envoy"},
		"env/": {"env/a", "env/b/deep"},
		"none": nil,
	} {
		b.lists(t, prefix, keys)
	}
}

// lists checks a listing of objects that each hold their own key.
func (b Bucket) lists(t *testing.T, prefix string, keys []string) {
	t.Helper()
	var want []storage.Entry
	for _, key := range keys {
		want = append(want, storage.Entry{Key: key, Size: int64(len(key))})
	}
	got, err := b.List(t.Context(), prefix)
	wantKind(t, err, nil)
	equal(t, "listing of "+prefix, got, want)
}

func awkwardKeys(t *testing.T, b Bucket) {
	const prefix = "env: +%/"
	var keys []string
	for _, name := range []string{"100%", "a b", "a%20b", "a&b<c>?d#e", "a+b", "größe/状態"} {
		keys = append(keys, prefix+name)
		b.put(t, prefix+name, prefix+name)
	}
	b.lists(t, prefix, keys)
	for _, key := range keys {
		equal(t, "history", b.history(t, key), []string{key})
	}
}

// history returns the body of each version of key, or "deleted" for a delete marker.
func (b Bucket) history(t *testing.T, key string) []string {
	t.Helper()
	list, err := b.Versions(t.Context(), key)
	wantKind(t, err, nil)
	var bodies []string
	for i, v := range list {
		equal(t, "Latest", v.Latest, i == 0)
		if v.Modified.IsZero() || i > 0 && v.Modified.After(list[i-1].Modified) {
			t.Errorf("version %d of %+v has no date, or is out of order", i, list)
		}
		if v.DeleteMarker {
			bodies = append(bodies, "deleted")
			continue
		}
		obj, err := b.Get(t.Context(), key, storage.GetOptions{VersionID: v.ID})
		wantKind(t, err, nil)
		equal(t, "Size", v.Size, int64(len(obj.Body)))
		if b.Versioned {
			equal(t, "VersionID", obj.VersionID, v.ID)
		} else {
			equal(t, "VersionID when read and when listed", []string{obj.VersionID, v.ID}, []string{"", "null"})
		}
		bodies = append(bodies, string(obj.Body))
	}
	return bodies
}

func versions(t *testing.T, b Bucket) {
	check := func(versioned, unversioned []string) {
		t.Helper()
		want := unversioned
		if b.Versioned {
			want = versioned
		}
		equal(t, "history", b.history(t, key), want)
	}
	b.put(t, key+".tflock", "another key with the same prefix")
	check(nil, nil)
	for _, body := range []string{"a", "bb", "bb", "c"} {
		b.put(t, key, body)
	}
	check([]string{"c", "bb", "bb", "a"}, []string{"c"})
	// The AWS SDK separates delete markers from versions, so only its date gives
	// an old marker its place. Within one second that place is not known.
	if b.Advance != nil {
		b.Advance(time.Second)
	}
	wantKind(t, b.Delete(t.Context(), key, ""), nil)
	check([]string{"deleted", "c", "bb", "bb", "a"}, nil)
	b.put(t, key, "d")
	check([]string{"d", "deleted", "c", "bb", "bb", "a"}, []string{"d"})
}

func deletedObject(t *testing.T, b Bucket) {
	etag := b.put(t, key, "x")
	wantKind(t, b.Delete(t.Context(), key, ""), nil)
	b.isDeleted(t)
	if b.Versioned {
		list, err := b.Versions(t.Context(), key)
		wantKind(t, err, nil)
		b.read(t, storage.GetOptions{VersionID: list[0].ID}, storage.ErrDeleted)
		b.read(t, storage.GetOptions{VersionID: "never-issued"}, storage.ErrNotFound)
	}
	b.write(t, storage.Put{IfMatch: etag}, storage.ErrConflict)
	b.write(t, storage.Put{IfAbsent: true}, nil)
}
