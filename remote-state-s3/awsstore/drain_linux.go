package awsstore

import (
	"net"

	"golang.org/x/sys/unix"
)

// unacknowledged returns how many of the bytes written to conn have yet to reach the other end.
func unacknowledged(conn net.Conn) (bytes int, known bool) {
	control(conn, func(fd int) {
		n, err := unix.IoctlGetInt(fd, unix.SIOCOUTQ)
		bytes, known = n, err == nil
	})
	return bytes, known
}
