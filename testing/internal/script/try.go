package script

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// Options change how a case is run. With none, it runs as a scenario does.
type Options struct {
	// Terraform is the binary to run in place of the one under test. It makes the condition [peer] true.
	Terraform string
	// ExpectStock is the value of the condition [stock], whichever binary runs.
	ExpectStock bool
	// Fault returns the rule that is in force during the script's sweep command.
	Fault func(*region.Cloud) region.Rule
}

// Outcome is how one run of a case went.
type Outcome struct {
	Passed bool
	// Crashed means that Terraform panicked or hung.
	Crashed bool
	// Log has the commands and the output of the part of the script that failed.
	Log string
	// Swept are the requests of the sweep command. Options.Fault met Hits of them.
	Swept []region.Request
	Hits  int
}

// Try runs the case and fails no test, so that the caller can compare outcomes.
func (c Case) Try(options Options) Outcome {
	var (
		outcome Outcome
		r       recorder
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		testscript.RunT(&r, c.params(options, &outcome))
		outcome.Passed = true
	}()
	<-done
	outcome.Log = r.log.String()
	return outcome
}

// sweep runs Terraform under the fault of the options, and notes its requests.
func (s *session) sweep(args []string) error {
	s.rig.Cloud.ResetRequests()
	if s.options.Fault != nil {
		fault := s.rig.Cloud.Inject(s.options.Fault(s.rig.Cloud))
		defer func() {
			fault.Release()
			s.outcome.Hits = fault.Hits()
		}()
	}
	err := s.terraform(args)
	s.outcome.Swept = s.rig.Cloud.Requests(region.Match{})
	return err
}

// recorder is a testscript.T that keeps the log. A failure ends the goroutine
// that runs the script. So does a skip, since it shows nothing about a binary.
type recorder struct{ log strings.Builder }

func (r *recorder) Log(args ...any)                    { fmt.Fprintln(&r.log, args...) }
func (r *recorder) FailNow()                           { runtime.Goexit() }
func (r *recorder) Skip(args ...any)                   { r.Fatal(args...) }
func (r *recorder) Run(_ string, f func(testscript.T)) { f(r) }
func (r *recorder) Parallel()                          {}
func (r *recorder) Verbose() bool                      { return false }

func (r *recorder) Fatal(args ...any) {
	r.Log(args...)
	r.FailNow()
}
