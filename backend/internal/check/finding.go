package check

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Verdict is the outcome of one test.
type Verdict string

// The verdicts.
const (
	OK Verdict = "ok"
	// Warning: it costs time, money or a safeguard that the configuration does not rely on.
	Warning Verdict = "warning"
	// Failed: it can lose a state, or stop a run.
	Failed Verdict = "failed"
	// NotChecked: nothing is known either way.
	NotChecked Verdict = "not_checked"
)

// Finding is one line of the report. Its text is safe to print and to share.
type Finding struct {
	Subject string  `json:"subject"`
	Region  string  `json:"region,omitempty"`
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Cure is empty only for OK.
	Cure string `json:"cure,omitempty"`
}

// subject collects the findings about one bucket, one table or the whole stack.
type subject struct {
	name, region string
	findings     []Finding
}

func (s *subject) add(check string, verdict Verdict, detail, cure string) {
	s.findings = append(s.findings, Finding{s.name, s.region, check, verdict, detail, cure})
}

func (s *subject) ok(check, detail string) { s.add(check, OK, detail, "") }

// skip records tests that an earlier failure rules out.
func (s *subject) skip(checks ...string) {
	for _, check := range checks {
		s.add(check, NotChecked, "It depends on a test that failed.", "Cure the failures, and check again.")
	}
}

// unseen reports whether err kept a setting from being read, and if so records that.
func (s *subject) unseen(check, permission string, err error) bool {
	switch {
	case err == nil:
		return false
	case errors.Is(err, storage.ErrDenied):
		s.add(check, NotChecked, "The role may not look.", fmt.Sprintf("Allow %s, or check under a role that has it.", permission))
	case errors.Is(err, storage.ErrUnsupported):
		s.add(check, NotChecked, "The store does not answer this question.", "Look in the store's own console.")
	default:
		s.add(check, NotChecked, because("It could not be read.", err), "Check again, or look in the store's own console.")
	}
	return true
}

// because puts the store's own words after the verdict.
func because(verdict string, err error) string { return verdict + " Cause: " + err.Error() }

// cureOf gives the cure for a request that failed. allow is the one for a denial.
func cureOf(err error, allow string) string {
	switch {
	case errors.Is(err, storage.ErrDenied) && strings.Contains(err.Error(), "kms:"):
		return "Allow kms:GenerateDataKey and kms:Decrypt on the bucket's key, in the role's policy and in the key's."
	case errors.Is(err, storage.ErrDenied):
		return allow
	case errors.Is(err, storage.ErrUnreachable):
		return "Check the region, the endpoint and the network. If the region is out, check again when it is back."
	}
	return "Correct what the error names, and check again."
}

// What a store's error may quote, and a bug report should not.
var (
	accountInARN = regexp.MustCompile(`(arn:[a-z-]+:[a-z0-9-]*:[a-z0-9-]*:)[0-9]{12}`)
	accessKeyID  = regexp.MustCompile(`\b(AKIA|ASIA)[A-Z0-9]{16}\b`)
	userInURL    = regexp.MustCompile(`(://)[^/@\s]+@`)
)

// masker returns a function that hides credentials and account numbers.
func masker(s *config.Settings) func(string) string {
	const hidden, shortest = "***", 8 // a shorter dummy, such as "test", is also a word
	secrets := []string{s.Auth.AccessKey, s.Auth.SecretKey, s.Auth.Token, base64.StdEncoding.EncodeToString(s.Objects.CustomerKey)}
	if s.Auth.WebIdentity != nil {
		secrets = append(secrets, s.Auth.WebIdentity.Token)
	}
	if s.Auth.AssumeRole != nil {
		secrets = append(secrets, s.Auth.AssumeRole.ExternalID)
	}
	return func(line string) string {
		for _, secret := range secrets {
			if len(secret) >= shortest {
				line = strings.ReplaceAll(line, secret, hidden)
			}
		}
		line = accountInARN.ReplaceAllString(line, "${1}"+hidden)
		line = userInURL.ReplaceAllString(line, "${1}"+hidden+"@")
		return accessKeyID.ReplaceAllString(line, hidden)
	}
}

func (c *Check) masked(findings []Finding) []Finding {
	for i := range findings {
		f := &findings[i]
		for _, field := range []*string{&f.Subject, &f.Region, &f.Detail, &f.Cure} {
			*field = text.Plain(strings.Join(strings.Fields(c.mask(*field)), " "))
		}
	}
	return findings
}
