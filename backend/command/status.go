package command

import remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"

var statusCommand = &Command{
	Name:     "status",
	synopsis: "Say whether the state is healthy, and what to do if it is not",
	description: `Say whether the state is healthy, and what to do about each problem. Below
that come each bucket's copy, the digest, the lock, and any operations that
were interrupted. With -all, each state in the buckets gets one line.

It takes no lock and writes nothing. It needs the "s3" backend. For advice
on the configuration, run "terraform state check".

The exit code is 0 if the state is healthy or there is none yet, 2 if it
needs attention, and 1 if it could not be examined.`,
	flags:   []string{"all", "prefix", "backend-config", "json", "no-color"},
	failure: "Failed to examine the state",
	run:     runStatus,
}

func runStatus(s *session) error {
	if s.opts.all {
		return s.statusAll()
	}
	status, err := s.examine()
	if err != nil {
		return err
	}
	if !s.opts.json {
		s.showStatus(status)
	} else if err := s.document(statusDocument(s.workspace, status, promises(s.stack.Settings, status))); err != nil {
		return err
	}
	if len(status.Problems) > 0 {
		return errAttention
	}
	return nil
}

// examine adds to the store's findings what only Terraform can tell.
func (s *session) examine() (*remotestate.Status, error) {
	status, err := read(s, "the buckets, digest and lock of", s.state.Status)
	if err != nil {
		return nil, err
	}
	checkContent(status)
	return status, nil
}

func checkContent(status *remotestate.Status) {
	if status.Content != nil {
		if _, err := decode(status.Content); err != nil {
			status.Undecodable(err)
		}
	}
}
