package links

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	codeSpan   = regexp.MustCompile("`[^`]*`")
	inlineLink = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	definition = regexp.MustCompile(`^\[[^\]^]+\]:\s+(\S+)`)
	heading    = regexp.MustCompile(`^#{1,6} +(.*)`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	webAddress = regexp.MustCompile(`\w+://\S+`)
	pageName   = regexp.MustCompile(`[\w./-]*\w\.md\b(#[\w-]+)?`)
)

// prose returns the lines of a page, with those of fenced code blanked.
func prose(page string) []string {
	lines := strings.Split(page, "\n")
	fenced := false
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
			lines[i] = ""
		} else if fenced {
			lines[i] = ""
		}
	}
	return lines
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(page string) []string {
	var names []string
	seen := map[string]int{}
	for _, line := range prose(page) {
		match := heading.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		title := strings.ToLower(strings.TrimSpace(inlineLink.ReplaceAllString(match[1], "")))
		name := strings.ReplaceAll(notInSlug.ReplaceAllString(title, ""), " ", "-")
		if n := seen[name]; n > 0 {
			names = append(names, fmt.Sprintf("%s-%d", name, n))
		} else {
			names = append(names, name)
		}
		seen[name]++
	}
	return names
}

// resolves reports whether the file or folder exists, and has the anchor if it is a page.
func resolves(repo fs.FS, file, anchor string) bool {
	if anchor == "" || path.Ext(file) != ".md" {
		_, err := fs.Stat(repo, file)
		return err == nil
	}
	page, err := fs.ReadFile(repo, file)
	return err == nil && slices.Contains(anchors(string(page)), anchor)
}

// brokenLinks returns "FILE:LINE: TARGET" for each relative link of a page that leads nowhere.
func brokenLinks(repo fs.FS, file, page string) []string {
	var broken []string
	for i, line := range prose(page) {
		line = codeSpan.ReplaceAllString(line, "code")
		for _, match := range append(inlineLink.FindAllStringSubmatch(line, -1), definition.FindAllStringSubmatch(line, -1)...) {
			if !leadsSomewhere(repo, file, match[1]) {
				broken = append(broken, fmt.Sprintf("%s:%d: %s", file, i+1, match[1]))
			}
		}
	}
	return broken
}

func leadsSomewhere(repo fs.FS, from, target string) bool {
	link, err := url.Parse(target)
	switch {
	case err != nil:
		return false
	case link.IsAbs():
		return true
	case link.Path == "":
		return resolves(repo, from, link.Fragment)
	}
	return resolves(repo, path.Join(path.Dir(from), link.Path), link.Fragment)
}

// missingPages does the same for the pages that code, a script or an example names.
// A name may start from the repository's root or from the file's own folder. One that
// climbs with ../ may also lead into the manual, from a folder that the code supplies.
func missingPages(repo fs.FS, file, text string) []string {
	var missing []string
	for i, line := range strings.Split(text, "\n") {
		if !strings.Contains(line, ".md") {
			continue
		}
		for _, name := range pageName.FindAllString(webAddress.ReplaceAllString(line, ""), -1) {
			page, anchor, _ := strings.Cut(name, "#")
			places := []string{path.Join(".", page), path.Join(path.Dir(file), page)}
			if strings.HasPrefix(page, "../") {
				places = append(places, path.Join("docs", path.Join("/", page)))
			}
			if !slices.ContainsFunc(places, func(place string) bool { return resolves(repo, place, anchor) }) {
				missing = append(missing, fmt.Sprintf("%s:%d: %s", file, i+1, name))
			}
		}
	}
	return missing
}
