package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// metric is one figure of a sample.
type metric struct {
	name, unit string
	of         func(sample) float64
}

var (
	wall          = &metric{"time", " s", func(s sample) float64 { return s.Wall.Seconds() }}
	cpu           = &metric{"CPU", " s", func(s sample) float64 { return s.CPU.Seconds() }}
	memory        = &metric{"memory", " MB", func(s sample) float64 { return float64(s.PeakBytes) / 1e6 }}
	requests      = &metric{"requests", "", func(s sample) float64 { return float64(s.requests) }}
	identityCalls = &metric{"identity calls", "", func(s sample) float64 { return float64(s.identityCalls) }}
	versions      = &metric{"versions", "", func(s sample) float64 { return float64(s.versions) }}
	stored        = &metric{"stored", " MB", func(s sample) float64 { return float64(s.versionBytes) / 1e6 }}

	journalRequests = &metric{"journal requests", "", func(s sample) float64 { return float64(s.journalRequests) }}
	journalBytes    = &metric{"journal uploads", " MB", func(s sample) float64 { return float64(s.journalBytes) / 1e6 }}
)

func (m *metric) sorted(samples []sample) []float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, m.of(s))
	}
	slices.Sort(values)
	return values
}

func (m *metric) median(samples []sample) float64 {
	v := m.sorted(samples)
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

func (m *metric) show(samples []sample) string {
	return over(samples) + figure(m.median(samples)) + m.unit
}

// over marks a figure that is only a lower bound, because a run was stopped.
func over(samples []sample) string {
	if slices.ContainsFunc(samples, func(s sample) bool { return s.Stopped }) {
		return "over "
	}
	return ""
}

// spread adds the lowest and the highest to the median, if they differ.
func (m *metric) spread(samples []sample) string {
	v := m.sorted(samples)
	low, high := figure(v[0]), figure(v[len(v)-1])
	if low == high {
		return m.show(samples)
	}
	return fmt.Sprintf("%s (%s–%s)", m.show(samples), low, high)
}

// figure gives a count as it is, and anything else to about three digits.
func figure(x float64) string {
	decimals := 0
	if x != math.Trunc(x) {
		decimals = min(max(2-int(math.Floor(math.Log10(x))), 0), 3)
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

func (r result) heading() string {
	if r.latency == 0 {
		return r.title
	}
	return fmt.Sprintf("%s, %d ms", r.title, r.latency.Milliseconds())
}

// judge returns the cells of a target's line, or nil if a variant was left out.
func (r result) judge(t target) []string {
	of, against := r.samples[t.of.label], r.samples[t.against.label]
	if len(of) == 0 || len(against) == 0 {
		return nil
	}
	got, base := t.metric.median(of), t.metric.median(against)
	outcome, limit := fmt.Sprintf("%.2fx", got/base), fmt.Sprintf("%gx", t.factor)
	if t.slack > 0 {
		outcome, limit = fmt.Sprintf("%+.2f s", got-base), fmt.Sprintf("%+g s", t.slack.Seconds())
	}
	if t.factor == 0 {
		outcome, limit = t.metric.show(of), fmt.Sprintf("%g s", t.slack.Seconds())
	}
	verdict := "**missed**"
	if over(against) != "" {
		outcome, verdict = "under "+outcome, "**unknown**: raise -patience"
	}
	// A base of zero means that nothing was measured.
	if base > 0 && got <= t.factor*base+t.slack.Seconds() {
		verdict = "met"
	}
	return []string{
		r.heading(), fmt.Sprintf("%s: %s %s", t.of.label, t.metric.name, t.metric.show(of)),
		fmt.Sprintf("%s: %s", t.against.label, t.metric.show(against)), outcome, limit, verdict,
	}
}

// smaller finds the result with a tenth of r's work. It has no samples if that row did not run.
func (r result) smaller(results []result) result {
	if i := slices.IndexFunc(results, func(other result) bool { return other.name == r.tenth }); i >= 0 {
		return results[i]
	}
	return result{}
}

// verdicts judges r's targets, and its growth from another of the results.
func (r result) verdicts(results []result) (lines [][]string) {
	for _, t := range r.targets {
		lines = append(lines, r.judge(t))
	}
	if r.maxGrowth > 0 {
		tenth := variant{label: "a tenth of the work"}
		both := result{row: r.row, samples: map[string][]sample{
			ours.label: r.samples[ours.label], tenth.label: r.smaller(results).samples[ours.label],
		}}
		lines = append(lines, both.judge(atMost(wall, ours, r.maxGrowth, tenth)))
	}
	return slices.DeleteFunc(lines, func(line []string) bool { return line == nil })
}

// progress prints the last result, so that a benchmark that is killed keeps the rows that it finished.
func progress(w io.Writer, results []result) {
	r := results[len(results)-1]
	for _, v := range r.variants {
		printLine(w, append([]string{"`" + r.name + "`"}, r.figures(v)...))
	}
	for _, line := range r.verdicts(results) {
		printLine(w, line)
	}
}

func (r result) figures(v variant) []string {
	s := r.samples[v.label]
	return []string{v.label, strconv.Itoa(len(s)), wall.spread(s), cpu.show(s), memory.spread(s), requests.spread(s)}
}

func report(w io.Writer, setting string, results []result) {
	var targets, figures, writes, journals [][]string
	for _, r := range results {
		targets = append(targets, r.verdicts(results)...)
		name := fmt.Sprintf("`%s`", r.name)
		for _, v := range r.variants {
			s := r.samples[v.label]
			figures = append(figures, append([]string{name}, r.figures(v)...))
			if r.work.fromPlan || (r.seed != nil && versions.median(s) > 0) {
				writes = append(writes, []string{name, v.label, versions.spread(s), stored.show(s)})
			}
			if journalBytes.median(s) > 0 {
				journals = append(journals, []string{"`" + r.name + "`", v.label, journalRequests.spread(s), journalBytes.spread(s)})
			}
			name = ""
		}
	}
	fmt.Fprintln(w, setting)
	table(w, "Targets", []string{"Work", "Measured", "Against", "Result", "At most", "Verdict"}, targets)
	table(w, "Ten times the work", []string{"Rows", "Variant", "Time", "CPU", "Memory"}, growth(results))
	table(w, "Versions that one run adds to a bucket", []string{"Row", "Variant", "Versions", "Bytes"}, writes)
	table(w, "The journal of one run", []string{"Row", "Variant", "Requests", "Uploads"}, journals)
	table(w, "All runs", []string{"Row", "Variant", "Runs", "Time", "CPU", "Peak memory", "Requests"}, figures)
}

func growth(results []result) (lines [][]string) {
	for _, large := range results {
		small := large.smaller(results)
		name := fmt.Sprintf("`%s` to `%s`", small.name, large.name)
		for _, v := range large.variants {
			if len(small.samples[v.label]) == 0 {
				continue
			}
			line := []string{name, v.label}
			for _, m := range []*metric{wall, cpu, memory} {
				line = append(line, fmt.Sprintf("%s%.1fx", over(large.samples[v.label]), m.median(large.samples[v.label])/m.median(small.samples[v.label])))
			}
			lines, name = append(lines, line), ""
		}
	}
	return lines
}

func table(w io.Writer, title string, header []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(w, "\n### %s\n\n| %s |\n|%s\n", title, strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, line := range lines {
		printLine(w, line)
	}
}

func printLine(w io.Writer, cells []string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
