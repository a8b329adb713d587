// Package servers starts SeaweedFS and moto on free loopback ports, as stores
// that were written independently of this project.
//
// The programs come from the folder that S3HA_TOOLS_BIN names, which
// scripts/tools.sh prints.
package servers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
)

// The dummy credentials that the servers accept.
const (
	AccessKey = "test"
	SecretKey = "testtest"
)

const (
	startTimeout = 2 * time.Minute
	probeGap     = 50 * time.Millisecond
)

// Program returns the path of a pinned program, such as "terraform" or "tofu".
// PATH is never searched: it may hold any version.
func Program(name string) (string, error) {
	dir := os.Getenv("S3HA_TOOLS_BIN")
	if dir == "" {
		return "", errors.New("S3HA_TOOLS_BIN is not set: run `make test-interop`, or export S3HA_TOOLS_BIN=$(scripts/tools.sh interop)")
	}
	return exec.LookPath(filepath.Join(dir, name))
}

// Server is a running store. Its methods are not for concurrent use.
type Server struct {
	// URL is the endpoint, for path-style requests. It survives a restart.
	URL string

	program string
	args    []string
	dir     string
	ready   func(context.Context) error
	process *proc.Process
}

// StartMoto starts moto, which serves S3, DynamoDB and STS on one port and keeps
// its data in memory. Its conditional writes are not atomic: never race on it.
// dir is its working folder. The caller must call Kill.
func StartMoto(ctx context.Context, dir string) (*Server, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: loopbackURL(ports[0]), program: "moto_server", dir: dir}
	s.args = []string{"-H", "127.0.0.1", "-p", ports[0]}
	s.ready = func(ctx context.Context) error { return get(ctx, s.URL) }
	return s, s.Restart(ctx)
}

// Kill ends the server with SIGKILL. Its port then refuses connections.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
	}
}

// Restart kills the server if it runs, starts it on the same ports and folder,
// and waits until it serves requests.
func (s *Server) Restart(ctx context.Context) error {
	s.Kill()
	path, err := Program(s.program)
	if err != nil {
		return err
	}
	cmd := exec.Command(path, s.args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"HOME=" + s.dir, "TMPDIR=" + s.dir, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey,
	}
	if s.process, err = proc.Start(cmd); err != nil {
		return err
	}
	if err := s.waitReady(ctx); err != nil {
		return fmt.Errorf("%s did not start: %w\n%s", s.program, err, s.process.Kill().Stderr)
	}
	return nil
}

func (s *Server) waitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	ctx, stop := s.process.Context(ctx)
	defer stop()
	for {
		err := s.ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), err)
		case <-time.After(probeGap):
		}
	}
}

// direct ignores any proxy in the environment.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// get succeeds if url answers, even to refuse an unsigned request.
func get(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := direct.Do(req)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusForbidden {
		err = fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	return errors.Join(err, resp.Body.Close())
}

func loopbackURL(port string) string { return "http://127.0.0.1:" + port }

// Servers listen below the ports that Linux and macOS pick for connections and
// for port 0. One of those could be taken before the server has bound it.
const firstPort, portCount = 20000, 12000

var (
	// portOffset keeps test programs that run together apart.
	portOffset = rand.N(portCount)
	portsTried atomic.Int32
)

// freePorts returns n ports that are free, and that it has not returned before.
func freePorts(n int) (ports []string, err error) {
	for len(ports) < n {
		tried := int(portsTried.Add(1))
		if tried > portCount {
			return nil, errors.New("no loopback port is free")
		}
		port := strconv.Itoa(firstPort + (portOffset+tried)%portCount)
		l, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		if err := l.Close(); err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	return ports, nil
}
