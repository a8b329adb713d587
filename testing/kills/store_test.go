package kills

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// These helpers look at the store, and change it, without a request.

const lockSuffix = ".tflock"

// snapshot returns a function that puts the buckets and the tables back as they
// are now, with no older versions and an empty request log.
func (w *world) snapshot() (restore func()) {
	var restores []func()
	for _, site := range w.Sites {
		restores = append(restores, w.at(site).snapshotRegion())
	}
	return func() {
		for _, restore := range restores {
			restore()
		}
		w.Cloud.ResetRequests()
	}
}

func (w *world) snapshotRegion() (restore func()) {
	objects, items := map[string][]byte{}, map[string]region.Item{}
	for _, key := range w.bucket.Keys() {
		object, _ := w.bucket.Get(key)
		objects[key] = object.Body
	}
	for _, id := range w.table.Keys() {
		items[id], _ = w.table.Get(id)
	}
	return func() {
		for _, key := range w.bucket.Keys() {
			for _, version := range w.bucket.Versions(key) {
				w.bucket.DeleteVersion(key, version.VersionID)
			}
		}
		for _, id := range w.table.Keys() {
			w.table.Delete(id)
		}
		for key, body := range objects {
			w.bucket.Put(key, body, nil)
		}
		for id, item := range items {
			w.table.Put(id, maps.Clone(item))
		}
	}
}

// stored returns the state under key and its number of objects, or nil and absent.
func (w *world) stored(key string) (*rig.State, int) {
	w.t.Helper()
	object, ok := w.bucket.Get(key)
	if !ok {
		return nil, absent
	}
	state, err := rig.ParseState(object.Body)
	w.check(err)
	return state, len(state.Instances)
}

// items returns the table's digests or its locks, by LockID. Every test has one state.
func (w *world) items(digests bool) map[string]region.Item {
	items := map[string]region.Item{}
	for _, id := range w.table.Keys() {
		if strings.HasSuffix(id, "-md5") == digests {
			items[id], _ = w.table.Get(id)
		}
	}
	return items
}

// wantDigests checks that the table has digests only for an object that exists, and that they are its MD5.
func (w *world) wantDigests(key string) {
	w.t.Helper()
	object, exists := w.bucket.Get(key)
	digests := w.items(true)
	if exists != (len(digests) > 0) {
		w.t.Errorf("the state exists: %t, but the digests are %v", exists, digests)
	}
	for id, item := range digests {
		if want := fmt.Sprintf("%x", md5.Sum(object.Body)); item["Digest"].Text != want {
			w.t.Errorf("%s is %v, and the object's MD5 is %s", id, item, want)
		}
	}
}

// holder returns the ID of the lock on key, of which any part will do, or "".
func (w *world) holder(key string) string {
	w.t.Helper()
	var info struct{ ID string }
	if file, ok := w.bucket.Get(key + lockSuffix); ok {
		w.check(json.Unmarshal(file.Body, &info))
	}
	for _, item := range w.items(false) {
		w.check(json.Unmarshal([]byte(item["Info"].Text), &info))
	}
	return info.ID
}

// removeLock is force-unlock without the cost of a process.
func (w *world) removeLock(key string) {
	w.bucket.Delete(key + lockSuffix)
	for id := range w.items(false) {
		w.table.Delete(id)
	}
}

// longLease cannot run out while its holder is merely slow.
const longLease = time.Hour

// shortenLease leaves a dead holder's longLease a moment to run, so that the
// next run watches it expire without the test's waiting an hour.
func (w *world) shortenLease(key string) {
	shorten := strings.NewReplacer(fmt.Sprint(`"ttl_ms":`, longLease.Milliseconds()), `"ttl_ms":50`).Replace
	if file, ok := w.bucket.Get(key + lockSuffix); ok {
		w.bucket.Put(key+lockSuffix, []byte(shorten(string(file.Body))), nil)
	}
	for id, item := range w.items(false) {
		item["S3HA"] = region.String(shorten(item["S3HA"].Text))
		w.table.Put(id, item)
	}
}
