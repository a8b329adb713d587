package memstore

import (
	"context"
	"maps"
	"sync"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Table is a storage.Table.
type Table struct {
	client
	items map[string]storage.Item
}

var _ storage.Table = (*Table)(nil)

// NewTable returns an empty table.
func NewTable(name string) *Table {
	return &Table{client: client{name: name, mu: new(sync.Mutex)}, items: map[string]storage.Item{}}
}

// Via returns another client of the same items, whose calls go through hook and
// no other. hook may be nil.
func (t *Table) Via(hook Hook) *Table {
	other := *t
	other.hook = hook
	return &other
}

// Get implements storage.Table.
func (t *Table) Get(ctx context.Context, id string) (storage.Item, error) {
	return send(ctx, t.client, Call{Op: Get, Key: id}, func() (storage.Item, error) {
		item := maps.Clone(t.items[id])
		delete(item, storage.KeyAttribute)
		return item, nil
	})
}

// Put implements storage.Table.
func (t *Table) Put(ctx context.Context, id string, item, expect storage.Item) error {
	stored := storage.Item{}
	maps.Copy(stored, item)
	stored[storage.KeyAttribute] = id
	return t.change(ctx, Call{Op: Put, Key: id}, maps.Clone(expect), func() { t.items[id] = stored })
}

// Delete implements storage.Table.
func (t *Table) Delete(ctx context.Context, id string, expect storage.Item) error {
	return t.change(ctx, Call{Op: Delete, Key: id}, maps.Clone(expect), func() { delete(t.items, id) })
}

// change runs apply if the item meets expect. A Delete that is refused the first
// time that it is committed gives ErrRejected.
func (t *Table) change(ctx context.Context, call Call, expect storage.Item, apply func()) error {
	sent := 0
	_, err := send(ctx, t.client, call, func() (none struct{}, _ error) {
		sent++
		for name, want := range expect {
			switch {
			case t.items[call.Key][name] == want:
			case call.Op == Delete && sent == 1:
				return none, storage.ErrRejected
			default:
				return none, storage.ErrConflict
			}
		}
		apply()
		return none, nil
	})
	return err
}
