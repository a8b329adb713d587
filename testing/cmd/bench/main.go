// Command bench runs bin/terraform, stock Terraform and OpenTofu side by side on
// embedded regions, and prints the figures of docs/performance.md as Markdown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

func main() {
	do := run
	if len(os.Args) > 3 && os.Args[1] == meterCommand {
		do = func() error { return meter(os.Args[2], os.Args[3], os.Args[4:]) }
	}
	if err := do(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	pattern := flag.String("rows", "", "run only the rows whose whole name matches this `regexp`")
	skip := flag.String("skip", "", "leave out the variants whose label matches this `regexp`")
	states := flag.Int("states", 1000, "the `number` of 1 MB states in the rows of status -all and sync -all")
	smallStates := flag.Int("small-states", 1000, "the `number` of 1 kB states in those rows")
	var b bench
	flag.StringVar(&b.plain, "plain", os.Getenv("S3HA_TERRAFORM_PLAIN"), "the absolute `path` of a build without the speed-ups")
	flag.IntVar(&b.repeats, "repeats", 0, "runs of each variant, in place of each row's own number")
	flag.StringVar(&b.tools, "tools", os.Getenv("S3HA_TOOLS_BIN"), "the `folder` that holds stock terraform and tofu")
	flag.DurationVar(&b.patience, "patience", 45*time.Second, "when to stop the slow programs in the large count, modules and for-each rows, or 0 for never")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: choose rows with -rows", flag.Arg(0))
	case b.repeats < 0 || b.patience < 0:
		return errors.New("-repeats and -patience must not be negative")
	case *states < 10 || *smallStates < 10:
		return errors.New("-states and -small-states must be at least 10")
	case b.tools == "":
		return errors.New("-tools is not set: run `make bench`")
	}
	selected, err := selectRows(append(rows(), estateRows(*states, *smallStates)...), *pattern, *skip)
	if err != nil {
		return err
	}

	needsPlain := func(r row) bool { return slices.ContainsFunc(r.variants, func(v variant) bool { return v.plain }) }
	if b.plain == "" && slices.ContainsFunc(selected, needsPlain) {
		return errors.New("-plain is not set: run `make bench`, or pass -skip='no speed-ups'")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	setting, err := b.describe(ctx)
	if err != nil {
		return err
	}
	var results []result
	for _, row := range selected {
		var measured result
		if measured, err = b.measure(ctx, row); err != nil {
			err = fmt.Errorf("row %s: %w", row.name, err)
			break
		}
		results = append(results, measured)
		progress(os.Stderr, results)
	}
	// The rows that did finish may have taken minutes.
	report(os.Stdout, setting, results)
	return err
}

func selectRows(all []row, pattern, skip string) ([]row, error) {
	wanted, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	skipped, err := regexp.Compile(skip)
	if err != nil {
		return nil, fmt.Errorf("-skip: %w", err)
	}
	var names []string
	var selected []row
	for _, r := range all {
		names = append(names, r.name)
		r.variants = slices.DeleteFunc(slices.Clone(r.variants), func(v variant) bool { return skip != "" && skipped.MatchString(v.label) })
		if (pattern == "" || wanted.MatchString(r.name)) && len(r.variants) > 0 {
			selected = append(selected, r)
		}
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("nothing is left to run. The rows are: %s", strings.Join(names, ", "))
	}
	return selected, nil
}
