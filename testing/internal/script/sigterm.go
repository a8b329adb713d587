package script

import (
	"flag"
	"syscall"
)

func (s *session) sigterm(args []string) {
	var flags flag.FlagSet
	group := flags.Bool("group", false, "")
	job := s.job(s.parse(&flags, args, "JOB")[0])
	if *group {
		s.Check(job.SignalGroup(syscall.SIGTERM))
	} else {
		s.Check(job.Signal(syscall.SIGTERM))
	}
}
