package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func lasting(seconds ...float64) (samples []sample) {
	for _, s := range seconds {
		samples = append(samples, sample{usage: usage{Wall: time.Duration(s * float64(time.Second))}})
	}
	return samples
}

func TestTargetsGoByTheMedian(t *testing.T) {
	r := result{samples: map[string][]sample{ours.label: lasting(9, 1, 2), stock.label: lasting(3, 5)}}
	for _, test := range []struct {
		target target
		want   string
	}{
		{atMost(wall, ours, 0.5, stock), "0.50x 0.5x met"},
		{atMost(wall, ours, 0.49, stock), "0.50x 0.49x **missed**"},
		{atMost(journalRequests, ours, 1, stock), "NaNx 1x **missed**"},
		{target{metric: wall, of: stock, against: ours, factor: 1, slack: 2 * time.Second}, "+2.00 s +2 s met"},
		{target{metric: wall, of: stock, against: ours, factor: 1, slack: time.Second}, "+2.00 s +1 s **missed**"},
	} {
		if got := strings.Join(r.judge(test.target)[3:], " "); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
	if line := r.judge(atMost(wall, ours, 1, tofu)); line != nil {
		t.Errorf("a variant that did not run was judged: %q", line)
	}
}

// A slip in these names would drop a line from the report in silence.
func TestRowsHoldWhatTheReportCompares(t *testing.T) {
	var names []string
	for _, r := range rows() {
		names = append(names, r.name)
		for _, target := range r.targets {
			for _, v := range []variant{target.of, target.against} {
				if !slices.Contains(r.variants, v) {
					t.Errorf("row %s has a target for %s, which it does not run", r.name, v.label)
				}
			}
		}
	}
	for _, r := range rows() {
		if r.tenth != "" && !slices.Contains(names, r.tenth) {
			t.Errorf("row %s grows from %s, which is not a row", r.name, r.tenth)
		}
	}
}

func TestAStoppedRunIsALowerBound(t *testing.T) {
	stopped := lasting(10)
	stopped[0].Stopped = true
	r := result{samples: map[string][]sample{ours.label: lasting(2), tofu.label: stopped}}
	for factor, want := range map[float64]string{
		0.2: "OpenTofu: over 10 s, under 0.20x, 0.2x, met",
		0.1: "OpenTofu: over 10 s, under 0.20x, 0.1x, **unknown**: raise -patience",
	} {
		if got := strings.Join(r.judge(atMost(wall, ours, factor, tofu))[2:], ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestGrowthIsJudgedAgainstTheSmallerRow(t *testing.T) {
	small := result{row: row{name: "small"}, samples: map[string][]sample{ours.label: lasting(2)}}
	for seconds, want := range map[float64]string{30: "15.00x 15x met", 32: "16.00x 15x **missed**"} {
		large := result{row: row{name: "large", tenth: "small", maxGrowth: 15}, samples: map[string][]sample{ours.label: lasting(seconds)}}
		if got := strings.Join(large.verdicts([]result{small, large})[0][3:], " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if lines := large.verdicts([]result{large}); len(lines) > 0 {
			t.Errorf("growth was judged without the smaller row: %q", lines)
		}
	}
}
