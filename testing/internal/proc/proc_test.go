package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"
)

func TestKillEndsChildrenToo(t *testing.T) {
	// The pipe reaches its end only when every process that inherited it is gone.
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", "sleep 600 & echo started; wait")
	cmd.ExtraFiles = []*os.File{w}
	p, err := Start(cmd)
	if err := errors.Join(err, w.Close(), r.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if err := p.WaitOutput(t.Context(), regexp.MustCompile("started"), 1); err != nil {
		t.Fatal(err)
	}
	if got := p.Kill().ExitCode; got != -1 {
		t.Errorf("exit code after a kill = %d, want -1", got)
	}
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("the child outlived the kill: %v", err)
	}
}

func TestWaitOutputSeesTheLastLinesAndThenGivesUp(t *testing.T) {
	p, err := Start(exec.Command("sh", "-c", "echo tick; echo tick >&2; exit 3"))
	if err != nil {
		t.Fatal(err)
	}
	tick := regexp.MustCompile("tick")
	if err := p.WaitOutput(t.Context(), tick, 3); !errors.Is(err, ErrEnded) {
		t.Errorf("waiting for a third match: %v, want ErrEnded", err)
	}
	if err := p.WaitOutput(t.Context(), tick, 2); err != nil {
		t.Error(err)
	}
	if got, want := p.Output(), (Result{Stdout: "tick\n", Stderr: "tick\n", ExitCode: 3}); got != want {
		t.Errorf("result = %+v, want %+v", got, want)
	}
}
