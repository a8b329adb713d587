package remotestate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// headBytes holds the stamp and the head of a state, unless very much was in flight.
const headBytes = 8 << 10

// History is the versions of a state that one bucket keeps.
type History struct {
	Bucket, Key string
	// Versioned is false if the bucket keeps only the current object.
	Versioned bool
	// Versions is newest first.
	Versions []PastVersion
}

// Kind is what a version is.
type Kind string

// The kinds. A version that another program wrote counts as Finished.
const (
	Finished   Kind = "finished"
	Checkpoint Kind = "checkpoint"
	Deletion   Kind = "deleted"
	Encrypted  Kind = "encrypted"
	Junk       Kind = "unreadable"
)

// PastVersion is one line of a History. Its text is safe to print.
type PastVersion struct {
	ID       string
	Modified time.Time
	Size     int64
	Latest   bool
	Kind     Kind
	// Serial is set for a finished state and a checkpoint. So is Lineage, unless
	// the stamp is so long that it was not reached.
	Serial  uint64
	Lineage string
}

// History lists the versions in the primary, or in a replica if that is out.
// It does not need the current object to be readable.
func (s *State) History(ctx context.Context) (*History, error) {
	var errs []error
	for _, at := range s.sites {
		if at.bucketHealth.Down() && at.index < len(s.sites)-1 {
			errs = append(errs, at.explain(reach.ErrPending))
			continue
		}
		history, err := s.historyIn(ctx, at)
		if !unreachable(err) {
			return history, err
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

func (s *State) historyIn(ctx context.Context, at *site) (*History, error) {
	versions, err := at.bucket.Versions(ctx, s.key)
	if err != nil {
		return nil, err
	}
	h := &History{Bucket: at.name, Key: s.key, Versioned: len(versions) == 0, Versions: make([]PastVersion, len(versions))}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelReads)
	for i, v := range versions {
		h.Versioned = h.Versioned || (v.ID != "" && v.ID != "null")
		past := &h.Versions[i]
		*past = PastVersion{ID: text.Plain(v.ID), Modified: v.Modified, Size: v.Size, Latest: v.Latest, Kind: Junk}
		if v.DeleteMarker {
			past.Kind = Deletion
		} else if v.Size > 0 {
			readers.Go(func() error {
				obj, err := at.bucket.Get(ctx, s.key, storage.GetOptions{VersionID: v.ID, FirstBytes: headBytes})
				switch {
				case err == nil:
					past.classify(obj)
				case unreachable(err) || reach.Cancelled(err) || errors.Is(err, storage.ErrDenied):
					return err
				}
				// A version that has just expired, is archived or is under another key stays unreadable.
				return nil
			})
		}
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	return h, nil
}

func (p *PastVersion) classify(obj *storage.Object) {
	open := obj.Metadata[runMetadata] == "open"
	s, _ := stamp.ReadStamp(obj.Body)
	if s != nil {
		open = s.Open
	}
	head, err := stamp.ReadHead(obj.Body)
	if errors.Is(err, stamp.ErrEncrypted) {
		p.Kind = Encrypted
		return
	}
	if err != nil || head.Lineage == "" {
		if serial, unknown := strconv.ParseUint(obj.Metadata[serialMetadata], 10, 64); unknown == nil {
			head, err = stamp.Head{Serial: serial}, nil
		}
	}
	switch {
	case err != nil:
		return
	case s != nil && s.Replication != nil && s.Replication.Deleted:
		p.Kind = Deletion
		return
	case open:
		p.Kind = Checkpoint
	default:
		p.Kind = Finished
	}
	p.Serial, p.Lineage = head.Serial, text.Plain(head.Lineage)
}

// Past returns an earlier version, from whichever bucket has it.
func (s *State) Past(ctx context.Context, versionID string) (*Version, error) {
	if versionID == "" {
		return nil, errors.New("the version is empty. List the versions with: terraform state history")
	}
	found := func(r reach.Reply[object]) bool { return r.Value.doc != nil }
	replies := reach.Ask(len(s.sites), func(i int) (object, error) { return s.fetchVersion(ctx, s.sites[i], versionID) },
		func(replies []reach.Reply[object]) bool {
			// Two buckets can use one ID for different objects, so the earlier one counts, as in History.
			for i, reply := range replies {
				if found(reply) {
					return reach.Heard(replies[:i], s.down)
				}
			}
			return false
		})
	for i, reply := range replies {
		if found(reply) && !reply.Value.doc.Deleted() {
			return s.version(s.sites[i], reply.Value)
		}
	}
	return nil, errors.Join(failures(s.cluster, replies), fmt.Errorf(
		"no state was found as version %q of %q in the buckets %q. Nothing was changed. List the versions with: terraform state history", versionID, s.key, s.bucketNames()))
}
