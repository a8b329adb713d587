package script

import (
	"encoding/binary"
	"flag"
	"os"
	"strings"
	"unicode/utf16"
)

// resave gives a file what the text of a script cannot show: its variables'
// values, and the bytes that Windows would save.
func (s *session) resave(args []string) {
	var flags flag.FlagSet
	windows := flags.Bool("windows", false, "")
	wide := flags.Bool("utf16", false, "")
	size := flags.Int64("size", 0, "")
	name := s.parse(&flags, args, "FILE")[0]

	text := os.Expand(s.ReadFile(name), s.Getenv)
	if *windows {
		text = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	content := []byte(text)
	if *wide {
		var err error
		content, err = binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
		s.Check(err)
	}
	s.Check(os.WriteFile(s.MkAbs(name), content, 0o600))
	if *size > 0 {
		s.Check(os.Truncate(s.MkAbs(name), *size))
	}
}
