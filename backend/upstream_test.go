package backend

import (
	"context"
	"testing"

	tfbackend "github.com/hashicorp/terraform/internal/backend"
	"github.com/hashicorp/terraform/internal/states/remote"
	tfstatemgr "github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// TestUpstreamHelpers runs Terraform's own conformance helpers on each set-up.
func TestUpstreamHelpers(t *testing.T) {
	setups := map[string]func(*rig) arguments{
		"none":   func(*rig) arguments { return nil },
		"file":   func(*rig) arguments { return arguments{"use_lockfile": true} },
		"table":  func(*rig) arguments { return arguments{"dynamodb_table": "locks"} },
		"both":   func(*rig) arguments { return arguments{"use_lockfile": true, "dynamodb_table": "locks"} },
		"prefix": func(*rig) arguments { return arguments{"dynamodb_table": "locks", "lock_id_prefix": "acme"} },
		"replicas": func(r *rig) arguments {
			return arguments{"lock_ttl": "3s", "replica_buckets": []any{r.site("west"), r.site("eu")}}
		},
	}
	for name, setup := range setups {
		run := func(helper string, f func(*testing.T, *rig, arguments)) {
			t.Run(name+"/"+helper, func(t *testing.T) {
				r := newRig(t)
				f(t, r, setup(r))
			})
		}
		run("TestBackendStates", func(t *testing.T, r *rig, args arguments) {
			tfbackend.TestBackendStates(t, r.backend(args))
		})
		run("TestFull", func(t *testing.T, r *rig, args arguments) {
			r.store(r.open(args), tfstatemgr.TestFullInitialState())
			tfstatemgr.TestFull(t, r.open(args))
		})
		run("TestClient", func(t *testing.T, r *rig, args arguments) {
			remote.TestClient(t, client{r.open(args)})
		})
		if name == "none" {
			continue
		}
		run("TestBackendStateLocks", func(t *testing.T, r *rig, args arguments) {
			tfbackend.TestBackendStateLocks(t, r.backend(args), r.backend(args))
		})
		run("TestBackendStateForceUnlock", func(t *testing.T, r *rig, args arguments) {
			tfbackend.TestBackendStateForceUnlock(t, r.backend(args), r.backend(args))
		})
		run("TestRemoteLocks", func(t *testing.T, r *rig, args arguments) {
			remote.TestRemoteLocks(t, client{r.open(args)}, client{r.open(args)})
		})
	}
}

// client presents a manager's store as the byte-level client of stock backends.
type client struct{ *Manager }

func (c client) Get() (*remote.Payload, tfdiags.Diagnostics) {
	v, err := c.remote.store.Read(context.Background())
	if err != nil || v.Content == nil {
		return nil, diagnose(err)
	}
	return &remote.Payload{Data: v.Content}, nil
}

func (c client) Put(content []byte) tfdiags.Diagnostics {
	return diagnose(c.remote.store.Write(context.Background(), content, statemgr.Record{}))
}

func (c client) Delete() tfdiags.Diagnostics { return diagnose(c.remote.delete()) }
