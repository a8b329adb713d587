package background

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestPanicExitsAsATerraformCrash(t *testing.T) {
	const variable = "S3HA_TEST_PANIC_IN"
	crash := func() { panic("on purpose") }
	starters := map[string]func(){
		"Go":  func() { Go(crash) },
		"In":  func() { In(new(errgroup.Group), func() error { crash(); return nil }) },
		"All": func() { All(crash) },
	}
	if start, isChild := starters[os.Getenv(variable)]; isChild {
		start()
		select {} // until the panic ends the process
	}

	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for name := range starters {
		child := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		child.Env = []string{variable + "=" + name}
		output, err := child.CombinedOutput()
		if child.ProcessState.ExitCode() != 11 || !strings.Contains(string(output), "panic: on purpose") {
			t.Errorf("%s: got %v, want exit status 11 and the panic:\n%s", name, err, output)
		}
	}
}

func TestCatchHidesWhatAPanicQuotes(t *testing.T) {
	err := Catch(func() error { panic("cannot encode hunter2") })
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
