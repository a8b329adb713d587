package memstore

import (
	"bytes"
	"context"
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Bucket is a storage.Bucket.
type Bucket struct {
	client
	keys        map[string][]version // oldest first
	unversioned bool

	// IgnoreConditions makes every write through this Bucket unconditional.
	IgnoreConditions bool
	// AsReplica gives what is put through this Bucket the status REPLICA.
	AsReplica bool
}

var _ storage.Bucket = (*Bucket)(nil)

type version struct {
	storage.Object
	tags   map[string]string
	marker bool
}

// NewBucket returns an empty bucket with versioning.
func NewBucket(name string) *Bucket {
	return &Bucket{client: client{name: name, mu: new(sync.Mutex)}, keys: map[string][]version{}}
}

// NewUnversionedBucket returns an empty bucket that keeps only the current
// version of each object, and no delete markers.
func NewUnversionedBucket(name string) *Bucket {
	b := NewBucket(name)
	b.unversioned = true
	return b
}

// Via returns another client of the same objects, whose calls go through hook
// and no other. hook may be nil.
func (b *Bucket) Via(hook Hook) *Bucket {
	other := *b
	other.hook = hook
	return &other
}

// Replica returns a client that writes the way S3 replication does.
func (b *Bucket) Replica() *Bucket {
	other := b.Via(nil)
	other.AsReplica = true
	return other
}

// Tags returns the tags of the current version of key.
func (b *Bucket) Tags(key string) map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	v, _ := b.find(key, "")
	return maps.Clone(v.tags)
}

func (b *Bucket) find(key, id string) (version, error) {
	for _, v := range slices.Backward(b.keys[key]) {
		switch {
		case id != "" && id != v.VersionID:
		case v.marker:
			return version{}, storage.ErrDeleted
		default:
			return v, nil
		}
	}
	return version{}, storage.ErrNotFound
}

// add stores v as the newest version of key, if the conditions hold.
func (b *Bucket) add(key string, v version, ifMatch string, ifAbsent bool) error {
	current, missing := b.find(key, "")
	if !b.IgnoreConditions && (ifAbsent && missing == nil || ifMatch != "" && ifMatch != current.ETag) {
		return storage.ErrConflict
	}
	v.Modified = now()
	switch {
	case !b.unversioned:
		v.VersionID = "v" + strconv.Itoa(len(b.keys[key])+1)
		b.keys[key] = append(b.keys[key], v)
	case v.marker:
		delete(b.keys, key)
	default:
		v.VersionID = "null"
		b.keys[key] = []version{v}
	}
	return nil
}

// now is in whole seconds, as S3's dates are.
func now() time.Time { return time.Now().Truncate(time.Second) }

// Get implements storage.Bucket.
func (b *Bucket) Get(ctx context.Context, key string, opts storage.GetOptions) (*storage.Object, error) {
	return send(ctx, b.client, Call{Op: Get, Key: key}, func() (*storage.Object, error) {
		v, err := b.find(key, opts.VersionID)
		if err != nil {
			return nil, err
		}
		obj := v.Object
		if b.unversioned {
			obj.VersionID = "" // S3 shows "null" only in a list of versions
		}
		if opts.FirstBytes > 0 {
			obj.Body = obj.Body[:min(opts.FirstBytes, int64(len(obj.Body)))]
		}
		if opts.Limit > 0 && int64(len(obj.Body)) > opts.Limit {
			return nil, storage.ErrTooLarge
		}
		obj.Body, obj.Metadata, obj.Age = bytes.Clone(obj.Body), maps.Clone(obj.Metadata), now().Sub(obj.Modified)
		return &obj, nil
	})
}

// Put implements storage.Bucket. Equal bodies have equal ETags.
func (b *Bucket) Put(ctx context.Context, key string, put storage.Put) (string, error) {
	if put.IfMatch == storage.UnknownETag {
		return "", storage.ErrNoETags
	}
	v := version{tags: maps.Clone(put.Tags)}
	v.Body = bytes.Join(put.Body, nil)
	v.Metadata = lowerNames(put.Metadata)
	v.ETag = fmt.Sprintf(`"%x"`, md5.Sum(v.Body))
	if b.AsReplica {
		v.Replication = "REPLICA"
	}
	return send(ctx, b.client, Call{Op: Put, Key: key, Put: put}, func() (string, error) {
		return v.ETag, b.add(key, v, put.IfMatch, put.IfAbsent)
	})
}

// lowerNames copies metadata with its names in lower case, as S3 stores them.
func lowerNames(metadata map[string]string) map[string]string {
	if len(metadata) == 0 {
		return nil
	}
	lower := make(map[string]string, len(metadata))
	for name, value := range metadata {
		lower[strings.ToLower(name)] = value
	}
	return lower
}

// Delete implements storage.Bucket. With versioning it leaves a delete marker.
func (b *Bucket) Delete(ctx context.Context, key, ifMatch string) error {
	if ifMatch == storage.UnknownETag {
		return storage.ErrNoETags
	}
	_, err := send(ctx, b.client, Call{Op: Delete, Key: key}, func() (struct{}, error) {
		return struct{}{}, b.add(key, version{marker: true}, ifMatch, false)
	})
	return err
}

// List implements storage.Bucket.
func (b *Bucket) List(ctx context.Context, prefix string) ([]storage.Entry, error) {
	return send(ctx, b.client, Call{Op: List, Key: prefix}, func() (entries []storage.Entry, _ error) {
		for _, key := range slices.Sorted(maps.Keys(b.keys)) {
			if v, err := b.find(key, ""); err == nil && strings.HasPrefix(key, prefix) {
				entries = append(entries, storage.Entry{Key: key, Size: int64(len(v.Body))})
			}
		}
		return entries, nil
	})
}

// Versions implements storage.Bucket.
func (b *Bucket) Versions(ctx context.Context, key string) ([]storage.ObjectVersion, error) {
	return send(ctx, b.client, Call{Op: Versions, Key: key}, func() (list []storage.ObjectVersion, _ error) {
		for _, v := range slices.Backward(b.keys[key]) {
			list = append(list, storage.ObjectVersion{
				ID: v.VersionID, Modified: v.Modified, Size: int64(len(v.Body)), Latest: list == nil, DeleteMarker: v.marker,
			})
		}
		return list, nil
	})
}
