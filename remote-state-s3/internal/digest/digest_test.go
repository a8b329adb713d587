package digest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// The protocol is tested through package remotestate.

var stock = stamp.New([]byte(`{"version":4,"serial":1,"lineage":"l"}`))

func by(writer string, seq uint64) *stamp.Document {
	return stock.Stamped(stamp.Stamp{Writer: writer, Seq: seq})
}

func TestAccepts(t *testing.T) {
	docs := []*stamp.Document{nil, stock, by("w", 1), by("w", 2), by("x", 2)}
	for _, test := range []struct{ digest, note, want string }{
		{"", "", "yyyyy"},
		{"not hex", "not JSON", "yyyyy"},
		{stock.MD5(), "", "-y---"},
		{strings.ToUpper(stock.MD5()), `{"accept":[{"absent":true}]}`, "-y---"},
		{"", `{"accept":[{"absent":true},{"writer":"w"}]}`, "y-yy-"},
		{"", `{"accept":[{"md5":"` + stock.MD5() + `"},{"writer":"w","seq":2}]}`, "-y-y-"},
		{"", `{"format":2,"generation":"later","accept":[{"writer":"x"}]}`, "----y"},
	} {
		item := Parse(storage.Item{digestAttribute: test.digest, ourAttribute: test.note})
		for i, doc := range docs {
			if item.Accepts(doc) != (test.want[i] == 'y') {
				t.Errorf("%+v: document %d has Accepts = %t", test, i, item.Accepts(doc))
			}
		}
	}
}

func TestRunsThatDieBeforeTheirFenceDoNotGrowTheItem(t *testing.T) {
	place := Place{Table: memstore.NewTable("locks"), ID: "id"}
	for i := range 3 * maxAccept {
		view, err := place.Read(t.Context())
		if writer := fmt.Sprint("w", i); err != nil || view.Open(t.Context(), stock, writer, false) != nil ||
			len(view.Main.Accept) > maxAccept || !view.Accepts(stock) || !view.Accepts(by(writer, 1)) {
			t.Fatalf("run %d left %+v (%v)", i, view, err)
		}
	}
}

// FuzzItem holds that a repair mends any item, except that of a newer release,
// which it leaves as it is.
func FuzzItem(f *testing.F) {
	for _, note := range []string{
		"", "null", "[", `{"format":2}`, `{"format":1,"generation":18446744073709551615}`, `{"accept":[{}]}`,
		`{"accept":[{"writer":"w"},{"absent":true}]}`, `{"accept":[{"writer":"x","seq":9}],"seen":{"bucket":"open-0"}}`,
	} {
		f.Add("", note, false)
		f.Add(stock.MD5(), note, true)
	}
	f.Fuzz(func(t *testing.T, sum, note string, legacy bool) {
		ctx, doc := t.Context(), by("writer-of-the-repair", 1)
		place := Place{Table: memstore.NewTable("locks"), ID: "main", LegacyID: "legacy", Bucket: "bucket"}
		raw, id := storage.Item{digestAttribute: sum, ourAttribute: note}, place.ID
		if legacy {
			id = place.LegacyID
		}
		read := func(err error) *View {
			view, readErr := place.Read(ctx)
			if err != nil || readErr != nil {
				t.Fatal(err, readErr)
			}
			return view
		}
		view := read(place.Table.Put(ctx, id, raw, nil))
		err := view.Open(ctx, stock, doc.Stamp.Writer, true)
		if Parse(raw).Newer() {
			if now, _ := place.Table.Get(ctx, id); err == nil || now[ourAttribute] != note {
				t.Fatalf("a newer item became %v (%v)", now, err)
			}
			return
		}
		if open := read(err); !open.Accepts(stock) || !open.Accepts(doc) {
			t.Fatalf("opened, it is %+v", open)
		}
		closed := read(view.Record(ctx, doc, true, func() (bool, error) { return true, nil }))
		if !closed.Settled(doc) || closed.Accepts(stock) || closed.Accepts(nil) {
			t.Fatalf("closed, it is %+v", closed)
		}
	})
}

func TestRepairThatLosesToAWriterKeepsNoneOfItsOldWritesAccepted(t *testing.T) {
	ctx, place := t.Context(), Place{Table: memstore.NewTable("locks"), ID: "id"}
	current := func() (bool, error) { return true, nil }
	writer, _ := place.Read(ctx)
	err := errors.Join(writer.Open(ctx, stock, "w", false), writer.Record(ctx, by("w", 5), false, current))
	repair, _ := place.Read(ctx)
	err = errors.Join(err, repair.Open(ctx, by("w", 3), "repair", true), writer.Record(ctx, by("w", 7), true, current))
	if err != nil || !writer.Accepts(by("w", 7)) || writer.Accepts(by("w", 5)) || writer.Accepts(by("w", 3)) {
		t.Fatalf("the item is %+v (%v)", writer.Main, err)
	}
}
