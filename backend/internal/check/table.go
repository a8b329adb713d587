package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/setup"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// leastWriteUnits leaves room for a checkpoint's digest and a lease's renewal, from a few runs at once.
const leastWriteUnits = 5

// tableCheck is the tests of the table, in one region.
type tableCheck struct {
	subject
	check *Check
	index int
	store storage.Table
}

func newTableCheck(c *Check, i int) *tableCheck {
	site := c.scratch.site(i)
	return &tableCheck{subject{name: "table " + site.Table.Name(), region: site.Region}, c, i, site.Table}
}

// id gives a key's LockID, as a run would.
func (t *tableCheck) id(key string) string {
	return cmp.Or(t.check.opts.LockIDPrefix, t.check.opts.Sites[0].Bucket.Name()) + "/" + key
}

func (t *tableCheck) run(ctx context.Context) {
	scratch := t.check.scratch
	key := scratch.key("table", t.index)
	if t.tryItem(ctx, "lock_item", key, "") && t.tryItem(ctx, "digest_item", key, "-md5") {
		const cure = "Use a table with atomic conditional writes, or lock with use_lockfile."
		if t.inTurn(tryInTurn(t.swap(ctx, key)), Failed, cure) {
			t.races(func(n int) swap { return t.swap(ctx, scratch.key("race", t.index*raceKeys+n)) }, Failed, cure)
		}
	} else {
		t.skip("conditions")
	}

	described, err := setup.TableSettings{}, storage.ErrUnsupported
	if settings, ok := t.check.opts.Sites[t.index].Table.(setup.Table); ok {
		described, err = settings.Describe(ctx)
	}
	if !t.unseen("capacity", "dynamodb:DescribeTable", err) {
		t.judgeCapacity(described)
	}
	if t.check.opts.S3Replication && !t.unseen("consistency", "dynamodb:DescribeTable", err) {
		t.judgeConsistency(described)
	}
}

func (t *tableCheck) tryItem(ctx context.Context, check, key, suffix string) bool {
	id := t.id(key) + suffix
	_, err := t.store.Get(ctx, id)
	if err == nil {
		err = t.store.Put(ctx, id, storage.Item{"Info": "s3ha check"}, nil)
	}
	if err == nil {
		err = t.store.Delete(ctx, id, nil)
	}
	if err != nil {
		t.add(check, Failed, because("A run could not use this item.", err), cureOf(err, fmt.Sprintf("Allow dynamodb:GetItem, PutItem and DeleteItem on the item %q, and for this check on %q.",
			t.id(t.check.key)+suffix, t.id(t.check.key)+".check.*")))
		return false
	}
	t.ok(check, "Read, written and deleted.")
	return true
}

func (t *tableCheck) swap(ctx context.Context, key string) swap {
	return func(old string) (string, error) {
		expect, value := storage.Item{"Info": old}, rand.Text()
		if old == "" {
			expect = storage.Item{storage.KeyAttribute: ""}
		}
		return value, t.store.Put(ctx, t.id(key), storage.Item{"Info": value}, expect)
	}
}

func (t *tableCheck) judgeCapacity(s setup.TableSettings) {
	detail := fmt.Sprintf("The write capacity is %d a second.", s.WriteUnits)
	switch {
	case s.OnDemand:
		t.ok("capacity", "Billed on demand.")
	case s.WriteUnits == 0:
		t.add("capacity", NotChecked, "The store reports neither a write capacity nor billing on demand.", "Look in the store's own console.")
	case s.WriteUnits < leastWriteUnits:
		t.add("capacity", Warning, detail+" Each checkpoint and each renewal of a lease writes an item, so a long apply is throttled.",
			fmt.Sprintf("Bill the table on demand, or give it at least %d write units.", leastWriteUnits))
	default:
		t.ok("capacity", detail)
	}
}

func (t *tableCheck) judgeConsistency(s setup.TableSettings) {
	const cure = "Use a global table with multi-Region strong consistency."
	switch {
	case !s.Global:
		t.add("consistency", Failed, "The table is not global, so no other region has its locks and digests.", cure)
	case !s.Strong:
		t.add("consistency", Warning, "The table is eventually consistent, so around a failover two regions can both take a lock.", cure)
	default:
		t.ok("consistency", "Global, and strongly consistent.")
	}
}
