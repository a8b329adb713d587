package remotestate_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

var (
	allBlips = flag.Bool("all-blips", false, "try every blip at each request, and not one")
	blipSeed = flag.Uint64("blip-seed", 1, "seed that picks the blip for each request")
)

// The longest outages that are promised to be ridden out.
const (
	outageAtStart  = 10 * time.Second
	outageInMidRun = 45 * time.Second
)

// errand is what one command asks of the store.
type errand struct {
	name string
	// before and after are the stored serials.
	before, after int
	// prepare, if set, is an earlier process's work on the stored state.
	prepare func(p *process) error
	run     func(p *process) error
}

var errands = []errand{
	{name: "first apply", before: noState, after: 7, run: func(p *process) error {
		return inOrder(p.lock, p.reads(noState), p.changes, p.unlock)
	}},
	{name: "apply", before: 5, after: 7, run: func(p *process) error {
		return inOrder(p.lock, p.reads(5), p.changes, p.unlock)
	}},
	{name: "plan", before: 5, after: 5, run: func(p *process) error {
		return inOrder(p.lock, p.reads(5), p.running, p.unlock)
	}},
	{name: "unlocked read", before: 5, after: 5, run: func(p *process) error { return p.reads(5)() }},
	{name: "unlocked apply", before: 5, after: 7, run: func(p *process) error { return inOrder(p.reads(5), p.changes) }},
	{name: "push", before: 5, after: 2, run: func(p *process) error {
		push := func() error { return p.Write(p.t.Context(), stateOf("other", 2), runFinished) }
		return inOrder(p.lock, p.reads(5), p.running, push, p.unlock)
	}},
	{name: "restore", before: 5, after: 6, run: func(p *process) error {
		salvage := func() error { _, err := p.Salvage(p.t.Context()); return err }
		overwrite := func() error { return p.Overwrite(p.t.Context(), stateAt(6), runFinished) }
		return inOrder(p.lock, salvage, p.running, overwrite, p.unlock)
	}},
	{name: "workspace delete", before: 5, after: noState, run: func(p *process) error {
		remove := func() error { return p.Delete(p.t.Context()) }
		return inOrder(p.lock, p.reads(5), p.running, remove, p.unlock)
	}},
	{name: "workspace list", before: 5, after: 5, run: (*process).lists},
	{name: "status", before: 5, after: 5, run: (*process).inspects},
	{name: "repair", before: 5, after: 6, run: (*process).repairs, prepare: func(p *process) error {
		return inOrder(p.begin, func() error { return p.checkpoint(6) }, p.unlock)
	}},
	{name: forceUnlock, before: 5, after: 5,
		prepare: func(p *process) error { return p.Lock(p.t.Context(), remotestate.LockInfo{ID: "dead"}) },
		run:     func(p *process) error { return p.ForceUnlock(p.t.Context(), "dead") },
	},
}

const forceUnlock = "force-unlock"

func (p *process) reads(serial int) func() error {
	return func() error {
		version, err := p.Read(p.t.Context())
		if err != nil {
			return err
		}
		got := int(version.Serial)
		if version.Content == nil {
			got = noState
		}
		if got != serial {
			return fmt.Errorf("read serial %d, want %d", got, serial)
		}
		return nil
	}
}

// changes is an apply from its fence to its last write. It is long enough to renew a lease.
func (p *process) changes() error {
	work := func(d time.Duration) func() error {
		return func() error {
			time.Sleep(d)
			return p.AwaitLock(p.t.Context())
		}
	}
	return inOrder(p.running, p.fence, work(time.Second), func() error { return p.checkpoint(6) },
		work(20*time.Second), func() error { return p.finish(7) })
}

func (p *process) lists() error {
	keys, err := p.store.Keys(p.t.Context(), "", func(key string) bool { return strings.HasSuffix(key, ".tfstate") })
	if err == nil && !slices.Equal(keys, []string{appKey}) {
		return fmt.Errorf("listed %q", keys)
	}
	return err
}

func (p *process) inspects() error {
	status, err := p.Status(p.t.Context())
	if err == nil && !bytes.Equal(status.Content, stateAt(5)) && len(status.Problems) == 0 {
		return fmt.Errorf("the status shows no problem, and the state %q", status.Content)
	}
	return err
}

func (p *process) repairs() error {
	if err := p.lock(); err != nil {
		return err
	}
	plan, err := p.PlanRepair(p.t.Context(), "")
	if err != nil {
		return err
	}
	return inOrder(p.running, func() error { return plan.Apply(p.t.Context()) }, p.unlock)
}

// ready stores what the errand begins with, and returns the process that is to run it.
func (r *regions) ready(e errand) *process {
	if e.before != noState {
		r.ok(r.start(defaultMaxRetries).apply(e.before))
	}
	if e.prepare != nil {
		earlier := r.start(defaultMaxRetries)
		r.ok(e.prepare(earlier))
		earlier.exit()
	}
	r.replicate()
	return r.start(defaultMaxRetries)
}

// trial is a blip and the moment at which it begins.
type trial struct {
	onset moment
	blip  blip
}

func (tr trial) String() string {
	when := "before"
	if tr.onset.committed {
		when = "after"
	}
	return strings.ReplaceAll(fmt.Sprintf("%s %s,%s", when, tr.onset.request, tr.blip), "/", "_")
}

// trialsAt lists every blip that a request can be the first to meet.
func trialsAt(l layout, request requestID, phase patience.Phase) (trials []trial) {
	extents := []extent{everything}
	if request.place.table {
		extents = append(extents, tablesOnly)
	}
	if request.place.region == 0 && l.buckets > 1 {
		extents = append(extents, primaryOnly)
	}
	lengths := []time.Duration{2 * time.Second, outageAtStart}
	if phase == patience.Running {
		lengths = append(lengths, outageInMidRun)
	}
	for _, committed := range []bool{false, true} {
		for _, extent := range extents {
			for _, lasts := range lengths {
				onset := moment{request, committed}
				trials = append(trials, trial{onset, blip{extent, false, lasts}}, trial{onset, blip{extent, true, lasts}})
			}
		}
	}
	return trials
}

// At every request of every command the store goes out, and returns within the limits.
func TestP9EveryBlipIsRiddenOut(t *testing.T) {
	var runs atomic.Int64
	t.Cleanup(func() { t.Logf("%d runs met a blip", runs.Load()) })
	for i, l := range layouts() {
		for _, e := range errands {
			if e.name == forceUnlock && !l.file && !l.table {
				continue
			}
			t.Run(l.name+"/"+e.name, func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(*blipSeed, uint64(i)))
				undisturbed := requestsOf(t, l, e)
				for _, request := range undisturbed.sent {
					trials := trialsAt(l, request, undisturbed.phases[request])
					if !*allBlips {
						trials = trials[random.IntN(len(trials)):][:1]
					}
					for _, tr := range trials {
						t.Run(tr.String(), func(t *testing.T) {
							inRegions(t, l, func(r *regions) { r.ridesOut(e, tr) })
							runs.Add(1)
						})
					}
				}
			})
		}
	}
}

// requestsOf runs the errand with no blip, and returns the link that has its requests.
func requestsOf(t *testing.T, l layout, e errand) (used *link) {
	inRegions(t, l, func(r *regions) {
		p := r.ready(e)
		r.ok(e.run(p))
		r.quiet(p.job)
		used = p.link
	})
	return used
}

func (r *regions) ridesOut(e errand, tr trial) {
	p := r.ready(e)
	p.link.update(func() { p.link.onset, p.link.blip = tr.onset, tr.blip })
	err := e.run(p)
	said := p.output()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the run said:\n%s", said)
		}
	}()
	if err != nil {
		r.t.Fatalf("the command failed: %v", err)
	}
	left := r.locked()
	p.exit()
	// A read may end before the third bucket has answered.
	if p.link.ends.IsZero() && tr.onset.request.place.region < 2 {
		r.t.Error("the blip never began")
	}
	warned := strings.Contains(said, "Warning: ")
	for _, at := range left {
		if !warned || !r.mayKeepLock(at, tr.blip) {
			r.t.Errorf("a lock is left in %s", at)
		}
	}
	// Only a table that is needed is waited for, and no longer than at the start.
	if !warned || (!r.copies && tr.blip.lasts <= outageAtStart) {
		r.digestIsClosed()
	}
	r.replicate()
	r.nextRunFinds(e.after)
}

// mayKeepLock reports whether at is in a minority, for which an unlock does not wait.
// What stays there is a lease, and the next run clears it.
func (r *regions) mayKeepLock(at place, b blip) bool {
	switch {
	case !r.copies || !b.extent.covers(at):
		return false
	case at.table:
		return len(r.buckets) == 3 && b.extent.covers(place{region: at.region})
	}
	return len(r.buckets) == 3 || at.region > 0
}

// digestIsClosed wants the table to have the MD5 of the primary's object, which is what stock Terraform checks.
func (r *regions) digestIsClosed() {
	body, got := r.body(r.east, appKey), r.item(r.lockID() + "-md5")["Digest"]
	want := md5Of(body)
	if body == nil {
		want = ""
	}
	if r.table && got != want {
		r.t.Errorf("the digest is %q, want %q", got, want)
	}
}

// nextRunFinds wants another run to get the lock at once, and a finished state with this serial.
func (r *regions) nextRunFinds(serial int) {
	next, began := r.start(defaultMaxRetries), time.Now()
	r.ok(next.lock())
	if waited := time.Since(began); waited > time.Second {
		r.t.Errorf("the next run waited %s for the lock", waited)
	}
	r.ok(next.reads(serial)())
	version, err := next.Read(r.t.Context())
	if r.ok(err); version.Run.Open || version.Unverified {
		r.t.Errorf("the next run finds the run open: %t, the state unverified: %t", version.Run.Open, version.Unverified)
	}
	r.ok(next.unlock())
}

// wait is a call that meets an outage which does not end.
type wait struct {
	name  string
	phase patience.Phase
	// locks: there is nothing to call without a lock type.
	locks bool
	call  func(ctx context.Context, p *process) error
}

var waits = []wait{
	{"lock", patience.Starting, true, func(ctx context.Context, p *process) error {
		return p.Lock(ctx, remotestate.LockInfo{ID: p.id})
	}},
	{"read", patience.Starting, false, func(ctx context.Context, p *process) error {
		_, err := p.Read(ctx)
		return err
	}},
	{"write", patience.Running, false, func(ctx context.Context, p *process) error { return p.Write(ctx, stateAt(6), runFinished) }},
	{"unlock", patience.Running, true, func(ctx context.Context, p *process) error { return p.Unlock(ctx) }},
}

// eachLastingOutage runs test for each layout and wait, with a function that makes the call and times its failure.
func eachLastingOutage(t *testing.T, maxRetries int, test func(t *testing.T, w wait, b blip, fail func(context.Context) (time.Duration, string))) {
	for _, l := range layouts() {
		for _, w := range waits {
			if w.locks && !l.file && !l.table {
				continue
			}
			for _, silent := range []bool{false, true} {
				b := blip{everything, silent, 24 * time.Hour}
				t.Run(fmt.Sprintf("%s/%s/%s", l.name, w.name, b), func(t *testing.T) {
					inRegions(t, l, func(r *regions) {
						r.ok(r.start(defaultMaxRetries).apply(5))
						r.replicate()
						p := r.start(maxRetries)
						if w.phase == patience.Running {
							r.ok(p.begin())
						}
						test(r.t, w, b, func(ctx context.Context) (time.Duration, string) {
							began := time.Now()
							p.link.begin(b)
							r.fails(w.call(ctx, p))
							return time.Since(began), p.output()
						})
					})
				})
			}
		}
	}
}

func TestP9ALastingOutageIsGivenUp(t *testing.T) {
	eachLastingOutage(t, defaultMaxRetries, func(t *testing.T, w wait, _ blip, fail func(context.Context) (time.Duration, string)) {
		least, most := outageAtStart, 30*time.Second
		if w.phase == patience.Running {
			// The last try begins after the time is up, and may stall for 30 s.
			least, most = outageInMidRun, 2*outageInMidRun
		}
		took, said := fail(t.Context())
		if took < least || took > most {
			t.Errorf("gave up after %s, want %s to %s", took, least, most)
		}
		if !strings.Contains(said, "Trying again") || !strings.Contains(said, "east") {
			t.Errorf("no line names what the run waits for:\n%s", said)
		}
	})
}

func TestP9MaxRetriesShortensTheWait(t *testing.T) {
	limits := map[int]map[patience.Phase]time.Duration{
		1: {patience.Starting: time.Second, patience.Running: time.Second},
		2: {patience.Starting: 2 * time.Second, patience.Running: 5 * time.Second},
		3: {patience.Starting: 4 * time.Second, patience.Running: 11 * time.Second},
	}
	for maxRetries, most := range limits {
		t.Run(fmt.Sprint("max_retries=", maxRetries), func(t *testing.T) {
			eachLastingOutage(t, maxRetries, func(t *testing.T, w wait, b blip, fail func(context.Context) (time.Duration, string)) {
				if b.silent {
					return // the time is then that of the requests' own limits
				}
				if took, _ := fail(t.Context()); took > most[w.phase] {
					t.Errorf("gave up after %s, want at most %s", took, most[w.phase])
				}
			})
		})
	}
}

func TestP9AnInterruptEndsTheWait(t *testing.T) {
	// A lock that may have been taken is rolled back for up to 3 s more.
	const interruptAfter, most = 4 * time.Second, 7100 * time.Millisecond
	eachLastingOutage(t, defaultMaxRetries, func(t *testing.T, _ wait, _ blip, fail func(context.Context) (time.Duration, string)) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer time.AfterFunc(interruptAfter, interrupt).Stop()
		if took, _ := fail(ctx); took < interruptAfter || took > most {
			t.Errorf("the call ended after %s, and the interrupt came after %s", took, interruptAfter)
		}
	})
}
