// Package background starts s3ha's goroutines. A panic in a bare goroutine ends
// the process with code 2, which "plan -detailed-exitcode" uses for "changes
// present". Here it goes to Terraform's handler, which reports a crash.
package background

import (
	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/internal/logging"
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
