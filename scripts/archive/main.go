// Command archive packs a built binary and its licences into a .tar.gz or .zip
// file whose bytes depend only on what is packed. It runs from the repository's root.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// packedAt is the earliest time that both formats can hold.
var packedAt = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	name string
	mode fs.FileMode
	body []byte
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: archive BINARY ARCHIVE")
		os.Exit(2)
	}
	if err := pack(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "archive:", err)
		os.Exit(1)
	}
}

func pack(binary, archive string) error {
	program, programErr := os.ReadFile(binary)
	licence, licenceErr := os.ReadFile("patches/LICENSE")
	notice, noticeErr := os.ReadFile("NOTICE")
	others, othersErr := notices(binary)
	if err := errors.Join(programErr, licenceErr, noticeErr, othersErr); err != nil {
		return err
	}
	files := []file{
		{filepath.Base(binary), 0o755, program},
		{"LICENSE", 0o644, licence},
		{"NOTICE", 0o644, notice},
		{"THIRD-PARTY-NOTICES", 0o644, others},
	}

	write := writeTar
	if strings.HasSuffix(archive, ".zip") {
		write = writeZip
	}
	var packed bytes.Buffer
	if err := write(&packed, files); err != nil {
		return err
	}
	return os.WriteFile(archive, packed.Bytes(), 0o644)
}

func writeTar(w io.Writer, files []file) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.body)), ModTime: packedAt}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.body); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeZip(w io.Writer, files []file) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: packedAt}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.body); err != nil {
			return err
		}
	}
	return archive.Close()
}
