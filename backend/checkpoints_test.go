package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/addrs"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/internal/providers"
	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/internal/terraform"
	"github.com/hashicorp/terraform/internal/tfdiags"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/statemgr"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// core plays Terraform Core's part in a run, by default one with synchronous checkpoints.
type core struct {
	*rig
	m    *Manager
	live *states.SyncState
	done func()
	// stop is done after cancel.
	stop   context.Context
	cancel func()
	// calls has the end of the latest call for each name.
	calls map[string]func(providers.ApplyResourceChangeResponse) error
}

func (r *rig) startApply() *core {
	r.Helper()
	return r.startApplyOn(r.open(arguments{"persist_interval": "0s"}))
}

// startApplyOn fences the state. The resource named "server" has a provisioner.
func (r *rig) startApplyOn(m *Manager) *core {
	r.Helper()
	prior := m.StateForMigration().State
	config := configs.NewEmptyConfig()
	config.Module.ManagedResources = map[string]*configs.Resource{"test_thing.server": {
		Managed: &configs.ManagedResource{Provisioners: []*configs.Provisioner{{When: configs.ProvisionerWhenCreate}}},
	}}
	r.must(m.StartCheckpoints(&plans.Plan{Applyable: true, Changes: plans.NewChangesSrc(), PriorState: prior}, config))
	r.Cleanup(m.StopCheckpoints)
	live := prior.DeepCopy().SyncWrapper()
	a := &core{rig: r, m: m, live: live, done: m.hook.WatchState(live)}
	a.stop, a.cancel = context.WithCancel(r.Context())
	a.calls = map[string]func(providers.ApplyResourceChangeResponse) error{}
	return a
}

func identity(name string) terraform.HookResourceIdentity {
	return terraform.HookResourceIdentity{Addr: thing(name)}
}

func (a *core) pre(name string, action plans.Action) error {
	ended, err := a.m.hook.WatchApply(a.stop, &plans.ResourceInstanceChange{Addr: thing(name), Change: plans.Change{Action: action}}, nil)
	a.calls[name] = ended
	return err
}

var someObject, noObject, noReply = cty.EmptyObjectVal, cty.NullVal(cty.EmptyObject), cty.NilVal

func (a *core) post(name string, result cty.Value, failure error) error {
	return a.calls[name](providers.ApplyResourceChangeResponse{NewState: result, Diagnostics: tfdiags.Diagnostics{}.Append(failure)})
}

func (a *core) create(name string) {
	a.Helper()
	a.must(a.pre(name, plans.Create))
	put(a.live, name, "new")
	a.must(a.post(name, someObject, nil))
}

func (a *core) checkpoint() {
	a.Helper()
	a.must(a.m.apply.saveChange())
}

func (a *core) finish() error {
	a.done()
	return tfstatemgr.WriteAndPersist(a.m, a.live.Close(), nil)
}

// expect compares the stored objects and record with lines such as "a=old",
// "a=new tainted", "a=old deposed", "open", "create a" and "earlier create a".
func (r *rig) expect(want ...string) {
	r.Helper()
	last := r.open(nil).remote.latest()
	var got []string
	for _, o := range last.state.AllManagedResourceInstanceObjectAddrs() {
		instance, note := last.state.ResourceInstance(o.ResourceInstance), ""
		object := instance.Current
		if o.DeposedKey != states.NotDeposed {
			object, note = instance.Deposed[o.DeposedKey], " deposed"
		} else if object.Status == states.ObjectTainted {
			note = " tainted"
		}
		got = append(got, o.ResourceInstance.String()+"="+strings.Split(string(object.AttrsJSON), `"`)[3]+note)
	}
	if last.record.Open {
		got = append(got, "open")
	}
	for _, op := range last.record.InFlight {
		got = append(got, fmt.Sprint(op.Action, " ", op.Address))
	}
	for _, op := range last.record.Interrupted {
		got = append(got, fmt.Sprint("earlier ", op.Action, " ", op.Address))
	}
	for i := range got {
		got[i] = strings.Replace(got[i], "test_thing.", "", 1)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.Fatalf("stored %q, want %q", got, want)
	}
}

func TestOperationsAreOnRecordUntilTheStateShowsThem(t *testing.T) {
	r := newRig(t)
	a := r.startApply()
	r.must(a.pre("a", plans.Create))
	r.must(a.pre("server", plans.Create))
	r.expect("open", "create a", "create server")
	if serial := r.open(nil).StateSnapshotMeta().Serial; serial != 0 {
		t.Errorf("writes of the record alone led to serial %d", serial)
	}

	put(a.live, "a", "new")
	put(a.live, "server", "new")
	a.checkpoint()
	r.expect("open", "a=new", "server=new tainted")
	r.must(a.post("a", someObject, nil))
	r.must(a.post("server", someObject, nil))
	r.expect("open", "a=new", "server=new")

	a.cancel()
	if a.pre("late", plans.Create) == nil {
		t.Error("a call was made after the cancel")
	}
	a.checkpoint()
	r.expect("open", "a=new", "server=new")
	r.must(a.finish())
	r.expect("a=new", "server=new")
}

func TestCreateBeforeDestroy(t *testing.T) {
	r := newRig(t)
	r.store(r.open(nil), states.BuildState(func(s *states.SyncState) {
		put(s, "server", "old")
		put(s, "halted", "old")
		put(s, "leftover", "old")
		s.DeposeResourceInstanceObject(thing("leftover"))
	}))
	a := r.startApply()
	a.live.DeposeResourceInstanceObject(thing("halted"))
	key := a.live.DeposeResourceInstanceObject(thing("server"))
	r.must(a.pre("server", plans.Create))
	inFlight := []string{"open", "create server", "server=old", "halted=old", "leftover=old deposed"}
	r.expect(inFlight...)

	// Core brings the old object back before it reports a failure.
	a.live.MaybeRestoreResourceInstanceDeposed(thing("server"), key)
	a.checkpoint()
	r.expect(inFlight...)

	r.must(a.post("server", noObject, errors.New("quota exceeded")))
	r.must(a.finish())
	r.expect("server=old", "halted=old", "leftover=old deposed")
}

func TestDeleteOfDeposedObjectBesideAnUpdate(t *testing.T) {
	r := newRig(t)
	r.store(r.open(nil), stateOf("a"))
	a := r.startApply()
	r.must(a.pre("a", plans.Update))
	r.must(a.pre("a", plans.Delete))
	r.must(a.post("a", noObject, nil))
	r.expect("open", "a=old", "update a")
}

func TestWhatAnEndedCallLeavesOnRecord(t *testing.T) {
	failure := errors.New("Plugin did not respond") // The words must not matter.
	for name, c := range map[string]struct {
		action            plans.Action
		result            cty.Value
		failure           error
		cancelled, stored bool
		want              []string
	}{
		"failed create":                  {action: plans.Create, result: noObject, failure: failure},
		"cancelled create":               {action: plans.Create, result: noObject, failure: failure, cancelled: true, want: []string{"create a"}},
		"cancelled create with a result": {action: plans.Create, result: someObject, failure: failure, cancelled: true, stored: true, want: []string{"a=new"}},
		"crashed create":                 {action: plans.Create, result: noReply, failure: failure, want: []string{"create a"}},
		"create that Core discards":      {action: plans.Create, result: someObject, want: []string{"create a"}},
		"create that returns nothing":    {action: plans.Create, result: noObject, want: []string{"create a"}},
		"failed update":                  {action: plans.Update, result: someObject, failure: failure},
		"cancelled update":               {action: plans.Update, result: someObject, failure: failure, cancelled: true, want: []string{"update a"}},
		"delete that outlasts a cancel":  {action: plans.Delete, result: noObject, cancelled: true},
		"crashed delete":                 {action: plans.Delete, result: noReply, failure: failure, want: []string{"delete a"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newRig(t).startApply()
			a.must(a.pre("a", c.action))
			if c.cancelled {
				a.cancel()
			}
			if c.stored {
				put(a.live, "a", "new")
			}
			a.must(a.post("a", c.result, c.failure))
			a.expect(append(c.want, "open")...)
			a.must(a.finish())
			a.expect(c.want...)
		})
	}
}

func TestUnansweredCreateStaysOnRecordUntilImported(t *testing.T) {
	r := newRig(t)
	a := r.startApply()
	r.must(a.pre("a", plans.Create))
	r.must(a.post("a", noReply, errors.New("crashed")))
	r.must(a.pre("b", plans.Create)) // Core never ends this one.
	r.must(a.finish())
	r.expect("create a", "create b")

	retry := r.startApply()
	retry.create("a")
	r.must(retry.finish())
	r.expect("a=new", "earlier create a", "earlier create b")

	m := r.open(nil)
	m.BeginOperation(false, nil)
	for _, text := range []string{"to = test_thing.a", "to = test_thing.b", "state mv test_thing.a test_thing.a_replaced"} {
		if len(r.warned(text)) != 1 {
			t.Errorf("no %q in %q", text, r.warned(""))
		}
	}
	_, err := m.hook.PostImportState(identity("b"), nil)
	r.must(err)
	r.store(m, stateOf("a", "b"))
	r.expect("a=old", "b=old", "earlier create a")
}

func TestCheckpointKeepsTheStoredOutputs(t *testing.T) {
	r := newRig(t)
	output := addrs.OutputValue{Name: "url"}.Absolute(addrs.RootModuleInstance)
	r.store(r.open(nil), states.BuildState(func(s *states.SyncState) { s.SetOutputValue(output, cty.StringVal("old"), false) }))
	url := func() string { return r.open(nil).State().RootOutputValues["url"].Value.AsString() }

	a := r.startApply()
	a.live.SetOutputValue(output, cty.StringVal("new"), false)
	a.create("a")
	during := url()
	r.must(a.finish())
	if after := url(); during != "old" || after != "new" {
		t.Errorf("the output was %q during the run and %q after it", during, after)
	}
}

// localCopyFile returns the one local copy, or nil.
func (r *rig) localCopyFile() *statefile.File {
	r.Helper()
	paths, err := filepath.Glob("errored-default-*")
	r.must(err)
	if len(paths) == 0 {
		return nil
	}
	info, err := os.Stat(paths[0])
	r.must(err)
	if len(paths) > 1 || info.Mode().Perm() != 0o600 {
		r.Fatalf("local copies %q, mode %v", paths, info.Mode())
	}
	content, err := os.ReadFile(paths[0])
	r.must(err)
	file, err := statefile.Read(strings.NewReader(string(content)))
	r.must(err)
	return file
}

func TestFailedCheckpoint(t *testing.T) {
	for _, mended := range []bool{true, false} {
		t.Run(fmt.Sprint("mended=", mended), func(t *testing.T) {
			r := newRig(t)
			a := r.startApply()
			r.must(a.pre("a", plans.Create))
			denied := r.cloud.Inject(region.Rule{Match: statePuts, Action: region.Action{Fail: region.AccessDenied}})
			put(a.live, "a", "new")
			if a.post("a", someObject, nil) == nil {
				t.Fatal("a resource that is not stored may be called complete")
			}
			r.must(denied.WaitHits(t.Context(), 3))
			if warnings := r.warned("state push "); len(warnings) != 1 {
				t.Fatalf("warnings: %q", warnings)
			}
			if a.pre("b", plans.Create) == nil {
				t.Error("new work started while saves fail")
			}
			if _, err := a.m.hook.PreApply(identity("c"), states.NotDeposed, plans.Delete, someObject, noObject); err == nil {
				t.Error("a destroy's provisioners may start while saves fail")
			}
			if mended {
				denied.Release()
				r.awaitLine("The state is stored again")
				r.must(a.pre("d", plans.Update))
				r.must(a.post("d", someObject, nil))
			}

			err := a.finish()
			if !mended {
				if _, kept := a.m.RescueState(err); err == nil || !kept {
					t.Fatalf("last write: %v, kept: %v", err, kept)
				}
				denied.Release()
				r.expect("open", "create a")
				m := r.open(nil)
				r.must(m.WriteStateForMigration(r.localCopyFile(), false))
				err = m.PersistState(nil)
			} else if r.localCopyFile() != nil {
				t.Error("an outdated local copy remains")
			}
			r.must(err)
			r.expect("a=new")
		})
	}
}

func TestOvertakenRunIsToldNotToPush(t *testing.T) {
	r := newRig(t)
	a := r.startApply()
	r.must(a.pre("a", plans.Create))
	r.store(r.open(nil), stateOf("successor"))
	put(a.live, "a", "new")
	if a.post("a", someObject, nil) == nil {
		t.Fatal("the checkpoint succeeded")
	}
	diags, kept := a.m.RescueState(a.finish())
	advice := diags.Err().Error()
	if !kept || !strings.Contains(advice, "Do NOT push") || strings.Contains(advice, "state push") {
		t.Errorf("kept: %v, advice: %s", kept, advice)
	}
	if !hasObject(r.localCopyFile().State, "test_thing.a") {
		t.Error("the local copy lacks the new object")
	}
	r.expect("successor=old", "earlier create a")
}

func TestRunThatEndsWithoutALastWrite(t *testing.T) {
	r := newRig(t)
	m := r.open(nil)
	r.must(m.StartCheckpoints(&plans.Plan{Applyable: true, Changes: plans.NewChangesSrc(), PriorState: stateOf()}, configs.NewEmptyConfig()))
	r.expect("open")
	m.StopCheckpoints()
	r.expect()

	// A second interrupt leaves the graph running.
	a := r.startApply()
	r.must(a.pre("a", plans.Create))
	r.must(a.pre("b", plans.Create))
	put(a.live, "a", "new")
	a.m.StopCheckpoints()
	r.expect("open", "a=new", "create b")
	if a.pre("c", plans.Create) == nil {
		t.Error("work started after the last checkpoint")
	}
}

func TestPartlyFailedCreateIsStoredTainted(t *testing.T) {
	a := newRig(t).startApply()
	a.must(a.pre("partial", plans.Create))
	a.live.SetResourceInstanceCurrent(thing("partial"), &states.ResourceInstanceObjectSrc{AttrsJSON: []byte(`{"id":"new"}`)}, testProvider)
	a.create("whole")
	a.expect("open", "partial=new tainted", "whole=new")
}

func TestPanicInACheckpointIsAFailedSave(t *testing.T) {
	// Each fault causes a nil dereference, until the function that it returns is called.
	faults := map[string]func(*core) (mend func()){
		"copying": func(a *core) func() {
			a.live.Lock().Modules["broken"] = nil
			a.live.Unlock()
			return func() {
				delete(a.live.Lock().Modules, "broken")
				a.live.Unlock()
			}
		},
		"storing": func(a *core) func() {
			remote := a.m.remote
			set := func(store *remotestate.State) {
				remote.mu.Lock()
				defer remote.mu.Unlock()
				remote.store = store
			}
			working := remote.store
			set(nil)
			return func() { set(working) }
		},
	}
	for step, fault := range faults {
		t.Run(step, func(t *testing.T) {
			var logged strings.Builder
			log.SetOutput(&logged)
			defer log.SetOutput(io.Discard)
			r := newRig(t)
			a := r.startApply()
			r.must(a.pre("a", plans.Create))
			put(a.live, "a", "private")

			mend := fault(a)
			if a.post("a", someObject, nil) == nil {
				t.Fatal("the checkpoint succeeded")
			}
			if w := r.warned("A checkpoint could not be saved"); len(w) != 1 || !strings.Contains(w[0], "\n\nCause: s3ha hit a bug") {
				t.Errorf("warnings: %q", r.warned(""))
			}
			if step == "storing" && r.localCopyFile() == nil {
				t.Error("there is no local copy")
			}
			if a.pre("b", plans.Create) == nil {
				t.Error("new work started while saves fail")
			}
			mend()
			r.must(a.finish())
			r.expect("a=private")

			log.SetOutput(io.Discard)
			for _, want := range []string{`checkpoint of .*: serial 0, \d+ bytes, 1 in flight: saved`,
				`\(\*apply\)\.checkpoint`, `checkpoint of .*nil pointer`, `last write of .*: serial 1, .*: saved`} {
				if !regexp.MustCompile(want).MatchString(logged.String()) {
					t.Errorf("the log has no match for %s", want)
				}
			}
			for line := range strings.Lines(logged.String()) {
				if strings.Contains(line, "s3ha: ") && strings.Contains(line, "private") {
					t.Errorf("the log has state content: %s", line)
				}
			}
		})
	}
}

func TestOverflowedRecordStopsEveryCreate(t *testing.T) {
	for action, stops := range map[plans.Action]bool{plans.Create: true, plans.Update: false} {
		change := &plans.ResourceInstanceChangeSrc{Addr: thing("a"), ChangeSrc: plans.ChangeSrc{Action: action}}
		plan := &plans.Plan{Changes: &plans.ChangesSrc{Resources: []*plans.ResourceInstanceChangeSrc{change}}}
		if diags := newFinder("stop", statemgr.Record{Omitted: 1}, nil).review(plan); diags.HasErrors() != stops {
			t.Errorf("%s: %v", action, diags.Err())
		}
	}
}
