package region_test

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func (w *world) replicate(from, to *region.Bucket, options region.ReplicationOptions) *region.Link {
	w.t.Helper()
	link, err := from.ReplicateTo(to, options)
	check(w.t, err)
	return link
}

func (w *world) replica() *region.Bucket {
	return w.west.CreateBucket("replica", region.BucketOptions{Versioned: true})
}

func TestReplicaKeepsAllButItsETag(t *testing.T) {
	w := newWorld(t)
	link := w.replicate(w.bucket, w.replica(), region.ReplicationOptions{ChangeETags: true})
	link.Pause()
	w.expect(200, "PUT", "/b/k", "v1", "X-Amz-Meta-Nonce", "n", "X-Amz-Tagging", "a=b")
	status := func() string { return w.expect(200, "HEAD", "/b/k", "").header.Get("X-Amz-Replication-Status") }
	equal(t, "before delivery", status(), "PENDING")
	equal(t, "replica before delivery", content(w.replica(), "k"), "absent")
	link.Resume()
	equal(t, "after delivery", status(), "COMPLETED")

	source, _ := w.bucket.Get("k")
	copied, _ := w.replica().Get("k")
	equal(t, "same ETag", copied.ETag == source.ETag, false)
	equal(t, "status", copied.ReplicationStatus, "REPLICA")
	equal(t, "version", copied.VersionID, source.VersionID)
	equal(t, "time", copied.LastModified, source.LastModified)
	equal(t, "metadata", copied.Metadata, map[string]string{"nonce": "n"})
	equal(t, "tags", copied.Tags, map[string]string{"a": "b"})
}

func TestDeleteMarkersReplicateOnlyWhenAsked(t *testing.T) {
	for markers, want := range map[bool]string{false: "lock", true: "absent"} {
		w := newWorld(t)
		w.replicate(w.bucket, w.replica(), region.ReplicationOptions{DeleteMarkers: markers})
		w.bucket.Put("k", []byte("lock"), nil)
		w.bucket.Delete("k")
		equal(t, "replica", content(w.replica(), "k"), want)
	}
}

func TestLateReplicaDoesNotBecomeCurrent(t *testing.T) {
	w := newWorld(t)
	link := w.replicate(w.bucket, w.replica(), region.ReplicationOptions{})
	link.Pause()
	v1 := w.bucket.Put("k", []byte("v1"), nil)
	w.bucket.Put("k", []byte("v2"), nil)
	check(t, link.Deliver(1))
	equal(t, "backlog", link.Pending(), []region.Change{{From: "us-east-1", To: "us-west-2", Key: "k", VersionID: v1.VersionID}})
	check(t, link.Deliver(0))
	equal(t, "current", content(w.replica(), "k"), "v2")
	equal(t, "versions", len(w.replica().Versions("k")), 2)
	equal(t, "delivering from an empty backlog fails", link.Deliver(0) != nil, true)
}

func TestTwoWayBacklogConvergesAfterAnOutage(t *testing.T) {
	w := newWorld(t)
	w.replicate(w.bucket, w.replica(), region.ReplicationOptions{})
	w.replicate(w.replica(), w.bucket, region.ReplicationOptions{})
	check(t, w.west.SetOutage(region.Unavailable))
	w.bucket.Put("k", []byte("east"), nil)
	equal(t, "during the outage", content(w.replica(), "k"), "absent")
	w.replica().Put("k", []byte("west"), nil)
	equal(t, "during the outage", content(w.bucket, "k"), "east")
	check(t, w.west.SetOutage(region.Up))
	for _, b := range []*region.Bucket{w.bucket, w.replica()} {
		equal(t, b.Name(), content(b, "k"), "west")
		equal(t, b.Name()+" versions", len(b.Versions("k")), 2)
	}
}
