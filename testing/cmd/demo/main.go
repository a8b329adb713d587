// Command demo kills an apply, and then a region, and shows that bin/terraform
// loses nothing and creates nothing twice. It checks each claim that it prints,
// and fails if one is false.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// actTimeout ends an act that hangs.
const actTimeout = 3 * time.Minute

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
	fmt.Println("\nEvery check passed. `make sandbox` keeps these regions running for your own configuration.")
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := play(ctx, 1, killedPipeline); err != nil {
		return err
	}
	return play(ctx, 3, lostRegion)
}

func play(ctx context.Context, regions int, act func(*stage)) error {
	r, err := rig.New(regions)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, actTimeout)
	defer cancel()
	s := &stage{ctx: ctx, rig: r}
	act(s)
	return errors.Join(s.err, r.Close())
}
