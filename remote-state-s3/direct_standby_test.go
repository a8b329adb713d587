package remotestate_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const globalDigestID = "acme/" + appKey + "-md5"

var activeStandby = setup{table: true, prefix: "acme", standby: true}

// copyObject does what S3 replication does for one key.
func (e *estate) copyObject(from, to *memstore.Bucket, key string) {
	e.put(to.Replica(), key, e.body(from, key))
}

// copyDigest does what a global table does.
func (e *estate) copyDigest(from, to *memstore.Table) {
	item, err := from.Get(e.t.Context(), globalDigestID)
	e.ok(err)
	e.ok(to.Put(e.t.Context(), globalDigestID, item, nil))
}

// replicated stores serial in the east, and lets all of it reach the west.
func (e *estate) replicated(serial int) {
	e.ok(e.job().apply(serial))
	e.copyObject(e.east, e.west, appKey)
	e.copyDigest(e.eastTable, e.westTable)
}

func (e *estate) eastOut() *job { return e.job().failing(inRegion("east"), storage.ErrUnreachable) }

// failingOver returns a job with TF_S3_FAILOVER=west.
func (e *estate) failingOver() *job {
	s := e.setup
	s.failover = true
	return e.jobWith(s)
}

func (e *estate) failedOver() *job {
	return e.failingOver().failing(inRegion("east"), storage.ErrUnreachable)
}

func writesIn(region string) func(memstore.Call) bool {
	return func(call memstore.Call) bool { return call.Writes() && call.Store == region }
}

// asides returns the bodies that were set aside in bucket.
func (e *estate) asides(bucket *memstore.Bucket) (bodies [][]byte) {
	entries, err := bucket.List(e.t.Context(), appKey+".aside.")
	e.ok(err)
	for _, entry := range entries {
		bodies = append(bodies, e.body(bucket, entry.Key))
	}
	return bodies
}

func TestStandbyWhileThePrimaryAnswers(t *testing.T) {
	onEstate(t, "a lagging standby delays nothing", activeStandby, func(e *estate) {
		e.replicated(1)
		j, began := e.failingOver(), time.Now()
		e.ok(j.apply(2))
		e.reads(j, 2)
		if e.quiet(j); j.count(writesIn("west")) > 0 || time.Since(began) > 0 {
			e.t.Errorf("it took %s and made the requests %v", time.Since(began), j.calls)
		}
		status, err := j.Status(e.t.Context())
		if e.ok(err); status.Buckets[0].Standing != remotestate.Current || status.Buckets[1].Standing != remotestate.Behind {
			e.t.Errorf("the buckets are %+v", status.Buckets)
		}
	})
	onEstate(t, "a lost standby costs one warning", activeStandby, func(e *estate) {
		j := e.job().failing(inRegion("west"), storage.ErrUnreachable)
		if e.ok(j.apply(1)); len(j.said) != 1 || !strings.Contains(j.output(), "Region west is unreachable") {
			e.t.Errorf("it said %q", j.said)
		}
	})
	onEstate(t, "a refusal is no outage", activeStandby, func(e *estate) {
		e.replicated(1)
		j := e.failingOver().failing(inRegion("east"), storage.ErrDenied)
		e.is(j.read(), storage.ErrDenied)
		e.is(j.lock(), storage.ErrDenied)
	})
	for _, failure := range []error{storage.ErrDenied, storage.ErrUnreachable} {
		onEstate(t, "the standby's table alone cannot disprove a newer state/"+failure.Error(), activeStandby, func(e *estate) {
			e.replicated(1)
			e.ok(e.job().apply(2))
			j := e.job().failing(func(call memstore.Call) bool { return call.Store == "east" && call.Key != appKey }, failure)
			got, err := j.Read(e.t.Context())
			if e.ok(err); !got.Unverified {
				e.t.Errorf("serial %d counts as verified", got.Serial)
			}
			e.says(j.output(), "may be out of date", "serial 2")
		})
	}
	onEstate(t, "a standby that was never seeded is no deletion", activeStandby, func(e *estate) {
		e.ok(e.job().apply(1))
		e.is(e.job().failing(request(memstore.Delete, appKey), errJobKilled).deleteState(), errJobKilled)
		e.reads(e.job(), 1)
	})
	onEstate(t, "a deleted state stays deleted", activeStandby, func(e *estate) {
		e.replicated(1)
		e.ok(e.job().deleteState())
		e.ok(e.westTable.Delete(e.t.Context(), globalDigestID, nil))
		e.reads(e.job(), noState)
		e.lists(e.job())
	})
	onEstate(t, "a new primary is no empty state", activeStandby, func(e *estate) {
		e.put(e.west, appKey, stateAt(3))
		e.fails(e.job().read(), "repair -keep=west")
		_, err := e.job().repair("west")
		e.ok(err)
		e.stockReads(3)
	})
	onEstate(t, "a digest that was replaced by hand outranks the standby's", activeStandby, func(e *estate) {
		e.ok(e.job().apply(1))
		e.replicated(2)
		e.ok(e.eastTable.Put(e.t.Context(), globalDigestID, storage.Item{"Digest": md5Of(e.body(e.east, appKey))}, nil))
		e.ok(e.job().apply(3))
		e.reads(e.job(), 3)
	})
}

func TestStandbyFailover(t *testing.T) {
	onEstate(t, "reads need no word, and writes do", activeStandby, func(e *estate) {
		e.replicated(1)
		j := e.eastOut()
		e.reads(j, 1)
		e.lists(j, appKey)
		e.says(j.output(), "Region east is unreachable")
		e.fails(j.lock(), "TF_S3_FAILOVER=west")
		if e.fails(j.finish(2), "TF_S3_FAILOVER=west"); j.count(writesIn("west")) > 0 {
			e.t.Errorf("it made the requests %v", j.calls)
		}
		e.ok(e.failedOver().apply(2))
		e.reads(e.eastOut(), 2)
	})
	onEstate(t, "a read waits for the last copy", activeStandby, func(e *estate) {
		e.replicated(1)
		e.ok(e.job().apply(2))
		e.copyDigest(e.eastTable, e.westTable)
		time.AfterFunc(5*time.Second, func() { e.copyObject(e.east, e.west, appKey) })
		e.reads(e.eastOut(), 2)
	})
	onEstate(t, "an empty standby is not no state", activeStandby, func(e *estate) {
		e.ok(e.job().apply(1))
		e.fails(e.eastOut().read(), "may not have been copied yet")
		e.copyDigest(e.eastTable, e.westTable)
		e.fails(e.failedOver().read(), "has not left the primary's region")
	})
	onEstate(t, "a standby without a digest is unverified", activeStandby, func(e *estate) {
		e.put(e.west.Replica(), appKey, stateAt(1))
		got, err := e.eastOut().Read(e.t.Context())
		if e.ok(err); got.Serial != 1 || !got.Unverified {
			e.t.Errorf("read %+v", got)
		}
	})
	onEstate(t, "only the bucket is out", activeStandby, func(e *estate) {
		e.replicated(1)
		holder := e.job()
		e.ok(holder.lock())
		j := e.failingOver().failing(func(call memstore.Call) bool { return call.Store == "east" && call.Key == appKey }, storage.ErrUnreachable)
		e.lockedBy(j.lock(), holder.id)
		e.ok(errors.Join(holder.unlock(), j.apply(2)))
		e.reads(e.job(), 2)
	})
	withFile := activeStandby
	withFile.file = true
	onEstate(t, "a copied lock file is no lock", withFile, func(e *estate) {
		e.replicated(1)
		e.ok(e.job().lock())
		e.copyObject(e.east, e.west, appLockFile)
		j := e.failedOver()
		e.ok(j.lock())
		e.lockedBy(e.failedOver().lock(), j.id)
	})
	onEstate(t, "the newest state never left", activeStandby, func(e *estate) {
		e.replicated(1)
		e.ok(e.job().apply(3))
		e.copyDigest(e.eastTable, e.westTable)
		e.fails(e.failedOver().read(), "names serial 3", "holds serial 1", "TF_S3_FAILOVER=west terraform state repair -keep=west")
		_, err := e.failedOver().repair("")
		e.fails(err, "-keep=west")
		steps, err := e.failedOver().repair("west")
		e.ok(err)
		e.says(steps, "Accept the loss of everything after serial 1, up to serial 3")
		e.ok(e.failedOver().apply(2))

		// The primary returns with the version that was given up.
		j := e.job()
		e.reads(j, 2)
		e.ok(j.apply(4))
		e.says(j.output(), "set aside", "serial 3")
		if kept := e.asides(e.east); len(kept) != 1 || !bytes.Equal(kept[0], stateAt(3)) {
			e.t.Errorf("set aside: %q", kept)
		}
		e.reads(e.job(), 4)
	})
}

func TestStandbyFailback(t *testing.T) {
	for name, arrived := range map[string]func(e *estate){
		"nothing has arrived":    func(*estate) {},
		"the digest has arrived": func(e *estate) { e.copyDigest(e.westTable, e.eastTable) },
		"the object has arrived": func(e *estate) { e.copyObject(e.west, e.east, appKey) },
	} {
		onEstate(t, name, activeStandby, func(e *estate) {
			e.replicated(1)
			e.ok(e.failedOver().apply(2))
			arrived(e)
			j := e.job()
			e.reads(j, 2)
			e.ok(j.apply(3))
			e.stockReads(3)
			e.reads(e.job(), 3)
			e.quiet(j)
		})
	}
	onEstate(t, "the backlog lands in mid-run", activeStandby, func(e *estate) {
		e.replicated(1)
		e.ok(e.failedOver().apply(2))
		j := e.job()
		e.ok(inOrder(j.lock, j.read))
		for _, write := range []func() error{j.fence, func() error { return j.checkpoint(3) }, func() error { return j.finish(4) }} {
			e.put(e.east.Replica(), appKey, append(stateAt(2), bytes.Repeat([]byte("\n"), j.count(memstore.Call.Writes))...))
			e.ok(write())
		}
		e.reads(e.job(), 4)
	})
	onEstate(t, "the table catches up in mid-run", activeStandby, func(e *estate) {
		e.replicated(1)
		e.ok(e.failedOver().apply(2))
		onItsWay := memstore.NewTable("link")
		e.copyDigest(e.westTable, onItsWay)
		e.ok(e.failedOver().apply(3))
		j := e.job()
		e.ok(inOrder(j.lock, j.read))
		e.copyDigest(onItsWay, e.eastTable)
		e.ok(errors.Join(j.fence(), j.finish(4)))
		e.reads(e.job(), 4)
	})
	onEstate(t, "a successor's copy is no backlog", activeStandby, func(e *estate) {
		e.replicated(1)
		old := e.job()
		e.ok(old.begin())
		e.ok(e.failedOver().apply(2))
		e.copyObject(e.west, e.east, appKey)
		e.copyDigest(e.westTable, e.eastTable)
		e.is(old.checkpoint(3), remotestate.ErrOvertaken)
		e.reads(e.job(), 2)
	})
	onEstate(t, "a state that was deleted and made anew keeps the old one aside", activeStandby, func(e *estate) {
		e.replicated(1)
		e.ok(e.failingOver().failing(func(call memstore.Call) bool {
			return call.Store == "east" || request(memstore.Delete, globalDigestID)(call)
		}, storage.ErrUnreachable).deleteState())
		j := e.job()
		e.reads(j, noState)
		if e.ok(j.apply(0)); len(e.asides(e.east)) != 1 {
			e.t.Errorf("set aside: %q", e.asides(e.east))
		}
	})
	onEstate(t, "repair keeps the primary against the standby's table", activeStandby, func(e *estate) {
		e.replicated(1)
		e.ok(e.failedOver().apply(2))
		steps, err := e.job().repair("east")
		e.ok(err)
		e.says(steps, "Accept the loss")
		e.reads(e.job(), 1)
	})
}
