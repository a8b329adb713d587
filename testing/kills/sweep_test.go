package kills

import (
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// counted needs no provider, which would triple the cost of a run.
const counted = `
variable "objects" {
  default = 1
}

resource "terraform_data" "a" {
  count = var.objects
}
`

// foreign has another lineage than the state that it is pushed over, and a lower serial.
const foreign = `{"version": 4, "terraform_version": "1.5.0", "serial": 0, "lineage": "foreign", "outputs": {}, "resources": []}`

// absent stands for the number of objects in a state that does not exist.
const absent = -1

// command is a run to interrupt. before and after count the objects in its workspace's state.
type command struct {
	name          string
	args          []string
	workspace     string
	before, after int
}

var commands = []command{
	{"first-apply", []string{"apply", "-auto-approve"}, "default", absent, 1},
	{"apply", []string{"apply", "-auto-approve", "-var=objects=2"}, "default", 1, 2},
	{"destroy", []string{"destroy", "-auto-approve"}, "default", 1, 0},
	{"state-push", []string{"state", "push", "-force", "foreign.json"}, "default", 1, 0},
	{"workspace-delete", []string{"workspace", "delete", "-force", "doomed"}, "doomed", 1, absent},
}

func (c command) key() string {
	if c.workspace == "default" {
		return rig.Key
	}
	return path.Join("env:", c.workspace, rig.Key)
}

// locking is a lock type, and a twist to it if any.
type locking struct {
	rig.Lock
	twist string
}

const (
	leased = "-lease"
	// rollOut sets lock_id_prefix for a state that was written without it.
	rollOut = "-prefix"
)

var lockings = []locking{
	{rig.NoLock, ""}, {rig.FileLock, ""}, {rig.TableLock, ""}, {rig.BothLocks, ""},
	{rig.FileLock, leased}, {rig.TableLock, leased}, {rig.BothLocks, leased}, {rig.TableLock, rollOut},
}

// mishap is what happens at a request.
type mishap string

const (
	killBefore mishap = "kill-before"
	killAfter  mishap = "kill-after"
	loseReply  mishap = "lose-reply"
)

// point names a request by its kind and its number among that kind, which
// holds from run to run although some requests are made in parallel.
type point struct {
	op, key string
	nth     int
}

func (p point) String() string {
	return fmt.Sprintf("%s:%s:%d", p.op, strings.ReplaceAll(p.key, "/", "_"), p.nth)
}

// stage is one command with one lock type, ready to be run again and again from the same store.
type stage struct {
	*world
	command
	locking
	dir   *rig.Dir
	reset func()
}

// sweep visits every mishap at every request of every command, for each lock
// type. prepare runs once for each stage, and returns the judge of its visits.
func sweep(t *testing.T, prepare func(stage) func(stage, mishap, proc.Result)) {
	var visits atomic.Int64
	t.Cleanup(func() { t.Logf("%d runs met a mishap", visits.Load()) })
	for _, l := range lockings {
		for _, c := range commands {
			t.Run(fmt.Sprintf("%s/lock=%s%s", c.name, l.Lock, l.twist), func(t *testing.T) {
				t.Parallel()
				s := newStage(newWorld(t), c, l)
				judge := prepare(s)
				for _, p := range s.points() {
					for _, m := range []mishap{killBefore, killAfter, loseReply} {
						t.Run(fmt.Sprintf("%s:%s", m, p), func(t *testing.T) {
							s := s
							s.world = s.in(t)
							judge(s, m, s.visit(p, m))
							visits.Add(1)
						})
					}
				}
			})
		}
	}
}

func newStage(w *world, c command, l locking) stage {
	backend := w.Backend(l.Lock)
	if backend.Replicas = w.Sites[1:]; len(backend.Replicas) > 0 {
		// No region is silent here, so only a busy machine would feel the timeout.
		backend.Args["failover_timeout"] = `"1m"`
	}
	d := w.stack("app", backend, counted)
	w.check(d.Write("foreign.json", foreign))
	// Synchronous checkpoints make the same requests however fast the machine is.
	d.Env["TF_STATE_PERSIST_INTERVAL"] = "0s"
	if l.twist == leased {
		d.Env["TF_S3_LOCK_TTL"] = longLease.String()
	}
	s := stage{world: w, command: c, locking: l, dir: d}
	if c.before != absent {
		w.do(s.inWorkspace(d), "apply", "-auto-approve")
	}
	if l.twist == rollOut {
		backend.Args["lock_id_prefix"] = `"acme"`
		w.check(d.SetBackend(backend))
		w.do(d, "init", "-reconfigure")
	}
	s.reset = w.snapshot()
	return s
}

// points runs the command undisturbed, and returns its requests.
func (s stage) points() []point {
	s.reset()
	s.do(s.dir, s.args...)
	var points []point
	seen := map[point]int{}
	for _, r := range s.Cloud.Requests(region.Match{}) {
		kind := point{op: r.Op, key: r.Key}
		seen[kind]++
		points = append(points, point{r.Op, r.Key, seen[kind]})
	}
	return points
}

// visit runs the command from the start, with one mishap.
func (s stage) visit(p point, m mishap) proc.Result {
	s.reset()
	started := make(chan *proc.Process, 1)
	kill := func(region.Request) { (<-started).Kill() }
	fault := s.Cloud.Inject(region.Rule{
		Match: region.Match{Op: p.op, Key: p.key}, Nth: p.nth, Times: 1,
		Action: map[mishap]region.Action{
			killBefore: {Before: kill, Drop: true},
			killAfter:  {After: kill},
			loseReply:  {DropReply: true},
		}[m],
	})
	defer fault.Release()
	run, err := s.dir.Start(s.args...)
	s.check(err)
	started <- run
	result, err := run.Wait(s.bounded())
	s.check(err)
	s.settle()

	want := -1
	if m == loseReply {
		want = 0
	}
	if fault.Hits() != 1 || result.ExitCode != want {
		s.t.Fatalf("the fault met %d requests, and the exit code is %d, not %d\n%s", fault.Hits(), result.ExitCode, want, result.Stderr)
	}
	return result
}
