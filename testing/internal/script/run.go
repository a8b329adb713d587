package script

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// dir is the script's current folder.
func (s *session) dir() *rig.Dir {
	d := s.rig.Dir(s.MkAbs("."))
	d.Env = s.env
	return d
}

func (s *session) launch(args []string) *proc.Process {
	d := s.dir()
	d.Stdin, s.answer = s.answer, ""
	p, err := d.Start(args...)
	s.Check(err)
	return p
}

func (s *session) terraform(args []string) error { return s.wait(s.launch(args)) }

var crash = regexp.MustCompile(`(?m)TERRAFORM CRASH|^panic: |^fatal error: `)

// wait makes a run's result the script's. A hang or a crash is never the failure that "!" expects.
func (s *session) wait(p *proc.Process) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	result, err := p.Wait(ctx)
	s.exitCode = result.ExitCode
	fmt.Fprint(s.Stdout(), result.Stdout)
	fmt.Fprint(s.Stderr(), result.Stderr)
	if crash.MatchString(result.Stderr) {
		err = errors.New("terraform crashed")
	}
	s.outcome.Crashed = err != nil
	s.Check(err)
	return unless(result.ExitCode == 0, "terraform failed with exit code %d", result.ExitCode)
}

func (s *session) start(args []string) {
	s.want(args, "JOB ARG...")
	// Held across the launch, so that a fault that kills the job cannot miss it.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[args[0]] != nil {
		s.Fatalf("job %q is already started: finish or sigkill it first", args[0])
	}
	s.jobs[args[0]] = s.launch(args[1:])
}

func (s *session) findJob(name string) *proc.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs[name]
}

func (s *session) job(name string) *proc.Process {
	p := s.findJob(name)
	if p == nil {
		s.Fatalf("no job %q", name)
	}
	return p
}

func (s *session) finish(args []string) error {
	s.want(args, "JOB")
	err := s.wait(s.job(args[0]))
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.jobs, args[0])
	return err
}

func (s *session) sigint(args []string) {
	s.want(args, "JOB")
	s.Check(s.job(args[0]).Signal(os.Interrupt))
}

func (s *session) sigstop(args []string) {
	s.want(args, "JOB")
	s.Check(s.job(args[0]).SignalGroup(syscall.SIGSTOP))
}

func (s *session) sigcont(args []string) {
	s.want(args, "JOB")
	s.Check(s.job(args[0]).SignalGroup(syscall.SIGCONT))
}

func (s *session) sigkill(args []string) {
	s.want(args, "JOB")
	s.job(args[0]).Kill()
	if err := s.finish(args); s.exitCode != -1 {
		s.Fatalf("the job had ended by itself (error: %v)", err)
	}
}

func ended(p *proc.Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func (s *session) running(args []string) error {
	var flags flag.FlagSet
	least := flags.Duration("for", 0, "")
	p := s.job(s.parse(&flags, args, "JOB")[0])
	age := time.Since(p.Started)
	if ended(p) {
		return errors.New("the job has ended")
	}
	return unless(age >= *least, "the job has run for only %s", age)
}

// allJobsEnded reports whether there are jobs, and none can do anything more.
func (s *session) allJobsEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.jobs {
		if !ended(p) {
			return false
		}
	}
	return len(s.jobs) > 0
}

func (s *session) logJobs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, p := range s.jobs {
		result := p.Output()
		s.Logf("[job %s, ended: %t]\n%s%s", name, ended(p), result.Stdout, result.Stderr)
	}
}

func (s *session) checkExitCode(args []string) error {
	s.want(args, "N")
	return unless(s.exitCode == s.number(args[0]), "the exit code was %d", s.exitCode)
}

// unwrap undoes Terraform's wrapping of lines.
func unwrap(text string) string { return strings.Join(strings.Fields(text), " ") }

func (s *session) pattern(text string) *regexp.Regexp {
	pattern, err := regexp.Compile(text)
	s.Check(err)
	return pattern
}

func (s *session) says(args []string) error {
	var flags flag.FlagSet
	stderrOnly := flags.Bool("stderr", false, "")
	times := flags.Int("times", -1, "")
	patterns := s.parse(&flags, args, "PATTERN...")
	text := s.ReadFile("stderr")
	if !*stderrOnly {
		text = s.ReadFile("stdout") + "\n" + text
	}
	var errs []error
	for _, p := range patterns {
		n := len(s.pattern(p).FindAllStringIndex(unwrap(text), -1))
		errs = append(errs, unless(n == *times || *times < 0 && n > 0, "%d matches for %#q", n, p))
	}
	return errors.Join(errs...)
}

func (s *session) capture(args []string) error {
	s.want(args, "NAME PATTERN")
	match := s.pattern(args[1]).FindStringSubmatch(unwrap(s.ReadFile("stdout") + "\n" + s.ReadFile("stderr")))
	if len(match) < 2 {
		return fmt.Errorf("no match with a group for %#q", args[1])
	}
	s.Setenv(args[0], match[1])
	return nil
}

func (s *session) printed(args []string) error {
	var flags flag.FlagSet
	least := flags.Int("min", 1, "")
	args = s.parse(&flags, args, "JOB PATTERN")
	result := s.job(args[0]).Output()
	n := len(s.pattern(args[1]).FindAllStringIndex(unwrap(result.Stdout+"\n"+result.Stderr), *least))
	return unless(n >= *least, "%d of %d matches for %#q", n, *least, args[1])
}
