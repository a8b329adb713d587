package remotestate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// A command wraps each write in write, with the serial that it stores.
type command struct {
	// from is the serial that stock has stored beforehand.
	from int
	run  func(j *job, write func(serial int, do func() error) func() error) error
}

func applyFrom(serial int) command {
	return command{serial, func(j *job, write func(int, func() error) func() error) error {
		return inOrder(j.lock, j.read, write(max(serial, 0), j.fence),
			write(6, func() error { return j.checkpoint(6) }), write(7, func() error { return j.finish(7) }), j.unlock)
	}}
}

var interruptible = map[string]command{
	"first apply": applyFrom(noState),
	"apply":       applyFrom(5),
	"forced push": {5, func(j *job, write func(int, func() error) func() error) error {
		return inOrder(j.lock, j.read, write(2, func() error { return j.Write(j.t.Context(), stateOf("other", 2), runFinished) }), j.unlock)
	}},
	"delete": {5, func(j *job, write func(int, func() error) func() error) error {
		return inOrder(j.lock, j.read, write(noState, func() error { return j.Delete(j.t.Context()) }), j.unlock)
	}},
}

// mishaps happen to one request. One lost reply makes the SDK send it twice;
// ErrUnreachable is what is left when the SDK has given up.
var mishaps = map[string]func(j *job, commit func() error) error{
	"killed before":  func(j *job, _ func() error) error { j.kill(); return errJobKilled },
	"killed after":   func(j *job, commit func() error) error { _ = commit(); j.kill(); return errJobKilled },
	"never arrives":  func(*job, func() error) error { return storage.ErrUnreachable },
	"never answered": func(_ *job, commit func() error) error { _ = commit(); return storage.ErrUnreachable },
	"sent twice":     func(_ *job, commit func() error) error { _ = commit(); return commit() },
}

// unnoticed reports whether a run must get over a mishap without a word.
func unnoticed(mishap string, call memstore.Call) bool {
	readBack := !strings.HasSuffix(call.Key, "-md5") && call.Put.IfMatch != storage.NoSuchETag
	return mishap == "sent twice" || (mishap == "never answered" && readBack)
}

func TestNoMishapAtAnyWriteNeedsARepair(t *testing.T) {
	for setupName, s := range lockSetups {
		for commandName, c := range interruptible {
			for mishapName, mishap := range mishaps {
				for n, happened := 1, true; happened; n++ {
					happened = false
					onEstate(t, fmt.Sprintf("%s/%s/%s/%d", setupName, commandName, mishapName, n), s, func(e *estate) {
						if c.from != noState {
							e.stockWrites(c.from)
						}
						j, pick, harmless := e.job(), nthOf(n, memstore.Call.Writes), true
						j.through(func(_ context.Context, call memstore.Call, commit func() error) error {
							if !pick(call) {
								return commit()
							}
							happened, harmless = true, unnoticed(mishapName, call)
							return mishap(j, commit)
						})
						possible := []int{c.from}
						err := c.run(j, func(serial int, do func() error) func() error {
							return func() error {
								possible = append(possible, serial)
								err := do()
								if err == nil {
									possible = []int{serial}
								}
								return err
							}
						})
						j.kill()
						if harmless {
							e.ok(err)
							e.quiet(j)
							e.healthyBut("The state was deleted")
							if got, err := e.job().Read(e.t.Context()); err != nil || got.Stale {
								e.t.Errorf("the next read gives %+v, %v", got, err)
							}
						}
						e.recovers(j, possible)
					})
				}
			}
		}
	}
}

// recovers wants the state to be readable, and the next run to need no more
// than force-unlock, and with a lease not even that.
func (e *estate) recovers(dead *job, serials []int) {
	e.t.Helper()
	e.reads(e.job(), serials...)
	e.stockReads(serials...)
	err := e.job().apply(20)
	if _, locked := errors.AsType[*remotestate.LockedError](err); locked && e.ttl == 0 {
		e.ok(e.job().ForceUnlock(e.t.Context(), dead.id))
		err = e.job().apply(20)
	}
	e.ok(err)
	e.stockReads(20)
	e.healthy()
}

// refusesStale wants a read to fail when the bucket serves body.
func (e *estate) refusesStale(body []byte) {
	e.t.Helper()
	current := e.body(e.east, appKey)
	e.put(e.east, appKey, body)
	e.fails(e.job().read(), "disagree")
	e.put(e.east, appKey, current)
}

func TestDigestRefusesEveryOlderVersion(t *testing.T) {
	for _, name := range []string{"table", "prefix"} {
		onEstate(t, name, lockSetups[name], func(e *estate) {
			e.stockWrites(1)
			older := [][]byte{e.body(e.east, appKey)}
			j := e.job()
			e.ok(j.begin())
			for _, write := range []func() error{
				func() error { return j.checkpoint(2) },
				func() error { return j.checkpoint(3) },
				func() error { return j.finish(4) },
			} {
				older = append(older, e.body(e.east, appKey))
				e.ok(write())
				for _, body := range older {
					e.refusesStale(body)
				}
			}
			// Opening the digest once more must not bring them back.
			e.ok(j.fence())
			for _, body := range older {
				e.refusesStale(body)
			}
		})
	}
	onEstate(t, "after a rival failed to fence", setup{table: true}, func(e *estate) {
		e.stockWrites(1)
		j, rival := e.job(), e.job()
		e.ok(inOrder(j.read, rival.read, j.fence))
		e.is(rival.fence(), remotestate.ErrOvertaken)
		e.ok(j.finish(2))
		e.reads(e.job(), 2)
		e.refusesStale(stateAt(1))
	})
}

func TestDigestWriteThatIsDelayed(t *testing.T) {
	for name, progress := range map[string]func(next *job) (serial int, err error){
		"past the next lock":  func(next *job) (int, error) { return 1, inOrder(next.lock, next.read) },
		"past the next fence": func(next *job) (int, error) { return 1, next.begin() },
		"past a checkpoint":   func(next *job) (int, error) { return 2, errors.Join(next.begin(), next.checkpoint(2)) },
		"past the next run":   func(next *job) (int, error) { return 2, next.apply(2) },
	} {
		onEstate(t, name, setup{table: true}, func(e *estate) {
			j, next := e.job(), e.job()
			e.ok(j.begin())
			var late []func() error
			j.on(request(memstore.Put, appDigestID), func(commit func() error) error {
				late = append(late, commit)
				return storage.ErrUnreachable
			})
			e.ok(errors.Join(j.finish(1), j.unlock()))
			e.says(j.output(), "The digest could not be updated", appDigestID)

			serial, err := progress(next)
			e.ok(err)
			for _, commit := range late {
				_ = commit() // it may be refused
			}
			e.reads(e.job(), serial)
			e.stockReads(serial)
			e.ok(errors.Join(next.finish(3), next.unlock()))
			e.healthy()
		})
	}
	onEstate(t, "stock's, into a run", setup{table: true}, func(e *estate) {
		e.stockWrites(1)
		j := e.job()
		e.ok(j.begin())
		e.ok(e.eastTable.Put(e.t.Context(), appDigestID, storage.Item{"Digest": md5Of(stateAt(1))}, nil))
		e.ok(j.checkpoint(2))
		e.reads(e.job(), 2)
	})
	for name, serial := range map[string]int{"while the successor fences": 1, "while the successor takes a checkpoint": 2} {
		onEstate(t, name, setup{table: true}, func(e *estate) {
			j, next := e.job(), e.job()
			e.ok(inOrder(j.read, j.fence))
			j.on(nthOf(1, request(memstore.Put, appDigestID)), func(commit func() error) error {
				if e.ok(inOrder(next.read, next.fence)); serial > 1 {
					e.ok(next.checkpoint(serial))
				}
				return commit()
			})
			e.ok(j.finish(1))
			e.reads(e.job(), serial)
			e.stockReads(serial)
			e.ok(next.finish(3))
			e.healthy()
		})
	}
}

func TestDigestAndObjectDisagree(t *testing.T) {
	table := setup{table: true}
	onEstate(t, "until the store catches up", table, func(e *estate) {
		e.stockWrites(2)
		e.put(e.east, appKey, stateAt(1))
		time.AfterFunc(4*time.Second, func() { e.put(e.east, appKey, stateAt(2)) })
		j := e.job()
		e.reads(j, 2)
		e.says(j.output(), "waiting up to 10s")
	})
	onEstate(t, "for good", table, func(e *estate) {
		e.stockWrites(1)
		e.put(e.east, appKey, stateAt(2))
		began := time.Now()
		e.fails(e.job().read(), "disagree", appDigestID, "serial 2", "run: terraform state repair")
		if waited := time.Since(began); waited != 10*time.Second {
			e.t.Errorf("waited %s", waited)
		}
		ctx, cancel := context.WithTimeout(e.t.Context(), time.Second)
		defer cancel()
		_, err := e.job().Read(ctx)
		e.is(err, context.DeadlineExceeded)
	})
	onEstate(t, "the object was deleted", table, func(e *estate) {
		e.stockWrites(1)
		e.ok(e.east.Delete(e.t.Context(), appKey, ""))
		e.fails(e.job().read(), appDigestID, `table "east"`, "terraform state restore", "repair -keep=east")
	})
	onEstate(t, "a busy writer starves no reader", table, func(e *estate) {
		writer, serial := e.job(), 0
		e.ok(writer.begin())
		// Every object is replaced, and its successor recorded, before the table answers.
		e.reads(e.job().on(request(memstore.Get, appDigestID), func(commit func() error) error {
			time.Sleep(time.Millisecond)
			serial++
			return errors.Join(writer.checkpoint(serial), commit())
		}), 1)
	})
}

func TestDigestThatCannotBeReached(t *testing.T) {
	table, digestRead := setup{table: true}, request(memstore.Get, appDigestID)
	onEstate(t, "makes a read unverified", table, func(e *estate) {
		e.stockWrites(1)
		j := e.job().failing(digestRead, storage.ErrDenied)
		got, err := j.Read(e.t.Context())
		if e.ok(err); !got.Unverified {
			e.t.Error("the read counts as verified")
		}
		e.says(j.output(), "may be out of date", "access denied")
	})
	onEstate(t, "never means no state", table, func(e *estate) {
		e.is(e.job().failing(digestRead, storage.ErrUnreachable).read(), storage.ErrUnreachable)
		standby := e.jobWith(setup{table: true, standby: true})
		e.is(standby.failing(digestRead, storage.ErrDenied).read(), storage.ErrDenied)
	})
	onEstate(t, "stops a run before its first write", table, func(e *estate) {
		e.stockWrites(1)
		e.fails(e.job().failing(request(memstore.Put, appDigestID), storage.ErrUnreachable).begin(), "was not changed")
		e.stockReads(1)
	})
}

func TestPrefixRollOut(t *testing.T) {
	prefixed, plain := lockSetups["prefix"], lockSetups["table"]
	onEstate(t, "old and new pipelines take turns", prefixed, func(e *estate) {
		for serial := 1; serial < 9; serial += 4 {
			e.stockWrites(serial)
			e.reads(e.job(), serial)
			e.ok(e.job().apply(serial + 1))
			e.stockReads(serial + 1)
			e.ok(e.jobWith(plain).apply(serial + 2))
			e.reads(e.job(), serial+2)

			killed := e.job()
			e.ok(errors.Join(killed.begin(), killed.checkpoint(serial+3)))
			e.ok(e.job().ForceUnlock(e.t.Context(), killed.id))
			e.stockReads(serial + 3)
		}
	})
	onEstate(t, "they exclude each other", prefixed, func(e *estate) {
		old := e.jobWith(plain)
		e.ok(old.lock()) // even while the state has no digest yet
		e.lockedBy(e.job().lock(), old.id)
		e.ok(errors.Join(old.finish(1), old.unlock()))
		j := e.job()
		e.ok(j.lock())
		e.lockedBy(e.jobWith(plain).lock(), j.id)
	})
	onEstate(t, "a new state has no bucket-named items", prefixed, func(e *estate) {
		j := e.job()
		if e.ok(j.apply(1)); j.count(request(memstore.Put, appLockID))+j.count(request(memstore.Put, appDigestID)) > 0 {
			e.t.Errorf("the requests were %v", j.calls)
		}
	})
	onEstate(t, "a deletion by an old pipeline needs the operator's word", prefixed, func(e *estate) {
		e.stockWrites(1)
		e.ok(errors.Join(e.job().apply(2), e.jobWith(plain).deleteState()))
		e.fails(e.job().read(), "repair -keep=east")
		_, err := e.job().repair("east")
		e.ok(err)
		e.reads(e.job(), noState)
	})
	onEstate(t, "repair ends it", prefixed, func(e *estate) {
		e.stockWrites(1)
		steps, err := e.job().repair("")
		e.ok(err)
		e.says(steps, "Remove the old digest")
		if e.ok(e.job().apply(2)); e.item(appDigestID) != nil {
			e.t.Error("the bucket-named digest remains")
		}
		e.refusesStale(stateAt(1))
		e.stockWrites(3) // a pipeline that was forgotten
		e.reads(e.job(), 3)
	})
}

func (e *estate) lockedBy(err error, id string) {
	e.t.Helper()
	if locked, ok := errors.AsType[*remotestate.LockedError](err); !ok || locked.Holder.ID != id {
		e.t.Fatalf("got %#v (%v), want the lock of %s", err, err, id)
	}
}
