package remotestate_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

func TestOneBucketLifecycle(t *testing.T) {
	for name, s := range lockSetups {
		onEstate(t, name, s, func(e *estate) {
			j, reader := e.job(), e.job()
			e.reads(reader, noState)
			e.ok(j.begin())
			e.reads(reader, 0)

			run := statemgr.Record{Open: true, InFlight: []statemgr.Operation{{Address: "a.b", Action: statemgr.Create}}}
			e.ok(j.Write(e.t.Context(), stateAt(1), run))
			got, err := reader.Read(e.t.Context())
			if e.ok(err); !bytes.Equal(got.Content, stateAt(1)) || !reflect.DeepEqual(got.Run, run) || !got.Stale {
				e.t.Errorf("the checkpoint reads as %+v", got)
			}
			e.stockReads(1)

			time.Sleep(10 * leaseTTL)
			e.ok(j.Lost())
			e.ok(j.finish(2))
			e.ok(j.unlock())
			got, err = reader.Read(e.t.Context())
			if e.ok(err); !bytes.Equal(got.Content, stateAt(2)) || !got.Run.Clean() || got.Stale || got.Unverified {
				e.t.Errorf("the finished state reads as %+v", got)
			}
			e.stockReads(2)
			e.healthy()
			e.quiet(j)
			e.quiet(reader)
			if n := reader.count(memstore.Call.Writes); n != 0 {
				e.t.Errorf("reading made %d writes", n)
			}

			e.ok(e.job().deleteState())
			e.reads(reader, noState)
			e.says(reader.output(), "The state was deleted", "terraform state history")
			left, err := e.east.List(e.t.Context(), "")
			if e.ok(err); len(left) > 0 || e.item(appDigestID) != nil || e.item("acme/"+appKey+"-md5") != nil {
				e.t.Errorf("a digest remains, or objects: %v", left)
			}
		})
	}
}

func (j *job) deleteState() error {
	return inOrder(j.lock, j.read, func() error { return j.Delete(j.t.Context()) }, j.unlock)
}

func TestOneBucketRequestBudget(t *testing.T) {
	onEstate(t, "table", setup{table: true}, func(e *estate) {
		e.stockWrites(1)
		j := e.job()
		for _, step := range []struct {
			name     string
			do       func() error
			requests int
		}{
			{"lock", j.lock, 1}, {"read", j.read, 2}, {"fence", j.fence, 2},
			{"checkpoint", func() error { return j.checkpoint(2) }, 2},
			{"last write", func() error { return j.finish(3) }, 2}, {"unlock", j.unlock, 1},
		} {
			j.calls = nil
			if e.ok(step.do()); len(j.calls) != step.requests {
				e.t.Errorf("%s made the requests %v, want %d", step.name, j.calls, step.requests)
			}
		}
	})
}

func TestOneBucketHasOneWriter(t *testing.T) {
	for name, s := range lockSetups {
		takeOver := func(e *estate) (old, next *job) {
			old, next = e.job(), e.job()
			e.ok(old.begin())
			e.ok(old.checkpoint(5))
			if s.file || s.table {
				e.ok(e.job().ForceUnlock(e.t.Context(), old.id))
			}
			e.ok(inOrder(next.lock, next.read))
			return old, next
		}
		onEstate(t, name+"/the successor fences first", s, func(e *estate) {
			old, next := takeOver(e)
			e.ok(next.fence())
			e.is(old.checkpoint(6), remotestate.ErrOvertaken)
			e.ok(next.finish(7))
			e.is(old.finish(8), remotestate.ErrOvertaken)
			e.is(old.Delete(e.t.Context()), remotestate.ErrOvertaken)
			e.ok(old.unlock())
			e.reads(e.job(), 7)
			e.ok(next.unlock())
			e.healthy()
		})
		onEstate(t, name+"/the old holder writes first", s, func(e *estate) {
			old, next := takeOver(e)
			e.ok(old.checkpoint(6))
			e.is(next.fence(), remotestate.ErrOvertaken)
			e.reads(e.job(), 6)
		})
		onEstate(t, name+"/stock writes meanwhile", s, func(e *estate) {
			j := e.job()
			e.ok(j.begin())
			e.stockWrites(3)
			e.is(j.finish(1), remotestate.ErrOvertaken)
			e.stockReads(3)
		})
		onEstate(t, name+"/the state is deleted meanwhile", s, func(e *estate) {
			e.stockWrites(1)
			j := e.job()
			e.ok(inOrder(j.read, e.job().deleteState))
			e.is(j.fence(), remotestate.ErrOvertaken)
			e.reads(e.job(), noState)
		})
		onEstate(t, name+"/two create at once", s, func(e *estate) {
			one, other := e.job(), e.job()
			e.ok(inOrder(one.read, other.read, one.fence))
			e.is(other.fence(), remotestate.ErrOvertaken)
			e.ok(one.finish(1))
			e.reads(e.job(), 1)
		})
	}
}

func TestOneBucketWriteThatLandsLate(t *testing.T) {
	onEstate(t, "before the next", setup{table: true}, func(e *estate) {
		j := e.job()
		e.ok(j.begin())
		var late func() error
		j.on(nthOf(1, request(memstore.Put, appKey)), func(commit func() error) error {
			late = commit
			return storage.ErrUnreachable
		})
		e.is(j.checkpoint(1), storage.ErrUnreachable)
		e.ok(late())
		e.reads(e.job(), 1)
		e.ok(j.finish(2))
		e.is(late(), storage.ErrConflict)
		e.reads(e.job(), 2)
	})
}

func TestOneBucketRefusesWhatIsNoState(t *testing.T) {
	for name, test := range map[string]struct{ body, says string }{
		"empty":     {"", "zero bytes"},
		"junk":      {"<html>secret</html>", "not a Terraform state"},
		"cut short": {`{"version": 4, "serial": 3, "lineage": "cut", "resources": [{"secret`, "cut short"},
		"encrypted": {`{"serial": 3, "lineage": "l", "encrypted_data": "secret", "encryption_version": "v0"}`, "OpenTofu"},
	} {
		onEstate(t, name, setup{table: true}, func(e *estate) {
			e.ok(e.job().apply(1))
			e.put(e.east, appKey, []byte(test.body))
			j := e.job()
			_, repairErr := j.repair("east")
			for _, err := range []error{j.read(), j.finish(2), j.Delete(e.t.Context()), repairErr} {
				if e.fails(err, `"east"`, appKey, `version "v3"`, test.says); strings.Contains(err.Error(), "secret") {
					e.t.Errorf("the error quotes the content: %v", err)
				}
			}
			status, err := j.Status(e.t.Context())
			if e.ok(err); status.Buckets[0].Standing != remotestate.Unreadable {
				e.t.Errorf("the standing is %q", status.Buckets[0].Standing)
			}

			found, err := j.Salvage(e.t.Context())
			if name == "encrypted" {
				e.fails(err, "OpenTofu")
				return
			}
			if e.ok(err); found.Content != nil || found.Serial < 1 {
				e.t.Errorf("salvaged %+v", found)
			}
			e.ok(j.Overwrite(e.t.Context(), stateAt(4), runFinished))
			e.stockReads(4)
			e.healthy()
		})
	}
	onEstate(t, "as new content", setup{}, func(e *estate) {
		j := e.job()
		if e.fails(j.Write(e.t.Context(), nil, runFinished), "was refused"); len(j.calls) > 0 {
			e.t.Errorf("it made the requests %v", j.calls)
		}
	})
}

func TestOneBucketTagsAndMetadata(t *testing.T) {
	for name, tags := range map[string]map[string]string{"no tags": nil, "tags": {"team": "net"}} {
		onEstate(t, name, setup{file: true, tags: tags}, func(e *estate) {
			want := func(serial, run string, tags map[string]string) {
				e.t.Helper()
				obj, err := e.east.Get(e.t.Context(), appKey, storage.GetOptions{})
				e.ok(err)
				if got := e.east.Tags(appKey); !maps.Equal(got, tags) || !maps.Equal(obj.Metadata, map[string]string{"s3ha-serial": serial, "s3ha-run": run}) {
					e.t.Errorf("serial %s has the tags %v and the metadata %v", serial, got, obj.Metadata)
				}
			}
			marked := maps.Clone(tags)
			if tags != nil {
				marked["s3ha-checkpoint"] = "true"
			}
			j := e.job()
			e.ok(j.begin())
			e.ok(j.checkpoint(1))
			want("1", "open", marked)
			e.ok(j.finish(2))
			want("2", "finished", tags)
			if got := e.east.Tags(appLockFile); !maps.Equal(got, tags) {
				e.t.Errorf("the lock file has the tags %v", got)
			}
		})
	}
}

func conditional(call memstore.Call) bool { return call.Put.IfMatch != "" || call.Put.IfAbsent }

func TestOneBucketOnStoresWithoutConditions(t *testing.T) {
	for name, refusal := range map[string]error{"501": storage.ErrUnsupported, "always 412": storage.ErrConflict} {
		onEstate(t, name+"/gets plain writes", setup{table: true}, func(e *estate) {
			for serial := 1; serial <= 2; serial++ {
				j := e.job().failing(conditional, refusal)
				e.ok(j.apply(serial))
				e.says(j.output(), "does not support conditional writes")
				e.stockReads(serial)
			}
			e.ok(e.job().failing(nthOf(1, request(memstore.Delete, appKey)), refusal).deleteState())
			e.stockReads(noState)
		})
		onEstate(t, name+"/refuses a lease", setup{table: true, ttl: leaseTTL}, func(e *estate) {
			e.fails(e.job().failing(conditional, refusal).begin(), "does not honour conditional writes", "Remove lock_ttl")
			e.stockReads(noState)
		})
	}
	onEstate(t, "501/refuses a lock file", setup{file: true}, func(e *estate) {
		e.fails(e.job().failing(conditional, storage.ErrUnsupported).lock(), "Remove use_lockfile")
	})
	for _, name := range []string{"leased file", "leased table"} {
		onEstate(t, "ignored/"+name, lockSetups[name], func(e *estate) {
			e.stockWrites(1)
			e.east.IgnoreConditions = true
			j := e.job()
			e.fails(j.apply(2), "does not honour conditional writes", "Remove lock_ttl")
			e.ok(j.unlock())
			e.reads(e.job(), 1)
			e.healthyBut("digest is unfinished")
		})
	}
	onEstate(t, "a store that has judged a condition keeps getting them", setup{}, func(e *estate) {
		e.stockWrites(1)
		j := e.job()
		e.ok(j.begin())
		e.is(j.failing(conditional, storage.ErrConflict).checkpoint(2), storage.ErrConflict)
		e.stockReads(1)
		e.ok(j.through(nil).finish(3))
		e.quiet(j)
	})
}

// healthyBut allows only the problems that contain words.
func (e *estate) healthyBut(words string) {
	e.t.Helper()
	status, err := e.job().Status(e.t.Context())
	e.ok(err)
	for _, problem := range status.Problems {
		e.says(problem, words)
	}
}

func TestOneBucketKeys(t *testing.T) {
	onEstate(t, "lists states only", setup{}, func(e *estate) {
		deleted := stamp.Stamp{Replication: &stamp.Replication{Deleted: true}}
		e.put(e.east, "env:/gone/app", bytes.Join(stamp.New(stateAt(2)).Stamped(deleted).Body(), nil))
		e.put(e.east, "env:/padded/app", fmt.Appendf(nil, "%-*s", stamp.TombstoneSize, stateAt(1)))
		e.put(e.east, "env:/junk/app", bytes.Repeat([]byte("x"), stamp.TombstoneSize))
		e.put(e.east, "env:/dev/app", stateAt(1))
		e.put(e.east, "env:/dev/app.tflock", nil)
		j := e.job()
		e.lists(j, "env:/dev/app", "env:/junk/app", "env:/padded/app")
		if j.count(request(memstore.Get, "env:/dev/app")) > 0 {
			e.t.Error("an object that cannot be a tombstone was read")
		}
		_, err := j.through(memstore.Fail(storage.ErrDenied)).store.Keys(context.Background(), "", nil)
		e.is(err, storage.ErrDenied)
	})
}

func (e *estate) lists(j *job, want ...string) {
	e.t.Helper()
	got, err := j.store.Keys(e.t.Context(), "", func(key string) bool { return strings.HasSuffix(key, "app") || key == appKey })
	if e.ok(err); !slices.Equal(got, want) {
		e.t.Errorf("listed %q, want %q", got, want)
	}
}
