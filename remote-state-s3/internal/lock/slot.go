package lock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Slot is one place that can hold a lock.
type Slot interface {
	fmt.Stringer
	// Read returns nil if the slot is free.
	Read(ctx context.Context) (*Record, error)
	// write replaces over, which is nil for a free slot.
	write(ctx context.Context, info Info, lease *Lease, over *Record) (*Record, error)
	remove(ctx context.Context, r *Record) error
}

// FileSuffix turns a state's key into its lock file's.
const FileSuffix = ".tflock"

// File is a lock file.
type File struct {
	Bucket storage.Bucket
	Key    string
	Tags   map[string]string
}

func (f File) String() string {
	return fmt.Sprintf("lock file %q in bucket %q", f.Key, f.Bucket.Name())
}

// Read implements Slot.
func (f File) Read(ctx context.Context) (*Record, error) {
	obj, err := f.Bucket.Get(ctx, f.Key, storage.GetOptions{Limit: MaxBody})
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return nil, nil
	case errors.Is(err, storage.ErrTooLarge):
		r := parse(nil, nil)
		r.Info.Info = "The lock file is over the limit of 1 MiB and was not read."
		return r, nil
	case err != nil:
		return nil, err
	}
	var extra struct{ S3HA json.RawMessage }
	_ = json.Unmarshal(obj.Body, &extra) // parse reports a body that is not JSON
	r := parse(obj.Body, extra.S3HA)
	r.etag, r.Age, r.Copied = obj.ETag, obj.Age, obj.Copied()
	return r, nil
}

func (f File) write(ctx context.Context, info Info, lease *Lease, over *Record) (*Record, error) {
	body, err := json.Marshal(struct {
		Info
		S3HA *Lease `json:",omitempty"`
	}{info, lease})
	if err != nil {
		return nil, err
	}
	put := storage.Put{Body: [][]byte{body}, Tags: f.Tags, IfAbsent: over == nil}
	if over != nil {
		put.IfMatch = over.etag
	}
	etag, err := f.Bucket.Put(ctx, f.Key, put)
	return &Record{Info: info, Lease: lease, etag: etag}, err
}

func (f File) remove(ctx context.Context, r *Record) error {
	err := f.Bucket.Delete(ctx, f.Key, r.etag)
	if errors.Is(err, storage.ErrUnsupported) || (errors.Is(err, storage.ErrDenied) && r.etag != "") {
		// A store or a policy may not allow a condition on a delete. r was read just now.
		return f.Bucket.Delete(ctx, f.Key, "")
	}
	return err
}

// Item is a lock in a DynamoDB table.
type Item struct {
	Table storage.Table
	ID    string
}

const (
	infoAttribute  = "Info"
	leaseAttribute = "S3HA"
)

func (t Item) String() string { return fmt.Sprintf("LockID %q in table %q", t.ID, t.Table.Name()) }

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
	expect := storage.Item{storage.KeyAttribute: ""}
	if over != nil {
		expect = over.item
	}
	return &Record{Info: info, Lease: lease, item: item}, t.Table.Put(ctx, t.ID, item, expect)
}

// remove asks only that the holder is the same, however often it has renewed.
func (t Item) remove(ctx context.Context, r *Record) error {
	return t.Table.Delete(ctx, t.ID, storage.Item{infoAttribute: r.item[infoAttribute]})
}
