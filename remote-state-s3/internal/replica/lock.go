package replica

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// LockFile returns the state's lock file in b.
func (k *Key) LockFile(b *Bucket) lock.Member {
	return k.member(lock.File{Bucket: b.Objects, Key: k.Name + lock.FileSuffix, Tags: k.Set.Config.LockTags}, b.Health)
}

func (k *Key) member(slot lock.Slot, health *reach.Health) lock.Member {
	if k.Set.Group.Alone() {
		return lock.Member{Slot: slot}
	}
	return lock.Member{Slot: slot, Down: health.Down, Health: health}
}

// LockItems returns a stage for each of the lock's items in the table of b's
// region. That is none without a table, and two under lock_id_prefix.
func (k *Key) LockItems(b *Bucket) []lock.Stage {
	if b.Table == nil {
		return nil
	}
	stage := func(id string) lock.Stage {
		return lock.Stage{Members: []lock.Member{k.member(lock.Item{Table: b.Table, ID: id}, b.TableHealth)}}
	}
	if k.LockID() == k.bucketLockID() {
		return []lock.Stage{stage(k.LockID())}
	}
	// The bucket-named lock is needed only while a pipeline without the prefix is
	// about. Its lock or its digest shows that.
	bucketNamed := stage(k.bucketLockID())
	bucketNamed.Needed = func(ctx context.Context) (bool, error) {
		ids := []string{k.bucketLockID(), k.bucketLockID() + digestSuffix}
		items := reach.All(len(ids), func(i int) (storage.Item, error) { return b.Table.Get(ctx, ids[i]) })
		if items[0].Value != nil || items[1].Value != nil {
			return true, nil
		}
		return false, errors.Join(items[0].Err, items[1].Err)
	}
	return []lock.Stage{stage(k.LockID()), bucketNamed}
}
