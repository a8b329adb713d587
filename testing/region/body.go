package region

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const (
	maxPutSize     = 5 << 30
	checksumPrefix = "X-Amz-Checksum-"
	sha256Header   = checksumPrefix + "Sha256"
)

var checksums = map[string]func() hash.Hash{
	checksumPrefix + "Crc32":     func() hash.Hash { return crc32.NewIEEE() },
	checksumPrefix + "Crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	checksumPrefix + "Crc64nvme": func() hash.Hash { return crc64.New(crc64.MakeTable(0x9a6c9329ac4bc9b5)) },
	checksumPrefix + "Sha1":      sha1.New,
	sha256Header:                 sha256.New,
}

// receive reads an S3 body into the one buffer that the object will keep. It returns an Error for a
// body that S3 would refuse, and an error if the client broke off.
func (x *exchange) receive() (Error, error) {
	if x.req.Service != S3 {
		return Error{}, nil
	}
	if x.r.ContentLength > maxPutSize {
		return badRequest("EntityTooLarge", "Your proposed upload exceeds the maximum allowed size"), nil
	}
	upload := x.slowUpload()
	var body []byte
	var err error
	if x.r.ContentLength >= 0 {
		body = make([]byte, x.r.ContentLength)
		_, err = io.ReadFull(upload, body)
	} else {
		body, err = io.ReadAll(io.LimitReader(upload, maxPutSize))
	}
	if err != nil {
		return Error{}, err
	}
	if awsChunked(x.req.Header) {
		var ok bool
		body, x.trailer, ok = decodeChunks(body)
		if want := x.req.Header.Get("X-Amz-Decoded-Content-Length"); !ok || want != "" && want != strconv.Itoa(len(body)) {
			return badRequest("IncompleteBody", "The request body terminated unexpectedly"), nil
		}
	}
	x.req.Body, x.req.BodySize = body, len(body)
	return Error{}, nil
}

func awsChunked(h http.Header) bool {
	return strings.HasPrefix(h.Get("X-Amz-Content-Sha256"), "STREAMING-") ||
		strings.Contains(h.Get("Content-Encoding"), "aws-chunked")
}

// decodeChunks removes aws-chunked framing in place.
func decodeChunks(framed []byte) (body []byte, trailer http.Header, ok bool) {
	crlf := []byte("\r\n")
	body, rest := framed[:0], framed
	for {
		line, after, found := bytes.Cut(rest, crlf)
		digits, _, _ := strings.Cut(string(line), ";")
		size, err := strconv.ParseUint(digits, 16, 63)
		if !found || err != nil || size > uint64(len(after)) {
			return nil, nil, false
		}
		if size == 0 {
			rest = after
			break
		}
		if rest, found = bytes.CutPrefix(after[size:], crlf); !found {
			return nil, nil, false
		}
		body = append(body, after[:size]...)
	}
	trailer = http.Header{}
	for line := range strings.Lines(string(rest)) {
		if name, value, found := strings.Cut(line, ":"); found {
			trailer.Set(name, strings.TrimSpace(value))
		}
	}
	return body, trailer, true
}

// digests is what was computed while verifying a body.
type digests struct {
	md5       [md5.Size]byte
	checksum  http.Header // the x-amz-checksum-* that the client sent, if any
	protected bool        // by a checksum or by Content-MD5
}

func (d digests) etag() string { return `"` + hex.EncodeToString(d.md5[:]) + `"` }

// verifyBody checks every digest that the request declares.
func (x *exchange) verifyBody() (digests, Error) {
	h, body := x.req.Header, x.req.Body
	d := digests{md5: md5.Sum(body), checksum: http.Header{}}
	if want := h.Get("Content-Md5"); want != "" {
		if want != base64.StdEncoding.EncodeToString(d.md5[:]) {
			return d, badRequest("BadDigest", "The Content-MD5 you specified did not match what we received.")
		}
		d.protected = true
	}
	sums := map[string][]byte{}
	sum := func(name string) []byte {
		if sums[name] == nil {
			hasher := checksums[name]()
			hasher.Write(body)
			sums[name] = hasher.Sum(nil)
		}
		return sums[name]
	}
	if want := h.Get("X-Amz-Content-Sha256"); len(want) == 2*sha256.Size && want != hex.EncodeToString(sum(sha256Header)) {
		return d, badRequest("XAmzContentSHA256Mismatch", "The provided 'x-amz-content-sha256' header does not match what was computed.")
	}
	for name := range checksums {
		want := h.Get(name) + x.trailer.Get(name)
		if want == "" && !strings.EqualFold(h.Get("X-Amz-Trailer"), name) {
			continue
		}
		if want != base64.StdEncoding.EncodeToString(sum(name)) {
			algorithm := strings.ToUpper(strings.TrimPrefix(name, checksumPrefix))
			return d, badRequest("BadDigest", "The "+algorithm+" you specified did not match the calculated checksum.")
		}
		d.checksum.Set(name, want)
		d.protected = true
	}
	return d, Error{}
}

// usesChecksums reports whether a request has anything that came with S3's flexible checksums.
func usesChecksums(h http.Header) bool {
	for name := range h {
		if strings.HasPrefix(name, checksumPrefix) || name == "X-Amz-Sdk-Checksum-Algorithm" || name == "X-Amz-Trailer" {
			return true
		}
	}
	return awsChunked(h)
}
