package statemgr

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestInheritKeepsCreatesUntilTheyAreImported(t *testing.T) {
	r := Record{
		Open:        true,
		Interrupted: []Operation{{"a.old", Create}, {"a.imported", Create}, {"a.retried", Create}},
		InFlight:    []Operation{{"a.retried", Create}, {"a.changed", Update}, {"a.gone", Delete}, {"a.new", Create}},
		Omitted:     2,
	}
	got := r.Inherit(func(address string) bool { return address == "a.imported" })
	want := Record{Interrupted: []Operation{{"a.old", Create}, {"a.retried", Create}, {"a.new", Create}}, Omitted: 2}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestClean(t *testing.T) {
	one := []Operation{{"a.b", Create}}
	for i, r := range []Record{{}, {Open: true}, {InFlight: one}, {Interrupted: one}, {Omitted: 1}, {InFlight: one, Omitted: -1}} {
		if r.Clean() != (i == 0) {
			t.Errorf("%+v has Clean = %t", r, r.Clean())
		}
	}
}

func TestCappedKeepsWhatIsInFlightFirst(t *testing.T) {
	creates := func(count, size int) (ops []Operation) {
		for i := range count {
			ops = append(ops, Operation{strings.Repeat("a", size-4) + fmt.Sprintf("%04d", i), Create})
		}
		return ops
	}
	for _, test := range []struct {
		inFlight, interrupted, size int
		want                        [3]int // in flight, interrupted, omitted
	}{
		{400, 600, 10, [3]int{400, 600, 7}},
		{400, 601, 10, [3]int{400, 600, 8}},
		{1001, 5, 10, [3]int{1000, 0, 13}},
		{3, 3, MaxAddressBytes / 4, [3]int{3, 1, 9}},
		{1, 0, MaxAddressBytes + 1, [3]int{0, 0, 8}},
	} {
		r := Record{InFlight: creates(test.inFlight, test.size), Interrupted: creates(test.interrupted, test.size), Omitted: 7}.Capped()
		if got := [3]int{len(r.InFlight), len(r.Interrupted), r.Omitted}; got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
