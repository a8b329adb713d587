package scenarios

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// compatDir holds the list of releases, and a folder of samples for each.
const compatDir = "../compat"

// sample is what a released binary left behind, and what it then printed.
type sample struct {
	// Sites are the stack's buckets, with the endpoints that they had.
	Sites []rig.Site
	// GlobalTable is set in "s3" mode, whose buckets replicate to each other.
	GlobalTable bool
	// Key is the state's key in the selected workspace.
	Key string
	// Folder is the working folder, less its providers.
	Folder map[string]string
	// Versions are oldest first.
	Versions []storedVersion
	Items    map[string]region.Item
	Ledger   ledger.History
	Outputs  []output
	// Recovery is what an operator must run before the next apply, if anything.
	Recovery []string
}

type storedVersion struct {
	Bucket, Key, VersionID string
	Metadata               map[string]string
	Body                   string
}

const globalTable = "global-locks"

// sampleRig is the regions of one sample.
type sampleRig struct {
	*testing.T
	*rig.Rig
	ctx context.Context
	dir *rig.Dir
}

func newSampleRig(t *testing.T, buckets int) *sampleRig {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	r := &sampleRig{T: t, ctx: ctx}
	var err error
	r.Rig, err = rig.New(buckets)
	r.must(err)
	t.Cleanup(func() { r.must(r.Close()) })
	r.dir = r.Dir(t.TempDir())
	return r
}

func (r *sampleRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *sampleRig) do(args ...string) {
	r.Helper()
	_, err := r.dir.Do(r.ctx, args...)
	r.must(err)
}

// replicate sets up what "s3" mode needs of the first two regions.
func (r *sampleRig) replicate() {
	first, second := r.Cloud.Bucket(r.Sites[0].Bucket), r.Cloud.Bucket(r.Sites[1].Bucket)
	_, err := first.ReplicateTo(second, region.ReplicationOptions{})
	r.must(err)
	_, err = second.ReplicateTo(first, region.ReplicationOptions{})
	r.must(err)
	_, err = r.Cloud.CreateGlobalTable(globalTable, region.MREC, first.Region(), second.Region())
	r.must(err)
}

func (r *sampleRig) table(global bool) *region.Table {
	home := r.Cloud.Region(r.Sites[0].Region)
	if global {
		return home.Table(globalTable)
	}
	return home.Table(rig.Table)
}

// Today's binary opens what each release stored, prints what it printed, and goes on from there.
func TestSamples(t *testing.T) {
	releases, err := os.ReadFile(filepath.Join(compatDir, "releases"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(releases)) {
		release, _, _ := strings.Cut(line, " ")
		files, err := filepath.Glob(filepath.Join(compatDir, "testdata", release, "*.json"))
		if err != nil || len(files) == 0 {
			t.Fatalf("release %s has no samples: see remote-state-s3/FORMAT.md (error: %v)", release, err)
		}
		for _, file := range files {
			t.Run(release+"/"+strings.TrimSuffix(filepath.Base(file), ".json"), func(t *testing.T) {
				t.Parallel()
				data, err := os.ReadFile(file)
				if err != nil {
					t.Fatal(err)
				}
				var s sample
				if err := json.Unmarshal(data, &s); err != nil {
					t.Fatal(err)
				}
				r := newSampleRig(t, len(s.Sites))
				r.restoreFolder(s)
				versionIDs := r.restoreStore(s)
				for _, want := range s.Outputs {
					for _, change := range want.changesIn(r.output(want.Args), versionIDs) {
						t.Errorf("terraform %s: %s", strings.Join(want.Args, " "), change)
					}
				}
				r.goOn(s)
			})
		}
	}
}

// restoreFolder installs the provider first, so that init never sees the sample's backend.
func (r *sampleRig) restoreFolder(s sample) {
	r.must(r.dir.Write("main.tf", s.Folder["main.tf"]))
	r.do("init", "-backend=false")
	var endpoints []string
	for i, site := range s.Sites {
		endpoints = append(endpoints, site.URL, r.Sites[i].URL)
	}
	for name, content := range s.Folder {
		r.must(r.dir.Write(name, strings.NewReplacer(endpoints...).Replace(content)))
	}
}

// restoreStore returns a replacer of the sample's version IDs by the new ones.
func (r *sampleRig) restoreStore(s sample) *strings.Replacer {
	if s.GlobalTable {
		r.replicate()
	}
	var ids []string
	for _, v := range s.Versions {
		if s.GlobalTable && v.Bucket != s.Sites[0].Bucket {
			continue // Replication makes this copy, under the same version ID.
		}
		stored := r.Cloud.Bucket(v.Bucket).Put(v.Key, []byte(v.Body), v.Metadata)
		ids = append(ids, v.VersionID, stored.VersionID)
	}
	for _, id := range slices.Sorted(maps.Keys(s.Items)) {
		r.table(s.GlobalTable).Put(id, s.Items[id])
	}
	for _, entry := range s.Ledger {
		entry.Type = cmp.Or(entry.Type, ledger.Plain) // The samples of 0.1.0 know only one type.
		_, err := r.Ledger.Apply(r.ctx, entry)
		r.must(err)
	}
	return strings.NewReplacer(ids...)
}

// goOn applies one more object. Nothing else may be made twice, changed or lost.
func (r *sampleRig) goOn(s sample) {
	before, err := r.State(s.Sites[0].Bucket, s.Key)
	r.must(err)
	if s.Recovery != nil {
		r.do(s.Recovery...)
	}
	r.must(r.dir.Write("more.tf", `resource "ledger_object" "more" { name = "more" }`))
	r.do("apply", "-auto-approve", "-lock-timeout=2m")

	history, err := r.Ledger.Read()
	r.must(err)
	if want := sampleObjects + 1; len(history) != want || len(history.Duplicates()) > 0 {
		r.Errorf("want %d creates and no other change, got %v", want, history)
	}
	for _, site := range s.Sites {
		after, err := r.State(site.Bucket, s.Key)
		r.must(err)
		if lost := after.Unrecorded(history); len(lost) > 0 || after.Lineage != before.Lineage || after.Serial <= before.Serial {
			r.Errorf("%s lacks %v, or %s does not follow %s", site.Bucket, lost, describeState(after), describeState(before))
		}
	}
	if len(s.Ledger) < sampleObjects {
		r.do("state", "repair", "-auto-approve") // The interrupted create is still on record.
	}
	r.do("state", "status")
}

func describeState(s *rig.State) string { return fmt.Sprintf("serial %d of %s", s.Serial, s.Lineage) }
