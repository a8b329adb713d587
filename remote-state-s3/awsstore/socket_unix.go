//go:build linux || darwin

package awsstore

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnsent keeps the kernel from queueing megabytes of an upload, which on a
// slow link would look like a burst and then a stall. Bytes in flight are not
// limited, so a fast link loses nothing. It is best effort.
func limitUnsent(conn net.Conn) {
	control(conn, func(fd int) {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
	})
}

// control calls f with the connection's descriptor, if it has one that is open.
func control(conn net.Conn, f func(fd int)) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}
