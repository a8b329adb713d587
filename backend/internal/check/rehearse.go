package check

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/hashicorp/terraform/s3ha/backend/internal/connect"
	"github.com/hashicorp/terraform/s3ha/internal/background"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// rehearse takes a scratch state through a run. With replicas it then does so
// without each region, on a state of its own so that the waits overlap.
func (c *Check) rehearse(ctx context.Context, s *subject, usable bool) {
	if !usable {
		s.skip("run", "region_loss")
		return
	}
	if err := c.newRehearsal("run", 0).run(ctx, ""); err != nil {
		s.add("run", Failed, because("A trial run on a scratch state failed.", err), "Cure the other failures, or do what the error says.")
		s.skip("region_loss")
		return
	}
	if c.locks() {
		s.ok("run", "A scratch state was locked, checkpointed, finished and unlocked.")
	} else {
		s.ok("run", "A scratch state was checkpointed and finished, with no lock.")
	}
	if len(c.opts.Sites) == 1 {
		s.add("region_loss", NotChecked, "There is one bucket, so the state is out whenever its region is.", "To outlast a region, set replica_buckets.")
		return
	}

	var regions []string
	losses := map[string]*subject{}
	var work []func()
	for i, site := range c.opts.Sites {
		if losses[site.Region] == nil {
			loss := &subject{name: s.name}
			regions, losses[site.Region] = append(regions, site.Region), loss
			work = append(work, func() { c.newRehearsal("loss", i).lose(ctx, loss, site.Region) })
		}
	}
	background.All(work...)
	for _, region := range regions {
		s.findings = append(s.findings, losses[region].findings...)
	}
}

// rehearsal is one scratch state, and what its last run left.
type rehearsal struct {
	check        *Check
	key, lineage string
	serial       uint64
}

func (c *Check) newRehearsal(purpose string, n int) *rehearsal {
	return &rehearsal{check: c, key: c.scratch.key(purpose, n), lineage: uuid.NewString()}
}

func (r *rehearsal) lose(ctx context.Context, s *subject, region string) {
	cure := "Give each bucket a region of its own, and cure the other failures."
	if r.check.opts.S3Replication {
		cure = "Make sure that the state and the table replicate to the other region, within consistency_timeout."
	}
	for _, step := range []struct{ when, lost string }{{"Before the loss of", ""}, {"Without", region}, {"After the return of", ""}} {
		if err := r.run(ctx, step.lost); err != nil {
			s.add("region_loss", Failed, fmt.Sprintf("%s %s, a run failed: %s", step.when, region, err), cure)
			return
		}
	}
	needs := ""
	if standby := r.check.standby(region); standby != nil {
		needs = fmt.Sprintf(" It needs TF_S3_FAILOVER=%s.", standby[0])
	}
	s.ok("region_loss", fmt.Sprintf("A run works without %s, and the next one finds its work.%s", region, needs))
}

// standby returns what an operator would put in TF_S3_FAILOVER when a region is lost.
func (c *Check) standby(lost string) []string {
	if sites := c.opts.Sites; sites[0].Region == lost && (c.opts.S3Replication || len(sites) == 2) {
		for _, site := range sites {
			if site.Region != lost {
				return []string{site.Bucket.Name()}
			}
		}
	}
	return nil
}

// store opens the store as a new process would, with the sites of one region out.
func (c *Check) store(lost string) *remotestate.Store {
	opts := c.opts
	opts.Sites, opts.Failover, opts.Memory, opts.Warn, opts.Progress = nil, c.standby(lost), nil, nil, nil
	for i := range c.opts.Sites {
		site := c.scratch.site(i)
		if site.Outage = nil; site.Region == lost {
			site = remotestate.Site(connect.Site(site).Lost(fmt.Errorf("region %s is %w in this rehearsal", lost, storage.ErrUnreachable)))
		}
		opts.Sites = append(opts.Sites, site)
	}
	return remotestate.New(opts)
}

// run does to the store what an apply does.
func (r *rehearsal) run(ctx context.Context, lost string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	state := r.check.store(lost).State(r.key)
	if err := state.Lock(ctx, remotestate.LockInfo{ID: uuid.NewString(), Operation: "check", Created: time.Now().UTC()}); err != nil {
		return err
	}
	if err := errors.Join(r.apply(ctx, state), state.Unlock(ctx)); err != nil {
		return err
	}
	_, err := r.check.scratch.settle(ctx) // a slow replica finishes later
	return err
}

func (r *rehearsal) apply(ctx context.Context, state *remotestate.State) error {
	state.ExpectApply()
	found, err := state.Read(ctx)
	if err != nil {
		return err
	}
	if found.Serial != r.serial {
		return fmt.Errorf("it read serial %d, and the run before it had stored %d", found.Serial, r.serial)
	}
	if r.check.opts.Journal {
		// A run goes on without a journal that is refused. The bucket's own findings say why.
		if _, err := state.OpenJournal(ctx); err != nil {
			return err
		}
	}
	if err := state.Fence(ctx, r.next(), statemgr.Record{Open: true}); err != nil {
		return err
	}
	return state.Write(ctx, r.next(), statemgr.Record{})
}

// next returns an empty state with the next serial.
func (r *rehearsal) next() []byte {
	r.serial++
	return fmt.Appendf(nil, "{\n  \"version\": 4,\n  \"serial\": %d,\n  \"lineage\": %q,\n  \"outputs\": {},\n  \"resources\": []\n}\n", r.serial, r.lineage)
}
