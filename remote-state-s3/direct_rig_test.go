package remotestate_test

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

const (
	appKey      = "app.tfstate"
	appLockFile = appKey + ".tflock"
	appLockID   = "east/" + appKey
	appDigestID = appLockID + "-md5"
	leaseTTL    = 30 * time.Second
	// noState stands for the serial of a state that does not exist.
	noState = -1
)

// setup is a backend configuration.
type setup struct {
	file, table bool
	ttl         time.Duration
	prefix      string
	// standby adds bucket "west" under S3 replication, and failover names it.
	standby, failover bool
	// copies adds it under client replication.
	copies bool
	tags   map[string]string
	rand   func() uint64
}

var lockSetups = map[string]setup{
	"no lock":      {},
	"file":         {file: true},
	"table":        {table: true},
	"both":         {file: true, table: true},
	"leased file":  {file: true, ttl: leaseTTL},
	"leased table": {table: true, ttl: leaseTTL},
	"leased both":  {file: true, table: true, ttl: leaseTTL},
	"prefix":       {table: true, prefix: "acme"},
}

// estate is two regions, each with a bucket and a table of its own name.
type estate struct {
	t *testing.T
	setup
	east, west           *memstore.Bucket
	eastTable, westTable *memstore.Table
	jobs                 int
}

// onEstate runs test on a fake clock.
func onEstate(t *testing.T, name string, s setup, test func(*estate)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(&estate{
				t: t, setup: s, east: memstore.NewBucket("east"), west: memstore.NewBucket("west"),
				eastTable: memstore.NewTable("east"), westTable: memstore.NewTable("west"),
			})
		})
	})
}

// job is one process.
type job struct {
	*remotestate.State
	store *remotestate.Store
	t     *testing.T
	id    string

	mu    sync.Mutex
	hook  memstore.Hook
	calls []memstore.Call
	said  []string
}

func (e *estate) job() *job { return e.jobWith(e.setup) }

func (e *estate) jobWith(s setup) *job {
	e.jobs++
	j := &job{t: e.t, id: fmt.Sprint("job-", e.jobs)}
	opts := remotestate.Options{
		DefaultKey: appKey, LockFile: s.file, LockIDPrefix: s.prefix, LockTTL: s.ttl, StateTags: s.tags, LockTags: s.tags,
		ConsistencyTimeout: 10 * time.Second, FailoverTimeout: 3 * time.Second, S3Replication: s.standby,
		Warn:     func(summary, detail string) { j.say("Warning: " + summary + ": " + detail) },
		Progress: j.say,
		Rand:     s.rand,
	}
	add := func(bucket *memstore.Bucket, table *memstore.Table) {
		site := remotestate.Site{Bucket: bucket.Via(j.send), Region: bucket.Name()}
		if s.table {
			site.Table = table.Via(j.send)
		}
		opts.Sites = append(opts.Sites, site)
	}
	if add(e.east, e.eastTable); s.standby || s.copies {
		add(e.west, e.westTable)
	}
	if s.failover {
		opts.Failover = []string{"west"}
	}
	j.store = remotestate.New(opts)
	j.State = j.store.State(appKey)
	e.t.Cleanup(func() {
		j.kill()
		_ = j.Unlock(context.Background()) // only to end its renewals
	})
	return j
}

func (j *job) send(ctx context.Context, call memstore.Call, commit func() error) error {
	j.mu.Lock()
	j.calls = append(j.calls, call)
	hook := j.hook
	j.mu.Unlock()
	if hook == nil {
		return commit()
	}
	return hook(ctx, call, commit)
}

// through sends the job's requests through hook from now on.
func (j *job) through(hook memstore.Hook) *job {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.hook = hook
	return j
}

// on calls fault in place of each request that pick chooses.
func (j *job) on(pick func(memstore.Call) bool, fault func(commit func() error) error) *job {
	return j.through(func(_ context.Context, call memstore.Call, commit func() error) error {
		if pick(call) {
			return fault(commit)
		}
		return commit()
	})
}

func (j *job) failing(pick func(memstore.Call) bool, err error) *job {
	return j.on(pick, func(func() error) error { return err })
}

var errJobKilled = errors.New("killed")

func (j *job) kill() { j.through(memstore.Fail(errJobKilled)) }

func request(op memstore.Op, key string) func(memstore.Call) bool {
	return func(call memstore.Call) bool { return call.Op == op && call.Key == key }
}

func inRegion(name string) func(memstore.Call) bool {
	return func(call memstore.Call) bool { return call.Store == name }
}

// nthOf picks only the nth request, from 1, of those that pick chooses.
func nthOf(n int, pick func(memstore.Call) bool) func(memstore.Call) bool {
	var mu sync.Mutex
	return func(call memstore.Call) bool {
		mu.Lock()
		defer mu.Unlock()
		if !pick(call) {
			return false
		}
		n--
		return n == 0
	}
}

func (j *job) say(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.said = append(j.said, line)
}

func (j *job) output() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.said, "\n")
}

func (j *job) count(pick func(memstore.Call) bool) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(j.calls), func(call memstore.Call) bool { return !pick(call) }))
}

func stateAt(serial int) []byte { return stateOf("first", serial) }

func stateOf(lineage string, serial int) []byte {
	return fmt.Appendf(nil, "{\n  \"version\": 4,\n  \"serial\": %d,\n  \"lineage\": %q,\n  \"resources\": []\n}\n", serial, lineage)
}

var (
	runOpen     = statemgr.Record{Open: true}
	runFinished = statemgr.Record{}
)

func (j *job) lock() error {
	return j.Lock(j.t.Context(), remotestate.LockInfo{ID: j.id, Who: "ci@" + j.id})
}
func (j *job) unlock() error { return j.Unlock(j.t.Context()) }
func (j *job) fence() error  { return j.Fence(j.t.Context(), stateAt(0), runOpen) }

func (j *job) read() error {
	_, err := j.Read(j.t.Context())
	return err
}

func (j *job) checkpoint(serial int) error { return j.Write(j.t.Context(), stateAt(serial), runOpen) }
func (j *job) finish(serial int) error     { return j.Write(j.t.Context(), stateAt(serial), runFinished) }

// inOrder runs steps up to the first that fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) begin() error { return inOrder(j.lock, j.read, j.fence) }

// apply is a whole run that stores only serial.
func (j *job) apply(serial int) error {
	return inOrder(j.begin, func() error { return j.finish(serial) }, j.unlock)
}

// repair returns the steps that it carried out.
func (j *job) repair(keep string) (string, error) {
	if err := j.lock(); err != nil {
		return "", err
	}
	plan, err := j.PlanRepair(j.t.Context(), keep)
	if err != nil {
		return "", errors.Join(err, j.unlock())
	}
	return strings.Join(plan.Steps, "\n"), errors.Join(plan.Apply(j.t.Context()), j.unlock())
}

func (j *job) serial() int {
	j.t.Helper()
	version, err := j.Read(j.t.Context())
	if err != nil {
		j.t.Fatalf("read: %v", err)
	}
	if version.Content == nil {
		return noState
	}
	return int(version.Serial)
}

func (e *estate) ok(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *estate) is(err, want error) {
	e.t.Helper()
	if !errors.Is(err, want) {
		e.t.Fatalf("got error %v, want %v", err, want)
	}
}

// fails wants an error with all these words.
func (e *estate) fails(err error, words ...string) {
	e.t.Helper()
	if err == nil {
		e.t.Fatalf("got no error, want one with %q", words)
	}
	e.says(err.Error(), words...)
}

func (e *estate) says(got string, words ...string) {
	e.t.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			e.t.Errorf("%q is missing from:\n%s", word, got)
		}
	}
}

func (e *estate) quiet(j *job) {
	e.t.Helper()
	if out := j.output(); out != "" {
		e.t.Errorf("%s said:\n%s", j.id, out)
	}
}

// reads wants j to read one of these serials.
func (e *estate) reads(j *job, serials ...int) {
	e.t.Helper()
	if got := j.serial(); !slices.Contains(serials, got) {
		e.t.Fatalf("read serial %d, want one of %d", got, serials)
	}
}

func (e *estate) healthy() {
	e.t.Helper()
	status, err := e.job().Status(e.t.Context())
	if e.ok(err); len(status.Problems) > 0 {
		e.t.Errorf("problems: %q", status.Problems)
	}
}

// body returns nil if there is no object.
func (e *estate) body(bucket *memstore.Bucket, key string) []byte {
	obj, err := bucket.Get(e.t.Context(), key, storage.GetOptions{})
	if err != nil {
		e.is(err, storage.ErrNotFound)
		return nil
	}
	return obj.Body
}

func (e *estate) put(bucket *memstore.Bucket, key string, body []byte) {
	_, err := bucket.Put(e.t.Context(), key, storage.Put{Body: [][]byte{body}})
	e.ok(err)
}

func (e *estate) item(id string) storage.Item {
	item, err := e.eastTable.Get(e.t.Context(), id)
	e.ok(err)
	return item
}

func md5Of(body []byte) string { return fmt.Sprintf("%x", md5.Sum(body)) }

// stockWrites saves as stock Terraform does: the object, then its digest, with no condition.
func (e *estate) stockWrites(serial int) {
	if e.put(e.east, appKey, stateAt(serial)); e.table {
		e.ok(e.eastTable.Put(e.t.Context(), appDigestID, storage.Item{"Digest": md5Of(stateAt(serial))}, nil))
	}
}

// stockReads wants stock Terraform's checks to pass, and to give one of these serials.
func (e *estate) stockReads(serials ...int) {
	e.t.Helper()
	body, state := e.body(e.east, appKey), struct{ Serial int }{noState}
	if want := e.item(appDigestID)["Digest"]; want != "" && want != md5Of(body) {
		e.t.Fatalf("stock would refuse the state: its MD5 is %s and the digest %s", md5Of(body), want)
	}
	if body != nil {
		e.ok(json.Unmarshal(body, &state))
	}
	if !slices.Contains(serials, state.Serial) {
		e.t.Fatalf("stock reads serial %d, want one of %d", state.Serial, serials)
	}
}
