// Package storagetest checks what package storage promises of a Bucket and a
// Table. The same cases run on awsstore and on memstore, so the model under the
// simulation is known to match the real client.
//
// A case is skipped if it needs a fault or a control that the store's fixture lacks.
package storagetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Fault is a way in which a store, or the network before it, misbehaves.
type Fault string

// A fault lasts to the end of the case, unless it names the next write.
const (
	SendTwice        Fault = "the next write arrives, its reply is lost, and it is sent again"
	LoseReplies      Fault = "the next write arrives, and no attempt at it gets a reply"
	Outage           Fault = "every request meets a server error"
	Deny             Fault = "every request is denied"
	Hang             Fault = "no request is answered"
	RefuseConditions Fault = "conditions are not implemented"
	IgnoreConditions Fault = "the bucket ignores conditions"
	OmitETags        Fault = "the bucket sends no ETags"
	RefuseExtras     Fault = "the bucket refuses the metadata Writer and the checkpoint tag"
	NoTable          Fault = "the table does not exist"
)

// Faults holds a function to start each fault that a store can show.
type Faults map[Fault]func()

func (f Faults) start(t *testing.T, fault Fault) {
	t.Helper()
	if f[fault] == nil {
		t.Skipf("this store cannot show the fault: %s", fault)
	}
	f[fault]()
}

// Open makes an empty store for one case, and calls test with it.
type Open[Fixture any] func(t *testing.T, test func(*testing.T, Fixture))

func run[Fixture any](t *testing.T, open Open[Fixture], cases map[string]func(*testing.T, Fixture)) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { open(t, test) })
	}
}

// calls has one call of each method of a store, by the method's name.
type calls map[string]func(context.Context) error

// allGive checks that every call fails with an error of that kind.
func (c calls) allGive(ctx context.Context, t *testing.T, kind error) {
	t.Helper()
	for method, call := range c {
		if err := call(ctx); !isKind(err, kind) {
			t.Errorf("%s gave %v, want %v", method, err, kind)
		}
	}
}

func (c calls) refuseCancelledContext(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c.allGive(ctx, t, context.Canceled)
}

func (c calls) endWithContext(t *testing.T) {
	t.Helper()
	for method, call := range c {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		calls{method: call}.allGive(ctx, t, context.DeadlineExceeded)
		cancel()
	}
}

var kinds = []error{
	storage.ErrNotFound, storage.ErrDeleted, storage.ErrConflict, storage.ErrRejected, storage.ErrUnsupported, storage.ErrNoETags,
	storage.ErrUnreachable, storage.ErrDenied, storage.ErrNoTable, storage.ErrTooLarge, context.Canceled, context.DeadlineExceeded,
}

// isKind reports whether err is of that kind and of no other, not even a
// narrower one. The kind nil stands for success.
func isKind(err, kind error) bool {
	for _, k := range kinds {
		if errors.Is(err, k) != errors.Is(kind, k) {
			return false
		}
	}
	return errors.Is(err, kind)
}

func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	if !isKind(err, kind) {
		t.Fatalf("got the error %v, want exactly the kind %v", err, kind)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// race runs write for several writers at once, and returns the only one that
// succeeded. All the others must get an error of the kind lost.
func race(t *testing.T, lost error, write func(writer string) error) string {
	t.Helper()
	writers := []string{"a", "b", "c", "d", "e", "f"}
	errs := make([]error, len(writers))
	var writes []func()
	for i, writer := range writers {
		writes = append(writes, func() { errs[i] = write(writer) })
	}
	background.All(writes...)

	var winners []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, writers[i])
		} else {
			wantKind(t, err, lost)
		}
	}
	if len(winners) != 1 {
		t.Fatalf("the winners are %q, want exactly one", winners)
	}
	return winners[0]
}
