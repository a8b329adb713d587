// Package saved writes and reads the copies that Terraform keeps of a backend's
// configuration: in .terraform, with a hash of the block, and in a saved plan.
//
// Terraform saves every argument of the schema, set or not, and refuses a copy
// with an argument that it does not know. So what is saved for "s3" depends on
// what is set:
//
//   - With no added argument set, exactly stock's arguments. Stock can read that.
//   - Otherwise the arguments of s3ha 0.1.0, and each later one that is set. A
//     binary that lacks one of them refuses the copy, and so cannot ignore it.
//
// Only the patches call this package. It leaves other backends to Terraform.
package saved

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform/internal/command/workdir"
	"github.com/hashicorp/terraform/internal/configs"
	"github.com/hashicorp/terraform/internal/configs/configschema"
	"github.com/hashicorp/terraform/internal/plans"
	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
)

const backendType = "s3"

// firstAdded are the arguments that s3ha 0.1.0 added. The list never grows.
var firstAdded = []string{
	"consistency_timeout", "failover_timeout", "lock_id_prefix", "lock_tags", "lock_ttl",
	"persist_interval", "replica_buckets", "replication_mode", "state_tags",
}

// Hash returns the hash by which Terraform sees that a backend block has changed.
func Hash(block *configs.Backend, schema *configschema.Block) int {
	if block.Type != backendType {
		return block.Hash(schema)
	}
	added := addedInBlock(block, schema)
	// Terraform hashes values by their position, without their names. A later
	// argument has no fixed position, so its name is hashed with the type.
	later := slices.DeleteFunc(slices.Clone(added), func(name string) bool { return slices.Contains(firstAdded, name) })
	named := configs.Backend{Type: block.Type + strings.Join(later, " "), Config: block.Config}
	return named.Hash(narrow(schema, added))
}

// HasOldHash reports whether s3ha 0.1.0 saved state for this very block. That
// release hashed the arguments that it added even if none was set.
func HasOldHash(state *workdir.BackendConfigState, block *configs.Backend) bool {
	return hasOldHash(state, block, config.Schema())
}

func hasOldHash(state *workdir.BackendConfigState, block *configs.Backend, schema *configschema.Block) bool {
	if block.Type != backendType || len(addedInBlock(block, schema)) > 0 {
		return false
	}
	return state.Hash == uint64(block.Hash(narrow(schema, firstAdded)))
}

// SetConfig puts the configuration val into state. Terraform reads an argument
// that is left out as unset.
func SetConfig(state *workdir.BackendConfigState, val cty.Value, schema *configschema.Block) error {
	if state.Type == backendType {
		schema = narrow(schema, addedIn(val, schema))
		val = conform(val, schema)
	}
	return state.SetConfig(val, schema)
}

// PlanData returns what a saved plan holds of state, which may be nil.
func PlanData(state *workdir.BackendConfigState, schema *configschema.Block, workspace string) (*plans.Backend, error) {
	if state == nil || state.Type != backendType {
		return state.PlanData(schema, nil, workspace)
	}
	val, err := state.Config(schema)
	if err != nil {
		return nil, err
	}
	schema = narrow(schema, addedIn(val, schema))
	return plans.NewBackend(state.Type, conform(val, schema), schema, workspace)
}

// PlannedConfig returns the configuration in a saved plan, with every argument of schema.
func PlannedConfig(planned *plans.Backend, schema *configschema.Block) (cty.Value, error) {
	if planned.Type != backendType {
		return planned.Config.Decode(schema.ImpliedType())
	}
	// A plan decodes only with the exact list of the arguments that it holds.
	var arguments map[string]msgpack.RawMessage
	if err := msgpack.Unmarshal(planned.Config, &arguments); err != nil {
		return cty.NilVal, err
	}
	held := &configschema.Block{Attributes: map[string]*configschema.Attribute{}}
	for name := range arguments {
		attr, known := schema.Attributes[name]
		if !known {
			return cty.NilVal, fmt.Errorf("this binary has no argument %q: apply the plan with the binary that made it, or make a new plan", name)
		}
		held.Attributes[name] = attr
	}
	val, err := planned.Config.Decode(held.ImpliedType())
	if err != nil {
		return cty.NilVal, err
	}
	return conform(val, schema), nil
}

func addedInBlock(block *configs.Backend, schema *configschema.Block) []string {
	// Terraform reports the mistakes in a block when it configures the backend.
	val, _ := hcldec.Decode(block.Config, schema.NoneRequired().DecoderSpec(), nil)
	return addedIn(val, schema)
}

// addedIn lists, in order, the arguments that val sets and stock does not have.
func addedIn(val cty.Value, schema *configschema.Block) []string {
	stock := config.StockSchema().Attributes
	var added []string
	for _, name := range slices.Sorted(maps.Keys(schema.Attributes)) {
		// A null of another type counts as set: it would not read back equal,
		// and init would take that for a change of backend.
		if stock[name] == nil && !val.GetAttr(name).RawEquals(unset(schema.Attributes[name])) {
			added = append(added, name)
		}
	}
	return added
}

// narrow returns the part of schema that is saved when the added arguments are set.
func narrow(schema *configschema.Block, added []string) *configschema.Block {
	part := config.StockSchema()
	if len(added) > 0 {
		for _, name := range slices.Concat(firstAdded, added) {
			part.Attributes[name] = schema.Attributes[name]
		}
	}
	return part
}

// conform gives val exactly the arguments of schema. Those that it lacks are unset.
func conform(val cty.Value, schema *configschema.Block) cty.Value {
	given := val.AsValueMap()
	arguments := map[string]cty.Value{}
	for name, attr := range schema.Attributes {
		argument, found := given[name]
		if !found {
			argument = unset(attr)
		}
		arguments[name] = argument
	}
	return cty.ObjectVal(arguments)
}

func unset(attr *configschema.Attribute) cty.Value { return cty.NullVal(attr.ImpliedType()) }
