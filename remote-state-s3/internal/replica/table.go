package replica

import (
	"context"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

const digestSuffix = "-md5"

// LockID is the state's LockID in the table.
func (k *Key) LockID() string {
	if prefix := k.Set.Config.LockIDPrefix; prefix != "" {
		return prefix + "/" + k.Name
	}
	return k.bucketLockID()
}

// bucketLockID is the LockID that pipelines without lock_id_prefix use.
func (k *Key) bucketLockID() string { return k.Set.Primary().Name + "/" + k.Name }

// Digest says where the state's digest is, in the table of b's region.
func (k *Key) Digest(b *Bucket) digest.Place {
	p := digest.Place{Table: b.Table, ID: k.LockID() + digestSuffix, Bucket: k.Set.Primary().Name}
	if k.LockID() != k.bucketLockID() {
		p.LegacyID = k.bucketLockID() + digestSuffix
	}
	return p
}

// RecordDigest follows the write of doc to b, and closes the digest if doc is the
// run's last. If it fails the digest stays open, and so accepts doc.
func (k *Key) RecordDigest(ctx context.Context, view *digest.View, b *Bucket, doc *stamp.Document, last bool) error {
	return view.Record(ctx, doc, last, func() (bool, error) {
		found, err := k.Fetch(ctx, b)
		return stamp.Identical(found.Doc, doc), err
	})
}

// RetryDigest rides out an outage of the table, after a write that is already
// safe. So it waits only as long as at the start of a command, and the caller's
// patience.OnFailure hears nothing of it.
func (k *Key) RetryDigest(ctx context.Context, try func() error) error {
	return k.Set.Retry(patience.OnFailure(ctx, func(error) bool { return true }), patience.Starting, try)
}

// RemoveDigest follows a deletion, for which the digest is open.
func (k *Key) RemoveDigest(ctx context.Context, view *digest.View) {
	if err := k.RetryDigest(ctx, func() error { return view.Remove(ctx) }); err != nil {
		k.Set.Warn(k.Problems.DigestNotRemoved(view.ID, err))
	}
}
