package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// latency is how long every request of a story takes.
const latency = 10 * time.Millisecond

// stage is where a story plays. Its methods, and a run's, fail the test on an
// error; a story that expects one calls the State itself.
type stage struct {
	*cloud
	t   *testing.T
	ctx context.Context
	// layout, failover and journaling configure the runs that start from now on.
	layout     string
	failover   []string
	journaling bool
	runs       []*run

	mu   sync.Mutex
	down string
}

func story(t *testing.T, layout string, play func(s *stage)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &stage{cloud: newCloud(), t: t, ctx: context.Background(), layout: layout}
		defer func() {
			for _, r := range s.runs {
				r.kill()
			}
			time.Sleep(time.Hour) // lets every request in flight end
		}()
		play(s)
	})
}

// stories plays one story in several layouts.
func stories(t *testing.T, layouts []string, play func(s *stage)) {
	t.Helper()
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) { story(t, layout, play) })
	}
}

// outage makes the named stores silent, and all others well.
func (s *stage) outage(stores string) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = stores
}

// run is one process.
type run struct {
	*remotestate.State
	*stage
	store *remotestate.Store
	id    string
	// current is what the run last read or wrote.
	current state

	// These are guarded by the stage's mutex.
	hook     memstore.Hook
	delays   map[string]time.Duration
	dead     bool
	warnings []string
}

func (s *stage) start() *run {
	r := &run{stage: s, id: fmt.Sprintf("run-%d", len(s.runs)+1), delays: map[string]time.Duration{}}
	opts := s.options(s.layout, r.send)
	opts.Failover, opts.Journal, opts.Fold = s.failover, s.journaling, fold
	opts.Empty = func() ([]byte, error) { return stateOf().encode(), nil }
	opts.Warn = func(summary, detail string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.warnings = append(r.warnings, summary+": "+detail)
	}
	r.store = remotestate.New(opts)
	r.State = r.store.State(key)
	s.runs = append(s.runs, r)
	return r
}

func (r *run) send(ctx context.Context, call memstore.Call, commit func() error) error {
	r.mu.Lock()
	delay := r.delays[call.Store]
	r.mu.Unlock()
	// The stores answer in the order of their names, so that a story has one outcome.
	time.Sleep(latency + delay + time.Duration(call.Store[0]))
	r.mu.Lock()
	hook, dead, down := r.hook, r.dead, strings.Contains(r.down, call.Store)
	r.mu.Unlock()
	switch {
	case dead:
		return unreachable(call)
	case down:
		time.Sleep(failoverTimeout)
		return unreachable(call)
	case hook != nil:
		return hook(ctx, call, commit)
	}
	return commit()
}

// intercept sends the run's requests through hook, or straight on if that is nil.
func (r *run) intercept(hook memstore.Hook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = hook
}

// lose drops the requests that match.
func (r *run) lose(match func(memstore.Call) bool) {
	r.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
		if match(call) {
			return unreachable(call)
		}
		return commit()
	})
}

// reachOnly drops the run's writes of the state to all but the named buckets.
func (r *run) reachOnly(buckets string) {
	r.lose(func(call memstore.Call) bool { return writesState(call) && !strings.Contains(buckets, call.Store) })
}

// slow delays the requests to the named stores.
func (r *run) slow(stores string, by time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, store := range strings.Split(stores, "") {
		r.delays[store] = by
	}
}

// dieAfter lets n more writes through, and reports whether any came after them.
func (r *run) dieAfter(n int) (died func() bool) {
	r.intercept(func(_ context.Context, call memstore.Call, commit func() error) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if call.Writes() {
			n--
		}
		if r.dead = n < 0; r.dead {
			return unreachable(call)
		}
		return commit()
	})
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.dead
	}
}

func (r *run) kill() {
	r.mu.Lock()
	r.dead = true
	r.mu.Unlock()
	_ = r.Unlock(r.ctx) // reaches no store, and ends the renewals
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// fails expects an error of the given kind, unless that is nil, with all the words.
func (s *stage) fails(err, kind error, words ...string) {
	s.t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) {
		s.t.Fatalf("got error %v, want one of the kind %v with %q", err, kind, words)
	}
	s.says(err.Error(), words...)
}

func (s *stage) says(text string, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.t.Fatalf("%q is missing from:\n%s", word, text)
		}
	}
}

func (r *run) warned() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.warnings, "\n")
}

func (r *run) quiet() {
	r.t.Helper()
	if warned := r.warned(); warned != "" {
		r.t.Fatalf("%s warned:\n%s", r.id, warned)
	}
}

func (r *run) lock() *run {
	r.t.Helper()
	r.must(r.Lock(r.ctx, remotestate.LockInfo{ID: r.id, Who: r.id}))
	return r
}

func (r *run) read() *remotestate.Version {
	r.t.Helper()
	v, err := r.Read(r.ctx)
	r.must(err)
	r.current = decode(v.Content)
	return v
}

func (r *run) readError() error {
	_, err := r.Read(r.ctx)
	return err
}

// reads expects a verified read of the given resources.
func (r *run) reads(want string) *run {
	r.t.Helper()
	if v := r.read(); summary(v) != want || v.Unverified {
		r.t.Fatalf("read %q (unverified: %t), want %q. Warnings:\n%s", summary(v), v.Unverified, want, r.warned())
	}
	return r
}

// doubts expects an unverified read of the given resources.
func (r *run) doubts(want string) *run {
	r.t.Helper()
	if v := r.read(); summary(v) != want || !v.Unverified {
		r.t.Fatalf("read %q (unverified: %t), want %q, unverified", summary(v), v.Unverified, want)
	}
	r.says(r.warned(), "may be out of date")
	return r
}

func (r *run) fence() error { return r.Fence(r.ctx, stateOf().encode(), open) }

func (r *run) checkpoint(resource string) error {
	r.current = r.current.with(resource)
	return r.Write(r.ctx, r.current.encode(), open)
}

// begin locks, reads and fences.
func (r *run) begin() *run {
	r.t.Helper()
	r.lock().read()
	r.must(r.fence())
	return r
}

// finish makes the last write, unlocks and exits.
func (r *run) finish() *run {
	r.t.Helper()
	r.must(r.Write(r.ctx, r.current.encode(), finished))
	return r.exit()
}

func (r *run) exit() *run {
	r.t.Helper()
	r.must(r.Unlock(r.ctx))
	r.kill()
	return r
}

// apply is a whole run that creates the given resources.
func (s *stage) apply(resources ...string) *run {
	s.t.Helper()
	r := s.start().begin()
	for _, resource := range resources {
		s.must(r.checkpoint(resource))
	}
	return r.finish()
}

// repair returns the steps that it carried out.
func (s *stage) repair(keep string) string {
	s.t.Helper()
	r := s.start().lock()
	plan, err := r.PlanRepair(s.ctx, keep)
	s.must(err)
	s.must(plan.Apply(s.ctx))
	r.exit()
	return strings.Join(plan.Steps, "\n")
}

// stockWrites stores content as a client that knows no stamps does.
func (s *stage) stockWrites(bucket string, content []byte) {
	s.t.Helper()
	_, err := s.buckets[bucket].Put(s.ctx, key, storage.Put{Body: [][]byte{content}})
	s.must(err)
	if bucket == "A" && strings.HasSuffix(s.layout, tableName) {
		s.must(s.table.Put(s.ctx, "A/"+key+"-md5", storage.Item{"Digest": stamp.New(content).MD5()}, nil))
	}
}

// stockCanRead expects that the digest, if there is one, names the primary's object.
func (s *stage) stockCanRead() {
	s.t.Helper()
	if doc, sum := s.stored("A"), s.digest(); sum != "" && (doc == nil || doc.MD5() != sum) {
		s.t.Fatalf("the digest %s does not name what the primary holds", sum)
	}
}

// hold expects the given resources in each of the named buckets.
func (s *stage) hold(buckets, want string) {
	s.t.Helper()
	for _, bucket := range strings.Split(buckets, "") {
		got := noState
		if doc := s.stored(bucket); doc != nil && !doc.Deleted() {
			got = decode(doc.Content).String()
		}
		if got != want {
			s.t.Fatalf("bucket %s holds %q, want %q", bucket, got, want)
		}
	}
}

func (s *stage) keptAside(bucket string, want ...string) {
	s.t.Helper()
	if got := s.asides(bucket); len(got) != len(want) || fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("bucket %s has set aside %q, want %q", bucket, got, want)
	}
}

// settled expects the given resources in every bucket, and nothing left to do.
func (s *stage) settled(want string) {
	s.t.Helper()
	s.hold(strings.TrimSuffix(s.layout, tableName), want)
	r := s.start()
	status, err := r.Status(s.ctx)
	s.must(err)
	if len(status.Problems) > 0 {
		s.t.Fatalf("the status has problems: %q", status.Problems)
	}
	if r.reads(want).lock().read().Stale {
		s.t.Fatal("the state is said to need a write")
	}
	r.exit().quiet()
}

// lists expects the keys that hold a state.
func (s *stage) lists(want ...string) {
	s.t.Helper()
	got, err := s.start().store.Keys(s.ctx, "", func(key string) bool { return strings.HasSuffix(key, ".tfstate") })
	s.must(err)
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("the keys are %q, want %q", got, want)
	}
}
