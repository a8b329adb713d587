package stamp

import (
	"bytes"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/statemgr"
)

const state = "{\n  \"version\": 4,\n  \"serial\": 7,\n  \"lineage\": \"l\",\n  \"resources\": []\n}\n"

var sample = Stamp{Writer: "w", Seq: 2, Record: statemgr.Record{Open: true, InFlight: []statemgr.Operation{{Address: `a.b["},\n"]`, Action: statemgr.Create}}}}

func stored(d *Document) string { return string(bytes.Join(d.Body(), nil)) }

func TestParse(t *testing.T) {
	stamped := stored(New([]byte(state)).Stamped(sample))
	edit := func(old, new string) string { return strings.Replace(stamped, old, new, 1) }
	for name, test := range map[string]struct {
		body   string
		format int // of the stamp, if it counts
		flaw   error
	}{
		"stamped":            {stamped, 1, nil},
		"stock":              {state, 0, nil},
		"edited by hand":     {edit("[]", "[ ]"), 0, nil},
		"with CRLF":          {strings.ReplaceAll(stamped, "\n", "\r\n"), 0, nil},
		"a broken stamp":     {edit(`"seq":2`, `"seq":"two"`), 0, nil},
		"an unknown field":   {edit(`"seq":2`, `"seq":2,"later":1`), 1, nil},
		"a newer format":     {edit(`"format":1,"writer":"w","seq":2,"sum"`, `"format":2,"writer":["w"],"hash"`), 2, nil},
		"Terraform 0.11":     {`{"version":3,"modules":[{"serial":1}],"serial":7}`, 0, nil},
		"empty":              {"", 0, ErrEmpty},
		"cut in the content": {stamped[:len(stamped)-3], 0, ErrDamaged},
		"cut in the stamp":   {stamped[:30], 0, ErrNotState},
		"two states":         {state + state, 0, ErrDamaged},
		"other JSON":         {`{"serial":7}`, 0, ErrNotState},
		"a byte order mark":  {"\ufeff" + state, 0, ErrMarked},
		"UTF-16":             {"\xff\xfe{\x00}\x00", 0, ErrMarked},
		"a list":             {`[]`, 0, ErrNotState},
		"encrypted":          {`{"serial":7,"lineage":"l","meta":{},"encrypted_data":"AA=="}`, 0, ErrEncrypted},
	} {
		d, format := Parse([]byte(test.body)), 0
		if d.Stamp != nil {
			format = d.Stamp.Format
		}
		if format != test.format || !errors.Is(d.Flaw, test.flaw) || (d.Flaw == nil && d.Serial != 7) {
			t.Errorf("%s: got format %d, flaw %v and serial %d", name, format, d.Flaw, d.Serial)
		}
		if format > 0 && string(d.Content) != state {
			t.Errorf("%s: the content is %q", name, d.Content)
		}
	}
}

func TestStampedCapsTheRecord(t *testing.T) {
	s := Stamp{Record: statemgr.Record{InFlight: make([]statemgr.Operation, statemgr.MaxOperations+3)}}
	if got := Parse([]byte(stored(New([]byte(state)).Stamped(s)))).Stamp; got.Omitted != 3 {
		t.Errorf("%d operations were stored and %d omitted", len(got.InFlight), got.Omitted)
	}
}

// FuzzParse holds that any object keeps its bytes and its MD5, and that any
// usable one stays the same state, to us and to a JSON parser, under a new stamp.
func FuzzParse(f *testing.F) {
	stamped := stored(New([]byte(state)).Stamped(sample))
	for _, seed := range []string{
		"", state, " \n" + state, stamped, stamped[:40], stamped[:len(stamped)-3], opening + `{"format":1},`,
		opening + `{"format":2,"seq":{}},"version":4}`, opening + `{"format":2},"version":4,"serial":1,"lineage":"l",`,
		opening + `null,"version":4}`, `{"version":4,"encrypted_data":""}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		d := Parse(bytes.Clone(body))
		if stored(d) != string(body) || d.MD5() != fmt.Sprintf("%x", md5.Sum(body)) {
			t.Fatalf("the body became %q, with MD5 %s", stored(d), d.MD5())
		}
		if d.Flaw != nil {
			return
		}
		next := d.Stamped(sample)
		again := Parse([]byte(stored(next)))
		if !json.Valid([]byte(stored(next))) || again.Flaw != nil || again.Head != d.Head || again.MD5() != next.MD5() ||
			!reflect.DeepEqual(again.Stamp, next.Stamp) || !bytes.Equal(again.Content, bytes.TrimLeft(d.Content, " \t\r\n")) {
			t.Fatalf("stamped anew it is %q, which reads as %+v", stored(next), again)
		}
	})
}
