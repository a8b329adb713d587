package script

import (
	"flag"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

func (s *session) backend(args []string) {
	var flags flag.FlagSet
	b := s.backendFlags(&flags)
	s.setArguments(b, s.parse(&flags, args, "[NAME=VALUE...]"))
	s.Check(s.dir().SetBackend(*b))
}

func (s *session) remoteState(args []string) {
	var flags flag.FlagSet
	b := s.backendFlags(&flags)
	workspace := flags.String("workspace", "default", "")
	args = s.parse(&flags, args, "LABEL [NAME=VALUE...]")
	s.setArguments(b, args[1:])
	s.Check(s.dir().Write("remote_"+args[0]+".tf", b.RemoteState(args[0], *workspace)))
}

func (s *session) backendFlags(flags *flag.FlagSet) *rig.Backend {
	b := s.rig.Backend(s.lock)
	flags.Func("lock", "", func(value string) error {
		b.Lock = rig.Lock(value)
		return unless(slices.Contains(rig.Locks, b.Lock), "want one of %v", rig.Locks)
	})
	flags.Func("bucket", "", func(name string) error {
		b.Site = s.site(name)
		return nil
	})
	flags.Func("replica", "", func(name string) error {
		b.Replicas = append(b.Replicas, s.site(name))
		return nil
	})
	return &b
}

func (s *session) site(bucket string) rig.Site {
	r := s.bucket(bucket).Region()
	return rig.Site{Bucket: bucket, Region: r.Name(), URL: r.URL()}
}

// expression matches a value that is already HCL. Any other is taken as a string.
var expression = regexp.MustCompile(`^(["\[{].*|true|false|null|-?[0-9.]+|)$`)

func (s *session) setArguments(b *rig.Backend, args []string) {
	for _, arg := range args {
		name, value := s.pair(arg)
		if !expression.MatchString(value) {
			value = strconv.Quote(value)
		}
		b.Args[name] = value
	}
}

func (s *session) provider(args []string) {
	s.want(args, "")
	s.Check(s.dir().Write("provider.tf", rig.LedgerProvider))
}

func (s *session) setenv(args []string) {
	s.want(args, "NAME=VALUE...")
	for _, arg := range args {
		name, value := s.pair(arg)
		s.env[name] = value
	}
}

func (s *session) unsetenv(args []string) {
	s.want(args, "NAME...")
	for _, name := range args {
		delete(s.env, name)
	}
}

func (s *session) setAnswer(args []string) {
	s.want(args, "LINE...")
	s.answer = strings.Join(args, "\n") + "\n"
}
