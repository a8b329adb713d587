package region

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// port is a region's loopback address. It is also the net.Listener of the region's HTTP server, to
// which it hands each connection once it knows whether that speaks TLS.
type port struct {
	cloud *Cloud
	addr  string
	ready chan net.Conn
	// anchor is both ends of an idle connection to the port. While the listener is closed to refuse
	// connections, it keeps the kernel from giving the port to anyone else.
	anchor [2]net.Conn

	mu       sync.Mutex
	listener net.Listener // nil while refusing
	conns    map[*conn]bool
}

// conn is a client's TCP connection.
type conn struct {
	*net.TCPConn
	port *port
	id   int
}

// stream is a connection, or a tunnel inside one, whose first byte has been looked at.
type stream struct {
	*conn
	reader *bufio.Reader
}

func (s stream) Read(p []byte) (int, error) { return s.reader.Read(p) }

type connKey struct{}

func openPort(r *Region) (*port, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &port{cloud: r.cloud, addr: l.Addr().String(), ready: make(chan net.Conn), listener: l, conns: map[*conn]bool{}}
	if p.anchor[0], err = net.Dial("tcp", p.addr); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	if p.anchor[1], err = l.Accept(); err != nil {
		return nil, errors.Join(err, l.Close(), p.anchor[0].Close())
	}
	server := &http.Server{
		Handler:  http.HandlerFunc(r.serve),
		ErrorLog: log.New(quietHandshakes{}, "region "+r.name+": ", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if t, ok := c.(*tls.Conn); ok {
				c = t.NetConn()
			}
			return context.WithValue(ctx, connKey{}, c.(stream).conn)
		},
	}
	// Serve ends only with the error by which Accept reports that the cloud is closed.
	p.cloud.running.Go(func() { _ = server.Serve(p) })
	p.cloud.running.Go(func() { p.listen(l) })
	return p, nil
}

func (p *port) listen(l net.Listener) {
	for {
		tcp, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, or the client has already gone
			continue
		}
		c := &conn{TCPConn: tcp.(*net.TCPConn), port: p}
		p.cloud.mu.Lock()
		p.cloud.counters.conn++
		c.id = p.cloud.counters.conn
		p.cloud.mu.Unlock()

		p.mu.Lock()
		open := p.listener == l
		p.conns[c] = true
		p.mu.Unlock()
		if !open {
			c.reset()
			return
		}
		p.cloud.running.Go(func() { p.admit(c) })
	}
}

// admit passes c to the HTTP server, behind TLS if the client begins a handshake.
func (p *port) admit(c *conn) {
	const tlsHandshake = 0x16
	s := stream{c, bufio.NewReader(c)}
	first, err := s.reader.Peek(1)
	if err != nil {
		c.reset()
		return
	}
	var next net.Conn = s
	if first[0] == tlsHandshake {
		next = tls.Server(s, &tls.Config{GetCertificate: p.cloud.authority().certificate})
	}
	select {
	case p.ready <- next:
	case <-p.cloud.closed.Done():
	}
}

// tunnel answers a proxy's CONNECT by serving the tunnel itself, whatever host it names.
func (p *port) tunnel(w http.ResponseWriter, c *conn) {
	if _, _, err := http.NewResponseController(w).Hijack(); err != nil {
		c.reset()
		return
	}
	if _, err := io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		c.reset()
		return
	}
	p.admit(c)
}

func (p *port) setRefusing(refuse bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case refuse && p.listener != nil:
		err := p.listener.Close()
		p.listener = nil
		for c := range p.conns {
			c.abort()
		}
		clear(p.conns)
		return err
	case !refuse && p.listener == nil && p.cloud.closed.Err() == nil:
		l, err := listenAgain(p.addr)
		if err != nil {
			return err
		}
		p.listener = l
		p.cloud.running.Go(func() { p.listen(l) })
	}
	return nil
}

// listenAgain retries because a child process holds a copy of the old listener from fork to exec.
func listenAgain(addr string) (net.Listener, error) {
	deadline := time.Now().Add(2 * time.Second)
	for {
		l, err := net.Listen("tcp", addr)
		if err == nil || time.Now().After(deadline) {
			return l, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// close ignores errors: nothing is buffered, and a second Close is allowed.
func (p *port) close() {
	_ = p.setRefusing(true)
	for _, c := range p.anchor {
		_ = c.Close()
	}
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case c := <-p.ready:
		return c, nil
	case <-p.cloud.closed.Done():
		return nil, net.ErrClosed
	}
}

func (p *port) Addr() net.Addr { return p.anchor[1].LocalAddr() }

// Close is for the HTTP server, which calls it only after the cloud has closed the port.
func (p *port) Close() error { return nil }

func (c *conn) Close() error {
	c.forget()
	return c.TCPConn.Close()
}

func (c *conn) forget() {
	c.port.mu.Lock()
	defer c.port.mu.Unlock()
	delete(c.port.conns, c)
}

func (c *conn) reset() {
	c.forget()
	c.abort()
}

// abort closes with a TCP reset. It fails only if the connection is closed already.
func (c *conn) abort() {
	_ = c.SetLinger(0)
	_ = c.TCPConn.Close()
}
