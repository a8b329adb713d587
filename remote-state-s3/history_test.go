package remotestate_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// hasHistory wants these versions, each as "KIND SERIAL", with a star on the latest.
func (e *estate) hasHistory(state *remotestate.State, want ...string) *remotestate.History {
	e.t.Helper()
	h, err := state.History(e.t.Context())
	e.ok(err)
	var got []string
	for _, v := range h.Versions {
		line := fmt.Sprint(v.Kind, " ", v.Serial)
		if v.Latest {
			line += "*"
		}
		if !v.Origin.Repeats {
			got = append(got, line)
		}
	}
	if !slices.Equal(got, want) {
		e.t.Fatalf("listed %q, want %q", got, want)
	}
	return h
}

func (e *estate) finds(state *remotestate.State, name string, want []byte) {
	e.t.Helper()
	v, err := state.Past(e.t.Context(), name)
	if e.ok(err); string(v.Content) != string(want) {
		e.t.Errorf("version %s is %s, want %s", name, v.Content, want)
	}
}

func (e *estate) misses(state *remotestate.State, name string, words ...string) {
	e.t.Helper()
	_, err := state.Past(e.t.Context(), name)
	e.fails(err, words...)
}

func stateIn(buckets ...storage.Bucket) *remotestate.State {
	opts := remotestate.Options{DefaultKey: appKey, FailoverTimeout: time.Second, Warn: func(string, string) {}, Progress: func(string) {}}
	for _, b := range buckets {
		opts.Sites = append(opts.Sites, remotestate.Site{Bucket: b, Region: b.Name()})
	}
	return remotestate.New(opts).State(appKey)
}

// oddBucket has version IDs that are all digits, and has archived some versions.
type oddBucket struct {
	*memstore.Bucket
	archived []string
}

func (b oddBucket) Get(ctx context.Context, key string, opts storage.GetOptions) (*storage.Object, error) {
	if slices.Contains(b.archived, opts.VersionID) {
		return nil, storage.ErrArchived
	}
	if opts.VersionID != "" {
		opts.VersionID = "v" + opts.VersionID
	}
	return b.Bucket.Get(ctx, key, opts)
}

func (b oddBucket) Versions(ctx context.Context, key string) ([]storage.ObjectVersion, error) {
	list, err := b.Bucket.Versions(ctx, key)
	for i := range list {
		list[i].ID = strings.TrimPrefix(list[i].ID, "v")
	}
	return list, err
}

func TestHistoryAcrossBuckets(t *testing.T) {
	onEstate(t, "writes during an outage", setup{}, func(e *estate) {
		north, out := memstore.NewBucket("north"), e.east.Via(memstore.Fail(storage.ErrUnreachable))
		write := func(primary *memstore.Bucket, serial int) {
			state := stateIn(primary, e.west, north)
			_, err := state.Read(e.t.Context())
			e.ok(err)
			e.ok(state.Write(e.t.Context(), stateAt(serial), runFinished))
		}
		write(e.east, 1)
		for serial := 2; serial <= 4; serial++ {
			write(out, serial)
		}
		all := []string{"finished 4*", "finished 3", "finished 2", "finished 1"}
		if h := e.hasHistory(stateIn(out, e.west, north), all...); h.Buckets[0].Err == nil || h.Bucket != "west" {
			e.t.Errorf("the primary is not reported as missing: %+v", h.Buckets)
		}
		h := e.hasHistory(stateIn(e.east, e.west, north), all...)
		if newest, oldest := h.Versions[0].Origin.Copies, h.Versions[len(h.Versions)-1].Origin.Copies; len(newest) != 2 || len(oldest) != 3 {
			e.t.Errorf("the newest is in %v, and the oldest in %v", newest, oldest)
		}
		e.finds(stateIn(e.east, e.west, north), "3", stateAt(3))
		e.finds(stateIn(e.east, e.west, north), h.Versions[0].ID, stateAt(4))

		// The run that catches the primary up first stores its stale state again.
		write(e.east, 5)
		e.hasHistory(stateIn(e.east, e.west, north), "finished 5*", "finished 4", "finished 3", "finished 2", "finished 1")
		e.finds(stateIn(e.east, e.west, north), "1", stateAt(1))
	})
	onEstate(t, "a fork", setup{copies: true}, func(e *estate) {
		e.ok(e.job().apply(1))
		rival := append(stateAt(2), '\n')
		e.put(e.east, appKey, stateAt(2))
		e.put(e.west, appKey, append(rival, '\n'))
		h, err := e.job().History(e.t.Context())
		if e.ok(err); h.Undecided == nil || slices.ContainsFunc(h.Versions, func(v remotestate.PastVersion) bool { return v.Latest }) {
			e.t.Errorf("a side of the fork is the latest: %+v", h)
		}
		id := h.Versions[0].ID
		e.misses(e.job().State, "2", "ambiguous", "fork", "east:"+id, "west:"+id)
		e.finds(e.job().State, "east:"+id, stateAt(2))
	})
}

func TestHistoryKinds(t *testing.T) {
	onEstate(t, "archived, no lineage, long stamp", setup{}, func(e *estate) {
		padding := strings.Repeat("x", 20_000)
		e.stockWrites(1)
		e.put(e.east, appKey, fmt.Appendf(nil, `{"version": 4, "serial": 2, "outputs": {"a": {"type": "string", "value": %q}}}`, padding))
		e.put(e.east, appKey, fmt.Appendf(nil, `{"version": 4, "serial": 3, "outputs": %q`, padding)[:15_000])
		e.stockWrites(4)
		j := e.job()
		e.ok(j.read())
		e.ok(j.Write(e.t.Context(), stateAt(5), statemgr.Record{Open: true, InFlight: []statemgr.Operation{{Address: padding}}}))
		h := e.hasHistory(stateIn(oddBucket{e.east, []string{"1"}}), "checkpoint 5*", "finished 4", "unreadable 0", "finished 2", "archived 0")
		if v := h.Versions[0]; v.Lineage != "first" || v.Origin.Run == "" {
			e.t.Errorf("a long stamp hid the lineage or the run: %+v", v)
		}
	})
}

func TestPast(t *testing.T) {
	onEstate(t, "by serial", setup{}, func(e *estate) {
		e.stockWrites(3)
		e.stockWrites(5)
		last := append(stateAt(5), '\n')
		e.put(e.east, appKey, last)
		j := e.job()
		e.ok(inOrder(j.begin, func() error { return j.checkpoint(6) }))
		state := e.job().State
		e.finds(state, "5", last)
		e.misses(state, "2", "expired", "lowest is 3")
		e.misses(state, "4", "was not found", "skipped")
		e.misses(state, "6", "only a checkpoint", "east:v5")
		e.misses(state, "7", "was not found", "highest is 6")
		e.misses(state, "v9", "absent, or has expired", "terraform state history")
		e.put(e.east, appKey, stateOf("second", 3))
		e.misses(state, "3", "ambiguous", "two lineages", "east:v1", "east:v6")
	})
	onEstate(t, "all-digit IDs and archives", setup{}, func(e *estate) {
		for _, serial := range []int{0, 3, 10, 20, 30} {
			e.stockWrites(serial)
		}
		state := stateIn(oddBucket{e.east, []string{"4"}})
		e.misses(state, "3", "ambiguous", "serial:3", "east:3")
		e.finds(state, "serial:3", stateAt(3))
		e.finds(state, "east:3", stateAt(10))
		e.finds(state, "5", stateAt(30))
		e.misses(state, "east:4", "is archived", "restore-object", "--version-id=4")
		e.misses(state, "20", "may be archived", "--version-id=4")
		e.misses(state, "9", "was not found")
	})
}

func TestLongHistoryIsCheap(t *testing.T) {
	onEstate(t, "5000 versions", setup{}, func(e *estate) {
		// A forced push took the serial from 3777 back to 1, in another lineage.
		for n := 1; n <= 5000; n++ {
			if n <= 3777 {
				e.stockWrites(n)
			} else {
				e.put(e.east, appKey, stateOf("second", n-3777))
			}
		}
		within := func(reads int, use func(*job)) {
			e.t.Helper()
			j := e.job()
			use(j)
			got := j.count(request(memstore.Get, appKey))
			if e.t.Logf("%d reads", got); got > reads {
				e.t.Errorf("want at most %d", reads)
			}
		}
		within(20, func(j *job) {
			h, err := j.RecentHistory(e.t.Context(), 20)
			if e.ok(err); len(h.Versions) != 20 || !h.Partial || h.Versions[19].Serial != 1204 {
				e.t.Errorf("got %+v", h)
			}
		})
		within(100, func(j *job) {
			h, err := j.Landmarks(e.t.Context())
			if e.ok(err); !slices.ContainsFunc(h.Versions, func(v remotestate.PastVersion) bool { return v.Serial == 3777 }) {
				e.t.Error("the highest serial was missed")
			}
		})
		within(100, func(j *job) { e.finds(j.State, "2345", stateAt(2345)) })
		within(120, func(j *job) { e.misses(j.State, "500", "two lineages") })
	})
}
