package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/module"
)

var licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice|patents)([-_.].*)?$`)

// notices returns the licences of s3ha, of Go and of each module linked into the binary.
func notices(binary string) ([]byte, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	env, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	goRoot, cache, _ := strings.Cut(strings.TrimSpace(string(env)), "\n")
	if _, err := os.Stat(filepath.Join(goRoot, "LICENSE")); err != nil {
		goRoot = filepath.Dir(goRoot) // where Homebrew puts it
	}

	type part struct{ title, dir string }
	parts := []part{{"s3ha", "."}, {"Go " + info.GoVersion, goRoot}}
	for _, dep := range info.Deps {
		if dep.Replace != nil {
			dep = dep.Replace
		}
		if strings.HasPrefix(dep.Path, ".") {
			continue // a nested module of Terraform
		}
		path, err := module.EscapePath(dep.Path)
		if err != nil {
			return nil, err
		}
		version, err := module.EscapeVersion(dep.Version)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part{dep.Path + "@" + dep.Version, filepath.Join(cache, path+"@"+version)})
	}

	var all bytes.Buffer
	for _, p := range parts {
		text, err := licences(p.dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.title, err)
		}
		fmt.Fprintf(&all, "======== %s ========\n\n%s", p.title, text)
	}
	return all.Bytes(), nil
}

// licences joins the licence and notice files at the top of dir.
func licences(dir string) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var all []byte
	for _, entry := range entries {
		if entry.IsDir() || !licenceName.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		all = fmt.Appendf(all, "%s\n\n", bytes.TrimRight(text, "\r\n"))
	}
	if all == nil {
		return nil, fmt.Errorf("no licence file in %s", dir)
	}
	return all, nil
}
