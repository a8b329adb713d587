//go:build !linux && !darwin

package awsstore

import "net"

// limitUnsent does nothing where TCP_NOTSENT_LOWAT does not exist.
func limitUnsent(net.Conn) {}
