package replica

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// A state object's metadata. remote-state-s3/FORMAT.md describes it.
const (
	SerialMetadata = "s3ha-serial"
	RunMetadata    = "s3ha-run"
	RunOpen        = "open"
	runFinished    = "finished"
)

// SwapAttempts bounds how often a write is tried again after a conflict.
const SwapAttempts = 5

const swapPause = 50 * time.Millisecond

// Put returns an unconditional write of a stamped document.
func (k *Key) Put(doc *stamp.Document) storage.Put {
	put := storage.Put{
		Body:     doc.Body(),
		Tags:     k.Set.Config.StateTags,
		Metadata: map[string]string{SerialMetadata: strconv.FormatUint(doc.Serial, 10), RunMetadata: runFinished},
	}
	if doc.Stamp.Open {
		put.Metadata[RunMetadata], put.Tags = RunOpen, k.CheckpointTags()
	}
	return put
}

// CheckpointTags returns the tags of what a run writes before it has finished.
func (k *Key) CheckpointTags() map[string]string {
	tags := maps.Clone(k.Set.Config.StateTags)
	// Tagging needs a permission of its own, which state_tags shows to be there.
	if len(tags) > 0 {
		tags[storage.CheckpointTag] = "true"
	}
	return tags
}

// Swap stores doc in place of old, provided that the bucket still holds old or
// an earlier write of doc's writer. It returns what the bucket is last known to
// hold, which with problem.ErrOvertaken is somebody else's write.
func (k *Key) Swap(ctx context.Context, old Copy, doc *stamp.Document) (Copy, error) {
	b := old.Bucket
	for refusals := 0; ; {
		etag, cause := k.putOver(ctx, old, doc)
		if cause == nil {
			return Copy{Bucket: b, Doc: doc, ETag: etag}, k.checkETag(b, etag)
		}
		if errors.Is(cause, storage.ErrUnsupported) && !k.unconditional.Load() {
			if err := k.giveUpConditions(b, cause); err != nil {
				return old, err
			}
			continue
		}
		conflict := errors.Is(cause, storage.ErrConflict)
		if !conflict && !k.worthReadingBack(cause) {
			return old, cause
		}

		found, err := k.Fetch(ctx, b)
		switch {
		case err != nil && conflict:
			return old, err
		case err != nil:
			return old, cause
		case stamp.Identical(found.Doc, doc):
			return Copy{Bucket: b, Doc: doc, ETag: found.ETag}, nil
		case !stamp.Identical(found.Doc, old.Doc) && !found.Doc.By(doc.Stamp.Writer):
			return found, k.Problems.Overtaken(found.Facts())
		case !conflict:
			return found, cause
		}

		// Nobody else has written. An earlier write of ours landed late, a racing
		// request failed too, or the store cannot judge conditions.
		refusals++
		if refusals >= SwapAttempts {
			cannotJudge := refusals == SwapAttempts && found.ETag == old.ETag && !k.judgesConditions.Load()
			if !cannotJudge {
				return found, cause
			}
			if err := k.giveUpConditions(b, cause); err != nil {
				return found, err
			}
		}
		old = found
		if err := reach.Sleep(ctx, time.Duration(refusals-1)*swapPause); err != nil {
			return old, err
		}
	}
}

// putOver sends one write, with the condition that the bucket holds old.
func (k *Key) putOver(ctx context.Context, old Copy, doc *stamp.Document) (etag string, err error) {
	put := k.Put(doc)
	if !k.unconditional.Load() {
		put.IfMatch, put.IfAbsent = old.ETag, old.Doc == nil
	}
	etag, err = old.Bucket.Objects.Put(ctx, k.Name, put)
	if err == nil && put.IfMatch != "" {
		k.judgesConditions.Store(true)
	}
	return etag, err
}

// checkETag finds out now, and not in mid-apply, that the next write can have no condition.
func (k *Key) checkETag(b *Bucket, etag string) error {
	if etag == storage.UnknownETag && !k.unconditional.Load() {
		return k.giveUpConditions(b, storage.ErrNoETags)
	}
	return nil
}

// worthReadingBack reports whether to look if a write that got no answer has
// landed. With replicas that is not worth a second timeout: the next write will show.
func (k *Key) worthReadingBack(cause error) bool {
	return reach.Unreachable(cause) && k.Set.Group.Alone()
}

// giveUpConditions falls back to the plain writes of stock Terraform, unless a
// lease promises what only conditions can give. Client replication always has one.
func (k *Key) giveUpConditions(b *Bucket, cause error) error {
	if k.Set.Config.LockTTL > 0 {
		return k.Problems.ConditionRefused(b.Name, cause)
	}
	k.unconditional.Store(true)
	k.Set.Warn(k.Problems.PlainWrites(b.Name, cause))
	return nil
}

// Erase deletes the object that was read, and no other.
func (k *Key) Erase(ctx context.Context, old Copy) error {
	cause := old.Bucket.Objects.Delete(ctx, k.Name, old.ETag)
	unanswered := k.worthReadingBack(cause)
	conditionRefused := errors.Is(cause, storage.ErrUnsupported) || errors.Is(cause, storage.ErrDenied)
	if !unanswered && !conditionRefused && !errors.Is(cause, storage.ErrConflict) {
		return cause
	}
	found, err := k.Fetch(ctx, old.Bucket)
	switch {
	case err != nil || found.Doc == nil:
		return err
	case !stamp.Identical(found.Doc, old.Doc):
		return k.Problems.Overtaken(found.Facts())
	case unanswered:
		return cause
	}
	// Many stores lack conditional deletes, and the object was checked just now.
	return old.Bucket.Objects.Delete(ctx, k.Name, "")
}
