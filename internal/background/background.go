// Package background starts s3ha's goroutines. A panic in a bare goroutine ends
// the process with code 2, which "plan -detailed-exitcode" uses for "changes
// present". Here it goes to Terraform's handler, which reports a crash.
package background

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/internal/logging"
	"github.com/hashicorp/terraform/s3ha/internal/trace"
)

// Go runs f in a new goroutine.
func Go(f func()) {
	go func() {
		defer logging.PanicHandler()
		f()
	}()
}

// In runs f in a new goroutine of group.
func In(group *errgroup.Group, f func() error) {
	group.Go(func() error {
		defer logging.PanicHandler()
		return f()
	})
}

// All runs every function at once, and waits for them.
func All(fs ...func()) {
	var group errgroup.Group
	for _, f := range fs {
		In(&group, func() error {
			f()
			return nil
		})
	}
	_ = group.Wait() // none of them returns an error
}

// Catch runs f in this goroutine, and returns a panic as an error. It is for work
// whose failure is handled, and where a crash would lose state. The stack goes to
// TF_LOG. f must release its locks with defer.
func Catch(f func() error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		// Only the runtime's own messages are sure to quote nothing from a state.
		cause := fmt.Sprintf("a value of type %T", value)
		if failure, ok := value.(runtime.Error); ok {
			cause = failure.Error()
		}
		trace.Printf("panic: %s\n%s", cause, debug.Stack())
		err = fmt.Errorf("s3ha hit a bug of its own. Please report it, with the stack that TF_LOG=debug shows (panic: %s)", cause)
	}()
	return f()
}
