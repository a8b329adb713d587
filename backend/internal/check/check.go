// Package check tries a stack's real buckets, table and role on scratch keys, and
// says what would go wrong. README.md describes it.
//
//	finding.go   the report, and what is masked in it
//	scratch.go   the scratch keys, and their removal
//	bucket.go    a bucket's permissions, latency and encryption
//	race.go      conditional writes, alone and in a race
//	rules.go     a bucket's settings
//	table.go     the table
//	rehearse.go  runs through the real store, with each region out
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// leastLimit is the least time for which a request may stall. Some stores make racers queue.
const leastLimit = 20 * time.Second

// Check is one check of one state's surroundings. Call Run, and then Clean whatever it returned.
type Check struct {
	settings *config.Settings
	opts     remotestate.Options
	// key is the state's. Rules are judged by it, and no request names it.
	key     string
	scratch *scratch
	mask    func(string) string
}

// New makes no request. opts are those of the stack's own store.
func New(settings *config.Settings, opts remotestate.Options, key string) *Check {
	c := &Check{settings: settings, opts: opts, key: key, scratch: newScratch(key, opts.Sites), mask: masker(settings)}
	c.scratch.spreads.Store(opts.S3Replication)
	return c
}

// Scratch is the start of every key that the check writes.
func (c *Check) Scratch() string { return c.scratch.prefix }

func (c *Check) clientReplication() bool { return len(c.opts.Sites) > 1 && !c.opts.S3Replication }

func (c *Check) locks() bool { return c.opts.LockFile || c.settings.Table != "" }

func (c *Check) limited(ctx context.Context) context.Context {
	return patience.WithLimit(ctx, max(leastLimit, c.opts.FailoverTimeout))
}

// Run fails only if it was interrupted, or if no bucket answered.
func (c *Check) Run(ctx context.Context) ([]Finding, error) {
	var buckets []*bucketCheck
	var tables []*tableCheck
	var work []func()
	for i, site := range c.opts.Sites {
		b := newBucketCheck(c, i)
		buckets, work = append(buckets, b), append(work, func() { b.run(c.limited(ctx)) })
		// Client replication uses only the primary's table.
		if site.Table != nil && (i == 0 || c.opts.S3Replication) {
			t := newTableCheck(c, i)
			tables, work = append(tables, t), append(work, func() { t.run(c.limited(ctx)) })
		}
	}
	background.All(work...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	var findings []Finding
	var outages []error
	usable := true
	for _, b := range buckets {
		findings, outages, usable = append(findings, b.findings...), append(outages, b.outage), usable && b.usable
	}
	if !slices.Contains(outages, nil) {
		return nil, fmt.Errorf("no bucket answered, so nothing was checked:\n%s", c.mask(errors.Join(outages...).Error()))
	}
	for _, t := range tables {
		findings = append(findings, t.findings...)
	}
	findings = append(findings, c.wholeStack(ctx, buckets, usable)...)
	return c.masked(findings), ctx.Err()
}

func (c *Check) wholeStack(ctx context.Context, buckets []*bucketCheck, usable bool) []Finding {
	s := &subject{name: "stack"}
	if !c.locks() {
		s.add("lock", Warning, "No lock is configured, so two runs can work at once.", "Set use_lockfile = true.")
	}
	if slices.ContainsFunc(buckets, (*bucketCheck).usesKMS) {
		for _, b := range buckets {
			if b.encryption != nil && !b.usesKMS() {
				s.add("encryption", Warning, fmt.Sprintf("Bucket %q holds the same secrets as the others, and has no KMS key.", b.store.Name()),
					"Give it a kms_key_id of its own region, or a KMS key as its default.")
			}
		}
	}
	c.rehearse(ctx, s, usable)
	s.add("own_keys", NotChecked, "Permissions were tried on scratch keys. A policy that names single keys may treat the state's own differently.",
		fmt.Sprintf(`Make sure that it allows %q and, beside it, ".journal" and any ".tflock". "terraform state status" reads them.`, c.key))
	return s.findings
}

// Clean waits for the writes that are under way, and removes all that was written.
func (c *Check) Clean(ctx context.Context) Finding {
	s := &subject{name: "stack"}
	if err := c.scratch.remove(c.limited(ctx)); err != nil {
		s.add("clean_up", Failed, because("Scratch data may remain.", err),
			fmt.Sprintf("Delete the objects and table items whose names contain %q. Nothing uses them.", c.Scratch()))
	} else {
		s.ok("clean_up", "The scratch keys were removed.")
	}
	return c.masked(s.findings)[0]
}
