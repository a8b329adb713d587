package memstore

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestTableWriteThatLandsLate(t *testing.T) {
	ctx, table, absent := t.Context(), NewTable("t"), storage.Item{storage.KeyAttribute: ""}
	var land func() error
	slow := table.Via(func(_ context.Context, _ Call, commit func() error) error {
		land = commit
		return storage.ErrUnreachable
	})
	is(t, slow.Put(ctx, "id", storage.Item{"a": "late"}, absent), storage.ErrUnreachable)
	is(t, table.Put(ctx, "id", storage.Item{"a": "1"}, absent), nil)
	is(t, land(), storage.ErrConflict)
	is(t, table.Delete(ctx, "id", storage.Item{"a": "2"}), storage.ErrConflict)
	is(t, table.Delete(ctx, "id", storage.Item{"a": "1", "b": ""}), nil)
	is(t, land(), nil)
	if item, _ := table.Get(ctx, "id"); !reflect.DeepEqual(item, storage.Item{"a": "late"}) {
		t.Errorf("the item is %v", item)
	}
}
