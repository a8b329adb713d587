package awsstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// rangedReads is how often a read in ranges is begun while the object keeps changing.
const rangedReads = 5

var errReplaced = errors.New("the object was replaced while it was being read")

// readInRanges reads one version of an object, a piece to a request.
func (b *bucket) readInRanges(ctx context.Context, in s3.GetObjectInput, limit int64) (*storage.Object, error) {
	for range rangedReads {
		obj, err := b.tryRanges(ctx, in, limit)
		if !errors.Is(err, errReplaced) {
			return obj, err
		}
	}
	return nil, &exhaustedError{attempts: rangedReads, last: errReplaced}
}

func (b *bucket) tryRanges(ctx context.Context, in s3.GetObjectInput, limit int64) (*storage.Object, error) {
	fetchFrom := func(offset int64) (got fetched, err error) {
		in.Range = aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+pieceSize-1))
		err = b.caller.do(ctx, b.fetch(in, storage.GetOptions{Limit: limit}, &got))
		return got, err
	}
	first, err := fetchFrom(0)
	switch {
	case err != nil:
		return nil, err
	case first.total <= int64(len(first.Body)):
		return first.Object, nil
	case first.total > limit:
		return nil, &tooLargeError{limit}
	}

	rest := &rangeReader{unread: first.Body, next: func(offset int64) ([]byte, error) {
		got, err := fetchFrom(offset)
		switch {
		case pastTheEnd(err):
			return nil, errReplaced
		case err != nil:
			return nil, err
		case got.ETag != first.ETag || got.VersionID != first.VersionID || !got.Modified.Equal(first.Modified) || got.total != first.total:
			return nil, errReplaced
		}
		return got.Body, nil
	}}
	if first.Body, err = readExactly(rest, first.total); err != nil {
		return nil, err
	}
	b.readsPieces.Store(true)
	return first.Object, nil
}

// rangeReader reads the pieces that next fetches, one after another.
type rangeReader struct {
	next   func(offset int64) ([]byte, error)
	offset int64
	unread []byte
}

func (r *rangeReader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.unread, err = r.next(r.offset); err != nil {
			return 0, err
		}
	}
	if len(r.unread) == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	r.offset += int64(n)
	return n, nil
}

// totalSize returns the object's size from "bytes 0-9/SIZE", or 0 if there is none.
func totalSize(contentRange *string) int64 {
	_, digits, _ := strings.Cut(aws.ToString(contentRange), "/")
	size, _ := strconv.ParseInt(digits, 10, 64)
	return size
}
