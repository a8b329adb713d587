package storagetest

import (
	"context"
	"testing"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Table is an empty table, and the means to act on it from outside.
type Table struct {
	storage.Table
	// Named is the name that the table was given.
	Named string

	// The rest is optional.
	Faults Faults
	// PutNonString stores an item whose one attribute is not a string.
	PutNonString func(id, attribute string)
}

// TestTable checks the contract of storage.Table.
func TestTable(t *testing.T, open Open[Table]) {
	cases := map[string]func(*testing.T, Table){
		"name":               func(t *testing.T, table Table) { equal(t, "name", table.Name(), table.Named) },
		"items":              items,
		"not a string":       nonString,
		"race":               tableRace,
		"sent twice":         tableSentTwice,
		"lost replies":       tableLostReplies,
		"refused conditions": tableRefusesConditions,
		"cancelled": func(t *testing.T, table Table) {
			table.put(t, digest("before"), nil, nil)
			table.calls().refuseCancelledContext(t)
			table.holds(t, digest("before"))
		},
		"no answer": func(t *testing.T, table Table) {
			table.Faults.start(t, Hang)
			table.calls().endWithContext(t)
		},
		"outage":   allFail(Outage, storage.ErrUnreachable),
		"denied":   allFail(Deny, storage.ErrDenied),
		"no table": allFail(NoTable, storage.ErrNoTable),
	}
	for name, c := range conditions {
		cases["condition/"+name] = c.test
	}
	run(t, open, cases)
}

// id is the item of every case that needs only one.
const id = "state/a b+ü"

var absent = storage.Item{storage.KeyAttribute: ""}

func digest(value string) storage.Item { return storage.Item{"Digest": value} }

func (table Table) calls() calls {
	return calls{
		"Get": func(ctx context.Context) error {
			_, err := table.Get(ctx, id)
			return err
		},
		"Put":    func(ctx context.Context) error { return table.Put(ctx, id, nil, nil) },
		"Delete": func(ctx context.Context) error { return table.Delete(ctx, id, nil) },
	}
}

func (table Table) put(t *testing.T, item, expect storage.Item, kind error) {
	t.Helper()
	wantKind(t, table.Put(t.Context(), id, item, expect), kind)
}

func (table Table) remove(t *testing.T, expect storage.Item, kind error) {
	t.Helper()
	wantKind(t, table.Delete(t.Context(), id, expect), kind)
}

// holds checks the item, and returns it. nil stands for no item.
func (table Table) holds(t *testing.T, want storage.Item) storage.Item {
	t.Helper()
	got, err := table.Get(t.Context(), id)
	wantKind(t, err, nil)
	equal(t, "item", got, want)
	return got
}

func allFail(fault Fault, kind error) func(*testing.T, Table) {
	return func(t *testing.T, table Table) {
		table.Faults.start(t, fault)
		table.calls().allGive(t.Context(), t, kind)
	}
}

func items(t *testing.T, table Table) {
	wantKind(t, table.Put(t.Context(), id+"-md5", digest("another item"), nil), nil)
	table.holds(t, nil)
	table.remove(t, nil, nil)

	// The store shares no memory with the writer or a reader.
	item := digest("x")
	table.put(t, item, nil, nil)
	clear(item)
	clear(table.holds(t, digest("x")))
	table.holds(t, digest("x"))

	// A Put replaces the whole item, and an item with no attributes is still an item.
	table.put(t, nil, nil, nil)
	table.holds(t, storage.Item{})

	// The key is id, whatever the item says.
	table.put(t, absent, nil, nil)
	table.put(t, nil, absent, storage.ErrConflict)
}

// condition is a stored item (nil for none), and whether it meets expect.
type condition struct {
	stored, expect storage.Item
	met            bool
}

var conditions = map[string]condition{
	"none":                      {digest("x"), nil, true},
	"no item, none expected":    {nil, absent, true},
	"an item, none expected":    {storage.Item{}, absent, false},
	"an item, one expected":     {storage.Item{}, storage.Item{storage.KeyAttribute: id}, true},
	"no item, one expected":     {nil, storage.Item{storage.KeyAttribute: id}, false},
	"no item, a value expected": {nil, digest("x"), false},
	"no item, a blank expected": {nil, digest(""), true},
	"same value":                {digest("x"), digest("x"), true},
	"other value":               {digest("y"), digest("x"), false},
	"missing is blank":          {storage.Item{"Info": "i"}, digest(""), true},
	"empty is blank":            {digest(""), digest(""), true},
	"a value is not blank":      {digest("x"), digest(""), false},
	"all of several":            {storage.Item{"Name": "n"}, storage.Item{"Digest": "", "Name": "n", "Size": ""}, true},
	"all but the first":         {digest("y"), storage.Item{"Digest": "x", "Size": ""}, false},
	"all but the last":          {storage.Item{"Name": "m"}, storage.Item{"Digest": "", "Name": "n"}, false},
}

func (c condition) test(t *testing.T, table Table) {
	reset := func() {
		table.remove(t, nil, nil)
		if c.stored != nil {
			table.put(t, c.stored, nil, nil)
		}
	}
	item := storage.Item{"Info": `{"ID":"<1>"}`}
	reset()
	if !c.met {
		table.put(t, item, c.expect, storage.ErrConflict)
		table.remove(t, c.expect, storage.ErrRejected)
		table.holds(t, c.stored)
		return
	}
	table.put(t, item, c.expect, nil)
	table.holds(t, item)
	reset()
	table.remove(t, c.expect, nil)
	table.holds(t, nil)
}

func nonString(t *testing.T, table Table) {
	if table.PutNonString == nil {
		t.Skip("this store holds only strings")
	}
	table.PutNonString(id, "Digest")
	table.holds(t, storage.Item{})
	table.put(t, digest("x"), digest(""), nil)
	table.PutNonString(id, "Digest")
	table.remove(t, digest(""), nil)
	table.holds(t, nil)
}

func tableRace(t *testing.T, table Table) {
	winner := race(t, storage.ErrConflict, func(writer string) error { return table.Put(t.Context(), id, digest(writer), absent) })
	table.holds(t, digest(winner))
	race(t, storage.ErrRejected, func(string) error { return table.Delete(t.Context(), id, digest(winner)) })
	table.holds(t, nil)
}

// A conditional write that is sent twice collides with itself, and has landed.
// So such a Delete must not give ErrRejected, which blames somebody else.
func tableSentTwice(t *testing.T, table Table) {
	table.Faults.start(t, SendTwice)
	table.put(t, digest("x"), absent, storage.ErrConflict)
	table.holds(t, digest("x"))

	table.Faults.start(t, SendTwice)
	table.remove(t, digest("x"), storage.ErrConflict)
	table.holds(t, nil)
}

func tableLostReplies(t *testing.T, table Table) {
	table.Faults.start(t, LoseReplies)
	table.put(t, digest("landed"), absent, storage.ErrUnreachable)
	table.holds(t, digest("landed"))
}

func tableRefusesConditions(t *testing.T, table Table) {
	table.Faults.start(t, RefuseConditions)
	table.put(t, digest("x"), absent, storage.ErrUnsupported)
	table.put(t, digest("y"), nil, nil)
	table.remove(t, digest("x"), storage.ErrRejected)
	table.holds(t, digest("y"))
	table.remove(t, digest("y"), nil)
	table.holds(t, nil)
}
