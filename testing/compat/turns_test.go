//go:build compat

// Package compat runs a released binary and today's on one stack. Use
// scripts/test-compat.sh, which builds the release.
package compat

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

var released = flag.String("released", "", "the absolute path of a released binary")

// config has one object for each step so far, each made after the one before.
func config(steps int) string {
	text := rig.LedgerProvider + `resource "ledger_object" "step1" { name = "step1" }` + "\n"
	for n := 2; n <= steps; n++ {
		text += fmt.Sprintf("resource \"ledger_object\" \"step%d\" {\n  name = \"step%[1]d\"\n  depends_on = [ledger_object.step%d]\n}\n", n, n-1)
	}
	return text
}

// stack is one state, and the configuration that the binaries grow in turn.
type stack struct {
	*testing.T
	ctx     context.Context
	rig     *rig.Rig
	steps   int
	lineage string
}

func TestTurns(t *testing.T) {
	if *released == "" {
		t.Fatal("name a released binary with -released, or run: make test-compat")
	}
	for _, store := range []struct {
		name    string
		buckets int
		lock    rig.Lock
	}{
		{"one bucket", 1, rig.FileLock},
		{"table", 1, rig.TableLock},
		{"three buckets", 3, rig.FileLock},
	} {
		for _, folders := range []string{"shared folder", "separate folders"} {
			t.Run(store.name+"/"+folders, func(t *testing.T) {
				t.Parallel()
				s := newStack(t, store.buckets)
				backend := s.rig.Backend(store.lock)
				backend.Replicas = s.rig.Sites[1:]
				backend.Args["persist_interval"] = `"0s"`
				backend.Args["failover_timeout"] = `"1m"`

				old := s.folder("old", backend)
				old.Binary = *released
				s.do(old, "init")
				today := s.rig.Dir(old.Path)
				if folders == "separate folders" {
					today = s.folder("today", backend)
					s.do(today, "init")
				}

				s.apply(old)
				s.apply(today)
				s.killAndRecover(old, today)
				s.killAndRecover(today, old)
				s.apply(today)
				s.do(old, "state", "status")
			})
		}
	}
}

func newStack(t *testing.T, buckets int) *stack {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	s := &stack{T: t, ctx: ctx}
	var err error
	s.rig, err = rig.New(buckets)
	s.must(err)
	t.Cleanup(func() { s.must(s.rig.Close()) })
	return s
}

func (s *stack) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stack) folder(name string, backend rig.Backend) *rig.Dir {
	d, err := s.rig.Stack(name, backend, config(1))
	s.must(err)
	d.Env["TF_S3_LOCK_TTL"] = "1h"
	return d
}

func (s *stack) do(d *rig.Dir, args ...string) {
	s.Helper()
	_, err := d.Do(s.ctx, args...)
	s.must(err)
}

// fails runs a command that must end with the exit code and print the phrase.
func (s *stack) fails(d *rig.Dir, code int, phrase string, args ...string) {
	s.Helper()
	result, err := d.Run(s.ctx, args...)
	s.must(err)
	if output := result.Stdout + result.Stderr; result.ExitCode != code || !strings.Contains(output, phrase) {
		s.Fatalf("%s %q: want exit code %d and %q, got %d and:\n%s", d.Binary, args, code, phrase, result.ExitCode, output)
	}
}

// apply adds an object.
func (s *stack) apply(d *rig.Dir) {
	s.Helper()
	s.steps++
	s.must(d.Write("main.tf", config(s.steps)))
	s.do(d, "apply", "-auto-approve")
	s.wantStored()
}

// killAndRecover kills victim between two new objects. heir takes over its lease and finishes.
func (s *stack) killAndRecover(victim, heir *rig.Dir) {
	s.Helper()
	s.steps += 2
	s.must(victim.Write("main.tf", config(s.steps)))
	s.must(heir.Write("main.tf", config(s.steps)))
	last := fmt.Sprint("step", s.steps)

	victim.Env["TF_S3_LOCK_TTL"] = "6s"
	apply, err := victim.ApplyUntilBlocked(s.ctx, last)
	s.must(err)
	victim.Env["TF_S3_LOCK_TTL"] = "1h"
	s.fails(heir, 1, "Error acquiring the state lock", "plan")
	apply.Kill()
	s.must(s.rig.Ledger.Release(ledger.Create, last))

	s.fails(heir, 2, `"address": "ledger_object.`+last+`"`, "state", "status", "-json")
	s.do(heir, "apply", "-auto-approve", "-lock-timeout=5m")
	s.wantStored()
	s.do(heir, "state", "repair", "-auto-approve")
	s.do(victim, "state", "status")
}

// wantStored checks that each object was made once, and that every bucket holds it.
func (s *stack) wantStored() {
	s.Helper()
	history, err := s.rig.Ledger.Read()
	s.must(err)
	if len(history) != s.steps {
		s.Fatalf("want %d creates and no other change, got %v", s.steps, history)
	}
	for _, site := range s.rig.Sites {
		state, err := s.rig.State(site.Bucket, rig.Key)
		s.must(err)
		if s.lineage == "" {
			s.lineage = state.Lineage
		}
		if lost := state.Unrecorded(history); len(lost) > 0 || state.Lineage != s.lineage {
			s.Fatalf("%s lacks %v, or its lineage %s is not %s", site.Bucket, lost, state.Lineage, s.lineage)
		}
	}
}

// The releases leave different things behind when they delete a replicated workspace.
func TestEachCreatesWhatTheOtherDeleted(t *testing.T) {
	for _, buckets := range []int{2, 3} {
		t.Run(fmt.Sprint(buckets, " buckets"), func(t *testing.T) {
			t.Parallel()
			s := newStack(t, buckets)
			backend := s.rig.Backend(rig.FileLock)
			backend.Replicas = s.rig.Sites[1:]
			backend.Args["failover_timeout"] = `"1m"`
			old, today := s.folder("old", backend), s.folder("today", backend)
			old.Binary = *released
			s.do(old, "init")
			s.do(today, "init")

			for _, turn := range [][2]*rig.Dir{{old, today}, {old, today}, {today, old}, {today, old}} {
				creator, deleter := turn[0], turn[1]
				s.fails(creator, 1, "doesn't exist", "workspace", "select", "dev")
				s.do(creator, "workspace", "new", "dev")
				s.fails(creator, 2, "1 to add", "plan", "-detailed-exitcode")
				s.do(creator, "apply", "-auto-approve")
				s.do(creator, "workspace", "select", "default")

				s.do(deleter, "workspace", "select", "dev")
				s.do(deleter, "state", "status")
				s.do(deleter, "plan", "-detailed-exitcode")
				s.do(deleter, "workspace", "select", "default")
				s.do(deleter, "workspace", "delete", "-force", "dev")
			}
		})
	}
}
