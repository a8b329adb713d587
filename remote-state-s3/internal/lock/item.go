package lock

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Item is a Slot that is an item in a DynamoDB table.
type Item struct {
	Table storage.Table
	ID    string
}

const (
	infoAttribute  = "Info"
	leaseAttribute = "S3HA"
)

func (t Item) String() string { return problem.LockItemName(t.Table.Name(), t.ID) }

// Read implements Slot.
func (t Item) Read(ctx context.Context) (*Record, error) {
	item, err := t.Table.Get(ctx, t.ID)
	if err != nil || item == nil {
		return nil, err
	}
	r := parse([]byte(item[infoAttribute]), []byte(item[leaseAttribute]))
	r.item = storage.Item{infoAttribute: item[infoAttribute], leaseAttribute: item[leaseAttribute]}
	return r, nil
}

func (t Item) write(ctx context.Context, info Info, lease *Lease, over *Record) (*Record, error) {
	encoded, err := json.Marshal(info)
	if err != nil {
		return nil, err
	}
	item := storage.Item{infoAttribute: string(encoded)}
	if lease != nil {
		encoded, _ = json.Marshal(lease) // numbers only: cannot fail
		item[leaseAttribute] = string(encoded)
	}
	expect := storage.Item{storage.KeyAttribute: ""} // there is no such item
	if over != nil {
		expect = over.item
	}
	err = t.Table.Put(ctx, t.ID, item, expect)
	return &Record{Info: info, Lease: lease, item: item}, err
}

// remove asks only that the holder is the same, however often it has renewed.
func (t Item) remove(ctx context.Context, r *Record) error {
	return t.Table.Delete(ctx, t.ID, storage.Item{infoAttribute: r.item[infoAttribute]})
}
