//go:build !linux

package awsstore

import "net"

// unacknowledged is known only on Linux.
func unacknowledged(net.Conn) (bytes int, known bool) { return 0, false }
