package backend

import (
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/internal/states"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// patient is the default max_retries, which rides out an outage for longer than await waits.
const patient = 5

func (r *rig) outage(match region.Match) *region.Fault {
	return r.cloud.Inject(region.Rule{Match: match, Action: region.Action{Fail: region.InternalError}})
}

// meanwhile runs f as another worker would.
func meanwhile(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

// result waits for a worker.
func (r *rig) result(worker <-chan error) error {
	r.Helper()
	r.await("a worker", func() bool { return len(worker) > 0 })
	return <-worker
}

// preApply is the first that the hook hears of a change.
func (a *core) preApply(name string) error {
	_, err := a.m.hook.PreApply(identity(name), states.NotDeposed, plans.Create, noObject, someObject)
	return err
}

func (r *rig) awaitLocalCopyOf(name string) {
	r.Helper()
	r.await("a local copy with "+name, func() bool {
		file := r.localCopyFile()
		return file != nil && hasObject(file.State, thing(name).String())
	})
}

func (r *rig) expectNoLocalCopy() {
	r.Helper()
	if r.localCopyFile() != nil {
		r.Error("a local copy remains")
	}
}

func TestThrottledApplyGoesOnThroughAnOutage(t *testing.T) {
	for name, replicas := range map[string][]string{"one": nil, "two": {"west"}, "three": {"west", "eu"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			args := arguments{"persist_interval": "1ms", "max_retries": patient}
			if replicas != nil {
				var sites []any
				for _, bucket := range replicas {
					sites = append(sites, r.site(bucket))
				}
				args["replica_buckets"] = sites
			}
			a := r.startApplyOn(r.open(args))

			out := r.outage(statePuts)
			a.create("a")
			r.awaitLocalCopyOf("a")
			a.create("b")
			r.awaitLocalCopyOf("b")
			if warnings := r.warned("A checkpoint could not be saved"); len(warnings) != 1 || !strings.Contains(warnings[0], "The run goes on") {
				t.Errorf("warnings: %q", warnings)
			}
			out.Release()
			r.awaitLine("The state is stored again")
			r.expectNoLocalCopy()

			out = r.outage(statePuts)
			a.create("c")
			r.awaitLine("Another checkpoint could not be saved")
			out.Release()
			r.must(a.finish())
			r.expectNoLocalCopy()
			r.expect("a=new", "b=new", "c=new")
		})
	}
}

func TestSynchronousApplyPausesForAnOutage(t *testing.T) {
	for _, end := range []string{"the store returns", "interrupt"} {
		t.Run(end, func(t *testing.T) {
			r := newRig(t)
			a := r.startApplyOn(r.open(arguments{"persist_interval": "0s", "max_retries": patient}))
			r.must(a.pre("a", plans.Create))
			r.must(a.pre("b", plans.Create))

			out := r.outage(statePuts)
			put(a.live, "a", "new")
			ended := meanwhile(func() error { return a.post("a", someObject, nil) })
			r.awaitLine("new operations wait")
			r.awaitLocalCopyOf("a")
			started := meanwhile(func() error { return a.preApply("c") })
			put(a.live, "b", "new")
			r.awaitLocalCopyOf("b")
			if len(ended) > 0 || len(started) > 0 {
				t.Fatal("a worker did not wait for the store")
			}

			if end == "interrupt" {
				r.signals <- struct{}{}
				if r.result(ended) == nil || r.result(started) == nil {
					t.Error("a worker went on without the store")
				}
				out.Release()
			} else {
				out.Release()
				r.must(errors.Join(r.result(ended), r.result(started)))
				if warnings := r.warned(""); len(warnings) > 0 {
					t.Errorf("warnings: %q", warnings)
				}
			}
			r.must(a.finish())
			r.expectNoLocalCopy()
			r.expect("a=new", "b=new")
		})
	}
}

func TestSynchronousApplyResumesAfterALongOutage(t *testing.T) {
	r := newRig(t)
	a := r.startApply() // with max_retries = 1, any outage is a long one
	out := r.outage(statePuts)
	if a.pre("a", plans.Create) == nil || a.preApply("b") == nil {
		t.Fatal("work started while saves fail")
	}
	out.Release()
	r.awaitLine("The state is stored again")
	r.must(a.preApply("c"))
	a.create("c")
	r.must(a.finish())
	r.expect("c=new")
}

func TestLastWriteIsKeptLocallyWhileItWaits(t *testing.T) {
	for _, end := range []string{"the store returns", "interrupt"} {
		t.Run(end, func(t *testing.T) {
			r := newRig(t)
			a := r.startApplyOn(r.open(arguments{"persist_interval": "off", "max_retries": patient}))
			a.create("a")
			out := r.outage(statePuts)
			finished := meanwhile(a.finish)
			r.awaitLine("In case this run is killed first")
			r.awaitLocalCopyOf("a")

			if end == "interrupt" {
				r.signals <- struct{}{}
				if r.result(finished) == nil {
					t.Error("the write succeeded")
				}
				r.awaitLocalCopyOf("a")
				return
			}
			out.Release()
			r.must(r.result(finished))
			r.expectNoLocalCopy()
			r.expect("a=new")
		})
	}
}

func TestInterruptEndsALastWriteThatMeetsSilence(t *testing.T) {
	r := newRig(t)
	a := r.startApplyOn(r.open(arguments{"persist_interval": "1ms"})) // with max_retries = 1, a try may stall for 30 s
	out := r.outage(statePuts)
	a.create("a")
	r.awaitLocalCopyOf("a")
	a.done()
	a.done = func() {}
	out.Release()
	r.cloud.Inject(region.Rule{Match: statePuts, Action: region.Action{Hang: true}})

	put(a.live, "b", "new")
	finished := meanwhile(a.finish)
	r.awaitLocalCopyOf("b")
	r.signals <- struct{}{}
	if err := r.result(finished); err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("the write ended with %v", err)
	}
}

func TestLapsedLeasePausesStarts(t *testing.T) {
	for _, end := range []string{"renewed", "removed", "interrupt"} {
		t.Run(end, func(t *testing.T) {
			r := newRig(t)
			m := r.open(arguments{"persist_interval": "off", "max_retries": patient, "use_lockfile": true, "lock_ttl": "3s"})
			id, err := m.Lock(tfstatemgr.NewLockInfo())
			r.must(err)
			a := r.startApplyOn(m)
			t.Cleanup(func() { _ = m.Unlock(id) }) // to end the renewals

			out := r.outage(region.Match{Op: "PutObject", Key: "app.tflock"})
			r.await("the lease to lapse", func() bool { return m.remote.store.Lost() != nil })
			started := meanwhile(func() error { return a.preApply("a") })
			r.must(out.WaitHits(t.Context(), out.Hits()+3))
			if len(started) > 0 {
				t.Fatalf("the start did not wait: %v", <-started)
			}

			switch end {
			case "renewed":
				out.Release()
				r.must(r.result(started))
				a.create("a")
			case "removed":
				r.cloud.Bucket("main").Delete("app.tflock")
				out.Release()
				if err := r.result(started); !errors.Is(err, remotestate.ErrLockLost) || a.pre("b", plans.Create) == nil {
					t.Errorf("work may start without the lock: %v", err)
				}
			case "interrupt":
				r.signals <- struct{}{}
				if r.result(started) == nil {
					t.Error("work may start without the lock")
				}
				out.Release()
			}
		})
	}
}
