package region

import (
	"io"
	"sync"
	"time"
)

const (
	// piecesPerSecond is how finely the requests that share a slow link take turns.
	piecesPerSecond = 20
	// receiveBuffer keeps the kernel from taking a whole upload on a slow link's behalf.
	receiveBuffer = 64 << 10
)

// slowLink is one direction of a link that all the requests of a fault share.
type slowLink struct {
	fault *Fault
	rate  int // bytes a second; 0 means no limit

	mu   sync.Mutex
	free time.Time // when the link has carried all that it was given
}

// piece is how many of n bytes to send in one turn.
func (l *slowLink) piece(n int) int { return min(n, max(1, l.rate/piecesPerSecond)) }

// carry waits until n bytes have had their turn, or the fault is released.
func (l *slowLink) carry(n int) {
	l.mu.Lock()
	if now := time.Now(); l.free.Before(now) {
		l.free = now
	}
	l.free = l.free.Add(time.Duration(n) * time.Second / time.Duration(l.rate))
	arrival := l.free
	l.mu.Unlock()
	l.fault.sleep(time.Until(arrival))
}

// slowBody is a request's body behind a slow link.
type slowBody struct {
	io.ReadCloser
	link *slowLink
}

func (b slowBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:b.link.piece(len(p))])
	b.link.carry(n)
	return n, err
}

// slowUpload returns the request's body, behind the slow links of its faults.
func (x *exchange) slowUpload() io.Reader {
	body := x.r.Body
	for _, f := range x.faults {
		if f.upload.rate > 0 {
			_ = x.conn.SetReadBuffer(receiveBuffer) // if the connection is closed, the read says so
			body = slowBody{body, &f.upload}
		}
	}
	return body
}

// trickle sends a reply's body over a slow link, and is false if the client has gone.
func (x *exchange) trickle(body []byte, link *slowLink) bool {
	for x.write(nil) && len(body) > 0 {
		n := link.piece(len(body))
		link.carry(n)
		if !x.write(body[:n]) {
			return false
		}
		x.req.Sent += int64(n)
		body = body[n:]
	}
	return len(body) == 0
}
