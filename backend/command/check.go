package command

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/backend/internal/check"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
)

const checkFormat = "1.0"

var checkCommand = &Command{
	Name:     "check",
	synopsis: "Try the state's buckets, table and role on scratch keys",
	description: `Try the real buckets, table and role: permissions, conditional writes,
encryption, latency, the buckets' settings, and the loss of each region.
It also advises on what the configuration does not protect against.

It writes only scratch keys beside the state, KEY.check.*, and removes
them. It touches no state. Its report holds no secret. It needs the "s3"
backend.

The exit code is 0 if they are fit, 2 if they are not, and 1 if they could
not be checked.`,
	flags:   []string{"backend-config", "json", "no-color"},
	failure: "Failed to check the buckets",
	run:     runCheck,
}

type checkDocument struct {
	FormatVersion string          `json:"format_version"`
	CheckedAt     string          `json:"checked_at"`
	Key           string          `json:"key"`
	Fit           bool            `json:"fit"`
	Findings      []check.Finding `json:"findings"`
}

func runCheck(s *session) error {
	c := check.New(s.stack.Settings, *s.stack.Options, s.key)
	findings, err := read(s, "the check of the buckets of", c.Run)
	var cleaned check.Finding
	// This outlasts a first interrupt, and its outcome is a finding.
	_ = s.stack.Console.Wait(console.Applying, "the removal of the scratch keys", func(ctx context.Context) error {
		cleaned = c.Clean(ctx)
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w\n\nNo state was touched. %s", err, strings.TrimSpace(cleaned.Detail+" "+cleaned.Cure))
	}

	findings = append(findings, cleaned)
	tally := map[check.Verdict]int{}
	for _, f := range findings {
		tally[f.Verdict]++
	}
	fit := tally[check.Failed] == 0
	if !s.opts.json {
		s.showFindings(findings, tally)
	} else if err := s.document(checkDocument{checkFormat, timestamp(time.Now()), s.key, fit, findings}); err != nil {
		return err
	}
	if !fit {
		return errAttention
	}
	return nil
}

var verdictStyles = map[check.Verdict]style{check.OK: good, check.Warning: amiss, check.Failed: bad, check.NotChecked: plain}

// showFindings gives the verdict, what is amiss, the advice, and last what passed.
func (s *session) showFindings(findings []check.Finding, tally map[check.Verdict]int) {
	counts := fmt.Sprintf("%d failed, %s, %d not checked, %d ok.",
		tally[check.Failed], count(tally[check.Warning], "warning"), tally[check.NotChecked], tally[check.OK])
	if tally[check.Failed] > 0 {
		s.say(bold+bad, "Not fit: %s", counts)
	} else {
		s.say(bold+good, "Fit, as far as was checked: %s", counts)
	}
	s.say(plain, "The tests used scratch keys beside state %q of workspace %q, and did not touch it.", s.key, s.workspace)

	for _, verdict := range []check.Verdict{check.Failed, check.Warning, check.NotChecked} {
		s.showBySubject(findings, verdict)
	}
	if lines := advice(s.stack.Settings); len(lines) > 0 {
		s.blank()
		s.say(bold, "Advice on the configuration")
		s.bullets(lines)
	}
	s.showBySubject(findings, check.OK)
}

// showBySubject lists the findings that have one verdict, under the bucket or table that each is about.
func (p printer) showBySubject(findings []check.Finding, verdict check.Verdict) {
	const line = "  %-13s%-20s%s"
	words := strings.NewReplacer("_", " ").Replace
	heading := ""
	for _, f := range findings {
		if f.Verdict != verdict {
			continue
		}
		subject := sentence(f.Subject)
		if f.Region != "" {
			subject += " in " + f.Region
		}
		if subject != heading {
			heading = subject
			p.blank()
			p.say(bold, "%s", heading)
		}
		p.say(verdictStyles[verdict], line, words(string(verdict)), words(f.Check), f.Detail)
		if f.Cure != "" {
			p.say(plain, line, "", "", "Cure: "+f.Cure)
		}
	}
}
