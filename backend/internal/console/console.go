// Package console connects the backend to the person or pipeline that runs it:
// warnings and progress go out, and interrupts come in.
package console

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/message"
)

// Output shows messages at once, without disturbing a command's own output.
// It is called from any goroutine, one call at a time.
type Output interface {
	Warning(summary, detail string)
	Progress(line string)
}

const (
	firstReminder = 5 * time.Second
	nextReminder  = 10 * time.Second
)

// Console is one backend's way to the user. Its zero value is ready.
type Console struct {
	mu         sync.Mutex
	collecting bool
	collected  tfdiags.Diagnostics
	awaited    func() string // nil until there is a store
}

// process holds what all consoles share.
var process = struct {
	sync.Mutex
	out        Output
	interrupts *interrupts
}{out: logOutput{}, interrupts: newInterrupts()}

// Attach sends every console's messages to out, and ends their waits when
// signals delivers. Until then, messages are only logged.
func Attach(out Output, signals <-chan struct{}) {
	i := newInterrupts()
	background.Go(func() { i.listen(signals) })
	process.Lock()
	defer process.Unlock()
	process.out, process.interrupts = out, i
}

type logOutput struct{}

func (logOutput) Warning(summary, detail string) { log.Printf("[WARN] s3ha: %s: %s", summary, detail) }
func (logOutput) Progress(line string)           { log.Printf("[INFO] s3ha: %s", line) }

// Warn shows a warning, or holds it for Collect.
func (c *Console) Warn(summary, detail string) {
	detail = message.Order(detail)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.collecting {
		c.collected = c.collected.Append(tfdiags.WholeContainingBody(tfdiags.Warning, summary, detail))
		return
	}
	process.Lock()
	defer process.Unlock()
	process.out.Warning(summary, detail)
}

// Progress shows one line.
func (c *Console) Progress(line string) {
	process.Lock()
	defer process.Unlock()
	process.out.Progress(line)
}

// Collect holds warnings back until the function that it returns takes them.
func (c *Console) Collect() func() tfdiags.Diagnostics {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.collecting = true
	return func() tfdiags.Diagnostics {
		c.mu.Lock()
		defer c.mu.Unlock()
		diags := c.collected
		c.collecting, c.collected = false, nil
		return diags
	}
}

// NameAwaited has each wait say where it is held up. awaited returns the buckets
// and tables that have yet to answer, or "".
func (c *Console) NameAwaited(awaited func() string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited = awaited
}

// locate adds to what the place where it is held up, if that is known.
func (c *Console) locate(what string) string {
	c.mu.Lock()
	awaited := c.awaited
	c.mu.Unlock()
	if awaited == nil {
		return what
	}
	if place := awaited(); place != "" {
		return what + " in " + place
	}
	return what
}

// Interrupt returns a context that ends at the first interrupt.
func (c *Console) Interrupt() context.Context {
	process.Lock()
	defer process.Unlock()
	return process.interrupts.first
}

// Context returns the context that Wait would give a call.
func (c *Console) Context(patience Patience) context.Context {
	process.Lock()
	defer process.Unlock()
	return process.interrupts.context(patience)
}

// Wait runs call, and keeps saying what it waits for if that takes long. The
// context ends only by an interrupt, so work that call leaves in the
// background may go on using it.
func (c *Console) Wait(patience Patience, what string, call func(context.Context) error) error {
	ctx := c.Context(patience)
	stopReminding := c.remind(what)
	defer stopReminding()
	err := call(ctx)

	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted while waiting for %s: %w", c.locate(what), err)
	}
	// Given an error that wraps several, Terraform prints those and drops its text.
	// This wraps only one.
	return message.Ordered(err)
}

// remind keeps saying what is being waited for, until stop is called.
func (c *Console) remind(what string) (stop func()) {
	began := time.Now()
	done := make(chan struct{})
	stopped := make(chan struct{})
	background.Go(func() {
		defer close(stopped)
		for pause := firstReminder; ; pause = nextReminder {
			select {
			case <-done:
				return
			case <-time.After(pause):
				c.Progress(fmt.Sprintf("Still waiting for %s... [%s elapsed]", c.locate(what), time.Since(began).Round(time.Second)))
			}
		}
	})
	return func() {
		close(done)
		<-stopped
	}
}
