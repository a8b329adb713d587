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
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

func TestOneBucketStatusAndRepair(t *testing.T) {
	interrupt := func(e *estate, ops ...statemgr.Operation) {
		j := e.job()
		e.ok(j.Write(e.t.Context(), stateAt(3), statemgr.Record{Open: true, InFlight: ops}))
	}
	for name, test := range map[string]struct {
		harm           func(*estate)
		bucket, digest remotestate.Standing
		problem, step  string
		// needsKeep: the repair could lose a newer state.
		needsKeep bool
		serial    int
	}{
		"healthy": {harm: func(*estate) {}, bucket: remotestate.Current, digest: remotestate.Current, serial: 2},
		"interrupted": {
			func(e *estate) { interrupt(e) },
			remotestate.Current, remotestate.Open, "did not finish", "Mark the interrupted run as finished", false, 3,
		},
		"interrupted in a create": {
			func(e *estate) { interrupt(e, statemgr.Operation{Address: "a.b\x1b", Action: statemgr.Create}) },
			remotestate.Current, remotestate.Open, "1 operation was interrupted", `Forget the interrupted create of a.b\x1b`, false, 3,
		},
		"the digest was left open": {
			func(e *estate) {
				e.ok(e.job().failing(nthOf(2, request(memstore.Put, appDigestID)), storage.ErrDenied).apply(3))
			},
			remotestate.Current, remotestate.Open, "digest is unfinished", "Set the digest", false, 3,
		},
		"written without the table": {
			func(e *estate) { e.put(e.east, appKey, stateAt(3)) },
			remotestate.Mismatch, remotestate.Mismatch, "does not match", "Set the digest", false, 3,
		},
		"rolled back": {
			func(e *estate) { e.put(e.east, appKey, stateAt(1)) },
			remotestate.Mismatch, remotestate.Mismatch, "does not match", "Accept the loss of everything after serial 1, up to serial 2", true, 1,
		},
		"deleted": {
			func(e *estate) { e.ok(e.east.Delete(e.t.Context(), appKey, "")) },
			remotestate.Deleted, remotestate.Mismatch, "The state was deleted", "Remove the digest", true, noState,
		},
		"the digest was removed": {
			func(e *estate) { e.ok(e.eastTable.Delete(e.t.Context(), appDigestID, nil)) },
			remotestate.Current, remotestate.Empty, "", "Set the digest", false, 2,
		},
	} {
		onEstate(t, name, setup{table: true}, func(e *estate) {
			e.ok(e.job().apply(2))
			test.harm(e)

			j := e.job()
			status, err := j.Status(e.t.Context())
			e.ok(err)
			if status.Buckets[0].Standing != test.bucket || status.Digests[0].Standing != test.digest || (len(status.Problems) == 0) != (test.problem == "") {
				e.t.Errorf("the status is %+v", status)
			}
			e.says(strings.Join(status.Problems, "\n"), test.problem)
			_, err = j.PlanRepair(e.t.Context(), "")
			if (err != nil) != test.needsKeep || j.count(memstore.Call.Writes) > 0 {
				e.t.Fatalf("planning gave %v, after the requests %v", err, j.calls)
			}

			keep := ""
			if test.needsKeep {
				e.fails(err, "repair -keep=east")
				keep = "east"
			}
			for _, want := range []string{test.step, ""} {
				j := e.job()
				steps, err := j.repair(keep)
				e.ok(err)
				if e.says(steps, want); want == "" && (steps != "" || j.count(request(memstore.Put, appKey)) > 0) {
					e.t.Errorf("with nothing to do, it did %q", steps)
				}
			}
			e.reads(e.job(), test.serial)
			e.stockReads(test.serial)
			e.healthyBut("The state was deleted")
		})
	}
	for rival, overtake := range map[string]func(*estate){
		"an apply":           func(e *estate) { e.ok(e.job().apply(4)) },
		"an apply by bucket": func(e *estate) { e.ok(e.jobWith(lockSetups["table"]).apply(4)) },
		"stock":              func(e *estate) { e.stockWrites(4) },
	} {
		for _, name := range []string{"table", "prefix"} {
			onEstate(t, name+"/a plan harms nothing once overtaken by "+rival, lockSetups[name], func(e *estate) {
				e.stockWrites(2)
				interrupt(e)
				plan, err := e.job().PlanRepair(e.t.Context(), "")
				e.ok(err)
				overtake(e)
				e.is(plan.Apply(e.t.Context()), remotestate.ErrOvertaken)
				e.reads(e.job(), 4)
				e.stockReads(4)
			})
		}
	}
	onEstate(t, "an unknown bucket cannot be kept", setup{}, func(e *estate) {
		_, err := e.job().repair("north")
		e.fails(err, `"north"`, `["east"]`)
	})
	onEstate(t, "dropping the replicas takes a repair", setup{copies: true, file: true, ttl: leaseTTL}, func(e *estate) {
		e.ok(e.job().apply(1))
		e.setup = setup{file: true}
		j := e.job()
		e.fails(errors.Join(j.apply(2), j.unlock()), "Correct replica_buckets")
		e.says(j.output(), "may be out of date")
		steps, err := e.job().repair("")
		e.ok(err)
		e.says(steps, "Stop replicating")
		e.ok(e.job().apply(2))
		e.healthy()
	})
}

func TestOneBucketStatusShowsTheLock(t *testing.T) {
	for name, problem := range map[string]string{"both": "terraform force-unlock job-1", "leased both": "its lease of 30s"} {
		onEstate(t, name, lockSetups[name], func(e *estate) {
			e.ok(e.job().lock())
			time.Sleep(4 * time.Second)
			status, err := e.job().Status(e.t.Context())
			e.ok(err)
			if l := status.Locks; len(l) != 2 || l[0].Age != 4*time.Second || l[1].Holder.Who != "ci@job-1" || l[1].TTL != e.ttl || len(status.Problems) != 1 {
				e.t.Fatalf("the status is %+v", status)
			}
			e.says(status.Problems[0], problem)
		})
	}
}

func TestOneBucketAfterALostLease(t *testing.T) {
	for _, name := range []string{"leased file", "leased table"} {
		lose := func(e *estate, j *job) {
			e.ok(e.job().ForceUnlock(e.t.Context(), j.id))
			time.Sleep(leaseTTL / 2)
			e.is(j.Lost(), remotestate.ErrLockLost)
		}
		onEstate(t, name+"/no first write is made", lockSetups[name], func(e *estate) {
			e.stockWrites(1)
			j := e.job()
			e.ok(inOrder(j.lock, j.read))
			lose(e, j)
			e.is(j.fence(), remotestate.ErrLockLost)
			e.is(j.Delete(e.t.Context()), remotestate.ErrLockLost)
			if e.ok(j.unlock()); !bytes.Equal(e.body(e.east, appKey), stateAt(1)) {
				e.t.Error("the state was changed")
			}
		})
		onEstate(t, name+"/finished work is saved while nobody has fenced", lockSetups[name], func(e *estate) {
			j := e.job()
			e.ok(j.begin())
			lose(e, j)
			e.ok(j.finish(1))
			e.reads(e.job(), 1)
		})
	}
	onEstate(t, "Unlock reports a loss that nothing has shown", setup{file: true}, func(e *estate) {
		j := e.job()
		e.ok(errors.Join(j.lock(), e.job().ForceUnlock(e.t.Context(), j.id)))
		e.is(j.unlock(), remotestate.ErrLockLost)
	})
	onEstate(t, "Unlock names the part of a lost lock that remains", lockSetups["both"], func(e *estate) {
		j := e.job()
		e.ok(errors.Join(j.lock(), e.east.Delete(e.t.Context(), appLockFile, "")))
		j.failing(request(memstore.Delete, appLockID), storage.ErrUnreachable)
		e.fails(j.unlock(), "terraform force-unlock "+j.id)
	})
}
