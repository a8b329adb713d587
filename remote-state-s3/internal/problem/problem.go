// Package problem holds what the store says to users: each failure, warning,
// finding of a status and step of a repair. The protocols pass facts, and the
// words are here. Code decides by a problem's Code, and never by its words.
package problem

import (
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/message"
)

// Code names a kind of problem. Codes are shown by "state status -json", so they
// never change. A Code is also a target for errors.Is.
type Code string

func (c Code) Error() string { return string(c) }

// Problem is one thing that is amiss.
type Problem struct {
	Code Code
	// Summary is the headline of a warning. It is empty for an error or a finding.
	Summary string
	// Topic is the same for warnings that a user needs to see only once.
	Topic string

	text error
}

// newf words a problem. As with fmt.Errorf, it wraps the operands of %w.
func newf(code Code, format string, args ...any) *Problem {
	return &Problem{Code: code, text: fmt.Errorf(format, args...)}
}

// because ends a problem with its cause, which it wraps.
func (p *Problem) because(cause error) *Problem {
	return &Problem{Code: p.Code, text: message.Because(p.text, cause)}
}

// quoting ends a problem with the text of a cause that callers must not act on.
func (p *Problem) quoting(cause string) *Problem { return p.because(errors.New(cause)) }

// warning gives a problem a headline.
func (p *Problem) warning(summary, subject string) *Problem {
	return &Problem{Code: p.Code, Summary: summary, Topic: topic(summary, subject), text: p.text}
}

func topic(summary, subject string) string { return summary + "\n" + subject }

func (p *Problem) Error() string { return message.Order(p.text.Error()) }

// Unwrap leads to the problem's causes.
func (p *Problem) Unwrap() error { return p.text }

// Is reports whether target is the problem's code.
func (p *Problem) Is(target error) bool { return target == error(p.Code) }
