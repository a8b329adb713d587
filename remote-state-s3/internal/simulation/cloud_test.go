package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

const (
	key             = "app.tfstate"
	tableName       = "T"
	lease           = 60 * time.Second
	failoverTimeout = 3 * time.Second
)

var (
	open     = statemgr.Record{Open: true}
	finished = statemgr.Record{}
)

// cloud is the buckets A to D and the table T.
type cloud struct {
	buckets map[string]*memstore.Bucket
	table   *memstore.Table
}

func newCloud() *cloud {
	c := &cloud{buckets: map[string]*memstore.Bucket{}, table: memstore.NewTable(tableName)}
	for _, name := range []string{"A", "B", "C", "D"} {
		c.buckets[name] = memstore.NewBucket(name)
	}
	return c
}

// options configures a client. layout has a letter for each bucket, primary
// first, and T for the table.
func (c *cloud) options(layout string, hook memstore.Hook) remotestate.Options {
	buckets, table := strings.CutSuffix(layout, tableName)
	opts := remotestate.Options{
		LockFile: len(buckets) > 1 || !table, LockTTL: lease,
		ConsistencyTimeout: 10 * time.Second, FailoverTimeout: failoverTimeout,
		OnlyIn: func(state, other []byte) []string {
			has := decode(other).Resources
			return slices.DeleteFunc(decode(state).Resources, func(name string) bool { return slices.Contains(has, name) })
		},
	}
	for _, name := range strings.Split(buckets, "") {
		site := remotestate.Site{Bucket: c.buckets[name].Via(hook), Region: "region-" + name}
		if table {
			site.Table = c.table.Via(hook)
		}
		opts.Sites = append(opts.Sites, site)
	}
	return opts
}

// stored returns what a bucket holds under the state's key, or nil.
func (c *cloud) stored(bucket string) *stamp.Document {
	obj, err := c.buckets[bucket].Get(context.Background(), key, storage.GetOptions{})
	if err != nil {
		return nil
	}
	return stamp.Parse(obj.Body)
}

// asides returns the states that were set aside in a bucket.
func (c *cloud) asides(bucket string) (states []state) {
	entries, _ := c.buckets[bucket].List(context.Background(), key+".aside.")
	for _, entry := range entries {
		obj, _ := c.buckets[bucket].Get(context.Background(), entry.Key, storage.GetOptions{})
		states = append(states, decode(obj.Body))
	}
	return states
}

// digest returns the attribute that stock Terraform checks.
func (c *cloud) digest() string {
	item, _ := c.table.Get(context.Background(), "A/"+key+"-md5")
	return item["Digest"]
}

func unreachable(call memstore.Call) error { return fmt.Errorf("%s: %w", call, storage.ErrUnreachable) }

func writesState(call memstore.Call) bool {
	return call.Writes() && call.Key == key
}

// state is as much of a Terraform state as the store looks at. Its resources are names.
type state struct {
	Version   int      `json:"version"`
	Serial    uint64   `json:"serial"`
	Lineage   string   `json:"lineage"`
	Resources []string `json:"resources"`
}

func stateOf(resources ...string) state {
	return state{Version: 4, Serial: uint64(len(resources)), Lineage: "ours", Resources: resources}
}

// decode gives the empty state for no content.
func decode(content []byte) state {
	s := stateOf()
	_ = json.Unmarshal(content, &s) // junk has no resources
	return s
}

func (s state) encode() []byte {
	content, _ := json.Marshal(s) // strings and numbers only: cannot fail
	return content
}

func (s state) with(resource string) state {
	s.Serial, s.Resources = s.Serial+1, append(slices.Clone(s.Resources), resource)
	return s
}

func (s state) String() string { return strings.Join(s.Resources, " ") }

const noState = "(no state)"

// summary names what a read returned.
func summary(v *remotestate.Version) string {
	if v.Content == nil {
		return noState
	}
	return decode(v.Content).String()
}
