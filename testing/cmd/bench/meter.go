package main

import (
	"encoding/json"
	"errors"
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
}

// meter runs a program and prints its usage. It is a process of its own because
// Linux counts a parent's peak memory as its child's, and the benchmark's holds
// the regions' buckets.
func meter(program string, args []string) error {
	out, err := os.Create(outputFile)
	if err != nil {
		return err
	}
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	began := time.Now()
	err = cmd.Run()
	wall := time.Since(began)
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	state := cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return json.NewEncoder(os.Stdout).Encode(usage{Wall: wall, CPU: state.UserTime() + state.SystemTime(), PeakBytes: peak})
}
