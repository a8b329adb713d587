package region

import (
	"encoding/xml"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// lookUp returns the version that a read names, or the refusal.
func (x *exchange) lookUp(b *Bucket) (*Object, *reply) {
	o, missing := b.newest(x.req.Key), errNoSuchKey
	id := x.req.Params.Get("versionId")
	if id != "" {
		o, missing = b.version(x.req.Key, id), errNoSuchVersion
	}
	if b.options.DenyMissing {
		missing = AccessDenied
	}
	switch {
	case o == nil:
		return nil, new(x.fail(missing))
	case !o.DeleteMarker:
		return o, nil
	case id != "":
		missing = Error{http.StatusMethodNotAllowed, "MethodNotAllowed", "The specified method is not allowed against this resource."}
	}
	rep := x.fail(missing)
	b.describeVersion(rep.header, o)
	return nil, &rep
}

// getObject serves HEAD too, whose body is dropped as the reply is sent.
func (x *exchange) getObject(b *Bucket) reply {
	o, refusal := x.lookUp(b)
	if refusal != nil {
		return *refusal
	}
	h := x.req.Header
	if e := checkCustomerKey(o, h, "X-Amz-"); e != (Error{}) {
		return x.fail(e)
	}
	if e := x.region.checkKMSKey(o, true); e != (Error{}) && x.req.Op == "GetObject" {
		return x.fail(e)
	}
	if want := h.Get("If-Match"); want != "" && !etagMatches(want, o) {
		return preconditionFailed("If-Match")
	}
	rep := reply{status: http.StatusOK, header: objectHeader(o), body: o.Body}
	b.describeVersion(rep.header, o)

	start, end, ranged := parseRange(h.Get("Range"), len(o.Body))
	switch seen := h.Get("If-None-Match"); {
	case seen != "" && etagMatches(seen, o):
		rep.status, rep.body = http.StatusNotModified, nil
	case ranged && start >= end:
		return x.fail(Error{http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The requested range is not satisfiable"})
	case ranged:
		rep.status, rep.body = http.StatusPartialContent, o.Body[start:end]
		rep.header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, len(o.Body)))
	}
	if rep.status != http.StatusOK || h.Get("X-Amz-Checksum-Mode") != "ENABLED" {
		for name := range checksums {
			rep.header.Del(name)
		}
	}
	return rep
}

func objectHeader(o *Object) http.Header {
	h := http.Header{"Content-Type": {"binary/octet-stream"}, "Accept-Ranges": {"bytes"}}
	maps.Copy(h, o.Header)
	h.Set("Etag", o.ETag)
	h.Set("Last-Modified", o.LastModified.Format(http.TimeFormat))
	for name, value := range o.Metadata {
		h[strings.ToLower(metadataPrefix+name)] = []string{mime.BEncoding.Encode("UTF-8", value)}
	}
	if len(o.Tags) > 0 {
		h.Set("X-Amz-Tagging-Count", strconv.Itoa(len(o.Tags)))
	}
	if o.ReplicationStatus != "" {
		h.Set("X-Amz-Replication-Status", o.ReplicationStatus)
	}
	return h
}

// parseRange returns the half-open range that the header asks for. S3 ignores one it cannot parse.
func parseRange(header string, size int) (start, end int, ok bool) {
	spec, isBytes := strings.CutPrefix(header, "bytes=")
	from, to, hasDash := strings.Cut(spec, "-")
	first, fromErr := strconv.Atoi(from)
	last, toErr := strconv.Atoi(to)
	switch {
	case !isBytes || !hasDash || last < 0:
		return 0, 0, false
	case from == "" && toErr == nil:
		return max(size-last, 0), size, true
	case fromErr == nil && to == "":
		return first, size, true
	case fromErr == nil && toErr == nil && first <= last:
		return first, min(last, size-1) + 1, true
	}
	return 0, 0, false
}

type tagging struct {
	XMLName xml.Name `xml:"Tagging"`
	Tags    []tag    `xml:"TagSet>Tag"`
}

type tag struct{ Key, Value string }

func (x *exchange) getTagging(b *Bucket) reply {
	o, refusal := x.lookUp(b)
	if refusal != nil {
		return *refusal
	}
	var document tagging
	for _, name := range slices.Sorted(maps.Keys(o.Tags)) {
		document.Tags = append(document.Tags, tag{name, o.Tags[name]})
	}
	return xmlReply(http.StatusOK, document)
}
