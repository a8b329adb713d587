package scenarios

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

var recordSamples = flag.Bool("record-samples", false, "write the samples of the release that S3HA_TERRAFORM names")

// sampleObjects is how many objects the configuration of every sample has.
const sampleObjects = 3

var sampleConfig = rig.QuickThenSlow(sampleObjects-1) + "\noutput \"id\" { value = ledger_object.quick[0].id }\n"

// recipe says how a sample is made.
type recipe struct {
	buckets int
	lock    rig.Lock
	args    map[string]string
	// initArgs are given to init with -backend-config.
	initArgs  string
	workspace string
	// killed ends the apply while its last create is in flight.
	killed bool
	// tombstone deletes a workspace while the last bucket is out.
	tombstone bool
	// commands are recorded as well as those of every sample.
	commands []string
}

func recipes() map[string]recipe {
	lease := map[string]string{"lock_ttl": `"3s"`}
	return map[string]recipe{
		"finished": {buckets: 1, lock: rig.BothLocks, commands: []string{
			"version -json", "output -json", "show -json", "state list", "plan -json -detailed-exitcode",
			"state status -json -unknown", "state history -json extra", "state restore -auto-approve absent",
		}},
		"workspace": {buckets: 1, lock: rig.NoLock, args: map[string]string{"key": ""}, initArgs: `key = "app.tfstate"`, workspace: "prod",
			commands: []string{"workspace list"}},
		"killed": {buckets: 1, lock: rig.BothLocks, killed: true,
			commands: []string{"plan -json -detailed-exitcode -lock=false", "plan -json", "state repair -auto-approve"}},
		"lease-file":           {buckets: 1, lock: rig.FileLock, args: lease, killed: true},
		"lease-table":          {buckets: 1, lock: rig.TableLock, args: lease, killed: true},
		"lock-id-prefix":       {buckets: 1, lock: rig.TableLock, args: map[string]string{"lock_id_prefix": `"acme"`}},
		"two-buckets":          {buckets: 2, lock: rig.FileLock},
		"three-buckets":        {buckets: 3, lock: rig.BothLocks},
		"three-buckets-killed": {buckets: 3, lock: rig.FileLock, args: lease, killed: true},
		"tombstone":            {buckets: 3, lock: rig.FileLock, tombstone: true, commands: []string{"workspace list", "workspace select old"}},
		"s3-mode": {buckets: 2, lock: rig.TableLock,
			args: map[string]string{"replication_mode": `"s3"`, "lock_id_prefix": `"acme"`, "dynamodb_table": `"` + globalTable + `"`}},
	}
}

func TestRecordSamples(t *testing.T) {
	if !*recordSamples {
		t.Skip("samples are recorded once, at a release: see remote-state-s3/FORMAT.md")
	}
	for name, recipe := range recipes() {
		t.Run(name, func(t *testing.T) {
			r := newSampleRig(t, recipe.buckets)
			s := sample{GlobalTable: recipe.args["replication_mode"] != "", Key: rig.Key}
			if s.GlobalTable {
				r.replicate()
			}
			if recipe.workspace != "" {
				s.Key = "env:/" + recipe.workspace + "/" + rig.Key
			}
			r.configure(recipe)
			r.play(recipe)
			r.copyFolder(&s)
			r.copyStore(&s)
			for _, command := range append([]string{"state status -json", "state history -json", "state pull"}, recipe.commands...) {
				s.Outputs = append(s.Outputs, r.output(strings.Fields(command)))
			}
			if recipe.killed && recipe.args["lock_ttl"] == "" {
				var lock struct{ ID string }
				r.must(json.Unmarshal([]byte(s.Items[r.Sites[0].Bucket+"/"+rig.Key]["Info"].Text), &lock))
				s.Recovery = []string{"force-unlock", "-force", lock.ID}
			}
			r.save(name, s)
		})
	}
}

// configure keeps endpoints out of the backend block, because .terraform holds a
// hash of that block, and every run of the test has other ports.
func (r *sampleRig) configure(recipe recipe) {
	backend := r.Backend(recipe.lock)
	backend.Args = map[string]string{"endpoints": "", "persist_interval": `"0s"`, "failover_timeout": `"1m"`}
	if recipe.buckets == 1 && !recipe.killed {
		backend.Args = map[string]string{"endpoints": ""}
	}
	maps.Copy(backend.Args, recipe.args)
	r.must(r.dir.SetBackend(backend))
	r.must(r.dir.Write("main.tf", sampleConfig))

	initArgs := recipe.initArgs
	if recipe.buckets > 1 {
		initArgs += "\nreplica_buckets = ["
		for _, site := range r.Sites[1:] {
			initArgs += fmt.Sprintf("{ bucket = %q, region = %q, endpoints = { s3 = %[3]q, dynamodb = %[3]q, sts = %[3]q } },", site.Bucket, site.Region, site.URL)
		}
		initArgs += "]"
	}
	if initArgs == "" {
		r.do("init")
		return
	}
	r.must(r.dir.Write("init.tfbackend", initArgs+"\n"))
	r.do("init", "-backend-config=init.tfbackend")
}

func (r *sampleRig) play(recipe recipe) {
	if recipe.workspace != "" {
		r.do("workspace", "new", recipe.workspace)
	}
	if recipe.killed {
		apply, err := r.dir.ApplyUntilBlocked(r.ctx, rig.Slow)
		r.must(err)
		apply.Kill()
		return
	}
	r.do("apply", "-auto-approve")
	if recipe.tombstone {
		r.do("workspace", "new", "old")
		r.do("workspace", "select", "default")
		last := r.Cloud.Region(r.Sites[len(r.Sites)-1].Region)
		r.must(last.SetOutage(region.Refuse))
		r.do("workspace", "delete", "old")
		r.must(last.SetOutage(region.Up))
	}
}

func (r *sampleRig) copyFolder(s *sample) {
	s.Folder = map[string]string{}
	for _, name := range []string{"main.tf", "backend.tf", ".terraform/terraform.tfstate", ".terraform/environment"} {
		content, err := os.ReadFile(filepath.Join(r.dir.Path, name))
		if os.IsNotExist(err) {
			continue
		}
		r.must(err)
		s.Folder[name] = string(content)
	}
}

func (r *sampleRig) copyStore(s *sample) {
	s.Sites = r.Sites
	for _, site := range r.Sites {
		bucket := r.Cloud.Bucket(site.Bucket)
		for _, key := range bucket.Keys() {
			versions := bucket.Versions(key)
			if strings.HasSuffix(key, ".tflock") {
				current, _ := bucket.Get(key)
				versions = []region.Object{current}
			}
			for _, v := range slices.Backward(versions) {
				s.Versions = append(s.Versions, storedVersion{site.Bucket, key, v.VersionID, v.Metadata, string(v.Body)})
			}
		}
	}
	s.Items = map[string]region.Item{}
	for _, id := range r.table(s.GlobalTable).Keys() {
		s.Items[id], _ = r.table(s.GlobalTable).Get(id)
	}
	var err error
	s.Ledger, err = r.Ledger.Read()
	r.must(err)
}

// save writes the sample under the binary's release, without this machine's names.
func (r *sampleRig) save(name string, s sample) {
	var version struct {
		Release string `json:"s3ha_version"`
	}
	r.must(json.Unmarshal(r.output([]string{"version", "-json"}).Documents[0], &version))
	data, err := json.MarshalIndent(s, "", "  ")
	r.must(err)
	host, err := os.Hostname()
	r.must(err)
	text := regexp.MustCompile(`[\w.-]*@`+regexp.QuoteMeta(host)).ReplaceAllString(string(data), "ci@runner")
	if strings.Contains(text, r.dir.Path) || strings.Contains(text, r.dir.Env["TMPDIR"]) {
		r.Fatalf("the sample holds a path of this machine:\n%s", text)
	}
	dir := filepath.Join(compatDir, "testdata", version.Release)
	r.must(os.MkdirAll(dir, 0o755))
	r.must(os.WriteFile(filepath.Join(dir, name+".json"), []byte(text+"\n"), 0o644))
}
