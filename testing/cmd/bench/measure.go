package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

type bench struct {
	tools, plain string
	// repeats is zero if each row has its own number.
	repeats  int
	patience time.Duration
}

// sample is one run.
type sample struct {
	usage
	requests, identityCalls int
	// versions and versionBytes are what the run added to the primary bucket under the state's key.
	versions, versionBytes int
	// journalRequests are those for the journal's key, and journalBytes what they uploaded.
	journalRequests, journalBytes int
}

// result holds a row's samples by the label of their variant.
type result struct {
	row
	samples map[string][]sample
}

// measure runs a row's variants in turn, and begins each round with another, so
// that a drift in the machine's speed or a predecessor's litter favours none.
func (b bench) measure(ctx context.Context, r row) (res result, err error) {
	var trials []*trial
	for _, v := range r.variants {
		regions, startErr := rig.New(3)
		if startErr != nil {
			return res, startErr
		}
		defer func() { err = errors.Join(err, regions.Close()) }()
		t := &trial{row: r, variant: v, rig: regions}
		if r.impatient && v.once {
			t.patience = b.patience
		}
		if err := t.setUp(ctx, b.program(regions, v)); err != nil {
			return res, fmt.Errorf("setting %s up: %w", v.label, err)
		}
		trials = append(trials, t)
	}
	res = result{row: r, samples: map[string][]sample{}}
	for round := range cmp.Or(b.repeats, r.repeats) {
		for i := range trials {
			t := trials[(round+i)%len(trials)]
			if t.once && round > 0 {
				continue
			}
			s, err := t.run(ctx, round)
			if err != nil {
				return res, fmt.Errorf("%s: %w", t.label, err)
			}
			fmt.Fprintf(os.Stderr, "%-21s %-23s %8.3f s %8.3f s CPU %5d MB %4d requests\n",
				r.name, t.label, s.Wall.Seconds(), s.CPU.Seconds(), s.PeakBytes/1e6, s.requests)
			res.samples[t.label] = append(res.samples[t.label], s)
		}
	}
	return res, nil
}

func (b bench) program(regions *rig.Rig, v variant) string {
	if v.plain {
		return b.plain
	}
	if v.peer == "" {
		return regions.Terraform
	}
	return filepath.Join(b.tools, v.peer)
}

// describe names the programs and the machine.
func (b bench) describe(ctx context.Context) (_ string, err error) {
	regions, err := rig.New(1)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, regions.Close()) }()
	dir, err := regions.Stack("version", regions.Backend(rig.NoLock), "")
	if err != nil {
		return "", err
	}
	var programs []string
	for _, v := range []variant{ours, stock, tofu} {
		dir.Binary = b.program(regions, v)
		printed, err := dir.Do(ctx, "version")
		if err != nil {
			return "", err
		}
		first, _, _ := strings.Cut(printed.Stdout, "\n")
		programs = append(programs, fmt.Sprintf("%s is %s", v.label, first))
	}
	return fmt.Sprintf("%s; on %s/%s with %d cores.", strings.Join(programs, ", "), runtime.GOOS, runtime.GOARCH, runtime.NumCPU()), nil
}

// trial is one variant of a row, with regions of its own.
type trial struct {
	row
	variant
	rig *rig.Rig
	dir *rig.Dir
	// planned is how many versions of the state each site had when set-up ended.
	planned []int
	// patience is zero if a run must finish.
	patience time.Duration
}

const journalKey = rig.Key + ".journal"

func (t *trial) backend() rig.Backend {
	backend := t.rig.Backend(t.lock)
	if !t.validate {
		backend.Args["skip_credentials_validation"], backend.Args["skip_requesting_account_id"] = "true", "true"
	}
	if t.replicas {
		backend.Replicas = t.rig.Sites[1:]
		backend.Args["failover_timeout"] = strconv.Quote(failoverTimeout.String())
	}
	if t.interval != "" {
		backend.Args["persist_interval"] = strconv.Quote(t.interval)
	}
	return backend
}

// setUp leaves a saved plan, or a state as the program itself writes it.
func (t *trial) setUp(ctx context.Context, program string) (err error) {
	if t.ballastMB > 0 {
		var ballast string
		ballast, t.seed = bulk(t.ballastMB)
		t.config += ballast
	}
	if t.dir, err = t.rig.Stack("app", t.backend(), t.config); err != nil {
		return err
	}
	if t.module != "" {
		if err := errors.Join(os.Mkdir(filepath.Join(t.dir.Path, "module"), 0o700), t.dir.Write("module/main.tf", t.module)); err != nil {
			return err
		}
	}
	// The two builds of s3ha write the same plans and states, so the quick one sets both up.
	defer func() { t.dir.Binary = program }()
	if !t.plain {
		t.dir.Binary = program
	}
	t.dir.Env["TF_VAR_changes"] = strconv.Itoa(t.changes)
	if _, err := t.dir.Do(ctx, "init"); err != nil {
		return err
	}
	var commands [][]string
	if t.seed != nil {
		t.bucket(0).Put(rig.Key, t.seed(), nil)
	}
	if t.seed != nil && !t.work.fromSeed {
		commands = append(commands, []string{"apply", "-auto-approve", "-target=terraform_data.changing"})
	}
	if t.estate.states > 0 {
		if err := t.setUpEstate(ctx); err != nil {
			return err
		}
	} else if t.work.fromPlan {
		commands = append(commands, []string{"plan", "-out=" + planFile})
	} else if t.seed == nil && !t.work.fromNothing {
		commands = append(commands, []string{"apply", "-auto-approve"})
	}
	for _, args := range commands {
		if _, err := t.dir.Do(ctx, args...); err != nil {
			return err
		}
	}
	for site := range t.rig.Sites {
		t.planned = append(t.planned, len(t.bucket(site).Versions(rig.Key)))
	}
	t.rig.Cloud.Inject(region.Rule{Action: region.Action{Delay: t.latency}})
	return t.trouble.begin(t.rig.Cloud)
}

func (t *trial) bucket(site int) *region.Bucket { return t.rig.Cloud.Bucket(t.rig.Sites[site].Bucket) }

// prune removes the state's old versions, or those that runs have added
// if each must find the bucket as set-up left it. It returns how many the primary is left with.
func (t *trial) prune() int {
	for site := range t.rig.Sites {
		bucket := t.bucket(site)
		all := bucket.Versions(rig.Key)
		unwanted := all[min(1, len(all)):]
		if t.work.fromPlan || t.work.fromSeed || t.work.fromNothing {
			unwanted = all[:len(all)-t.planned[site]]
		}
		for _, version := range unwanted {
			bucket.DeleteVersion(rig.Key, version.VersionID)
		}
		for _, version := range bucket.Versions(journalKey) {
			bucket.DeleteVersion(journalKey, version.VersionID)
		}
	}
	return len(t.bucket(0).Versions(rig.Key))
}

// runTimeout ends a run that hangs.
const runTimeout = 30 * time.Minute

func (t *trial) run(ctx context.Context, number int) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	kept := t.prune()
	if t.work.seeds {
		t.layEstate()
	}
	t.rig.Cloud.ResetRequests()
	runtime.GC() // now, and not beside the run

	metered := *t.dir
	if metered.Binary, err = os.Executable(); err != nil {
		return s, err
	}
	printed, err := metered.Do(ctx, append([]string{meterCommand, t.patience.String(), t.dir.Binary}, t.work.args(number)...)...)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal([]byte(printed.Stdout), &s.usage); err != nil {
		return s, err
	}
	stdout, err := os.ReadFile(filepath.Join(t.dir.Path, outputFile))
	if err != nil {
		return s, err
	}
	if !s.Stopped && !t.work.proof.Match(stdout) {
		return s, fmt.Errorf("the output has no match for %#q, and ends:\n%s", t.work.proof, stdout[max(0, len(stdout)-1000):])
	}

	s.requests = len(t.rig.Cloud.Requests(region.Match{}))
	s.identityCalls = len(t.rig.Cloud.Requests(region.Match{Op: "GetCallerIdentity|GetUser|ListRoles"}))
	for _, request := range t.rig.Cloud.Requests(region.Match{Key: journalKey}) {
		s.journalRequests++
		s.journalBytes += request.BodySize
	}
	versions := t.bucket(0).Versions(rig.Key)
	for _, added := range versions[:len(versions)-kept] {
		s.versions++
		s.versionBytes += len(added.Body)
	}
	return s, nil
}
