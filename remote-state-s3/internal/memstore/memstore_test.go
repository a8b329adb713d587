package memstore

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, b := t.Context(), NewBucket("b")
		put := func(p storage.Put, want error) string {
			t.Helper()
			p.Body = [][]byte{[]byte("ab"), []byte("cd")}
			etag, err := b.Put(ctx, "k", p)
			is(t, err, want)
			return etag
		}
		get := func(opts storage.GetOptions, want error) *storage.Object {
			t.Helper()
			obj, err := b.Get(ctx, "k", opts)
			is(t, err, want)
			return obj
		}
		get(storage.GetOptions{}, storage.ErrNotFound)
		put(storage.Put{IfMatch: storage.NoSuchETag}, storage.ErrConflict)
		etag := put(storage.Put{IfAbsent: true}, nil)
		put(storage.Put{IfAbsent: true}, storage.ErrConflict)
		put(storage.Put{IfMatch: etag}, nil)
		time.Sleep(2500 * time.Millisecond)
		get(storage.GetOptions{Limit: 3}, storage.ErrTooLarge)
		if obj := get(storage.GetOptions{FirstBytes: 3}, nil); string(obj.Body) != "abc" || obj.ETag != etag || obj.Age != 2*time.Second {
			t.Errorf("read %+v", obj)
		}
		if list, _ := b.List(ctx, "k"); !reflect.DeepEqual(list, []storage.Entry{{Key: "k", Size: 4}}) {
			t.Errorf("listed %v", list)
		}

		is(t, b.Delete(ctx, "k", storage.NoSuchETag), storage.ErrConflict)
		is(t, b.Delete(ctx, "k", etag), nil)
		get(storage.GetOptions{}, storage.ErrDeleted)
		versions, _ := b.Versions(ctx, "k")
		if len(versions) != 3 || !versions[0].DeleteMarker || !versions[0].Latest || versions[1].Latest {
			t.Fatalf("versions are %+v", versions)
		}
		get(storage.GetOptions{VersionID: versions[2].ID}, nil)
	})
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
