package remotestate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// What a state object carries besides its body. docs/format.md describes it.
const (
	serialMetadata = "s3ha-serial"
	runMetadata    = "s3ha-run"
	checkpointTag  = storage.CheckpointTag
	asideInfix     = ".aside."
)

const (
	swapAttempts = 5
	swapPause    = 50 * time.Millisecond
)

// object is what one bucket held under a state's key at one time.
type object struct {
	// doc is nil if there was nothing.
	doc             *stamp.Document
	etag, versionID string
	age             time.Duration
	// marker: a delete marker shows that there used to be something.
	marker bool
	// copied: S3 replication brought it.
	copied bool
}

// live returns the document unless it is a tombstone.
func live(doc *stamp.Document) *stamp.Document {
	if doc.Deleted() {
		return nil
	}
	return doc
}

// identical reports whether two documents are the same write, or both nil.
func identical(a, b *stamp.Document) bool {
	if a == nil || b == nil {
		return a == b
	}
	if a.Stamp == nil || b.Stamp == nil {
		return a.Stamp == b.Stamp && a.MD5() == b.MD5()
	}
	return a.Sum == b.Sum && a.Stamp.Writer == b.Stamp.Writer && a.Stamp.Seq == b.Stamp.Seq
}

// shareContent lets go of all but one copy of what several buckets hold alike.
func shareContent(replies []reach.Reply[object]) {
	for i := range replies {
		for _, earlier := range replies[:i] {
			replies[i].Value.doc = replies[i].Value.doc.Sharing(earlier.Value.doc)
		}
	}
}

// where names the state in one bucket, for messages.
func (s *State) where(at *site, obj object) string {
	where := fmt.Sprintf("state %q in bucket %q", s.key, at.name)
	if obj.versionID != "" {
		where += fmt.Sprintf(" (version %q)", obj.versionID)
	}
	return where
}

func (s *State) fetch(ctx context.Context, at *site) (object, error) {
	return s.fetchVersion(ctx, at, "")
}

func (s *State) fetchVersion(ctx context.Context, at *site, id string) (object, error) {
	got, err := at.bucket.Get(ctx, s.key, storage.GetOptions{Limit: MaxState, VersionID: id})
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return object{marker: errors.Is(err, storage.ErrDeleted)}, nil
	case errors.Is(err, storage.ErrTooLarge):
		return object{}, fmt.Errorf("%w\nA state may be at most 2 GiB. It was neither read nor changed", err)
	case err != nil:
		return object{}, err
	}
	return object{doc: stamp.Parse(got.Body), etag: got.ETag, versionID: got.VersionID, age: got.Age, copied: got.Copied()}, nil
}

// request returns an unconditional write of a stamped document.
func (s *State) request(doc *stamp.Document) storage.Put {
	put := storage.Put{
		Body:     doc.Body(),
		Tags:     s.opts.StateTags,
		Metadata: map[string]string{serialMetadata: strconv.FormatUint(doc.Serial, 10), runMetadata: "finished"},
	}
	if doc.Stamp.Open {
		put.Metadata[runMetadata] = "open"
		// Tagging needs a permission of its own, which state_tags shows to be there.
		if len(put.Tags) > 0 {
			put.Tags = maps.Clone(put.Tags)
			put.Tags[checkpointTag] = "true"
		}
	}
	return put
}

// swap stores doc in place of over, and returns what the bucket then holds.
// With ErrOvertaken that is somebody else's write.
func (s *State) swap(ctx context.Context, at *site, over object, doc *stamp.Document) (object, error) {
	for refusals := 0; ; {
		put := s.request(doc)
		if !s.unconditional.Load() {
			put.IfMatch, put.IfAbsent = over.etag, over.doc == nil
		}
		etag, cause := at.bucket.Put(ctx, s.key, put)
		if cause == nil {
			if put.IfMatch != "" {
				s.judgesConditions.Store(true)
			}
			var err error
			if etag == storage.UnknownETag && !s.unconditional.Load() {
				// The next write could have no condition, and may come in mid-apply.
				err = s.giveUpConditions(at, storage.ErrNoETags)
			}
			return object{doc: doc, etag: etag}, err
		}
		conflict := errors.Is(cause, storage.ErrConflict)
		if errors.Is(cause, storage.ErrUnsupported) && !s.unconditional.Load() {
			if err := s.giveUpConditions(at, cause); err != nil {
				return over, err
			}
			continue
		}
		// A write that got no answer may have landed. With replicas, finding out
		// is not worth a second timeout: the next write will.
		if !conflict && (!unreachable(cause) || len(s.sites) > 1) {
			return over, cause
		}

		found, err := s.fetch(ctx, at)
		switch {
		case err != nil && conflict:
			return over, err
		case err != nil:
			return over, cause
		case identical(found.doc, doc):
			return object{doc: doc, etag: found.etag}, nil
		case !identical(found.doc, over.doc) && !found.doc.By(doc.Stamp.Writer):
			return found, s.overtaken(at, found)
		case !conflict:
			return found, cause
		}
		// Nobody else has written: an earlier write of ours landed late, a racing
		// request failed too, or the store cannot judge conditions.
		if refusals++; refusals > swapAttempts || (refusals == swapAttempts && (found.etag != over.etag || s.judgesConditions.Load())) {
			return found, cause
		}
		if refusals == swapAttempts {
			if err := s.giveUpConditions(at, cause); err != nil {
				return found, err
			}
		}
		over = found
		if err := reach.Sleep(ctx, time.Duration(refusals-1)*swapPause); err != nil {
			return over, err
		}
	}
}

func (s *State) overtaken(at *site, found object) error {
	if found.doc == nil {
		return fmt.Errorf("%w: %s was deleted after this run read it", ErrOvertaken, s.where(at, object{}))
	}
	return fmt.Errorf("%w: %s is now serial %d, which this run did not write. It was left as it is", ErrOvertaken, s.where(at, found), found.doc.Serial)
}

// giveUpConditions falls back to the plain writes of stock Terraform, unless a
// setting promises what only conditions can give.
func (s *State) giveUpConditions(at *site, cause error) error {
	if s.opts.LockTTL > 0 {
		return fmt.Errorf("%w: bucket %q refused a condition that held: %v\n%s", lock.ErrNoConditions, at.name, cause, s.needsConditions())
	}
	s.unconditional.Store(true)
	s.warn(at.name, "The store does not support conditional writes", fmt.Sprintf(
		"%v\n\nState %q is saved to bucket %q with plain writes, as stock Terraform saves it. So a run that has lost its lock can overwrite its successor's state.",
		cause, s.key, at.name))
	return nil
}

func (s *State) needsConditions() string {
	if s.mode() == ClientCopies {
		return "Client replication is unsafe on such a store. Remove replica_buckets, or use buckets that honour If-Match and If-None-Match"
	}
	return "A lease is unsafe on such a store. Remove lock_ttl (and TF_S3_LOCK_TTL), and lock with dynamodb_table"
}

// erase deletes the object that was read, and no other.
func (s *State) erase(ctx context.Context, at *site, obj object) error {
	cause := at.bucket.Delete(ctx, s.key, obj.etag)
	unanswered := unreachable(cause) && len(s.sites) == 1
	conditionRefused := errors.Is(cause, storage.ErrUnsupported) || errors.Is(cause, storage.ErrDenied)
	if !unanswered && !conditionRefused && !errors.Is(cause, storage.ErrConflict) {
		return cause
	}
	found, err := s.fetch(ctx, at)
	switch {
	case err != nil || found.doc == nil:
		return err
	case !identical(found.doc, obj.doc):
		return s.overtaken(at, found)
	case unanswered:
		return cause
	}
	// Conditional deletes are the youngest of S3's conditions, and many stores lack them.
	return at.bucket.Delete(ctx, s.key, "")
}

// asideKey depends only on the content, so that setting aside can be repeated.
func (s *State) asideKey(doc *stamp.Document) string { return s.key + asideInfix + doc.Sum[:12] }

// setAside keeps a copy of loser, which winner is about to replace, and says so.
func (s *State) setAside(ctx context.Context, at *site, loser, winner *stamp.Document) error {
	key := s.asideKey(loser)
	if _, err := at.bucket.Put(ctx, key, storage.Put{Body: [][]byte{loser.Content}, Tags: s.opts.StateTags}); err != nil {
		return fmt.Errorf("%s holds a version that must be copied aside before it is replaced: %w", s.where(at, object{}), err)
	}
	s.warn(at.name+"/"+key, "A version of the state was set aside", fmt.Sprintf(
		"Bucket %q held %s, which the current state does not descend from. It is kept there as %q.\n\n%s",
		at.name, describe(loser), key, s.onlyIn(loser, winner)))
	return nil
}

// keepJunk sets aside an object that is no usable state, if it has any content.
func (s *State) keepJunk(ctx context.Context, at *site, held, next *stamp.Document) error {
	if live(held) == nil || len(held.Content) == 0 {
		return nil
	}
	junk := *held
	junk.Flaw = cmp.Or(held.Flaw, stamp.ErrUndecodable)
	return s.setAside(ctx, at, &junk, next)
}

// maxNamed bounds a list of resources in a message.
const maxNamed = 50

// onlyIn names the resources that would be lost with loser.
func (s *State) onlyIn(loser, winner *stamp.Document) string {
	if loser.Flaw != nil {
		return "Which resources it had cannot be told."
	}
	names := s.opts.OnlyIn(loser.Content, winner.Content)
	if len(names) == 0 {
		return "It has no resource that the current state lacks."
	}
	var list strings.Builder
	for _, name := range names[:min(len(names), maxNamed)] {
		list.WriteString("\n  " + text.Plain(name))
	}
	if len(names) > maxNamed {
		fmt.Fprintf(&list, "\n  and %d more", len(names)-maxNamed)
	}
	return "Only that version has these resources. They may exist, so import or delete them:" + list.String()
}

// describe says in a few words what a bucket holds.
func describe(doc *stamp.Document) string {
	switch {
	case doc == nil:
		return "no state"
	case doc.Deleted():
		return "a deleted state"
	case doc.Flaw != nil:
		return fmt.Sprintf("an unreadable object (%v)", doc.Flaw)
	}
	return fmt.Sprintf("serial %d of lineage %q", doc.Serial, text.Plain(doc.Lineage))
}
