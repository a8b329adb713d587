//go:build interop

package kills

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
)

func TestP3StockReadsAfterEveryKill(t *testing.T) {
	binary, err := servers.Program("terraform")
	if err != nil {
		t.Fatal(err)
	}
	sweep(t, func(s stage) func(stage, mishap, proc.Result) {
		stock, err := s.Stack("stock", s.Backend(s.Lock), counted)
		s.check(err)
		stock.Binary = binary
		s.do(stock, "init")
		return func(s stage, _ mishap, _ proc.Result) { stockReads(s, s.inWorkspace(stock)) }
	})
}

func stockReads(s stage, stock *rig.Dir) {
	left, _ := s.stored(s.key())
	if left == nil {
		s.removeLock(s.key()) // Stock locks a missing workspace, to create it.
	}
	pulled := s.do(stock, "state", "pull").Stdout
	if left == nil && strings.TrimSpace(pulled) == "" {
		return
	}
	got, err := rig.ParseState([]byte(pulled))
	s.check(err)
	if left == nil {
		left = &rig.State{Lineage: got.Lineage, Serial: got.Serial}
	}
	if got.Lineage != left.Lineage || got.Serial != left.Serial || !slices.Equal(got.Instances, left.Instances) {
		s.t.Errorf("stock read %+v, and the bucket has %+v", got, left)
	}
}
