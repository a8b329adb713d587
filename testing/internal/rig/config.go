package rig

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/ledger"
)

// LedgerProvider declares the ledger provider. A configuration with a ledger_object needs it.
const LedgerProvider = `terraform {
  required_providers {
    ledger = { source = "` + ledger.ProviderSource + `" }
  }
}
`

// Slow is the name of the last object of QuickThenSlow.
const Slow = "slow"

// QuickThenSlow returns a configuration of n objects, and after them one named Slow.
func QuickThenSlow(n int) string {
	return LedgerProvider + fmt.Sprintf(`
resource "ledger_object" "quick" {
  count = %d
  name  = "quick-${count.index}"
}

resource "ledger_object" "slow" {
  name       = %q
  depends_on = [ledger_object.quick]
}
`, n, Slow)
}

// ApplyUntilBlocked starts an apply and returns when it is about to create the
// object of that name. It stays there, holding its lock, until it is killed or
// the caller releases the trap in the ledger.
func (d *Dir) ApplyUntilBlocked(ctx context.Context, name string, args ...string) (*proc.Process, error) {
	if err := d.rig.Ledger.Set(ledger.Trap{Op: ledger.Create, Name: name, Effect: ledger.Block}); err != nil {
		return nil, err
	}
	apply, err := d.Start(append([]string{"apply", "-auto-approve"}, args...)...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := apply.Context(ctx)
	defer cancel()
	if err := d.rig.Ledger.WaitHeld(ctx, ledger.Create, name); err != nil {
		result := apply.Kill()
		return nil, fmt.Errorf("%w\n%s%s", err, result.Stdout, result.Stderr)
	}
	return apply, nil
}
