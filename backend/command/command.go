// Package command is the operator's commands: terraform state status, sync, repair,
// history, diff and restore, and the -out and -version options of state pull.
// docs/commands.md describes them.
//
// It imports none of Terraform's command packages, which import it. A patch
// lends it what it needs of them as a Host.
package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tfbackend "github.com/hashicorp/terraform/internal/backend"
	"github.com/hashicorp/terraform/internal/terraform"
	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/internal/message"
)

// Host is the Terraform process, as a command sees it.
type Host struct {
	// Load returns the backend that stores the state, and the selected workspace.
	Load func() (tfbackend.Backend, string, tfdiags.Diagnostics)
	// Print writes a line to stdout.
	Print func(string)
	// Report shows errors on stderr.
	Report func(tfdiags.Diagnostics)
	// Color expands codes such as "[bold]", or removes them under -no-color.
	Color func(string) string
	// Input is nil if the environment forbids prompts.
	Input terraform.UIInput
}

// Command is one subcommand of terraform state.
type Command struct {
	// Name is the word after "state".
	Name string

	synopsis, description string
	// operand names the one argument, if there is one.
	operand string
	// optional names a second argument, which may be left out.
	optional string
	// flags lists those that the help shows.
	flags []string
	// failure is the summary of an error that brings none.
	failure string
	run     func(*session) error
}

// All returns the commands.
func All() []*Command {
	return []*Command{statusCommand, syncCommand, repairCommand, historyCommand, diffCommand, restoreCommand, checkCommand}
}

const (
	exitOK        = 0
	exitError     = 1
	exitAttention = 2
)

// errAttention ends a command that has already said what is amiss.
var errAttention = errors.New("the state needs attention")

// Run runs the command and returns its exit code. ctx ends at an interrupt.
func (c *Command) Run(ctx context.Context, host Host, args []string) int {
	err := c.execute(ctx, host, args)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errAttention):
		return exitAttention
	}
	host.Report(c.diagnose(err))
	return exitError
}

func (c *Command) execute(ctx context.Context, host Host, args []string) error {
	opts, err := c.parse(args)
	if err != nil {
		return failf("Invalid arguments", "%s.\n\nFor help, run: terraform state %s -help", sentence(err.Error()), c.Name)
	}
	s, err := c.open(ctx, host, opts)
	if err != nil {
		return err
	}
	return c.run(s)
}

// Synopsis is the command's line in the help of terraform state.
func (c *Command) Synopsis() string { return c.synopsis }

// Help is the text of -help.
func (c *Command) Help() string {
	usage := strings.TrimSpace(fmt.Sprintf("Usage: terraform [global options] state %s [options] %s", c.Name, c.operand))
	if c.optional != "" {
		usage += " [" + c.optional + "]"
	}
	parts := []string{usage, indent(c.description, 2), "Options:"}
	for _, name := range c.flags {
		parts = append(parts, flagHelp[name].String())
	}
	return strings.Join(parts, "\n\n")
}

// failure is an error that brings its own diagnostics.
type failure struct{ diags tfdiags.Diagnostics }

func (f *failure) Error() string { return f.diags.Err().Error() }

func failf(summary, format string, args ...any) error {
	return &failure{tfdiags.Diagnostics{tfdiags.Sourceless(tfdiags.Error, summary, message.Order(fmt.Sprintf(format, args...)))}}
}

// after puts what a user needs first ahead of an error of the store, which may end in the SDK's words.
func after(verdict string, err error) error {
	return fmt.Errorf("%s\n\n%s", verdict, sentence(err.Error()))
}

// diagnose leaves warnings out, because Terraform prints them on stdout.
func (c *Command) diagnose(err error) tfdiags.Diagnostics {
	f, ok := errors.AsType[*failure](err)
	if !ok {
		return tfdiags.Diagnostics{tfdiags.Sourceless(tfdiags.Error, c.failure, sentence(err.Error()))}
	}
	return slices.DeleteFunc(f.diags, func(d tfdiags.Diagnostic) bool { return d.Severity() != tfdiags.Error })
}
