package script

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// matchFlags adds the flags that select requests.
func (s *session) matchFlags(flags *flag.FlagSet) *region.Match {
	var tests []func(region.Request) bool
	m := &region.Match{Func: func(r region.Request) bool {
		return !slices.ContainsFunc(tests, func(test func(region.Request) bool) bool { return !test(r) })
	}}
	flags.Func("region", "", func(name string) error {
		m.Region = s.region(name).Name()
		return nil
	})
	flags.Func("service", "", func(name string) error {
		m.Service = oneOf(s, name, region.S3, region.DynamoDB, region.STS, region.IAM)
		return nil
	})
	flags.StringVar(&m.Op, "op", "", "")
	flags.StringVar(&m.Resource, "in", "", "")
	flags.StringVar(&m.Key, "key", "", "")
	flags.StringVar(&m.KeySuffix, "suffix", "", "")

	add := func(pattern string, field func(region.Request) string) error {
		re := s.pattern(pattern)
		tests = append(tests, func(r region.Request) bool { return re.MatchString(field(r)) })
		return nil
	}
	for name, field := range map[string]func(region.Request) string{
		"access-key": func(r region.Request) string { return r.AccessKey },
		"body":       func(r region.Request) string { return string(r.Body) },
		"status":     func(r region.Request) string { return strconv.Itoa(r.Status) },
	} {
		flags.Func(name, "", func(pattern string) error { return add(pattern, field) })
	}
	flags.Func("sent-under", "", func(size string) error {
		limit := int64(s.number(size))
		tests = append(tests, func(r region.Request) bool { return r.Done && r.Sent < limit })
		return nil
	})
	flags.Func("larger", "", func(size string) error {
		limit := s.number(size)
		tests = append(tests, func(r region.Request) bool {
			length, _ := strconv.Atoi(r.Header.Get("Content-Length")) // 0 if there is none
			return length > limit
		})
		return nil
	})
	flags.Func("signed", "", func(header string) error {
		return add(`(?i)SignedHeaders=([^,]*;)?`+header+`[;,]`, func(r region.Request) string { return r.Header.Get("Authorization") })
	})
	flags.Func("header", "", func(arg string) error {
		name, pattern := s.pair(arg)
		return add("^(?:"+pattern+")$", func(r region.Request) string { return r.Header.Get(name) })
	})
	flags.Func("param", "", func(arg string) error {
		name, pattern := s.pair(arg)
		return add("^(?:"+pattern+")$", func(r region.Request) string { return r.Params.Get(name) })
	})
	return m
}

func (s *session) parseMatch(args []string) region.Match {
	var flags flag.FlagSet
	m := s.matchFlags(&flags)
	s.parse(&flags, args, "")
	return *m
}

func describe(requests []region.Request) string {
	var text strings.Builder
	for _, r := range requests {
		fmt.Fprintf(&text, "\n\t%d %s %s %s %s -> %d %s", r.Seq, r.Region, r.Op, r.Resource, r.Key, r.Status, r.Code)
	}
	return text.String()
}

func (s *session) forgetRequests(args []string) {
	s.want(args, "")
	s.rig.Cloud.ResetRequests()
}

func (s *session) requests(args []string) error {
	var flags flag.FlagSet
	m := s.matchFlags(&flags)
	count := flags.Int("count", -1, "")
	least := flags.Int("min", 1, "")
	s.parse(&flags, args, "")
	n := len(s.rig.Cloud.Requests(*m))
	s.Setenv("COUNT", strconv.Itoa(n))
	ok := n == *count || *count < 0 && n >= *least
	return unless(ok, "%d requests match, of these:%s", n, describe(s.rig.Cloud.Requests(region.Match{})))
}

func (s *session) every(args []string) error {
	i := slices.Index(args, "has")
	if i < 0 || i == len(args)-1 {
		s.Fatalf("usage: every MATCH... has MATCH...")
	}
	selected := s.rig.Cloud.Requests(s.parseMatch(args[:i]))
	if len(selected) == 0 {
		s.Fatalf("no request is selected, of these:%s", describe(s.rig.Cloud.Requests(region.Match{})))
	}
	good := s.rig.Cloud.Requests(s.parseMatch(args[i+1:]))
	bad := slices.DeleteFunc(selected, func(r region.Request) bool {
		return slices.ContainsFunc(good, func(g region.Request) bool { return g.Seq == r.Seq })
	})
	if len(bad) == 0 {
		return nil
	}
	return fmt.Errorf("these requests do not:%s\nthe first has the headers %v", describe(bad), bad[0].Header)
}

func (s *session) noWrites(args []string) error {
	var flags flag.FlagSet
	exceptLocks := flags.Bool("except-locks", false, "")
	s.parse(&flags, args, "")
	writes := s.rig.Cloud.Requests(region.Match{Func: func(r region.Request) bool {
		return isWrite(r) && (!*exceptLocks || !isLock(r))
	}})
	return unless(len(writes) == 0, "these requests write:%s", describe(writes))
}

// isWrite names the reads, so that an operation it has not heard of counts as a write.
func isWrite(r region.Request) bool {
	if r.Service != region.S3 && r.Service != region.DynamoDB {
		return false
	}
	return !slices.ContainsFunc([]string{"Get", "Head", "List", "Describe"}, func(verb string) bool {
		return strings.HasPrefix(r.Op, verb)
	})
}

func isLock(r region.Request) bool {
	if r.Service == region.DynamoDB {
		return !strings.HasSuffix(r.Key, "-md5")
	}
	return strings.HasSuffix(r.Key, lockSuffix)
}
