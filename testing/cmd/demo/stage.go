package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

// checkpointTimeout is far more than a checkpoint needs, even on a busy machine.
const checkpointTimeout = 25 * time.Second

// stage plays the steps of one act. After the first failure every step does
// nothing, so that an act reads as its story.
type stage struct {
	ctx   context.Context
	rig   *rig.Rig
	dir   *rig.Dir
	apply *proc.Process // the run in the background
	err   error
}

func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		fmt.Printf("\n"+format+"\n", args...)
	}
}

// claim prints something that is so, or ends the act because it is not.
func (s *stage) claim(holds bool, format string, args ...any) {
	s.do(func() error {
		if !holds {
			return fmt.Errorf("it is not so that "+format, args...)
		}
		fmt.Printf("  ok: "+format+"\n", args...)
		return nil
	})
}

func (s *stage) setUp(backend rig.Backend, config string) {
	s.do(func() (err error) {
		if s.dir, err = s.rig.Stack("demo", backend, config); err != nil {
			return err
		}
		_, err = s.dir.Do(s.ctx, "init")
		return err
	})
}

// terraform runs a command, shows what it printed, and expects the exit code.
func (s *stage) terraform(exitCode int, args ...string) {
	s.do(func() error {
		fmt.Println("  $ terraform", strings.Join(args, " "))
		p, err := s.dir.Start(args...)
		if err != nil {
			return err
		}
		return s.show(p, exitCode)
	})
}

// applyUntilSlow starts an apply and returns when it hangs on the slow resource.
func (s *stage) applyUntilSlow() {
	s.do(func() (err error) {
		fmt.Println("  $ terraform apply -auto-approve &")
		s.apply, err = s.dir.ApplyUntilBlocked(s.ctx, rig.Slow)
		return err
	})
}

func (s *stage) releaseSlow() {
	s.do(func() error { return s.rig.Ledger.Release(ledger.Create, rig.Slow) })
}

func (s *stage) awaitStored(site rig.Site, n int) {
	s.do(func() error {
		ctx, cancel := context.WithTimeout(s.ctx, checkpointTimeout)
		defer cancel()
		return s.rig.WaitStored(ctx, site.Bucket, rig.Key, n)
	})
}

var (
	planDetail = regexp.MustCompile(`(?s)Terraform used the selected providers.*?\nPlan: `)
	progress   = regexp.MustCompile(`: (Refreshing state|Creating\.\.\.|Creation complete|Still creating)|^Terraform has compared|^and found no differences`)
)

// show waits for a run and prints its output without the per-resource detail.
func (s *stage) show(p *proc.Process, exitCode int) error {
	result, err := p.Wait(s.ctx)
	for line := range strings.Lines(result.Stderr + planDetail.ReplaceAllString(result.Stdout, "Plan: ")) {
		if strings.TrimSpace(line) != "" && !progress.MatchString(line) {
			fmt.Println("    |", strings.TrimRight(line, "\n"))
		}
	}
	if err == nil && result.ExitCode != exitCode {
		return fmt.Errorf("terraform's exit code was %d, not %d", result.ExitCode, exitCode)
	}
	return err
}

// claimStored claims that n resources exist, and that the site's state holds exactly those.
func (s *stage) claimStored(site rig.Site, n int) {
	s.do(func() error {
		state, err := s.rig.State(site.Bucket, rig.Key)
		if err != nil {
			return err
		}
		history, err := s.rig.Ledger.Read()
		if err != nil {
			return err
		}
		all := len(history.Existing()) == n && len(state.Instances) == n && len(state.Unrecorded(history)) == 0
		s.claim(all, "s3://%s/%s (serial %d) holds all %d resources that exist", site.Bucket, rig.Key, state.Serial, n)
		return s.err
	})
}

// claimCreated claims that the provider has made n creates, each of another name.
func (s *stage) claimCreated(n int) {
	s.do(func() error {
		history, err := s.rig.Ledger.Read()
		if err != nil {
			return err
		}
		s.claim(history.Count(ledger.Create) == n && len(history.Duplicates()) == 0,
			"the provider has created %d resources in all, none of them twice", n)
		return s.err
	})
}
