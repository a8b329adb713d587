package config

import (
	"strings"
	"testing"
	"time"
)

var (
	goodDurations = map[string]time.Duration{
		"30": 30 * time.Second, "30s": 30 * time.Second, " 30s ": 30 * time.Second, "30S": 30 * time.Second, "30s\r\n": 30 * time.Second,
		"1m30s": 90 * time.Second, "1.5s": 1500 * time.Millisecond, "1.5": 1500 * time.Millisecond, "250MS": 250 * time.Millisecond,
		"0": 0, "0s": 0, "24h": 24 * time.Hour,
	}
	badDurations = []string{"", "s", ".", "-1", "-1s", "24h1s", "86401", "1e3", "0x10", "NaN", "Inf", "1d", "1m30", "1,5s", "99999999999999999999"}
)

func TestParseDuration(t *testing.T) {
	for text, want := range goodDurations {
		if got, err := parseDuration(text, consistencyBounds); got != want || err != nil {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range badDurations {
		if got, err := parseDuration(text, consistencyBounds); err == nil {
			t.Errorf("%q: got %s, want an error", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range goodDurations {
		f.Add(text)
	}
	for _, text := range badDurations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseDuration(text, persistBounds)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r\n") {
				t.Fatalf("control characters in %q", err)
			}
			return
		}
		if d < 0 || d > longestDuration {
			t.Fatalf("%q gave %s, which is out of bounds", text, d)
		}
		for _, same := range []string{d.String(), brief(d), " " + text + "\t", strings.ToUpper(text)} {
			if again, err := parseDuration(same, persistBounds); again != d || err != nil {
				t.Fatalf("%q gave %s, but %q gave %s, %v", text, d, same, again, err)
			}
		}
	})
}
