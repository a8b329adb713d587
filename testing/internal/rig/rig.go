// Package rig runs a Terraform binary against embedded regions, in temporary
// folders and from a clean environment. Tests, the demo and benchmarks share it.
//
//	r, err := rig.New(1)
//	defer r.Close()
//	dir, err := r.Stack("app", r.Backend(rig.FileLock), rig.QuickThenSlow(45))
//	_, err = dir.Do(ctx, "init")
//	apply, err := dir.Start("apply", "-auto-approve")
//	apply.Kill()
//	state, err := r.State(r.Sites[0].Bucket, rig.Key)
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const (
	// Key is the state key of Rig.Backend.
	Key = "app.tfstate"
	// Table is the lock table that every region has.
	Table = "locks"
)

var sites = []Site{
	{Bucket: "acme-use1", Region: "us-east-1"},
	{Bucket: "acme-usw2", Region: "us-west-2"},
	{Bucket: "acme-euw1", Region: "eu-west-1"},
}

// Rig is a set of regions, a ledger, and the folders and processes that use them.
type Rig struct {
	Cloud *region.Cloud
	// Sites has one versioned bucket for each region. The first is the primary.
	Sites  []Site
	Ledger *ledger.Ledger
	// Terraform is the binary that a new Dir runs.
	Terraform string

	root string

	mu        sync.Mutex
	processes []*proc.Process
}

// New starts one to three regions. The caller must call Close.
func New(regions int) (*Rig, error) {
	if regions < 1 || regions > len(sites) {
		return nil, fmt.Errorf("a rig has 1 to %d regions, not %d", len(sites), regions)
	}
	// The name is short because providers make sockets under it, whose paths are limited.
	root, err := os.MkdirTemp("", "s3ha")
	if err != nil {
		return nil, err
	}
	r := &Rig{Cloud: region.New(), root: root}
	if err := r.setUp(sites[:regions]); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Rig) setUp(sites []Site) (err error) {
	for _, site := range sites {
		reg, err := r.Cloud.Start(site.Region)
		if err != nil {
			return err
		}
		reg.CreateBucket(site.Bucket, region.BucketOptions{Versioned: true})
		reg.CreateTable(Table)
		site.URL = reg.URL()
		r.Sites = append(r.Sites, site)
	}
	if r.Terraform, err = terraformPath(); err != nil {
		return err
	}
	if r.Ledger, err = ledger.Open(r.path("ledger")); err != nil {
		return err
	}
	return r.writeHome()
}

func (r *Rig) path(elem ...string) string {
	return filepath.Join(r.root, filepath.Join(elem...))
}

// Close kills the runs that are left, stops the regions and removes the folders.
func (r *Rig) Close() error {
	r.mu.Lock()
	processes := r.processes
	r.mu.Unlock()
	for _, p := range processes {
		p.Kill()
	}
	r.Cloud.Close()
	return os.RemoveAll(r.root)
}

// Backend returns a backend on the primary bucket, with no replicas.
func (r *Rig) Backend(lock Lock) Backend {
	return Backend{Site: r.Sites[0], Key: Key, Lock: lock, Args: map[string]string{}}
}

// State returns the state in an embedded bucket. It makes no request, so it
// works during an outage and leaves the request log alone.
func (r *Rig) State(bucket, key string) (*State, error) {
	b := r.Cloud.Bucket(bucket)
	if b == nil {
		return nil, fmt.Errorf("no bucket %q", bucket)
	}
	object, ok := b.Get(key)
	if !ok {
		return nil, fmt.Errorf("bucket %q has no object %q", bucket, key)
	}
	return ParseState(object.Body)
}

// WaitStored waits until the state in an embedded bucket holds n objects.
func (r *Rig) WaitStored(ctx context.Context, bucket, key string, n int) error {
	stored := 0
	err := r.Cloud.Wait(ctx, func() bool {
		if state, err := r.State(bucket, key); err == nil {
			stored = len(state.Instances)
		}
		return stored == n
	})
	if err != nil {
		return fmt.Errorf("%s/%s holds %d objects, not %d: %w", bucket, key, stored, n, context.Cause(ctx))
	}
	return nil
}
