package awsstore

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// The server's small receive buffer keeps the upload in the client's socket, as a slow link does.
func TestUploadThatDrainsFromTheSocketIsFine(t *testing.T) {
	t.Parallel()
	const piece = 1 << 10
	narrow := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 2*piece) })
	}}
	listener, err := narrow.Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		pace := time.Tick(slowStep)
		for range slowSteps {
			<-pace
			_, _ = io.CopyN(io.Discard, req.Body, piece)
		}
		w.Header().Set("ETag", `"served"`)
	})}}
	server.Start()
	t.Cleanup(server.Close)
	b := bucketAt(configFor(server.URL), BucketOptions{Limits: slowLimits})
	checkUnlessPaused(t, func() error { return tryPut(t, b, storage.Put{Body: [][]byte{make([]byte, slowSteps*piece)}}) })
}
