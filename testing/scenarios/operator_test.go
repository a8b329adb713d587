package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// operator is an initialised stack, for the stories that need a loop.
type operator struct {
	*testing.T
	ctx context.Context
	rig *rig.Rig
	dir *rig.Dir
}

func newOperator(t *testing.T, args map[string]string, config string) *operator {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	r, err := rig.New(1)
	o := &operator{T: t, ctx: ctx, rig: r}
	o.must(err)
	t.Cleanup(func() { o.must(r.Close()) })
	backend := r.Backend(rig.BothLocks)
	maps.Copy(backend.Args, args)
	o.dir, err = r.Stack("app", backend, config)
	o.must(err)
	o.do("init")
	return o
}

func (o *operator) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *operator) do(args ...string) []byte {
	o.Helper()
	result, err := o.dir.Do(o.ctx, args...)
	o.must(err)
	return []byte(result.Stdout)
}

// Twenty pulls race for one file while an apply stores checkpoints, and a
// reader that never pauses finds a whole state every time.
func TestParallelPullsDuringAnApply(t *testing.T) {
	const pulls, padding = 20, 300_000
	o := newOperator(t, map[string]string{"persist_interval": `"0s"`}, rig.LedgerProvider+fmt.Sprintf(`
variable "n" { default = 0 }
resource "ledger_object" "step" {
  count = var.n
  name  = "step-${count.index}"
}
output "padding" { value = format("%%%ds", "") }
`, padding))
	o.do("apply", "-auto-approve")
	o.do("state", "pull", "-out=shared.json")

	// Each pull that ends lets the apply take a step, so the two overlap throughout.
	step := func(i int) string { return fmt.Sprint("step-", i) }
	for i := 1; i < pulls; i++ {
		o.must(o.rig.Ledger.Set(ledger.Trap{Op: ledger.Create, Name: step(i), Effect: ledger.Block}))
	}
	apply, err := o.dir.ApplyUntilBlocked(o.ctx, step(0), "-parallelism=20", fmt.Sprint("-var=n=", pulls))
	o.must(err)
	var pullers errgroup.Group
	for i := range pulls {
		pullers.Go(func() error {
			if _, err := o.dir.Do(o.ctx, "state", "pull", "-out=shared.json"); err != nil {
				return err
			}
			return o.rig.Ledger.Release(ledger.Create, step(i))
		})
	}
	pulled := make(chan error, 1)
	go func() { pulled <- pullers.Wait() }()

	reads := 0
	for ; len(pulled) == 0; reads++ {
		content, err := os.ReadFile(filepath.Join(o.dir.Path, "shared.json"))
		o.must(err)
		// This check is quick, so that the reader misses little.
		if len(content) < padding || !strings.HasSuffix(string(content[len(content)-8:]), "\n}\n") {
			t.Fatalf("read %d found %d bytes, which are no whole state", reads, len(content))
		}
	}
	o.must(<-pulled)
	result, err := apply.Wait(o.ctx)
	if err != nil || result.ExitCode != 0 {
		t.Fatalf("the apply failed (error: %v):\n%s", err, result.Stderr)
	}
	content, err := os.ReadFile(filepath.Join(o.dir.Path, "shared.json"))
	o.must(err)
	_, err = rig.ParseState(content)
	o.must(err)
	if left, _ := filepath.Glob(filepath.Join(o.dir.Path, "*.tmp")); len(left) > 0 {
		t.Errorf("temporary files are left: %q", left)
	}
	t.Logf("%d reads", reads)
}

func TestHistoryOfThousandsOfVersions(t *testing.T) {
	const versions = 3200
	o := newOperator(t, nil, "")
	bucket := o.rig.Cloud.Bucket(o.rig.Sites[0].Bucket)
	var ids []string
	for serial := 1; serial <= versions; serial++ {
		state := fmt.Appendf(nil, `{"version": 4, "serial": %d, "lineage": "long", "outputs": {"n": {"type": "number", "value": %[1]d}}}`, serial)
		ids = append(ids, bucket.Put(rig.Key, state, nil).VersionID)
		bucket.Put(rig.Key+".tflock.old", state, nil)
	}
	bucket.Delete(rig.Key)

	var history struct {
		Versions []struct {
			ID     string `json:"version_id"`
			Kind   string
			Serial int
		}
	}
	o.must(json.Unmarshal(o.do("state", "history", "-json"), &history))
	if len(history.Versions) != versions+1 || history.Versions[0].Kind != "deleted" {
		t.Fatalf("got %d versions, want a delete marker and %d", len(history.Versions), versions)
	}
	for i, v := range history.Versions[1:] {
		if serial := versions - i; v.Serial != serial || v.ID != ids[serial-1] || v.Kind != "finished" {
			t.Fatalf("line %d is %+v, want serial %d", i+1, v, serial)
		}
	}
	// The neighbouring key's versions are not paged through.
	if pages := len(o.rig.Cloud.Requests(region.Match{Op: "ListObjectVersions"})); pages != 4 {
		t.Errorf("the listing took %d pages, want 4", pages)
	}

	o.do("state", "restore", "-auto-approve", ids[0])
	state, err := o.rig.State(bucket.Name(), rig.Key)
	o.must(err)
	if state.Serial != versions+1 || string(state.Outputs["n"]) != "1" {
		t.Errorf("restored serial %d with n = %s, want %d with 1", state.Serial, state.Outputs["n"], versions+1)
	}
}

// An operator who walks away from the prompt, or a pipeline that is cancelled
// there, leaves no lock and no change.
func TestSignalAtThePrompt(t *testing.T) {
	o := newOperator(t, nil, `output "a" { value = 1 }`)
	o.do("apply", "-auto-approve")
	bucket := o.rig.Cloud.Bucket(o.rig.Sites[0].Bucket)
	before, _ := bucket.Get(rig.Key)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		silence, keyboard, err := os.Pipe()
		o.must(err)
		cmd := exec.Command(o.dir.Binary, "state", "restore", before.VersionID)
		cmd.Dir, cmd.Stdin = o.dir.Path, silence
		for name, value := range o.dir.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		restore, err := proc.Start(cmd)
		o.must(err)
		t.Cleanup(func() {
			restore.Kill()
			o.must(errors.Join(silence.Close(), keyboard.Close()))
		})
		o.must(restore.WaitOutput(o.ctx, regexp.MustCompile("Enter a value"), 1))
		if _, locked := bucket.Get(rig.Key + ".tflock"); !locked {
			t.Error("the prompt is not under the lock")
		}
		o.must(restore.Signal(signal))
		result, err := restore.Wait(o.ctx)
		o.must(err)
		after, _ := bucket.Get(rig.Key)
		if result.ExitCode != 1 || !strings.Contains(result.Stderr, "Interrupted") || after.VersionID != before.VersionID || len(bucket.Keys()) != 1 {
			t.Errorf("%v: exit code %d, keys %q, state changed: %t\n%s", signal, result.ExitCode, bucket.Keys(), after.VersionID != before.VersionID, result.Stderr)
		}
	}
}

// The examples in the manual have exactly the fields that the commands print.
func TestJSONIsAsDocumented(t *testing.T) {
	o := newOperator(t, map[string]string{"persist_interval": `"0s"`, "lock_ttl": `"60s"`}, rig.QuickThenSlow(1))
	_, err := o.dir.ApplyUntilBlocked(o.ctx, rig.Slow)
	o.must(err)
	manual, err := os.ReadFile("../../docs/commands.md")
	o.must(err)
	examples := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllSubmatch(manual, -1)
	commands := []string{"status", "history"}
	if len(examples) != len(commands) {
		t.Fatalf("the manual has %d JSON examples, want those of %q", len(examples), commands)
	}
	shape := func(document []byte) []string {
		var value any
		o.must(json.Unmarshal(document, &value))
		return slices.Compact(slices.Sorted(slices.Values(fieldPaths("", value))))
	}
	for i, command := range commands {
		result, err := o.dir.Run(o.ctx, "state", command, "-json")
		o.must(err)
		if got, want := shape([]byte(result.Stdout)), shape(examples[i][1]); !slices.Equal(got, want) {
			t.Errorf("state %s -json has\n%q\nand the manual\n%q", command, got, want)
		}
	}
}

// fieldPaths lists the path and type of every leaf of a JSON value.
func fieldPaths(path string, value any) (paths []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			paths = append(paths, fieldPaths(path+"."+name, field)...)
		}
	case []any:
		for _, element := range value {
			paths = append(paths, fieldPaths(path+"[]", element)...)
		}
	default:
		paths = []string{fmt.Sprintf("%s %T", path, value)}
	}
	return paths
}
