package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const (
	ttl = 30 * time.Second
	key = "app.tflock"
)

// A layout names a lock's stages by their stores: "T" is the table, and any
// other letter a bucket.
type layout []string

var oneSlot = map[string]layout{"file": {"A"}, "table": {"T"}}

type world struct {
	*testing.T
	layout  layout
	buckets map[rune]*memstore.Bucket
	table   *memstore.Table
}

func inWorld(t *testing.T, name string, l layout, test func(*world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{T: t, layout: l, table: memstore.NewTable("T"), buckets: map[rune]*memstore.Bucket{}}
			for _, name := range "ABC" {
				w.buckets[name] = memstore.NewBucket(string(name))
			}
			test(w)
		})
	})
}

type client struct {
	w *world
	Config
	id      string
	hook    atomic.Pointer[memstore.Hook]
	watched []string
	*Lock
}

func (w *world) client(id string, ttl time.Duration) *client {
	c := &client{w: w, id: id}
	c.Config = Config{
		TTL: ttl, Rand: func() uint64 { return uint64(id[0]) * uint64(time.Millisecond) },
		Watching: func(holder *Record, _ time.Duration) { c.watched = append(c.watched, holder.Info.ID) },
		Skipped:  func(Slot, error) {},
	}
	send := func(ctx context.Context, call memstore.Call, commit func() error) error {
		if hook := c.hook.Load(); hook != nil {
			return (*hook)(ctx, call, commit)
		}
		return commit()
	}
	for _, stores := range w.layout {
		var stage Stage
		for _, store := range stores {
			member := Member{Slot: w.slot(store, send)}
			if len(stores) > 1 {
				member.Down = func() bool { return false }
			}
			stage.Members = append(stage.Members, member)
		}
		c.Stages = append(c.Stages, stage)
	}
	w.Cleanup(func() {
		if c.Lock != nil {
			_ = c.Release(context.Background()) // only to end its renewals
		}
	})
	return c
}

func (w *world) slot(store rune, hook memstore.Hook) Slot {
	if store == 'T' {
		return Item{Table: w.table.Via(hook), ID: key}
	}
	return File{Bucket: w.buckets[store].Via(hook), Key: key}
}

func (c *client) through(hook memstore.Hook) *client {
	c.hook.Store(&hook)
	return c
}

// once calls fault in place of the next request of the kind op.
func (c *client) once(op memstore.Op, fault func(commit func() error) error) *client {
	var done atomic.Bool
	return c.through(func(_ context.Context, call memstore.Call, commit func() error) error {
		if call.Op == op && !done.Swap(true) {
			return fault(commit)
		}
		return commit()
	})
}

// cutOff makes these stores, and no others, unreachable.
func (c *client) cutOff(stores string) *client {
	return c.through(func(_ context.Context, call memstore.Call, commit func() error) error {
		if strings.Contains(stores, call.Store) {
			return storage.ErrUnreachable
		}
		return commit()
	})
}

func (c *client) kill() { c.cutOff("ABCT") }

func (c *client) acquire() (err error) {
	c.Lock, err = Acquire(c.w.Context(), c.Config, Info{ID: c.id})
	return err
}

func (c *client) release() error { return c.Release(c.w.Context()) }

func (w *world) holder(id string, ttl time.Duration) *client {
	w.Helper()
	c := w.client(id, ttl)
	w.is(c.acquire(), nil)
	w.is(c.Verified(w.Context()), nil)
	return c
}

func (w *world) force(id string) error { return Force(w.Context(), w.client("operator", 0).Config, id) }

func (w *world) is(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("got error %v, want %v", err, want)
	}
}

func (w *world) heldBy(err error, id string) {
	w.Helper()
	if held, ok := errors.AsType[*HeldError](err); !ok || held.Holder.Info.ID != id {
		w.Fatalf("got error %v, want the lock of %s", err, id)
	}
}

// holds wants these holders in the layout's slots, with "-" for none.
func (w *world) holds(want string) {
	w.Helper()
	synctest.Wait()
	var got []string
	for _, store := range strings.Join(w.layout, "") {
		found, err := w.slot(store, nil).Read(w.Context())
		if w.is(err, nil); found == nil {
			found = &Record{Info: Info{ID: "-"}}
		}
		got = append(got, found.Info.ID)
	}
	if strings.Join(got, " ") != want {
		w.Fatalf("the slots hold %q, want %q", got, want)
	}
}

// takes wants do to last from least to most.
func (w *world) takes(least, most time.Duration, do func()) {
	w.Helper()
	began := time.Now()
	if do(); time.Since(began) < least || time.Since(began) > most {
		w.Errorf("it took %s, want %s to %s", time.Since(began), least, most)
	}
}

func TestTakeAndRelease(t *testing.T) {
	faults := map[string]func(commit func() error) error{
		"reply lost": func(commit func() error) error { _ = commit(); return storage.ErrUnreachable },
		"sent twice": func(commit func() error) error { _ = commit(); return commit() },
		"409":        func(func() error) error { return storage.ErrConflict },
	}
	for kind, l := range oneSlot {
		for name, fault := range faults {
			for _, ttl := range []time.Duration{0, ttl} {
				inWorld(t, fmt.Sprint(kind, "/", name, "/", ttl), l, func(w *world) {
					c := w.client("me", ttl)
					w.is(c.once(memstore.Put, fault).acquire(), nil)
					w.is(c.Verified(w.Context()), nil)
					c.once(memstore.Put, fault) // a renewal
					time.Sleep(2 * ttl)
					w.is(c.Err(), nil)
					w.heldBy(w.client("other", 0).acquire(), "me")
					w.is(c.once(memstore.Delete, fault).release(), nil)
					w.holds("-")
				})
			}
		}
		inWorld(t, kind+"/released between refusal and read", l, func(w *world) {
			holder := w.holder("holder", 0)
			w.is(w.client("me", 0).once(memstore.Get, func(commit func() error) error {
				return errors.Join(holder.release(), commit())
			}).acquire(), nil)
			w.holds("me")
		})
		inWorld(t, kind+"/a successor's lock is never released", l, func(w *world) {
			old := w.holder("old", 0)
			w.is(w.force("old"), nil)
			w.holder("next", 0)
			w.buckets['A'].IgnoreConditions = true
			w.is(old.release(), ErrLost)
			w.holds("next")
		})
		inWorld(t, kind+"/a failed release can be repeated", l, func(w *world) {
			c := w.holder("me", 0)
			w.is(c.cutOff("AT").release(), storage.ErrUnreachable)
			w.is(c.cutOff("").release(), nil)
			w.holds("-")
		})
	}
	for name, refusal := range map[string]error{"501": storage.ErrUnsupported, "412": storage.ErrConflict} {
		t.Run("conditional deletes get "+name, func(t *testing.T) {
			bucket := memstore.NewBucket("A")
			slot := File{Bucket: plainDeletes{bucket, refusal}, Key: key}
			l, err := Acquire(t.Context(), Config{Stages: []Stage{{Members: []Member{{Slot: slot}}}}}, Info{ID: "me"})
			if err == nil {
				err = l.Release(t.Context())
			}
			if found, _ := slot.Read(t.Context()); err != nil || found != nil {
				t.Errorf("the release gave %v and left %+v", err, found)
			}
		})
	}
}

// plainDeletes refuses every delete that has a condition.
type plainDeletes struct {
	storage.Bucket
	refusal error
}

func (b plainDeletes) Delete(ctx context.Context, key, ifMatch string) error {
	if ifMatch != "" {
		return b.refusal
	}
	return b.Bucket.Delete(ctx, key, "")
}

func TestHalfALockIsGivenBack(t *testing.T) {
	tableHeld := func(w *world, ttl time.Duration) *client {
		w.layout = layout{"T"}
		defer func() { w.layout = layout{"A", "T"} }()
		return w.holder("other", ttl)
	}
	inWorld(t, "when the rest is taken", nil, func(w *world) {
		tableHeld(w, 0)
		w.heldBy(w.client("me", 0).acquire(), "other")
		w.holds("- other")
	})
	for name, op := range map[string]memstore.Op{"on the way in": memstore.Put, "on the way out": memstore.Delete} {
		inWorld(t, "after an interrupt "+name, nil, func(w *world) {
			tableHeld(w, 0)
			ctx, interrupt := context.WithCancel(w.Context())
			defer interrupt()
			c := w.client("me", 0).through(func(ctx context.Context, call memstore.Call, commit func() error) error {
				if call.Op != op {
					return commit()
				}
				if op == memstore.Put {
					_ = commit() // it lands unseen
				}
				interrupt()
				if time.Sleep(time.Millisecond); ctx.Err() != nil {
					return ctx.Err()
				}
				return commit()
			})
			if _, err := Acquire(ctx, c.Config, Info{ID: "me"}); err == nil {
				w.Fatal("it got the lock")
			}
			w.holds("- other")
		})
	}
	inWorld(t, "or named", nil, func(w *world) {
		tableHeld(w, 0)
		err := w.client("me", 0).through(func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Op == memstore.Delete {
				return storage.ErrDenied
			}
			return commit()
		}).acquire()
		if w.is(err, storage.ErrDenied); !strings.Contains(err.Error(), "terraform force-unlock me") {
			w.Errorf("the error is %q", err)
		}
		w.is(w.force("me"), nil)
		w.holds("- other")
	})
	inWorld(t, "and is not taken for the whole if that fails", nil, func(w *world) {
		other := tableHeld(w, ttl)
		time.AfterFunc(time.Second, func() { w.is(errors.Join(w.force("me"), other.release()), nil) })
		c := w.client("me", ttl)
		var failed atomic.Bool
		c.through(func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Op == memstore.Get && call.Store == "A" && !failed.Swap(true) {
				return storage.ErrUnreachable
			}
			return commit()
		})
		w.is(c.acquire(), nil)
		w.holds("me me")
	})
}

func TestLease(t *testing.T) {
	for kind, l := range map[string]layout{"file": {"A"}, "table": {"T"}, "both": {"A", "T"}, "three": {"ABC"}, "two": {"AB"}} {
		all := func(id string) string {
			return strings.TrimSpace(strings.Repeat(id+" ", len(strings.Join(l, ""))))
		}
		inWorld(t, kind+"/a live holder is reported at its next renewal", l, func(w *world) {
			holder, c := w.holder("holder", ttl), w.client("me", ttl)
			time.Sleep(100 * ttl)
			w.takes(0, ttl/3+time.Second, func() { w.heldBy(c.acquire(), "holder") })
			w.is(holder.Err(), nil)
			w.holds(all("holder"))
		})
		inWorld(t, kind+"/a release ends the watch", l, func(w *world) {
			holder := w.holder("holder", ttl)
			time.AfterFunc(3*time.Second, func() { w.is(holder.release(), nil) })
			w.takes(3*time.Second, 5*time.Second, func() { w.holder("me", ttl) })
		})
		inWorld(t, kind+"/a dead holder stops before it is replaced", l, func(w *world) {
			holder, c := w.holder("holder", ttl), w.client("me", 0)
			holder.kill()
			time.AfterFunc(ttl-time.Second, func() { w.is(holder.Err(), ErrLost) })
			w.takes(ttl, ttl+time.Second, func() { w.is(c.acquire(), nil) })
			if len(c.watched) != 1 {
				w.Errorf("it said that it watched %q", c.watched)
			}
			holder.cutOff("")
			time.Sleep(ttl)
			w.is(holder.Err(), ErrLost)
			_ = holder.release() // the loss is known by now
			w.holds(all("me"))
		})
		inWorld(t, kind+"/an unwanted lease comes back", l, func(w *world) {
			holder := w.holder("holder", ttl)
			holder.kill()
			time.Sleep(2 * ttl)
			w.is(holder.Err(), ErrLost)
			holder.cutOff("")
			time.Sleep(ttl / 3)
			w.is(holder.Err(), nil)
		})
		inWorld(t, kind+"/force-unlock shows at the next renewal", l, func(w *world) {
			holder := w.holder("holder", ttl)
			w.is(w.force("holder"), nil)
			time.Sleep(ttl/3 + time.Second)
			w.is(holder.Err(), ErrLost)
			time.Sleep(ttl)
			w.holds(all("-"))
		})
		inWorld(t, kind+"/a lock without a lease never expires", l, func(w *world) {
			w.holder("stock", 0)
			time.Sleep(1000 * time.Hour)
			w.takes(0, 0, func() { w.heldBy(w.client("me", ttl).acquire(), "stock") })
		})
		inWorld(t, kind+"/contenders take turns", l, func(w *world) {
			w.holder("dead", ttl).kill()
			var inside atomic.Int32
			var contenders sync.WaitGroup
			for _, id := range strings.Split("a b c d e", " ") {
				c := w.client(id, ttl).through(func(_ context.Context, call memstore.Call, commit func() error) error {
					time.Sleep(time.Duration(int(id[0])*int(call.Store[0])%7) * time.Millisecond)
					return commit()
				})
				contenders.Go(func() {
					for err := c.acquire(); err != nil; err = c.acquire() {
						if !taken(err) {
							w.Errorf("%s got %v", id, err)
							return
						}
					}
					if inside.Add(1) > 1 {
						w.Errorf("%s is not alone", id)
					}
					time.Sleep(ttl)
					inside.Add(-1)
					if err := errors.Join(c.Err(), c.release()); err != nil {
						w.Errorf("%s got %v", id, err)
					}
				})
			}
			contenders.Wait()
			w.holds(all("-"))
		})
	}
	inWorld(t, "a file's age counts", layout{"A"}, func(w *world) {
		w.holder("holder", ttl).kill()
		time.Sleep(time.Hour)
		w.takes(0, 0, func() { w.holder("me", ttl) })
	})
	inWorld(t, "a hung renewal is given up in time for another", layout{"A"}, func(w *world) {
		var hung atomic.Bool
		holder := w.holder("holder", ttl).through(func(ctx context.Context, _ memstore.Call, commit func() error) error {
			if !hung.Swap(true) {
				<-ctx.Done()
				return ctx.Err()
			}
			return commit()
		})
		for range 60 {
			time.Sleep(time.Second)
			w.is(holder.Err(), nil)
		}
	})
	inWorld(t, "a release ends a hung renewal, and does not wait for its timeout", layout{"A", "T"}, func(w *world) {
		var hung atomic.Bool
		c := w.client("me", ttl)
		c.Stages[1].Optional = true
		c.Stages[1].Members[0].Down = hung.Load
		w.is(c.acquire(), nil)
		c.through(func(ctx context.Context, call memstore.Call, commit func() error) error {
			if call.Store != "T" || call.Op != memstore.Put {
				return commit()
			}
			hung.Store(true)
			defer hung.Store(false)
			<-ctx.Done()
			return ctx.Err()
		})
		time.Sleep(ttl/3 + time.Second)
		if !hung.Load() {
			w.Fatal("no renewal is under way")
		}
		w.takes(0, 0, func() { w.is(c.release(), nil) })
		if hung.Load() {
			w.Error("the renewal outlived the release")
		}
	})
	inWorld(t, "an interrupt ends the watch", layout{"T"}, func(w *world) {
		w.holder("holder", ttl).kill()
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		_, err := Acquire(ctx, w.client("me", ttl).Config, Info{ID: "me"})
		w.is(err, context.DeadlineExceeded)
	})
	inWorld(t, "a rival whose lease was once taken over is respected when it holds the lock", layout{"T"}, func(w *world) {
		third := w.holder("third", ttl)
		w.layout = layout{"A"}
		w.holder("rival", ttl).kill()
		time.Sleep(2*ttl + time.Second)
		w.layout = layout{"A", "T"}
		time.AfterFunc(1500*time.Millisecond, func() {
			w.is(third.release(), nil)
			w.holder("rival", ttl)
		})
		w.heldBy(w.client("me", ttl).acquire(), "rival")
		w.holds("rival rival")
	})
}

func TestQuorumStages(t *testing.T) {
	for _, test := range []struct {
		stage, out string
		failover   bool
		holds      string
	}{
		{"ABC", "A", false, "- me me"}, {"ABC", "C", false, "me me -"}, {"ABC", "AB", false, "- - -"},
		{"AB", "B", false, "me -"}, {"AB", "A", false, "- -"}, {"AB", "A", true, "- me"}, {"AB", "AB", true, "- -"},
	} {
		inWorld(t, fmt.Sprint(test), layout{test.stage}, func(w *world) {
			c := w.client("me", ttl).cutOff(test.out)
			c.Stages[0].Failover = test.failover
			err := c.acquire()
			if w.holds(test.holds); !strings.Contains(test.holds, "me") {
				w.is(err, storage.ErrUnreachable)
				return
			}
			w.is(err, nil)
			time.Sleep(3 * ttl)
			w.is(errors.Join(c.Err(), c.release()), nil)
		})
	}
	squatter := func(w *world, store string, ttl time.Duration) *client {
		whole := w.layout
		defer func() { w.layout = whole }()
		w.layout = layout{store}
		return w.holder("other", ttl)
	}
	inWorld(t, "a leftover in the third is replaced", layout{"ABC"}, func(w *world) {
		squatter(w, "C", ttl).kill()
		w.takes(0, time.Second, func() { w.holder("me", ttl) })
		w.holds("me me me")
	})
	inWorld(t, "stock's lock in the third is respected", layout{"ABC"}, func(w *world) {
		squatter(w, "A", 0)
		w.heldBy(w.client("me", ttl).acquire(), "other")
		w.holds("other - -")
	})
	inWorld(t, "a live lock in the second of two is respected", layout{"AB"}, func(w *world) {
		squatter(w, "B", ttl)
		w.heldBy(w.client("me", ttl).acquire(), "other")
		w.holds("- other")
	})
	inWorld(t, "force-unlock shows during a failover", layout{"AB"}, func(w *world) {
		c, operator := w.client("me", ttl).cutOff("A"), w.client("operator", 0).cutOff("A")
		c.Stages[0].Failover, operator.Stages[0].Failover = true, true
		w.is(c.acquire(), nil)
		w.is(errors.Join(c.Verified(w.Context()), Force(w.Context(), operator.Config, "me")), nil)
		time.Sleep(ttl/3 + time.Second)
		w.is(c.Err(), ErrLost)
	})
	inWorld(t, "a bucket that returns is taken, so that another may go", layout{"ABC"}, func(w *world) {
		c := w.client("me", ttl).cutOff("C")
		w.is(c.acquire(), nil)
		for _, out := range []string{"", "A"} {
			c.cutOff(out)
			time.Sleep(2 * ttl)
			w.is(c.Err(), nil)
		}
		c.cutOff("AB")
		time.Sleep(ttl)
		w.is(c.Err(), ErrLost)
	})
	inWorld(t, "an optional stage may fail, and its holder is respected", layout{"AB", "T"}, func(w *world) {
		squatter(w, "T", 0)
		c := w.client("me", ttl)
		c.Stages[1].Optional = true
		w.heldBy(c.acquire(), "other")
		w.is(c.cutOff("T").acquire(), nil)
		time.Sleep(2 * ttl)
		w.is(errors.Join(c.Err(), c.release()), nil)
		w.holds("- - other")
	})
	inWorld(t, "S3 replication between the buckets is detected", layout{"AB"}, func(w *world) {
		_, err := File{Bucket: w.buckets['B'].Replica(), Key: key}.write(w.Context(), Info{ID: "me"}, nil, nil)
		w.is(err, nil)
		w.is(w.client("me", ttl).acquire(), ErrReplicated)
	})
}

func TestForce(t *testing.T) {
	inWorld(t, "wants the holder's ID", layout{"A", "T"}, func(w *world) {
		if err := w.force("any"); err == nil || !strings.Contains(err.Error(), `in bucket "A" and for the LockID`) {
			w.Errorf("with no lock the error is %v", err)
		}
		w.holder("holder", 0)
		w.heldBy(w.force("other"), "holder")
		w.is(Force(w.Context(), w.client("operator", 0).cutOff("T").Config, "holder"), storage.ErrUnreachable)
		w.is(w.force("holder"), nil)
		w.holds("- -")
	})
	for name, body := range map[string]string{
		"empty": "", "junk": "<html>", "no ID": `{"Who":"x"}`, "oversized": `{"ID":"x"}` + strings.Repeat(" ", MaxBody),
	} {
		for kind, l := range oneSlot {
			if kind == "table" && name == "oversized" {
				continue // DynamoDB's limit is lower than ours
			}
			inWorld(t, name+" "+kind, l, func(w *world) {
				_, err := w.buckets['A'].Put(w.Context(), key, storage.Put{Body: [][]byte{[]byte(body)}})
				w.is(errors.Join(err, w.table.Put(w.Context(), key, storage.Item{"Info": body}, nil)), nil)
				err = w.client("me", ttl).acquire()
				if w.heldBy(err, CorruptID); !strings.Contains(err.Error(), "force-unlock "+CorruptID) {
					w.Errorf("the error is %q", err)
				}
				w.is(w.force(CorruptID), nil)
				w.holds("-")
			})
		}
	}
}
