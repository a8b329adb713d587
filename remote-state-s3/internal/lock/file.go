package lock

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// MaxBody is the size past which a lock file is not read.
const MaxBody = 1 << 20

// FileSuffix turns a state's key into its lock file's.
const FileSuffix = ".tflock"

// File is a Slot that is a lock file in a bucket.
type File struct {
	Bucket storage.Bucket
	Key    string
	Tags   map[string]string
}

func (f File) String() string { return problem.LockFileName(f.Bucket.Name(), f.Key) }

// Read implements Slot.
func (f File) Read(ctx context.Context) (*Record, error) {
	obj, err := f.Bucket.Get(ctx, f.Key, storage.GetOptions{Limit: MaxBody})
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return nil, nil
	case errors.Is(err, storage.ErrTooLarge):
		return corrupt(problem.LockNoteTooLarge), nil
	case err != nil:
		return nil, err
	}
	var extra struct{ S3HA json.RawMessage }
	_ = json.Unmarshal(obj.Body, &extra) // parse reports a body that is not JSON
	r := parse(obj.Body, extra.S3HA)
	r.etag = obj.ETag
	r.Age = obj.Age
	r.Copied = obj.Copied()
	return r, nil
}

func (f File) write(ctx context.Context, info Info, lease *Lease, over *Record) (*Record, error) {
	body, err := json.Marshal(struct {
		Info
		S3HA *Lease `json:",omitempty"`
	}{Info: info, S3HA: lease})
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
		// A store or a policy may not allow a condition on a delete. Going without
		// is a small risk, because the caller has only just read r from the slot.
		return f.Bucket.Delete(ctx, f.Key, "")
	}
	return err
}
