// Package text makes words that came from the store safe to show.
package text

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// maxRunes keeps one hostile or broken field from filling a terminal.
const maxRunes = 2000

// Plain returns s on one line, with whatever a terminal would act on escaped.
func Plain(s string) string {
	var b strings.Builder
	count := 0
	for _, r := range s {
		if count++; count > maxRunes {
			b.WriteString("...")
			break
		}
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Spaced is Plain for a server's prose: it turns what a terminal would act on
// into spaces, and cuts nothing.
func Spaced(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}

var bareWord = regexp.MustCompile(`^[A-Za-z0-9_/][A-Za-z0-9_./:@+=-]*$`)

// Word returns s as one argument of a POSIX shell command.
func Word(s string) string {
	if bareWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(Plain(s), "'", `'\''`) + "'"
}
