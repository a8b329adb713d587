// Package message gives warnings and errors one order: the verdict, then what is
// safe and what to do, and last the cause, in the store's own words.
//
// The cause is a paragraph that begins with "Cause: ". An error passes through
// several layers that each add advice, so Order moves that paragraph to the end.
package message

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	causeLabel     = "Cause: "
	paragraphBreak = "\n\n"
)

// Because returns verdict followed by cause. It wraps both. If cause has a verdict
// of its own, that is kept as further advice.
func Because(verdict, cause error) error {
	if HasCause(cause) {
		return Ordered(fmt.Errorf("%w"+paragraphBreak+"%w", verdict, capitalized{cause}))
	}
	return Ordered(fmt.Errorf("%w"+paragraphBreak+causeLabel+"%w", verdict, cause))
}

// Explain is Because for the text of a warning.
func Explain(verdict string, cause error) string {
	return Because(errors.New(verdict), cause).Error()
}

// Advise is Explain with a cure, which follows any verdict that cause has of its own.
func Advise(verdict string, cause error, cure string) string {
	return Order(Explain(verdict, cause) + paragraphBreak + cure)
}

// CauseOf returns err's cause without its verdict and advice, or err if it has none.
func CauseOf(err error) error {
	if _, cause, found := strings.Cut(Order(err.Error()), paragraphBreak+causeLabel); found {
		return errors.New(cause)
	}
	return err
}

// Remedy is a paragraph of an error, other than its first, that gives a command to run.
type Remedy string

func (r Remedy) Error() string { return string(r) }

// WithoutRemedy wraps err, and leaves out its Remedy. It is for a caller that gives its own.
func WithoutRemedy(err error) error { return withoutRemedy{err} }

type withoutRemedy struct{ err error }

func (w withoutRemedy) Error() string {
	if remedy, ok := errors.AsType[Remedy](w.err); ok {
		return strings.Replace(w.err.Error(), paragraphBreak+string(remedy), "", 1)
	}
	return w.err.Error()
}

func (w withoutRemedy) Unwrap() error { return w.err }

// HasCause reports whether err has been given a verdict by Because.
func HasCause(err error) bool { return strings.Contains(err.Error(), paragraphBreak+causeLabel) }

// Ordered wraps err, and shows its text in order.
func Ordered(err error) error { return ordered{err} }

type ordered struct{ err error }

func (o ordered) Error() string { return Order(o.err.Error()) }
func (o ordered) Unwrap() error { return o.err }

// capitalized is an error that begins a paragraph.
type capitalized struct{ err error }

func (c capitalized) Error() string {
	said := c.err.Error()
	first, size := utf8.DecodeRuneInString(said)
	return string(unicode.ToUpper(first)) + said[size:]
}

func (c capitalized) Unwrap() error { return c.err }

// Order gathers the causes in text into its last paragraph, where each line appears once.
func Order(text string) string {
	var advice, causes []string
	for paragraph := range strings.SplitSeq(text, paragraphBreak) {
		cause, isCause := strings.CutPrefix(paragraph, causeLabel)
		if !isCause {
			advice = append(advice, paragraph)
			continue
		}
		for line := range strings.SplitSeq(cause, "\n") {
			if line != "" && !slices.Contains(causes, line) {
				causes = append(causes, line)
			}
		}
	}
	if len(causes) > 0 {
		advice = append(advice, causeLabel+strings.Join(causes, "\n"))
	}
	return strings.Join(advice, paragraphBreak)
}

// Reason is for a message that names the request itself. It returns only why the
// request failed, such as "connection refused", if err can tell that apart.
func Reason(err error) string {
	if failed, ok := err.(interface{ Reason() string }); ok {
		return failed.Reason()
	}
	return err.Error()
}
