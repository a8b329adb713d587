package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// meterCommand is the first argument with which the benchmark starts itself.
const meterCommand = "meter"

// outputFile takes a metered program's standard output, in its working folder.
const outputFile = "stdout.txt"

// usage is what one run cost the machine, its providers included.
type usage struct {
	Wall, CPU time.Duration
	PeakBytes int64
	// Stopped: the run did not finish, so its figures are lower bounds.
	Stopped bool
}

// meter runs a program and prints its usage. It is a process of its own because
// Linux counts a parent's peak memory as its child's, and the benchmark's holds
// the regions' buckets. It stops the program after patience, unless that is zero.
func meter(patience, program string, args []string) error {
	limit, err := time.ParseDuration(patience)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(limit, math.MaxInt64))
	defer cancel()
	out, err := os.Create(outputFile)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	began := time.Now()
	err = cmd.Run()
	wall := time.Since(began)
	stopped := err != nil && ctx.Err() != nil && cmd.ProcessState != nil
	if stopped {
		err = nil
	}
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	state := cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return json.NewEncoder(os.Stdout).Encode(usage{Wall: wall, CPU: state.UserTime() + state.SystemTime(), PeakBytes: peak, Stopped: stopped})
}
