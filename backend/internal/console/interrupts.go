package console

import (
	"context"
	"time"
)

// Patience says how long a call outlasts an interrupt.
type Patience int

const (
	// Locking ends at the first interrupt, and does not start after it.
	Locking Patience = iota
	// Reading ends at the first interrupt. A read that starts later belongs to
	// a clean-up, such as that of terraform test, and is as patient as Writing.
	Reading
	// Writing, which includes unlocking, goes on for a short while after the
	// first interrupt or its own start, whichever is later.
	Writing
	// Applying saves work that cannot be done again. It ends shortly after the
	// second interrupt.
	Applying
)

// Terraform exits five seconds after the second interrupt. That is time for a
// last checkpoint and an unlock.
const (
	applyingGrace = 2 * time.Second
	writingGrace  = 3 * time.Second
)

type interrupts struct {
	first, applying       context.Context
	endFirst, endApplying context.CancelFunc
}

func newInterrupts() *interrupts {
	i := new(interrupts)
	i.first, i.endFirst = context.WithCancel(context.Background())
	i.applying, i.endApplying = context.WithCancel(context.Background())
	return i
}

func (i *interrupts) listen(signals <-chan struct{}) {
	if _, open := <-signals; !open {
		return
	}
	i.endFirst()
	if _, open := <-signals; open {
		time.AfterFunc(applyingGrace, i.endApplying)
	}
}

func (i *interrupts) context(patience Patience) context.Context {
	switch {
	case patience == Applying:
		return i.applying
	case patience == Locking, patience == Reading && i.first.Err() == nil:
		return i.first
	}
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(i.first, func() { time.AfterFunc(writingGrace, cancel) })
	return ctx
}
