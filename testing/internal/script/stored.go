package script

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// bucketFlag adds -bucket. Call the result after parsing.
func (s *session) bucketFlag(flags *flag.FlagSet) func() *region.Bucket {
	name := flags.String("bucket", s.rig.Sites[0].Bucket, "")
	return func() *region.Bucket { return s.bucket(*name) }
}

// tableFlags adds -table and -region. Call the result after parsing.
func (s *session) tableFlags(flags *flag.FlagSet) func() *region.Table {
	name := flags.String("table", rig.Table, "")
	regionName := flags.String("region", s.rig.Sites[0].Region, "")
	return func() *region.Table {
		t := s.region(*regionName).Table(*name)
		if t == nil {
			s.Fatalf("no table %q in %s", *name, *regionName)
		}
		return t
	}
}

func (s *session) inBucket(args []string, usage string) (*region.Bucket, []string) {
	var flags flag.FlagSet
	bucket := s.bucketFlag(&flags)
	args = s.parse(&flags, args, usage)
	return bucket(), args
}

func (s *session) inTable(args []string, usage string) (*region.Table, []string) {
	var flags flag.FlagSet
	table := s.tableFlags(&flags)
	args = s.parse(&flags, args, usage)
	return table(), args
}

func (s *session) put(args []string) {
	b, args := s.inBucket(args, "KEY FILE")
	b.Put(args[0], []byte(s.ReadFile(args[1])), nil)
}

func (s *session) fill(args []string) {
	b, args := s.inBucket(args, "PREFIX N")
	for i := range s.number(args[1]) {
		b.Put(fmt.Sprint(args[0], i), []byte("unrelated"), nil)
	}
}

func (s *session) deleteObject(args []string) {
	b, args := s.inBucket(args, "KEY")
	b.Delete(args[0])
}

func (s *session) object(args []string) error {
	b, args := s.inBucket(args, "KEY")
	object, ok := b.Get(args[0])
	if !ok {
		return fmt.Errorf("%s has no object %q", b.Name(), args[0])
	}
	_, err := s.Stdout().Write(object.Body)
	return err
}

func (s *session) keys(args []string) error {
	b, want := s.inBucket(args, "[KEY...]")
	return sameSet(b.Name(), b.Keys(), want)
}

func sameSet(holder string, got, want []string) error {
	return unless(slices.Equal(got, slices.Sorted(slices.Values(want))), "%s holds %q", holder, got)
}

func (s *session) putItem(args []string) {
	t, args := s.inTable(args, "LOCKID [NAME=VALUE...]")
	item := region.Item{}
	for _, arg := range args[1:] {
		name, value := s.pair(arg)
		item[name] = region.String(value)
	}
	t.Put(args[0], item)
}

func (s *session) deleteItem(args []string) {
	t, args := s.inTable(args, "LOCKID")
	t.Delete(args[0])
}

func (s *session) item(args []string) error {
	t, args := s.inTable(args, "LOCKID")
	item, ok := t.Get(args[0])
	if !ok {
		return fmt.Errorf("%s has no item %q, only %s", t.Name(), args[0], strings.Join(t.Keys(), ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(item)) {
		fmt.Fprintf(s.Stdout(), "%s=%s\n", name, item[name].Text)
	}
	return nil
}

func (s *session) items(args []string) error {
	t, want := s.inTable(args, "[LOCKID...]")
	return sameSet(t.Name(), t.Keys(), want)
}
