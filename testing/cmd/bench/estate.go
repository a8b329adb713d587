package main

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// estate is the states that a variant finds in the primary, as stock Terraform left them.
type estate struct{ states, bytesEach int }

var (
	statusAll = work{
		name: "status-all", title: "`state status -all`", args: always("state", "status", "-all"),
		proof: regexp.MustCompile(`[1-9]\d* healthy, 0 in need of attention\.\n`),
	}
	syncAll = work{
		name: "sync-all", title: "`state sync -all` from nothing", args: always("state", "sync", "-all", "-auto-approve"),
		proof: regexp.MustCompile(` 0 in need of attention\. Synced [1-9]`), seeds: true,
	}
)

// estateRows have that many states of 1 MB, or that many small ones. Each is set against a tenth of itself.
func estateRows(states, smallStates int) (all []row) {
	const (
		latency = 50 * time.Millisecond
		// The list of keys and the table's lines grow. The states in memory must not.
		memoryGrowth = 1.5
	)
	of := func(states, bytesEach int) variant {
		return variant{label: fmt.Sprintf("%d states", states), replicas: true, estate: estate{states, bytesEach}}
	}
	for _, c := range []struct {
		work  work
		limit time.Duration
	}{{statusAll, 15 * time.Second}, {syncAll, 120 * time.Second}} {
		few, many := of(states/10, 1e6), of(states, 1e6)
		fewSmall, manySmall := of(smallStates/10, 1e3), of(smallStates, 1e3)
		all = append(all, row{
			name: c.work.name, title: c.work.title + ", states of 1 MB in three buckets", work: c.work,
			lock: rig.FileLock, latency: latency, repeats: 1, variants: []variant{few, many},
			targets: []target{{metric: wall, of: many, against: few, slack: c.limit}, atMost(memory, many, memoryGrowth, few)},
		}, row{
			name: c.work.name + "-small", title: c.work.title + ", small states in three buckets", work: c.work,
			lock: rig.FileLock, latency: latency, repeats: 1, variants: []variant{fewSmall, manySmall},
			targets: []target{atMost(wall, manySmall, 10, fewSmall)},
		})
	}
	return all
}

// layEstate empties the buckets, and puts the states in the primary.
func (t *trial) layEstate() {
	for site := range t.rig.Sites {
		bucket := t.bucket(site)
		for _, key := range bucket.Keys() {
			for _, version := range bucket.Versions(key) {
				bucket.DeleteVersion(key, version.VersionID)
			}
		}
	}
	// terraform_data stores its input twice.
	const inputBytes = 500
	state := dataState(1+t.estate.bytesEach/(2*inputBytes+130), inputBytes)
	for i := range t.estate.states {
		t.bucket(0).Put(fmt.Sprintf("stack-%05d/terraform.tfstate", i), state, nil)
	}
}

// setUpEstate seeds the replicas, unless that is the work to be measured.
func (t *trial) setUpEstate(ctx context.Context) error {
	if t.work.seeds {
		return nil
	}
	t.layEstate()
	_, err := t.dir.Do(ctx, syncAll.args(0)...)
	return err
}
