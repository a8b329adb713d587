package backend

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/internal/states/statefile"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

var statePuts = region.Match{Op: "PutObject", Key: "app"}

func TestUnchangedStateIsNotWritten(t *testing.T) {
	r := newRig(t)
	encoded, err := encode(stateOf("a"), tfstatemgr.SnapshotMeta{Lineage: "first", Serial: 4})
	r.must(err)
	var compact bytes.Buffer // as OpenTofu lays it out
	r.must(json.Compact(&compact, encoded.content))
	r.cloud.Bucket("main").Put("app", compact.Bytes(), nil)

	m := r.open(nil)
	r.must(m.PersistState(nil))
	r.store(m, m.State())
	if n := len(r.cloud.Requests(statePuts)); n != 0 {
		t.Fatalf("%d writes of an unchanged state", n)
	}
	r.store(m, stateOf("a", "b"))
	if meta := r.open(nil).StateSnapshotMeta(); meta.Serial != 5 || meta.Lineage != "first" {
		t.Errorf("after one change: %+v", meta)
	}
}

func TestFailedWriteKeepsTheSerial(t *testing.T) {
	r := newRig(t)
	m := r.open(nil)
	r.store(m, stateOf("a"))
	r.cloud.Inject(region.Rule{Match: statePuts, Times: 1, Action: region.Action{Fail: region.AccessDenied}})
	if tfstatemgr.WriteAndPersist(m, stateOf("a", "b"), nil) == nil {
		t.Fatal("a denied write succeeded")
	}
	r.must(m.PersistState(nil))
	if serial := r.open(nil).StateSnapshotMeta().Serial; serial != 2 {
		t.Errorf("serial %d, want 2", serial)
	}
}

func TestPersistWithoutReadKeepsTheWorkingState(t *testing.T) {
	r := newRig(t)
	r.store(r.open(nil), stateOf("a"))
	m, err := r.backend(nil).manager("default")
	r.must(err)
	r.store(m, stateOf("b"))
	if got := r.open(nil); !hasObject(got.State(), "test_thing.b") || got.StateSnapshotMeta().Serial != 2 {
		t.Errorf("stored %+v:\n%s", got.StateSnapshotMeta(), got.State())
	}
}

func TestPushKeepsItsLineageAndIsChecked(t *testing.T) {
	r := newRig(t)
	m := r.open(nil)
	r.must(m.WriteStateForMigration(statefile.New(stateOf("a"), "pushed", 7), false))
	r.must(m.PersistState(nil))
	if meta := r.open(nil).StateSnapshotMeta(); meta.Lineage != "pushed" || meta.Serial != 8 {
		t.Errorf("after a push: %+v", meta)
	}

	unread, err := r.backend(nil).manager("default")
	r.must(err)
	for _, file := range []*statefile.File{statefile.New(stateOf("b"), "other", 9), statefile.New(stateOf("b"), "pushed", 7)} {
		if unread.WriteStateForMigration(file, false) == nil {
			t.Errorf("lineage %q, serial %d was accepted", file.Lineage, file.Serial)
		}
	}
}

func TestWorkspaceNames(t *testing.T) {
	for prefix, keys := range map[string][]string{
		"env:": {"env:/b/app", "env:/a/app", "env:/a-1/app", "env:/default/app", "env:/c/app.tflock", "env:/d/e/app", "env://app", "env:x/app"},
		"":     {"b/app", "a/app", "a-1/app", "app", "c/other"},
	} {
		r := newRig(t)
		for _, key := range keys {
			r.cloud.Bucket("main").Put(key, []byte("{}"), nil)
		}
		b := r.backend(arguments{"workspace_key_prefix": prefix})
		names, diags := b.Workspaces()
		r.must(diags.Err())
		if want := []string{"default", "a", "a-1", "b"}; !slices.Equal(names, want) {
			t.Errorf("prefix %q: %q, want %q", prefix, names, want)
		}
		for _, name := range []string{"", ".", "..", "a/b"} {
			if _, diags := b.StateMgr(name); !diags.HasErrors() {
				t.Errorf("workspace %q was opened", name)
			}
		}
	}
}

func TestDeniedListing(t *testing.T) {
	r := newRig(t)
	b := r.backend(nil)
	blue, err := b.manager("blue")
	r.must(err)
	r.store(blue, stateOf("a"))
	r.cloud.Inject(region.Rule{Match: region.Match{Op: "ListObjectsV2"}, Action: region.Action{Fail: region.AccessDenied}})

	names, diags := b.Workspaces()
	if diags.HasErrors() || !slices.Equal(names, []string{"default"}) || len(r.warned("s3:ListBucket")) != 1 {
		t.Errorf("workspaces %q, error %v, warnings %q", names, diags.Err(), r.warned(""))
	}
	if _, diags := r.backend(arguments{"workspace_key_prefix": "teams"}).Workspaces(); !diags.HasErrors() {
		t.Error("a denied listing of a custom prefix passed")
	}
	if found, err := b.HasWorkspace("blue"); !found || err != nil {
		t.Errorf("HasWorkspace: %v, %v", found, err)
	}
	if created, err := blue.CreateState(); created || err != nil {
		t.Errorf("CreateState over a state: %v, %v", created, err)
	}
	if err := b.DeleteWorkspace("blue", false).Err(); err == nil || !strings.Contains(err.Error(), "still has resources") {
		t.Errorf("deleting without force: %v", err)
	}
}
