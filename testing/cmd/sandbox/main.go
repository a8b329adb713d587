// Command sandbox keeps three embedded regions running, for trying a
// configuration by hand. It reads commands that take a region down and up.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
)

const welcome = `Three regions are running on loopback, each with S3, DynamoDB and STS, a versioned
bucket and a table named %q. They keep everything in memory: what you store is
gone when the sandbox ends, so manage nothing real with it.

Put this in your configuration. Leave out replica_buckets to try one bucket.

%s
In another terminal:

  %[3]s init
  %[3]s apply

%s`

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := rig.New(3)
	if err != nil {
		return err
	}

	backend := r.Backend(rig.FileLock)
	backend.Replicas = r.Sites[1:]
	// In the block, so that the user's providers keep their own credentials.
	backend.Args["access_key"] = strconv.Quote(servers.AccessKey)
	backend.Args["secret_key"] = strconv.Quote(servers.SecretKey)
	fmt.Printf(welcome, rig.Table, backend.Block(), r.Terraform, help)

	// When input ends the regions stay up, so the sandbox can run in the background.
	go func() {
		c := newConsole(r, os.Stdout)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			err := c.execute(strings.Fields(lines.Text()))
			if errors.Is(err, errQuit) {
				stop()
				return
			}
			if err != nil {
				fmt.Println(err)
			}
		}
	}()
	<-ctx.Done()
	return r.Close()
}
