package lock

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// probe tests that the stage's stores honour conditional writes. Some stores that
// are compatible with S3 accept a condition and ignore it, and a lock file there
// keeps nobody out. It returns an ErrNoConditions or nil: other failures prove nothing.
func (st *stageClient) probe(ctx context.Context) error {
	outcomes := st.round(func(s *slotClient) (*Record, error) { return nil, s.probe(ctx) })
	var err error
	for _, outcome := range outcomes {
		if errors.Is(outcome.Err, ErrNoConditions) {
			err = outcome.Err
		}
	}
	return err
}

// probe sends two writes that the store must refuse while this run holds the lock
// file. They carry the run's own lock, so they do no harm if they are accepted.
func (s *slotClient) probe(ctx context.Context) error {
	if s.mine == nil || s.mine.inTable() {
		return nil
	}
	writeIfAbsent := func() (*Record, error) {
		if _, err := s.slot.write(ctx, s.info, s.mine.Lease, nil); err != nil {
			return nil, err
		}
		// A force-unlock may have emptied the slot. Now it certainly holds a lock.
		return s.slot.write(ctx, s.info, s.mine.Lease, nil)
	}
	writeIfMatch := func() (*Record, error) {
		return s.slot.write(ctx, s.info, s.mine.Lease, &Record{etag: storage.NoSuchETag})
	}
	writes := []func() (*Record, error){writeIfAbsent, writeIfMatch}
	for _, reply := range reach.All(len(writes), func(i int) (*Record, error) { return writes[i]() }) {
		if reply.Err == nil || errors.Is(reply.Err, storage.ErrUnsupported) {
			return problem.LockConditionsIgnored(s.slot)
		}
	}
	return nil
}
