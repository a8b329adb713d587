// Package proc runs a program in a process group of its own, so that a test can
// watch its output and kill it together with its children, as a CI runner does.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

// pipeGrace bounds the wait for children that outlive the program and still
// hold its output pipes.
const pipeGrace = 2 * time.Second

// Result is what a program has printed and, once it has ended, how it ended.
type Result struct {
	Stdout, Stderr string
	// ExitCode is -1 while the program runs and after a signal ended it.
	ExitCode int
}

// Process is a started program.
type Process struct {
	// Started is when the program was started.
	Started time.Time

	cmd  *exec.Cmd
	done chan struct{}

	mu             sync.Mutex
	stdout, stderr strings.Builder
	exitCode       int
	printed        chan struct{} // closed and replaced whenever output arrives
}

// Start starts cmd and takes over its standard output and error.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{Started: time.Now(), cmd: cmd, done: make(chan struct{}), printed: make(chan struct{}), exitCode: -1}
	cmd.Stdout, cmd.Stderr = stream{p, &p.stdout}, stream{p, &p.stderr}
	cmd.SysProcAttr = groupLeader()
	cmd.WaitDelay = pipeGrace
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go p.reap()
	return p, nil
}

func (p *Process) reap() {
	_ = p.cmd.Wait() // ProcessState says how it ended.
	p.killGroup()
	p.mu.Lock()
	p.exitCode = p.cmd.ProcessState.ExitCode()
	p.mu.Unlock()
	close(p.done)
}

func (p *Process) killGroup() {
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // An empty group is the goal, not a failure.
}

// Done is closed when the program has ended and its output is complete.
func (p *Process) Done() <-chan struct{} { return p.done }

// Output returns what the program has printed so far.
func (p *Process) Output() Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), ExitCode: p.exitCode}
}

// Wait waits for the program to end. If ctx ends first, it kills the program
// and returns an error along with what was printed.
func (p *Process) Wait(ctx context.Context) (Result, error) {
	select {
	case <-p.done:
		return p.Output(), nil
	case <-ctx.Done():
		return p.Kill(), fmt.Errorf("killed %s, which had not ended: %w", p.cmd, context.Cause(ctx))
	}
}

// Signal sends sig to the program alone, not to its children.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill sends SIGKILL to the program and its children and waits for the end.
// It does nothing to a program that has already ended.
func (p *Process) Kill() Result {
	select {
	case <-p.done:
	default:
		p.killGroup()
		<-p.done
	}
	return p.Output()
}

// ErrEnded means that the program ended before the awaited event.
var ErrEnded = errors.New("the program ended")

// Context returns a context that also ends, with the cause ErrEnded, when the
// program does. A wait for something that the program should do then fails at once.
func (p *Process) Context(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.done:
			cancel(ErrEnded)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// WaitOutput waits until standard output and error hold n matches between them.
func (p *Process) WaitOutput(ctx context.Context, pattern *regexp.Regexp, n int) error {
	ctx, cancel := p.Context(ctx)
	defer cancel()
	for {
		// Noting the end before reading means that the last output is still searched.
		cause := context.Cause(ctx)
		p.mu.Lock()
		stdout, stderr, printed := p.stdout.String(), p.stderr.String(), p.printed
		p.mu.Unlock()
		found := len(pattern.FindAllStringIndex(stdout, n)) + len(pattern.FindAllStringIndex(stderr, n))
		if found >= n {
			return nil
		}
		if cause != nil {
			return fmt.Errorf("saw %d of %d matches for %#q: %w", found, n, pattern, cause)
		}
		select {
		case <-printed:
		case <-ctx.Done():
		}
	}
}

// stream collects one of a process's outputs and wakes those who wait for it.
type stream struct {
	p   *Process
	buf *strings.Builder
}

func (s stream) Write(data []byte) (int, error) {
	s.p.mu.Lock()
	defer s.p.mu.Unlock()
	close(s.p.printed)
	s.p.printed = make(chan struct{})
	return s.buf.Write(data)
}
