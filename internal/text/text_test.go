package text

import (
	"os/exec"
	"strings"
	"testing"
)

func TestPlain(t *testing.T) {
	for in, want := range map[string]string{
		`ci@höst "it's" \ 日本`:           `ci@höst "it's" \ 日本`,
		"one\r\ntwo\t\x00":              `one\r\ntwo\t\x00`,
		"\x1b[2J\u009b\u202e":           `\x1b[2J\u009b\u202e`,
		"\x9b":                          "\ufffd",
		strings.Repeat("é", maxRunes):   strings.Repeat("é", maxRunes),
		strings.Repeat("é", maxRunes+1): strings.Repeat("é", maxRunes) + "...",
	} {
		if got := Plain(in); got != want {
			t.Errorf("Plain(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestWordIsOneArgumentOfAShell(t *testing.T) {
	for _, in := range []string{"", "two words", "it's", `a["b"]`, "$HOME", "`id`", "a;b", "*", "~", "#", `\`, "é", "a\n"} {
		out, err := exec.Command("sh", "-c", `printf '<%s>' `+Word(in)).Output()
		if want := "<" + Plain(in) + ">"; err != nil || string(out) != want {
			t.Errorf("the shell made %q of %s, want %q (%v)", out, Word(in), want, err)
		}
	}
	if bare := "env:/dev/app-1.tfstate"; Word(bare) != bare {
		t.Errorf("got %s for a word that needs no quotes", Word(bare))
	}
}
