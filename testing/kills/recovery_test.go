package kills

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// After a kill, the same command succeeds with at most a force-unlock, and
// under a lease without one. A lost reply goes unnoticed.
func TestP3NoKillPointNeedsARepair(t *testing.T) {
	sweep(t, func(stage) func(stage, mishap, proc.Result) { return recovers })
}

func recovers(s stage, m mishap, result proc.Result) {
	if m == loseReply {
		s.wantFinished(result, s.after, false)
		return
	}
	left, objects := s.stored(s.key())
	// A first apply opens its run with an empty state.
	if objects != s.before && objects != s.after && (s.before != absent || objects != 0) {
		s.t.Fatalf("the kill left %d objects, which is neither the old state nor the new", objects)
	}
	if id := s.holder(s.key()); id != "" && s.twist == leased {
		s.shortenLease(s.key())
	} else if id != "" {
		s.do(s.inWorkspace(s.dir), "force-unlock", "-force", id)
	}

	if left == nil && s.after == absent {
		// There is nothing left to delete, and the name must be free for a new workspace.
		s.wantFinished(s.do(s.inWorkspace(s.dir), "workspace", "new", s.workspace), 0, false)
		s.check(s.dir.Write(".terraform/environment", "default"))
		return
	}
	state := s.wantFinished(s.do(s.dir, s.args...), s.after, left != nil && s.record(left).Open)
	if left == nil || s.after <= 0 {
		return
	}
	for _, i := range left.Instances {
		if !holds(state, i.ID) {
			s.t.Errorf("the retry did not go on from the stored %s", i.Address)
		}
	}
	if state.Lineage != left.Lineage || state.Serial < left.Serial {
		s.t.Errorf("serial %d of %s was followed by serial %d of %s", left.Serial, left.Lineage, state.Serial, state.Lineage)
	}
}

var warning = regexp.MustCompile(`Warning: .*`)

// wantFinished checks a run that succeeded, and what it has left.
func (s stage) wantFinished(result proc.Result, objects int, interrupted bool) *rig.State {
	s.t.Helper()
	var want []string
	if interrupted {
		want = []string{"Warning: An earlier run was interrupted"}
	}
	// The backend's own warnings go to stderr, and Terraform's to stdout.
	if got := warning.FindAllString(result.Stderr, -1); !slices.Equal(got, want) {
		s.t.Errorf("the warnings are %q, want %q\n%s", got, want, result.Stderr)
	}
	state, got := s.stored(s.key())
	if got != objects {
		s.t.Fatalf("the state has %d objects, want %d", got, objects)
	}
	if state != nil && s.record(state).Open {
		s.t.Errorf("the run is still open: %s", state.Stamp)
	}
	if id := s.holder(s.key()); id != "" {
		s.t.Errorf("lock %s is left", id)
	}
	if s.UsesTable() {
		s.wantDigests(s.key())
	}
	return state
}

// inWorkspace returns d with the command's workspace selected.
func (s stage) inWorkspace(d *rig.Dir) *rig.Dir {
	selected := *d
	selected.Env = maps.Clone(d.Env)
	selected.Env["TF_WORKSPACE"] = s.workspace
	return &selected
}
