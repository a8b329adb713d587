package awsstore

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/hashicorp/terraform/s3ha/internal/background"
)

const (
	// unsentBytes is how much of an upload the kernel is asked to hold back at most.
	unsentBytes = 128 << 10
	// bufferedBytes is how much of an upload can vanish into socket buffers with
	// nobody reading it. Sending that much is no sign of life.
	bufferedBytes = 2 * unsentBytes
	// After an upload's last byte, the buffers get up to drainTime to empty, and
	// the server a second for every storedPerSecond bytes to store them.
	drainTime       = time.Second
	storedPerSecond = 8 << 20
	// looksPerLimit is how often an upload's socket is looked at within one limit.
	looksPerLimit = 10
)

// stallError reports an attempt that was cut off for lack of progress.
type stallError struct{ limit time.Duration }

func (e stallError) Error() string {
	return fmt.Sprintf("no progress for %s", e.limit.Round(time.Millisecond))
}
func (stallError) Timeout() bool { return true }

// watchdog cancels an attempt at a deadline that progress pushes back.
type watchdog struct {
	limit time.Duration

	mu       sync.Mutex
	deadline time.Time
	timer    *time.Timer
	socket   net.Conn // nil until the attempt has a connection
}

func startWatchdog(deadline time.Time, limit time.Duration, cancel func()) *watchdog {
	return &watchdog{limit: limit, deadline: deadline, timer: time.AfterFunc(time.Until(deadline), cancel)}
}

// progress moves the deadline to one limit from now, unless it is later already.
func (w *watchdog) progress() {
	w.move(func(deadline time.Time) time.Time {
		if next := time.Now().Add(w.limit); next.After(deadline) {
			return next
		}
		return deadline
	})
}

// allow postpones the deadline by extra.
func (w *watchdog) allow(extra time.Duration) {
	w.move(func(deadline time.Time) time.Time { return deadline.Add(extra) })
}

func (w *watchdog) move(to func(deadline time.Time) time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer.Stop() {
		w.deadline = to(w.deadline)
		w.timer.Reset(time.Until(w.deadline))
	}
}

// stop ends the watch and returns its deadline, at most one limit from now: time
// that allow added does not carry over to the next attempt.
func (w *watchdog) stop() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	if latest := time.Now().Add(w.limit); w.deadline.After(latest) {
		return latest
	}
	return w.deadline
}

func (w *watchdog) connected(socket net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.socket = socket
}

// hangUp closes the connection of an attempt that stalled. With HTTP/2, cancelling
// ends only the stream, and the next attempt would get the same connection.
func (w *watchdog) hangUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.socket != nil {
		_ = w.socket.Close()
	}
}

// followDrain counts it as progress when the other end acknowledges bytes that
// were waiting in the socket, until ctx ends. A small upload fits into the socket
// whole, so on a slow link nothing else shows that it is moving.
func (w *watchdog) followDrain(ctx context.Context, socket net.Conn) {
	for waiting := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(w.limit / looksPerLimit):
		}
		left, known := unacknowledged(socket)
		if !known {
			return
		}
		if left < waiting {
			w.progress()
		}
		waiting = left
	}
}

// watchedClient reports the movement of request and reply to a watchdog.
type watchedClient struct {
	client aws.HTTPClient
	dog    *watchdog
}

func (c watchedClient) Do(req *http.Request) (*http.Response, error) {
	sending, sent := context.WithCancel(req.Context())
	defer sent()
	size := req.ContentLength
	gotConn := func(info httptrace.GotConnInfo) {
		socket := info.Conn
		if secure, ok := socket.(*tls.Conn); ok {
			socket = secure.NetConn()
		}
		c.dog.connected(socket)
		if size > bufferedBytes {
			limitUnsent(socket)
		}
		if size > 0 {
			background.Go(func() { c.dog.followDrain(sending, socket) })
		}
	}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GotConn: gotConn}))
	if req.ContentLength > 0 {
		req.Body = &upload{ReadCloser: req.Body, dog: c.dog, size: req.ContentLength}
	}

	resp, err := c.client.Do(req)
	// An error reply is no progress, or a region that fails slowly would hold
	// the call for all of its attempts.
	if err == nil && resp.StatusCode < http.StatusMultipleChoices {
		c.dog.progress()
		resp.Body = download{resp.Body, c.dog}
	}
	return resp, err
}

// upload is a request body. The transport reads more only once the connection
// has taken the last piece, so each read shows progress.
type upload struct {
	io.ReadCloser
	dog        *watchdog
	size, sent int64
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if n == 0 {
		return n, err
	}
	if u.sent += int64(n); u.sent > bufferedBytes {
		u.dog.progress()
	}
	if u.sent == u.size {
		drain := drainTime * time.Duration(min(u.size, bufferedBytes)) / bufferedBytes
		u.dog.allow(drain + time.Duration(u.size)*(time.Second/storedPerSecond))
	}
	return n, err
}

// download is the body of a successful reply.
type download struct {
	io.ReadCloser
	dog *watchdog
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if n > 0 {
		d.dog.progress()
	}
	return n, err
}
