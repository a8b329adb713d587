package remotestate

import (
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/internal/background"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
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
	return starting(ctx, s, func() (*History, error) { return s.history(ctx) })
}

func (s *State) history(ctx context.Context) (*History, error) {
	var errs []error
	buckets := s.key.Set.Buckets
	for _, at := range buckets {
		if at.Health.Down() && at.Index < len(buckets)-1 {
			errs = append(errs, at.Explain(reach.ErrPending))
			continue
		}
		history, err := s.historyIn(ctx, at)
		if !reach.Unreachable(err) {
			return history, err
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

func (s *State) historyIn(ctx context.Context, at *replica.Bucket) (*History, error) {
	versions, err := at.Objects.Versions(ctx, s.key.Name)
	if err != nil {
		return nil, err
	}
	h := &History{Bucket: at.Name, Key: s.key.Name, Versioned: len(versions) == 0, Versions: make([]PastVersion, len(versions))}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelReads)
	for i, v := range versions {
		h.Versioned = h.Versioned || (v.ID != "" && v.ID != "null")
		past := &h.Versions[i]
		*past = PastVersion{ID: text.Plain(v.ID), Modified: v.Modified, Size: v.Size, Latest: v.Latest, Kind: Junk}
		if v.DeleteMarker {
			past.Kind = Deletion
		} else if v.Size > 0 {
			background.In(readers, func() error {
				obj, err := at.Objects.Get(ctx, s.key.Name, storage.GetOptions{VersionID: v.ID, FirstBytes: headBytes})
				switch {
				case err == nil:
					past.classify(obj)
				case reach.Unreachable(err) || reach.Cancelled(err) || errors.Is(err, storage.ErrDenied):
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
	open := obj.Metadata[replica.RunMetadata] == replica.RunOpen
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
		if serial, unknown := strconv.ParseUint(obj.Metadata[replica.SerialMetadata], 10, 64); unknown == nil {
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
		return nil, problem.NoVersionGiven()
	}
	return starting(ctx, s, func() (*Version, error) { return s.past(ctx, versionID) })
}

func (s *State) past(ctx context.Context, versionID string) (*Version, error) {
	set := s.key.Set
	fetch := func(i int) (replica.Copy, error) { return s.key.FetchVersion(ctx, set.Buckets[i], versionID) }
	copies := set.CopiesOf(reach.Ask(len(set.Buckets), fetch, func(replies []reach.Reply[replica.Copy]) bool {
		// Two buckets can use one ID for different objects, so the earlier one counts, as in History.
		for i, reply := range replies {
			if reply.Value.Doc != nil {
				return reach.Heard(replies[:i], set.Down)
			}
		}
		return false
	}))
	found := copies.FirstLive()
	if found < 0 {
		return nil, errors.Join(copies.Failures(), s.key.Problems.NoSuchVersion(versionID))
	}
	if err := s.key.Usable(copies[found]); err != nil {
		return nil, err
	}
	return s.version(copies[found]), nil
}
