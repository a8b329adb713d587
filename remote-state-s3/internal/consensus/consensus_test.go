package consensus

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// letters turns "ABC" into a list of buckets.
func letters(list string) []string { return strings.Split(list, "") }

// stock is a state without a stamp. Its content is named by its lineage.
func stock(content string) *stamp.Document {
	return stamp.New(fmt.Appendf(nil, `{"version":4,"serial":1,"lineage":%q}`, content))
}

type edit func(*stamp.Replication)

// written is a write of the given term, to the buckets ABC unless edited.
func written(content string, term, seq uint64, edits ...edit) *stamp.Document {
	r := &stamp.Replication{
		Buckets: letters("ABC"), Origin: "first", Promised: term,
		Accepted: stamp.Version{Term: term, Writer: fmt.Sprint("writer-", term), Seq: seq},
	}
	for _, edit := range edits {
		edit(r)
	}
	return stock(content).Stamped(stamp.Stamp{Replication: r})
}

func after(parent *stamp.Document) edit {
	return func(r *stamp.Replication) { r.History = History(false, parent) }
}

func promising(term uint64) edit { return func(r *stamp.Replication) { r.Promised = term } }

func listing(list, previous string) edit {
	return func(r *stamp.Replication) { r.Buckets, r.Previous = letters(list), letters(previous) }
}

func deleted(r *stamp.Replication)     { r.Deleted = true }
func nextEpoch(r *stamp.Replication)   { r.Accepted.Epoch++ }
func otherOrigin(r *stamp.Replication) { r.Origin, r.Accepted.Writer = "second", "stranger" }

func TestRuleMet(t *testing.T) {
	for _, test := range []struct {
		buckets, previous, standby string
		quorums, others            string
	}{
		{"ABC", "", "", "AB AC BC ABC", "A B C AD"},
		{"AB", "", "", "A AB", "B BC"},
		{"AB", "", "B", "B AB", "A"},
		{"ABC", "AB", "", "AB AC", "A BC"},
		{"ABD", "ABC", "", "AB ACD BCD", "AC AD BD CD"},
		{"", "", "", "", "A ABC"},
	} {
		rule := Rule{Buckets: letters(test.buckets), Previous: letters(test.previous), Standby: test.standby}
		for want, sets := range map[bool]string{true: test.quorums, false: test.others} {
			for _, set := range strings.Fields(sets) {
				if got := rule.Met(func(bucket string) bool { return strings.Contains(set, bucket) }); got != want {
					t.Errorf("%+v met by %s: %t", rule, set, got)
				}
			}
		}
	}
}

func TestCompareLists(t *testing.T) {
	for _, test := range []struct {
		stored, configured string
		want               Change
	}{
		{"ABC", "ABC", Same}, {"ABC", "ACB", Same},
		{"AB", "ABC", Grown}, {"AB", "ACB", Grown},
		{"ABC", "AB", Different}, {"ABC", "ABD", Different}, {"ABC", "BAC", Different}, {"AB", "CAB", Different}, {"", "AB", Different},
	} {
		if got := CompareLists(letters(test.stored), letters(test.configured)); got != test.want {
			t.Errorf("stored %s, configured %s: got %d, want %d", test.stored, test.configured, got, test.want)
		}
	}
}

func TestRelate(t *testing.T) {
	parent := written("parent", 1, 5, after(stock("seed")))
	winner := written("winner", 2, 3, after(parent))
	for name, test := range map[string]struct {
		held *stamp.Document
		want Standing
	}{
		"nothing":                             {nil, Empty},
		"the same write under a later claim":  {written("winner", 2, 3, promising(9)), Current},
		"an earlier write of the same term":   {written("x", 2, 2), Behind},
		"the parent":                          {parent, Behind},
		"an earlier write of the parent":      {written("x", 1, 4), Behind},
		"the stock state that was seeded":     {stock("seed"), Behind},
		"the same content without its stamp":  {stock("winner"), Behind},
		"a tombstone of another life":         {written("x", 7, 1, deleted, otherOrigin), Behind},
		"a write after the one adopted":       {written("x", 1, 6), Superseded},
		"such a write, in another epoch":      {written("x", 1, 6, nextEpoch), Forked},
		"a stock write":                       {stock("x"), Forked},
		"a stranger with the very same terms": {written("x", 2, 3, otherOrigin), Forked},
	} {
		if got := Relate(test.held, winner); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAcceptorRules(t *testing.T) {
	const term = 5
	base := written("base", 3, 2)
	for name, test := range map[string]struct {
		held                    *stamp.Document
		claim, accept, outdates bool
	}{
		"nothing":                         {nil, true, true, false},
		"a stock state":                   {stock("x"), true, true, false},
		"the base":                        {base, true, true, false},
		"an older version":                {written("x", 2, 9), true, true, false},
		"a later write of the same term":  {written("x", 3, 3), true, true, true},
		"a later term":                    {written("x", 4, 1), true, true, true},
		"a later epoch with a lower term": {written("x", 1, 1, nextEpoch), true, true, true},
		"an equal promise":                {written("base", 3, 2, promising(term)), false, true, false},
		"a higher promise":                {written("base", 3, 2, promising(term+1)), false, false, false},
		"a later tombstone":               {written("x", 9, 1, deleted), false, false, true},
		"a tombstone of another life":     {written("x", 9, 1, deleted, otherOrigin), false, false, false},
	} {
		claim, accept, outdates := MayClaim(test.held, term), MayAccept(test.held, term), Outdates(test.held, base)
		if claim != test.claim || accept != test.accept || outdates != test.outdates {
			t.Errorf("%s: may claim %t, may accept %t, outdates %t", name, claim, accept, outdates)
		}
	}
}

func TestHistoryIsBounded(t *testing.T) {
	chain := []*stamp.Document{written("0", 0, 1)}
	for term := uint64(1); term <= 4*historyEnd; term++ {
		chain = append(chain, written(fmt.Sprint(term), term, 1, after(chain[term-1])))
	}
	last := len(chain) - 1
	if n := len(chain[last].Replication().History); n != 2*historyEnd {
		t.Errorf("the history has %d entries", n)
	}
	for i, want := range map[int]Standing{0: Behind, historyEnd - 1: Behind, historyEnd: Superseded, last - historyEnd: Behind} {
		if got := Relate(chain[i], chain[last]); got != want {
			t.Errorf("version %d is %s, want %s", i, got, want)
		}
	}
	if got := History(true, chain[last]); len(got) != 1 || got[0].Sum != chain[last].Sum {
		t.Errorf("where all buckets agree, the history is %v", got)
	}
}

func TestMergeCoversEverySide(t *testing.T) {
	root := written("root", 1, 1)
	sides := []*stamp.Document{written("left", 2, 1, after(root)), written("right", 3, 1, after(root), nextEpoch), stock("stock")}
	merged := written("merged", 4, 1, func(r *stamp.Replication) { r.History = Merge(sides...) })
	for _, doc := range append(sides, root) {
		if !Covers(merged, doc) {
			t.Errorf("%s is not covered", doc.Lineage)
		}
	}
	if Covers(merged, written("later", 2, 2)) {
		t.Error("a write made since is covered")
	}
	if n := len(merged.Replication().History); n != 4 {
		t.Errorf("the history has %d entries for 4 ancestors", n)
	}
}

func TestJudge(t *testing.T) {
	var (
		silent   = stock("stands for no answer")
		seed     = stock("seed")
		old      = written("old", 1, 1, after(seed))
		current  = written("new", 2, 1, after(old))
		claimed  = written("new", 2, 1, after(old), promising(7))
		minority = written("minority", 1, 2)
		grave    = written("grave", 3, 1, after(current), deleted)
		reborn   = written("reborn", 1, 1, otherOrigin)
		pair     = written("pair", 1, 1, listing("AB", ""))
		failover = written("failover", 2, 1, after(pair), listing("AB", ""), nextEpoch)
		moving   = written("moving", 2, 1, after(pair), listing("ABC", "AB"))
		foreign  = written("foreign", 1, 1, listing("ABD", ""))
	)
	type held = []*stamp.Document
	for name, test := range map[string]struct {
		held held
		from int
		// standings has the first letter of each, and proves the words verified and agreed.
		standings, proves string
	}{
		"all agree":                         {held{current, current, current}, 0, "ccc", "verified agreed"},
		"the primary is out":                {held{silent, current, current}, 1, "-cc", "verified agreed"},
		"one answers":                       {held{current, silent, silent}, 0, "c--", ""},
		"one is ahead":                      {held{old, old, current}, 2, "bbc", "verified"},
		"a claim does not promote":          {held{silent, current, written("old", 1, 1, promising(9))}, 1, "-cb", "verified"},
		"the last claim has the record":     {held{current, claimed, current}, 1, "ccc", "verified agreed"},
		"a minority write":                  {held{minority, current, current}, 1, "scc", "verified agreed"},
		"no state":                          {held{nil, nil, silent}, -1, "ee-", "verified agreed"},
		"no state, by the primary alone":    {held{nil, silent, silent}, -1, "e--", "agreed"},
		"no state, by the replicas alone":   {held{silent, nil, nil}, -1, "-ee", "agreed"},
		"a stock state":                     {held{seed, nil, nil}, 0, "cee", "verified agreed"},
		"a stranger beside no state":        {held{nil, nil, seed}, -1, "eef", "verified agreed"},
		"an unseeded replica votes":         {held{silent, old, nil}, 1, "-ce", "verified"},
		"an emptied primary does not":       {held{nil, old, silent}, 1, "ec-", ""},
		"a stock write to the primary":      {held{stock("x"), current, current}, 1, "fcc", "verified agreed"},
		"a deletion that one missed":        {held{current, grave, grave}, 1, "bcc", "verified agreed"},
		"a deletion with a replica out":     {held{nil, grave, silent}, 1, "ec-", "verified agreed"},
		"a deletion under another list":     {held{nil, written("grave", 3, 1, deleted, listing("ABD", "")), nil}, -1, "ebe", "verified agreed"},
		"a new life beside a tombstone":     {held{reborn, reborn, grave}, 0, "ccb", "verified agreed"},
		"a stock state beside tombstones":   {held{stock("x"), grave, grave}, 0, "cbb", "verified agreed"},
		"the primary of two":                {held{pair, silent}, 0, "c-", "verified agreed"},
		"the replica of two":                {held{silent, pair}, 1, "-c", ""},
		"a failover":                        {held{pair, failover}, 1, "bc", "verified"},
		"a failover that missed a write":    {held{written("x", 1, 2, listing("AB", "")), failover}, 1, "fc", "verified"},
		"the primary of two is no minority": {held{written("x", 1, 2, listing("AB", "")), written("y", 2, 1, after(pair), listing("AB", ""))}, 1, "fc", "verified"},
		"an added bucket does not vote yet": {held{silent, pair, nil}, 1, "-ce", ""},
		"a move needs both lists":           {held{silent, moving, moving}, 1, "-cc", ""},
		"another list, with a quorum of it": {held{foreign, nil, silent}, 0, "ce-", "verified"},
		"another list, with too few of it":  {held{foreign, silent, nil}, 0, "c-e", ""},
	} {
		var copies []Copy
		for i, doc := range test.held {
			c := Copy{Bucket: letters("ABC")[i]}
			if doc != silent {
				c.Answered, c.Doc = true, doc
			}
			copies = append(copies, c)
		}
		v := Judge(copies)
		var standings string
		for _, s := range v.Standings {
			standings += string(s + "-")[:1]
		}
		proves := strings.Fields(test.proves)
		if v.From != test.from || standings != test.standings || v.Verified != slices.Contains(proves, "verified") || v.Agreed != slices.Contains(proves, "agreed") {
			t.Errorf("%s: from %d, standings %s, verified %t, agreed %t", name, v.From, standings, v.Verified, v.Agreed)
		}
		if v.Forked() != strings.Contains(standings, "f") || v.Everywhere() != (strings.Trim(standings, "c") == "") {
			t.Errorf("%s: forked %t, everywhere %t", name, v.Forked(), v.Everywhere())
		}
	}
}

func TestJudgeOutbidsEveryPromise(t *testing.T) {
	v := Judge([]Copy{
		{Bucket: "A", Answered: true, Doc: written("old", 1, 1, promising(8))},
		{Bucket: "B", Answered: true, Doc: written("new", 2, 1, nextEpoch)},
	})
	if v.Term != 9 || v.Epoch != 1 || v.From != 1 || v.Change != Different {
		t.Errorf("got %+v", v)
	}
}
