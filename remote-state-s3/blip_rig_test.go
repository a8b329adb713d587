package remotestate_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const defaultMaxRetries = 5

var blipRegions = []string{"east", "west", "north"}

// layout is a backend configuration with any number of buckets.
type layout struct {
	name    string
	buckets int
	setup
}

// layouts lists each lock type that the backend accepts for each kind of store.
func layouts() []layout {
	var all []layout
	for _, name := range slices.Sorted(maps.Keys(lockSetups)) {
		all = append(all, layout{"one bucket," + name, 1, lockSetups[name]})
	}
	// Client replication always has a lock file and a lease.
	for i, name := range []string{"two buckets", "three buckets"} {
		all = append(all,
			layout{name + ",file", i + 2, setup{copies: true, file: true, ttl: time.Minute}},
			layout{name + ",both", i + 2, setup{copies: true, file: true, table: true, ttl: time.Minute}})
	}
	for _, name := range []string{"table", "both", "leased table", "leased both"} {
		s := lockSetups[name]
		s.standby, s.prefix = true, "acme"
		all = append(all, layout{"s3 mode," + name, 2, s})
	}
	return all
}

// place is one region's bucket or table.
type place struct {
	region int
	table  bool
}

func (p place) String() string {
	if p.table {
		return blipRegions[p.region] + " table"
	}
	return blipRegions[p.region]
}

// latency is one way. Each place has its own, so that replies come in the same order in every run.
func (p place) latency() time.Duration {
	latency := time.Duration(5+14*p.region) * time.Millisecond
	if p.table {
		latency -= 1700 * time.Microsecond
	}
	return latency
}

// extent says which places an outage takes.
type extent string

const (
	everything  extent = "everything"
	tablesOnly  extent = "tables"
	primaryOnly extent = "primary region"
)

func (e extent) covers(p place) bool {
	return e == everything || (e == tablesOnly && p.table) || (e == primaryOnly && p.region == 0)
}

// blip is an outage that ends.
type blip struct {
	extent extent
	// silent requests time out. Others fail at once.
	silent bool
	lasts  time.Duration
}

func (b blip) String() string {
	if b.silent {
		return fmt.Sprintf("%s silent for %s", b.extent, b.lasts)
	}
	return fmt.Sprintf("%s failing for %s", b.extent, b.lasts)
}

// requestID names a request by its kind and its number among that kind, which
// holds from run to run although some requests are made in parallel.
type requestID struct {
	place place
	op    memstore.Op
	key   string
	nth   int
}

func (r requestID) String() string { return fmt.Sprintf("%s %s %s %d", r.place, r.op, r.key, r.nth) }

// moment is when a request reaches the store, or when the store has acted on it.
type moment struct {
	request   requestID
	committed bool
}

// link is one process's way to the regions, on which a blip can begin.
type link struct {
	mu   sync.Mutex
	blip blip
	// onset is the moment at which the blip begins, and ends is zero until it has.
	onset moment
	ends  time.Time
	// closed: the process has ended, and what it had not sent is lost.
	closed bool

	phase  patience.Phase
	counts map[requestID]int
	// sent lists the requests so far, and phases says when each was made.
	sent   []requestID
	phases map[requestID]patience.Phase
}

func (l *link) to(p place) memstore.Hook {
	return func(ctx context.Context, call memstore.Call, commit func() error) error {
		request := l.note(p, call)
		if err := l.pass(ctx, moment{request, false}); err != nil {
			return err
		}
		answer := commit()
		if err := l.pass(ctx, moment{request, true}); err != nil {
			return err
		}
		return answer
	}
}

func (l *link) note(p place, call memstore.Call) requestID {
	l.mu.Lock()
	defer l.mu.Unlock()
	request := requestID{place: p, op: call.Op, key: call.Key}
	l.counts[request]++
	request.nth = l.counts[request]
	l.sent = append(l.sent, request)
	l.phases[request] = l.phase
	return request
}

// pass carries a request or its reply, or loses it to the blip.
func (l *link) pass(ctx context.Context, m moment) error {
	p := m.request.place
	if err := pause(ctx, p.latency()); err != nil {
		return err
	}
	l.mu.Lock()
	if m == l.onset {
		l.ends = time.Now().Add(l.blip.lasts)
	}
	closed, silent := l.closed, l.blip.silent
	l.mu.Unlock()
	if closed {
		return errJobKilled
	}
	if !l.isOut(p) {
		return nil
	}
	if silent {
		// What was lost stays lost, even if the blip ends meanwhile.
		limit, ok := patience.Limit(ctx)
		if !ok {
			return fmt.Errorf("%s has no limit, and would hang", m.request)
		}
		if err := pause(ctx, limit); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: %w", m.request, storage.ErrUnreachable)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (l *link) isOut(p place) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.blip.extent.covers(p) && time.Now().Before(l.ends)
}

func (l *link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// begin starts a blip now.
func (l *link) begin(b blip) {
	l.update(func() { l.blip, l.ends = b, time.Now().Add(b.lasts) })
}

// regions is the store of one layout. Its estate is the primary's region.
type regions struct {
	*estate
	buckets []*memstore.Bucket
	tables  []*memstore.Table
}

// inRegions runs test on a fake clock.
func inRegions(t *testing.T, l layout, test func(*regions)) {
	synctest.Test(t, func(t *testing.T) {
		r := &regions{}
		for i, name := range blipRegions[:l.buckets] {
			table := memstore.NewTable("locks")
			if l.standby && i > 0 {
				table = r.tables[0] // a global table
			}
			r.buckets, r.tables = append(r.buckets, memstore.NewBucket(name)), append(r.tables, table)
		}
		r.estate = &estate{t: t, setup: l.setup, east: r.buckets[0], eastTable: r.tables[0]}
		// The clock stops with the test, so requests that nobody waits for must end first.
		t.Cleanup(func() { time.Sleep(time.Hour) })
		test(r)
	})
}

// process is a job whose requests take time.
type process struct {
	*job
	link *link
}

func (r *regions) start(maxRetries int) *process {
	r.jobs++
	p := &process{
		job:  &job{t: r.t, id: fmt.Sprint("job-", r.jobs)},
		link: &link{counts: map[requestID]int{}, phases: map[requestID]patience.Phase{}},
	}
	random := rand.New(rand.NewPCG(1, uint64(r.jobs)))
	opts := remotestate.Options{
		// appKey is a named workspace's key, so that it can be deleted.
		DefaultKey: "default.tfstate", LockFile: r.file, LockIDPrefix: r.prefix, LockTTL: r.ttl,
		ConsistencyTimeout: 10 * time.Second, FailoverTimeout: 3 * time.Second, S3Replication: r.standby,
		MaxAttempts: maxRetries,
		Warn:        func(summary, detail string) { p.say("Warning: " + summary + ": " + detail) },
		Progress:    p.say,
		Rand: func() (n uint64) {
			p.link.update(func() { n = random.Uint64() })
			return n
		},
	}
	for i, bucket := range r.buckets {
		site := remotestate.Site{Bucket: bucket.Via(p.link.to(place{region: i})), Region: bucket.Name()}
		if r.table {
			site.Table = r.tables[i].Via(p.link.to(place{region: i, table: true}))
		}
		opts.Sites = append(opts.Sites, site)
	}
	p.store = remotestate.New(opts)
	p.State = p.store.State(appKey)
	r.t.Cleanup(p.exit)
	return p
}

// exit ends the process, with whatever it had left to do in the background.
func (p *process) exit() {
	p.link.update(func() { p.link.closed = true })
	_ = p.Unlock(context.Background()) // only to end its renewals
}

// running marks the point from which giving up would leave work unsaved, or a lock behind.
func (p *process) running() error {
	p.link.update(func() { p.link.phase = patience.Running })
	return nil
}

// replicate does what S3 replication does, if the layout has it.
func (r *regions) replicate() {
	if !r.standby {
		return
	}
	if r.body(r.east, appKey) == nil {
		r.ok(r.buckets[1].Replica().Delete(r.t.Context(), appKey, ""))
		return
	}
	r.copyObject(r.east, r.buckets[1], appKey)
}

// lockID is the state's name in the table.
func (r *regions) lockID() string {
	if r.prefix != "" {
		return r.prefix + "/" + appKey
	}
	return appLockID
}

// locked lists the places that hold a lock file or a lock item.
func (r *regions) locked() (places []place) {
	for i, bucket := range r.buckets {
		if r.body(bucket, appLockFile) != nil {
			places = append(places, place{region: i})
		}
	}
	if r.item(r.lockID()) != nil || r.item(appLockID) != nil {
		places = append(places, place{table: true})
	}
	return places
}
