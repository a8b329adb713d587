package lock

import (
	"context"
	"fmt"
)

// Slot is one place that can hold a lock.
type Slot interface {
	fmt.Stringer
	// Read returns nil if the slot is free.
	Read(ctx context.Context) (*Record, error)
	// write stores a lock, provided that the slot still holds over, or is free if over
	// is nil. It returns what it sent even if the request fails, since that may have landed.
	write(ctx context.Context, info Info, lease *Lease, over *Record) (*Record, error)
	// remove deletes the lock r, provided that the slot still holds it.
	remove(ctx context.Context, r *Record) error
}
