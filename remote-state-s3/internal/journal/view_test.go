package journal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// silent stands for a bucket that did not answer.
var silent = new(object)

func viewOf(objects [3]*object) *View {
	config := replica.Config{ClientReplication: true, Memory: new(replica.Memory)}
	v := new(View)
	for i, o := range objects {
		config.Sites = append(config.Sites, replica.Site{Bucket: memstore.NewBucket("ABC"[i : i+1])})
		reply := reach.Reply[held]{Value: held{object: o}}
		if o == silent {
			reply = reach.Reply[held]{Err: reach.ErrPending}
		}
		v.copies = append(v.copies, reply)
	}
	v.key = replica.NewSet(config).Key("app.tfstate")
	return v
}

func (r Recovery) describe() string {
	var words []string
	if r.Next != nil {
		words = append(words, fmt.Sprint("next:", r.Next.Run, r.Next.Serial))
	}
	for _, e := range r.Leftovers {
		words = append(words, fmt.Sprint("left:", e.Run, e.Serial))
	}
	if r.Whole {
		words = append(words, "whole")
	}
	return strings.Join(words, " ")
}

// The version is at serial 5 throughout.
func TestRecover(t *testing.T) {
	of := func(owner string, entries ...Entry) *object {
		return &object{Owner: owner, Buckets: []string{"A", "B", "C"}, Entries: entries}
	}
	x := func(base, serial uint64) Entry { return Entry{Run: "x", Base: base, Serial: serial} }
	running := func(run string) statemgr.Record { return statemgr.Record{Open: true, Journal: run} }
	x6, x7 := of("x", x(4, 6)), of("x", x(5, 7))
	for name, test := range map[string]struct {
		record statemgr.Record
		copies [3]*object
		want   string
	}{
		"opened, with no append":          {running("x"), [3]*object{of("x"), of("x"), nil}, "whole"},
		"the newest entry wins":           {running("x"), [3]*object{x6, x7, silent}, "next:x7 whole"},
		"no quorum has answered":          {running("x"), [3]*object{x6, silent, silent}, "next:x6"},
		"the checkpoint is later":         {running("x"), [3]*object{of("x", x(3, 4)), nil, silent}, "whole"},
		"the base has yet to come":        {running("x"), [3]*object{of("x", x(6, 7)), x6, x6}, "left:x7"},
		"the journal is gone":             {running("x"), [3]*object{}, ""},
		"a successor has only opened":     {running("x"), [3]*object{of("y", x(5, 7)), x6, silent}, "next:x7 whole"},
		"a successor has fenced":          {running("y"), [3]*object{of("y", x(4, 6)), x6, silent}, "whole"},
		"a successor missed an entry":     {running("y"), [3]*object{of("y", x(4, 6)), x7, silent}, "left:x7 whole"},
		"its run has finished":            {statemgr.Record{Journal: "x"}, [3]*object{x7, x7, x7}, ""},
		"another program has written":     {statemgr.Record{}, [3]*object{x7, x6, nil}, "left:x7"},
		"a quorum is without a leftover":  {statemgr.Record{}, [3]*object{x7, nil, nil}, ""},
		"a quorum may have that leftover": {statemgr.Record{}, [3]*object{x7, nil, silent}, "left:x7"},
	} {
		if got := viewOf(test.copies).Recover(5, test.record).describe(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// One opening can hold other entries in each bucket, so its owner and count do not say what it has.
func TestCoversOnlyEntriesThatWereSeen(t *testing.T) {
	opening := func(entries ...Entry) *object { return &object{Owner: "z", Seq: 1, Entries: entries} }
	v := viewOf([3]*object{silent, opening(Entry{Run: "x", Serial: 6}), opening()})
	for e, want := range map[*Entry]bool{
		{Run: "x", Serial: 5}: true,
		{Run: "x", Serial: 6}: true,
		{Run: "x", Serial: 7}: false,
		{Run: "y", Serial: 6}: false,
	} {
		if got := v.covers(opening(*e)); got != want {
			t.Errorf("entry %s%d: got %t, want %t", e.Run, e.Serial, got, want)
		}
	}
}

// An entry is judged by the buckets of the object that holds it, so an opening under other buckets must not keep an outvoted one.
func TestAnOpeningKeepsAnOutvotedEntryOnlyUnderItsOwnBuckets(t *testing.T) {
	for buckets, want := range map[string]bool{"ABC": true, "ACB": true, "A": false} {
		late := &object{Owner: "x", Seq: 2, Buckets: []string{"A", "B", "C"}, Entries: []Entry{{Run: "x", Base: 4, Serial: 5}}}
		v := viewOf([3]*object{late, nil, nil})
		log := &Log{Run: "y", found: v.Recover(9, statemgr.Record{}), buckets: strings.Split(buckets, "")}
		opening, err := log.opening()
		if err == nil {
			opening, err = opening.over(late)
		}
		if got := hasRun(opening.object, "x"); err != nil || got != want {
			t.Errorf("under buckets %s: kept is %t, with error %v", buckets, got, err)
		}
	}
}
