package backend

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/terraform/internal/addrs"
	tfbackend "github.com/hashicorp/terraform/internal/backend"
	"github.com/hashicorp/terraform/internal/states"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func TestMain(m *testing.M) {
	os.Clearenv()
	log.SetOutput(io.Discard)
	// No name resolves, so a request that misses its endpoint cannot leave the machine.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests have no DNS")
	}}
	os.Exit(m.Run())
}

// arguments are laid over those of a backend on the bucket "main".
type arguments = map[string]any

// rig is three regions, a working directory, and the messages that were shown.
type rig struct {
	*testing.T
	cloud *region.Cloud
	// signals takes one value for each Ctrl-C.
	signals chan struct{}

	mu                 sync.Mutex
	warnings, progress []string
}

var regions = map[string]string{"main": "us-east-1", "west": "us-west-2", "eu": "eu-west-1"}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, cloud: region.New(), signals: make(chan struct{})}
	t.Cleanup(r.cloud.Close)
	for bucket, name := range regions {
		started, err := r.cloud.Start(name)
		r.must(err)
		started.CreateBucket(bucket, region.BucketOptions{})
		started.CreateTable("locks")
	}
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Cleanup(func() { close(r.signals) })
	Attach(r, r.signals)
	return r
}

func (r *rig) Progress(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = append(r.progress, line)
}

// said reports whether a line of progress contains text.
func (r *rig) said(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.progress, func(line string) bool { return strings.Contains(line, text) })
}

// await waits until holds is true.
func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) awaitLine(text string) {
	r.Helper()
	r.await(text, func() bool { return r.said(text) })
}

func (r *rig) Warning(summary, detail string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, summary+": "+detail)
}

// warned returns the warnings that contain text.
func (r *rig) warned(text string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []string
	for _, warning := range r.warnings {
		if strings.Contains(warning, text) {
			found = append(found, warning)
		}
	}
	return found
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) site(bucket string) arguments {
	url := r.cloud.Region(regions[bucket]).URL()
	return arguments{"bucket": bucket, "region": regions[bucket], "endpoints": arguments{"s3": url, "dynamodb": url, "sts": url}}
}

func (r *rig) backend(extra arguments) *Backend {
	r.Helper()
	all := r.site("main")
	all["endpoints"].(arguments)["iam"] = r.cloud.Region(regions["main"]).URL()
	maps.Copy(all, arguments{"key": "app", "use_path_style": true, "max_retries": 1, "access_key": "test", "secret_key": "secret"})
	maps.Copy(all, extra)
	b := New()
	tfbackend.TestBackendConfig(r.T, b, tfbackend.TestWrapConfig(all))
	return b
}

// open returns a manager of the default workspace, which has read the state.
func (r *rig) open(extra arguments) *Manager {
	r.Helper()
	m, err := r.backend(extra).manager(tfbackend.DefaultStateName)
	r.must(err)
	r.must(m.RefreshState())
	return m
}

func (r *rig) store(m *Manager, state *states.State) {
	r.Helper()
	r.must(tfstatemgr.WriteAndPersist(m, state, nil))
}

func thing(name string) addrs.AbsResourceInstance {
	return addrs.RootModuleInstance.ResourceInstance(addrs.ManagedResourceMode, "test_thing", name, addrs.NoKey)
}

var testProvider = addrs.AbsProviderConfig{Provider: addrs.NewDefaultProvider("test"), Module: addrs.RootModule}

func put(state *states.SyncState, name, id string) {
	object := &states.ResourceInstanceObjectSrc{Status: states.ObjectReady, AttrsJSON: []byte(`{"id":"` + id + `"}`)}
	state.SetResourceInstanceCurrent(thing(name), object, testProvider)
}

// stateOf returns a state with one object for each name, whose id is "old".
func stateOf(names ...string) *states.State {
	return states.BuildState(func(s *states.SyncState) {
		for _, name := range names {
			put(s, name, "old")
		}
	})
}
