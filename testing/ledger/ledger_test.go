package ledger

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func open(t *testing.T) *Ledger {
	t.Helper()
	l, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func read(t *testing.T, l *Ledger) History {
	t.Helper()
	h, err := l.Read()
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestHistoryTellsWhatExists(t *testing.T) {
	updated := Object{ID: "1", Name: "a", Value: new("new")}
	h := History{
		{Create, Object{ID: "1", Name: "a"}},
		{Create, Object{ID: "2", Name: "b"}},
		{Create, Object{ID: "3", Name: "a"}},
		{Create, Object{ID: "4", Name: "b"}},
		{Update, updated},
		{Delete, Object{ID: "2", Name: "b"}},
	}
	if diff := cmp.Diff([]Object{updated, {ID: "3", Name: "a"}, {ID: "4", Name: "b"}}, h.Existing()); diff != "" {
		t.Errorf("Existing (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"a"}, h.Duplicates()); diff != "" {
		t.Errorf("Duplicates (-want +got):\n%s", diff)
	}
}

func TestConcurrentEntriesStayWhole(t *testing.T) {
	const writers = 50
	l := open(t)
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			if _, err := l.Apply(t.Context(), Entry{Create, Object{ID: fmt.Sprint(i)}}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := len(read(t, l).Existing()); got != writers {
		t.Errorf("%d objects exist, want %d", got, writers)
	}
}

func TestTraps(t *testing.T) {
	for _, c := range []struct {
		name                   string
		effect                 Effect
		after, interrupt       bool
		madeWhileHeld, madeEnd int
		wantErr                bool
	}{
		{name: "block before", effect: Block, madeEnd: 1},
		{name: "block after", effect: Block, after: true, madeWhileHeld: 1, madeEnd: 1},
		{name: "block and interrupt", effect: Block, interrupt: true, wantErr: true},
		{name: "hang and interrupt", effect: Hang, interrupt: true, madeEnd: 1},
		{name: "abandon and release", effect: Abandon, after: true, madeWhileHeld: 1, madeEnd: 1},
		{name: "abandon and interrupt", effect: Abandon, after: true, interrupt: true, madeEnd: 1, wantErr: true},
		{name: "fail before", effect: Fail, wantErr: true},
		{name: "fail after", effect: Fail, after: true, madeEnd: 1, wantErr: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := open(t)
			if err := l.Set(Trap{Op: Create, Name: "a/b", Effect: c.effect, After: c.after}); err != nil {
				t.Fatal(err)
			}
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			if c.interrupt {
				interrupt()
			}
			result := make(chan error)
			go func() {
				_, err := l.Apply(ctx, Entry{Create, Object{ID: "1", Name: "a/b"}})
				result <- err
			}()
			if !c.wantErr {
				if err := l.WaitHeld(t.Context(), Create, "a/b"); err != nil {
					t.Fatal(err)
				}
				if got := len(read(t, l)); got != c.madeWhileHeld {
					t.Errorf("%d entries while held, want %d", got, c.madeWhileHeld)
				}
				if err := l.Release(Create, "a/b"); err != nil {
					t.Fatal(err)
				}
			}
			if err := <-result; (err != nil) != c.wantErr {
				t.Errorf("Apply: error %v, want one: %t", err, c.wantErr)
			}
			if got := len(read(t, l)); got != c.madeEnd {
				t.Errorf("%d entries at the end, want %d", got, c.madeEnd)
			}
		})
	}
}
