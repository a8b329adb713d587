package simulation

import (
	"context"
	"errors"
	"testing"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func TestStocksLockInASlowPrimaryIsRespected(t *testing.T) {
	locked := func(s *stage, perRequest time.Duration) *run {
		s.apply("one")
		_, err := s.buckets["A"].Put(s.ctx, key+".tflock", storage.Put{Body: [][]byte{[]byte(`{"ID":"stock"}`)}})
		s.must(err)
		r := s.start()
		r.slow("A", perRequest)
		return r.lock()
	}
	story(t, "ABC", func(s *stage) {
		if held, ok := errors.AsType[*remotestate.LockedError](locked(s, 700*time.Millisecond).readError()); !ok || held.Holder.ID != "stock" {
			s.t.Fatalf("the read gave %v", held)
		}
	})
	story(t, "ABC", func(s *stage) {
		r := locked(s, 2500*time.Millisecond).reads("one")
		time.Sleep(failoverTimeout)
		s.fails(r.Lost(), remotestate.ErrLockLost, "is taken")
	})
}

func TestSlowPrimaryThatKeepsItsLockFileIsNamed(t *testing.T) {
	story(t, "ABC", func(s *stage) {
		r := s.start().lock()
		r.slow("A", 2*time.Second)
		s.says(r.exit().warned(), `bucket "A" did not answer in time`, "blocks only stock Terraform")
	})
}

func TestLockIsNotGivenBackBetweenTries(t *testing.T) {
	story(t, "AT", func(s *stage) {
		tableIsOut, deletes := true, 0
		opts := s.options("AT", func(_ context.Context, call memstore.Call, commit func() error) error {
			if call.Op == memstore.Delete {
				deletes++ // if it got no answer, it could land on the next try's lock
			}
			if call.Store == tableName && tableIsOut {
				return unreachable(call)
			}
			return commit()
		})
		opts.LockFile, opts.LockTTL, opts.MaxAttempts = true, 0, 5
		opts.Progress = func(string) { tableIsOut = false }
		s.must(remotestate.New(opts).State(key).Lock(s.ctx, remotestate.LockInfo{ID: "run"}))
		if tableIsOut || deletes > 0 {
			s.t.Fatalf("tried again: %t, with %d deletes", !tableIsOut, deletes)
		}
	})
}
