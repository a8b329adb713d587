package remotestate_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// The files in testdata/format1 are what is in users' buckets and tables. Never
// change one: a new format gets a new folder, and must keep opening these.

var (
	pinnedRun = statemgr.Record{
		Open:        true,
		InFlight:    []statemgr.Operation{{Address: `aws_instance.web["a"]`, Action: statemgr.Create}, {Address: "aws_eip.old", Action: statemgr.Delete}},
		Interrupted: []statemgr.Operation{{Address: "aws_db_instance.main", Action: statemgr.Create}},
		Omitted:     2,
	}
	pinnedLock = remotestate.LockInfo{
		ID: "5f0c1c1e-8a3b-4c57-9d21-0e6f4b7a9c10", Operation: "OperationTypeApply", Info: "<a&b>", Who: "ci@runner",
		Version: "1.16.0", Created: time.Date(2026, 1, 2, 3, 4, 5, 678, time.UTC),
	}
	clientCopies = setup{copies: true, file: true, ttl: leaseTTL}
)

func (e *estate) pinned(name string) []byte {
	body, err := os.ReadFile(filepath.Join("testdata", "format1", name))
	e.ok(err)
	return body
}

func (e *estate) pinnedItem(name string) (item storage.Item) {
	e.ok(json.Unmarshal(e.pinned(name), &item))
	return item
}

func (e *estate) isPinned(name string, got []byte) {
	e.t.Helper()
	if want := e.pinned(name); !bytes.Equal(got, want) {
		e.t.Errorf("%s is now\n%s\nand was\n%s", name, got, want)
	}
}

func (e *estate) isPinnedItem(name, id string) {
	e.t.Helper()
	got, err := json.MarshalIndent(e.item(id), "", "  ")
	e.ok(err)
	e.isPinned(name, append(got, '\n'))
}

func (e *estate) jobWithNonce(nonce uint64) *job {
	s := e.setup
	s.rand = func() uint64 { return nonce }
	return e.jobWith(s)
}

func TestFormat1IsWritten(t *testing.T) {
	onEstate(t, "state and digest", setup{table: true}, func(e *estate) {
		e.stockWrites(1)
		j := e.jobWithNonce(0xa1)
		e.ok(j.begin())
		e.isPinnedItem("digest-opened.json", appDigestID)
		e.ok(j.Write(e.t.Context(), stateAt(2), pinnedRun))
		e.isPinned("checkpoint.json", e.body(e.east, appKey))
		e.isPinnedItem("digest-checkpoint.json", appDigestID)
		e.ok(j.finish(3))
		e.isPinned("finished.json", e.body(e.east, appKey))
		e.isPinnedItem("digest-finished.json", appDigestID)
		e.is(j.failing(request(memstore.Delete, appKey), errJobKilled).Delete(e.t.Context()), errJobKilled)
		e.isPinnedItem("digest-deleting.json", appDigestID)
	})
	onEstate(t, "prefixed digest", lockSetups["prefix"], func(e *estate) {
		e.stockWrites(1)
		j := e.jobWithNonce(0xa1)
		e.ok(j.begin())
		e.ok(j.checkpoint(2))
		e.ok(j.finish(3))
		e.isPinnedItem("digest-prefixed.json", globalDigestID)
	})
	for name, s := range map[string]setup{"lock": lockSetups["both"], "lease": lockSetups["leased both"]} {
		onEstate(t, name, s, func(e *estate) {
			e.ok(e.job().Lock(e.t.Context(), pinnedLock))
			e.isPinned(name+"-file.json", e.body(e.east, appLockFile))
			e.isPinnedItem(name+"-item.json", appLockID)

			const stock = `{"ID":"5f0c1c1e-8a3b-4c57-9d21-0e6f4b7a9c10","Operation":"OperationTypeApply","Info":"\u003ca\u0026b\u003e",` +
				`"Who":"ci@runner","Version":"1.16.0","Created":"2026-01-02T03:04:05.000000678Z","Path":"east/app.tfstate"}`
			time.Sleep(leaseTTL)
			if got := e.item(appLockID)["Info"]; got != stock {
				e.t.Errorf("Info is %s, and stock's is %s", got, stock)
			}
		})
	}
	onEstate(t, "client replication", clientCopies, func(e *estate) {
		e.ok(e.jobWithNonce(0xa1).apply(1))
		j := e.jobWithNonce(0xb2)
		e.ok(j.apply(2))
		e.isPinned("replicated.json", e.body(e.west, appKey))
		e.ok(e.jobWithNonce(0xc3).failing(request(memstore.Delete, appKey), storage.ErrDenied).deleteState())
		e.isPinned("tombstone.json", e.body(e.west, appKey))
	})
}

func TestFormat1IsRead(t *testing.T) {
	for _, test := range []struct {
		setup
		object, digest string
		serial         int
		run            statemgr.Record
	}{
		{setup{table: true}, "checkpoint.json", "digest-opened.json", 2, pinnedRun},
		{setup{table: true}, "checkpoint.json", "digest-checkpoint.json", 2, pinnedRun},
		{setup{table: true}, "finished.json", "digest-finished.json", 3, runFinished},
		{setup{table: true}, "", "digest-deleting.json", noState, runFinished},
		{lockSetups["prefix"], "finished.json", "digest-prefixed.json", 3, runFinished},
		{clientCopies, "replicated.json", "", 2, runFinished},
		{clientCopies, "tombstone.json", "", noState, runFinished},
	} {
		onEstate(t, test.object+" "+test.digest, test.setup, func(e *estate) {
			if test.object != "" {
				e.put(e.east, appKey, e.pinned(test.object))
				e.put(e.west, appKey, e.pinned(test.object))
			}
			if id := appDigestID; test.table {
				if test.prefix != "" {
					id = globalDigestID
				}
				e.ok(e.eastTable.Put(e.t.Context(), id, e.pinnedItem(test.digest), nil))
			}
			want := stateAt(test.serial)
			if test.serial == noState {
				want = nil
			}
			got, err := e.job().Read(e.t.Context())
			if e.ok(err); !bytes.Equal(got.Content, want) || !reflect.DeepEqual(got.Run, test.run) || got.Unverified {
				e.t.Errorf("read %+v", got)
			}
			if test.table && want != nil {
				e.refusesStale(stateAt(0))
			}
			e.ok(e.job().apply(9))
			e.healthy()
		})
	}
	for _, name := range []string{"lock", "lease"} {
		onEstate(t, name, lockSetups["both"], func(e *estate) {
			e.put(e.east, appLockFile, e.pinned(name+"-file.json"))
			e.ok(e.eastTable.Put(e.t.Context(), appLockID, e.pinnedItem(name+"-item.json"), nil))
			began := time.Now()
			err := e.job().lock()
			if name == "lock" {
				e.lockedBy(err, pinnedLock.ID)
			} else if e.ok(err); time.Since(began) < leaseTTL {
				e.t.Errorf("the lease was taken over after %s", time.Since(began))
			}
		})
	}
}

func TestANewerFormatIsReadAndNotWritten(t *testing.T) {
	newer := strings.NewReplacer(`"format":1`, `"format":2,"later":{}`).Replace
	for name, store := range map[string]func(*estate){
		"stamp": func(e *estate) { e.put(e.east, appKey, []byte(newer(string(e.pinned("checkpoint.json"))))) },
		"digest": func(e *estate) {
			e.put(e.east, appKey, e.pinned("checkpoint.json"))
			item := e.pinnedItem("digest-checkpoint.json")
			item["S3HA"] = newer(item["S3HA"])
			e.ok(e.eastTable.Put(e.t.Context(), appDigestID, item, nil))
		},
	} {
		onEstate(t, name, setup{table: true}, func(e *estate) {
			store(e)
			j, ctx := e.job(), e.t.Context()
			got, err := j.Read(ctx)
			if e.ok(err); !bytes.Equal(got.Content, stateAt(2)) {
				e.t.Errorf("read %q", got.Content)
			}
			_, repairErr := e.job().repair("east")
			for _, err := range []error{j.fence(), j.finish(3), j.Overwrite(ctx, stateAt(3), runFinished), j.Delete(ctx), repairErr} {
				e.fails(err, "newer release")
			}
			if j.count(memstore.Call.Writes) > 0 {
				e.t.Errorf("it made the requests %v", j.calls)
			}
		})
	}
}
