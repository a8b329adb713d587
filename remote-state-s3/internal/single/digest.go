package single

import (
	"context"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
)

// openDigest makes the digest accept the base and what writer is about to write.
func (s *session) openDigest(ctx context.Context, writer string) (err error) {
	if s.view == nil {
		place := s.key.Digest(s.engine.tableHome)
		read := place.Read
		if s.key.Set.Group.Alone() {
			read = place.ReadToWrite
		}
		if s.view, err = read(ctx); err != nil {
			return err
		}
	}
	for _, view := range s.look.views {
		if view.Err == nil {
			s.view.Floor = max(s.view.Floor, view.Value.Main.Generation)
		}
	}
	// After a failback the home table can be behind another region's.
	behind := s.look.newest != nil && s.look.newest.Main.Generation > s.view.Main.Generation
	return s.view.Open(ctx, s.base, writer, s.overrule || behind)
}

// noteCheckpoint tells the digest of the last write, so that it accepts nothing
// older. The checkpoint is safe without that. So a slow table is waited for one
// grace, and after that gets only the newest checkpoint, in the background.
func (s *session) noteCheckpoint(ctx context.Context) {
	ticket, home, doc := s.digests.Join(ctx), s.held.Bucket, s.base
	table := s.engine.tableHome.TableHealth
	record := func() error {
		err := s.key.RecordDigest(ctx, s.view, home, doc, false)
		if reach.Refused(err) {
			s.warnDigest(home, err)
		}
		return err
	}
	reach.Round[struct{}]{
		Policy:       s.key.Set.Policy,
		Members:      []reach.Member{{Health: table, Down: table.Down}},
		Call:         func(int) (struct{}, error) { return struct{}{}, ticket.Do(record) },
		Enough:       func([]reach.Reply[struct{}]) bool { return true },
		Wait:         func(int, []reach.Reply[struct{}]) reach.Wait { return reach.Grace },
		CarriesState: true,
	}.Run()
}

// closeDigest follows a run's last write. A failure is only a warning.
func (s *session) closeDigest(ctx context.Context) {
	// The turn is waited for even after an interrupt, so that view is this goroutine's again.
	_ = s.digests.Join(context.WithoutCancel(ctx)).Do(func() error {
		err := s.key.RetryDigest(ctx, func() error { return s.key.RecordDigest(ctx, s.view, s.held.Bucket, s.base, true) })
		if err != nil {
			s.warnDigest(s.held.Bucket, err)
		}
		return nil
	})
}

func (s *session) warnDigest(home *replica.Bucket, cause error) {
	if s.view.Unknown() {
		s.key.Set.Warn(s.key.Problems.DigestUnknown(home.Name, s.view.ID, cause))
	} else {
		s.key.Set.Warn(s.key.Problems.DigestLeftOpen(home.Name, s.view.ID, cause))
	}
}
