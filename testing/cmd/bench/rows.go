package main

import (
	"fmt"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const (
	farAway         = 100 * time.Millisecond
	failoverTimeout = 3 * time.Second

	primaryRegion = "us-east-1"
	replicaRegion = "eu-west-1"
	// slowLatency is just short of failoverTimeout, so no request times out.
	slowLatency = 2500 * time.Millisecond
	// At trickleRate, in bytes a second, the small state takes about 15 s.
	trickleRate = 1000
	// At slowUploadRate the state of the slow-uploads row takes 40 s, which is longer than a run.
	slowUploadRate = 100_000
)

// A row is one piece of work, done by each of its variants in turn.
type row struct {
	name, title string
	work        work
	config      string
	// module is the text of ./module, if config calls it.
	module string
	// seed is the state that the row starts from, if an apply would take too long to make it.
	seed func() []byte
	lock rig.Lock
	// latency is added to every request.
	latency time.Duration
	// validate leaves credential validation on, as it is by default.
	validate bool
	repeats  int
	variants []variant
	targets  []target
	// tenth names the row that differs from this one only in having a tenth of the work.
	tenth string
	// maxGrowth, unless zero, bounds s3ha's time as a multiple of its time in that row.
	maxGrowth float64
	// impatient: a variant that runs once is stopped after -patience.
	impatient bool
}

// A variant is a program and the way it is set up.
type variant struct {
	label string
	// peer is a program in the tools' folder, or "" for bin/terraform.
	peer string
	// plain is for bin/terraform-plain.
	plain    bool
	replicas bool
	interval string
	trouble  trouble
	// changes is var.changes of eachConfig.
	changes int
	// ballastMB is the size of a state of other resources, beside which the row's work is done.
	ballastMB int
	estate    estate
	// once: a run takes too long to repeat.
	once bool
}

// trouble is what one region suffers during the measured runs.
type trouble struct {
	region  string
	silent  bool
	latency time.Duration
	// The rates are in bytes a second, and apply to the state's key.
	uploadRate, downloadRate int
}

func (t trouble) begin(cloud *region.Cloud) error {
	if t.region == "" {
		return nil
	}
	if t.silent {
		return cloud.Region(t.region).SetOutage(region.Silent)
	}
	cloud.Inject(region.Rule{Match: region.Match{Region: t.region}, Action: region.Action{Delay: t.latency}})
	cloud.Inject(region.Rule{
		Match:  region.Match{Region: t.region, Key: rig.Key},
		Action: region.Action{UploadRate: t.uploadRate, DownloadRate: t.downloadRate},
	})
	return nil
}

var (
	ours        = variant{label: "s3ha"}
	plain       = variant{label: "s3ha, no speed-ups", plain: true}
	stock       = variant{label: "stock", peer: "terraform"}
	stockOnce   = variant{label: "stock", peer: "terraform", once: true}
	tofu        = variant{label: "OpenTofu", peer: "tofu"}
	tofuOnce    = variant{label: "OpenTofu", peer: "tofu", once: true}
	plainOnce   = variant{label: plain.label, plain: true, once: true}
	off         = variant{label: `s3ha, "off"`, interval: "off"}
	synchronous = variant{label: `s3ha, "0s"`, interval: "0s"}
	three       = variant{label: "s3ha, 3 buckets", replicas: true}

	silentPrimary    = troubled("primary silent", trouble{region: primaryRegion, silent: true})
	slowPrimary      = troubled("primary slow", trouble{region: primaryRegion, latency: slowLatency})
	silentReplica    = troubled("replica silent", trouble{region: replicaRegion, silent: true})
	slowReplica      = troubled("replica slow", trouble{region: replicaRegion, latency: slowLatency})
	tricklingReplica = troubled("replica trickling", trouble{region: replicaRegion, uploadRate: trickleRate, downloadRate: trickleRate})
)

func troubled(label string, t trouble) variant {
	return variant{label: "s3ha, " + label, replicas: true, trouble: t}
}

// A target bounds a variant's median by factor times another's, plus slack. With no factor, slack is the whole bound.
type target struct {
	metric      *metric
	of, against variant
	factor      float64
	slack       time.Duration
}

func atMost(m *metric, of variant, factor float64, against variant) target {
	return target{metric: m, of: of, against: against, factor: factor}
}

// adds bounds the time that trouble in one of three regions adds.
func adds(of variant, slack time.Duration) target {
	return target{metric: wall, of: of, against: three, factor: 1, slack: slack}
}

func rows() []row {
	var all []row
	for _, c := range []struct {
		work   work
		factor float64
	}{{pull, 0.5}, {output, 0.5}, {plan, 0.75}, {applyOne, 1}} {
		small := row{
			name: c.work.name, title: c.work.title + ", lock file", work: c.work, config: dataConfig(10, 500),
			lock: rig.FileLock, latency: farAway, repeats: 3, variants: []variant{ours, stock, tofu, three},
			targets: []target{atMost(wall, ours, c.factor, stock), atMost(wall, three, 1.2, ours)},
		}
		table := small
		table.name, table.title, table.lock = c.work.name+"-table", c.work.title+", table", rig.TableLock
		table.variants, table.targets = small.variants[:3], small.targets[:1]
		all = append(all, small, table)
	}
	all = append(all, row{
		name: "start-up", title: pull.title + ", credentials validated", work: pull, config: dataConfig(10, 500),
		lock: rig.FileLock, latency: farAway, validate: true, repeats: 3, variants: []variant{ours, stock, tofu},
		targets: []target{atMost(identityCalls, ours, 0.5, stock)},
	})
	for _, w := range []work{pull, plan, applyOne} {
		all = append(all, row{
			name: w.name + "-outage", title: w.title + ", one of three regions in trouble", work: w, config: dataConfig(10, 500),
			lock: rig.FileLock, latency: farAway, validate: true, repeats: 1,
			variants: []variant{three, silentReplica, slowReplica, tricklingReplica, silentPrimary, slowPrimary},
			targets: []target{
				adds(silentReplica, 1500*time.Millisecond), adds(slowReplica, 2*time.Second), adds(tricklingReplica, 2*time.Second),
				adds(silentPrimary, failoverTimeout+time.Second), adds(slowPrimary, failoverTimeout+time.Second),
			},
		})
	}
	all = append(all,
		slowUploads(),
		row{
			name: "create-1k", title: "Create 1,000 resources", work: createAll, config: dataConfig(1000, 500),
			lock: rig.FileLock, repeats: 5, variants: []variant{ours, off, stock, tofu},
		},
		row{
			name: "create-10k", title: "Create 10,000 resources", work: createAll, config: dataConfig(10000, 500),
			lock: rig.FileLock, repeats: 3, variants: []variant{ours, off, stockOnce, tofu}, tenth: "create-1k",
			targets: []target{atMost(wall, ours, 1, tofu), atMost(wall, ours, 0.5, tofu), atMost(wall, ours, 1.05, off)},
		},
		row{
			name: "create-slow", title: "Create 200 resources of 1 s each", work: createAll, config: slowConfig(200),
			lock: rig.FileLock, latency: farAway, repeats: 1, variants: []variant{ours, off, synchronous},
			targets: []target{atMost(wall, synchronous, 1.4, off)},
		})
	all = append(all, journalRows()...)
	for _, w := range []work{pull, applyOne} {
		small, large := largeState(w, 10), largeState(w, 100)
		large.tenth, large.repeats, large.variants = small.name, 2, []variant{ours, stockOnce, tofuOnce, three}
		large.targets = []target{atMost(wall, ours, 1, stockOnce), atMost(memory, ours, 1, stockOnce), atMost(memory, three, 1.2, stockOnce)}
		all = append(all, small, large)
	}
	return append(all, coreRows()...)
}

// slowUploads shows whether versions pile up in memory behind a replica that takes them slowly.
func slowUploads() row {
	const inputBytes = 50_000
	changing := func(n int) variant {
		v := troubled(fmt.Sprintf("%d resources", n), trouble{region: replicaRegion, uploadRate: slowUploadRate})
		v.interval, v.changes = "0s", n
		return v
	}
	few, many := changing(10), changing(40)
	return row{
		name: "slow-uploads", title: `"0s", 4 MB state, a replica takes 100 kB/s`, work: applyEach,
		config: dataConfig(40, inputBytes) + eachConfig, lock: rig.FileLock, repeats: 3,
		variants: []variant{few, many}, targets: []target{atMost(memory, many, 1.2, few)},
	}
}

// bulkInputBytes is the input of each resource of a large state.
const bulkInputBytes = 50_000

// bulk returns a configuration whose state has the given size, and that state.
func bulk(megabytes int) (config string, seed func() []byte) {
	// terraform_data stores its input twice.
	n := megabytes * 1e6 / (2 * bulkInputBytes)
	return dataConfig(n, bulkInputBytes), func() []byte { return dataState(n, bulkInputBytes) }
}

func largeState(w work, megabytes int) row {
	config, seed := bulk(megabytes)
	return row{
		name: fmt.Sprintf("%s-%dmb", w.name, megabytes), title: fmt.Sprintf("%s, %d MB state", w.title, megabytes), work: w,
		config: config, seed: seed, lock: rig.FileLock, repeats: 3, variants: []variant{ours, stock, tofu, three},
	}
}

// journalRows show what the journal costs, which "off" does without. The row
// create-10k shows it for resources that need no journal.
func journalRows() []row {
	const latency = 50 * time.Millisecond
	// Creates share a write when they happen to meet, so equal runs differ a little.
	const noise = 1.1
	beside := variant{label: "s3ha, beside 50 MB", ballastMB: 50}
	all := []row{
		{
			name: "journal-slow", title: "Create 200 objects of 1 s each", work: createAll, config: slowConfig(200),
			lock: rig.FileLock, latency: latency, repeats: 2, variants: []variant{ours, off, beside},
			targets: []target{
				atMost(wall, ours, 1.1, off), atMost(journalRequests, beside, noise, ours), atMost(journalBytes, beside, noise, ours),
			},
		},
		{
			name: "journal-instant", title: "Create 2,000 objects that take no time", work: createAll, config: instantConfig(2000),
			lock: rig.FileLock, latency: latency, repeats: 1, variants: []variant{ours, off},
		},
	}
	for _, w := range []work{pull, plan} {
		all = append(all, row{
			name: "journal-" + w.name, title: w.title + ", after a finished run", work: w, config: dataConfig(10, 500) + instantConfig(10),
			lock: rig.FileLock, latency: latency, repeats: 3, variants: []variant{ours, off}, targets: []target{atMost(requests, ours, 1, off)},
		})
	}
	return all
}
