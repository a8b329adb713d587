package awsstore

import (
	"bytes"
	"context"
	"hash"
	"io"
	"slices"
)

// parts is the concatenation of its slices, read in place.
type parts [][]byte

func (p parts) size() (n int64) {
	for _, part := range p {
		n += int64(len(part))
	}
	return n
}

// ReadAt implements io.ReaderAt.
func (p parts) ReadAt(buf []byte, offset int64) (n int, err error) {
	for _, part := range p {
		if offset >= int64(len(part)) {
			offset -= int64(len(part))
			continue
		}
		if n += copy(buf[n:], part[offset:]); n == len(buf) {
			return n, nil
		}
		offset = 0
	}
	return n, io.EOF
}

// section returns up to n bytes from offset on, without copying them.
func (p parts) section(offset, n int64) (section parts) {
	for _, part := range p {
		skip := min(offset, int64(len(part)))
		take := min(n, int64(len(part))-skip)
		section = append(section, part[skip:skip+take])
		offset -= skip
		n -= take
	}
	return section
}

func (p parts) equal(data []byte) bool {
	for _, part := range p {
		var ok bool
		if data, ok = bytes.CutPrefix(data, part); !ok {
			return false
		}
	}
	return len(data) == 0
}

// sum hashes the parts. Gigabytes take seconds, so it heeds ctx on the way.
func (p parts) sum(ctx context.Context, h hash.Hash) ([]byte, error) {
	for _, part := range p {
		for chunk := range slices.Chunk(part, 4<<20) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			h.Write(chunk)
		}
	}
	return h.Sum(nil), nil
}
