package region

import (
	"cmp"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	metadataPrefix  = "X-Amz-Meta-"
	maxMetadataSize = 2 << 10
	maxKeySize      = 1 << 10
	maxTags         = 10
)

var (
	cannedACLs = []string{
		"", "private", "public-read", "public-read-write", "authenticated-read",
		"aws-exec-read", "bucket-owner-read", "bucket-owner-full-control",
	}
	errUnprotected = badRequest("InvalidRequest", "Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests with Object Lock parameters")
)

// newObject returns an object, still without a body, as the request's headers describe it.
func (x *exchange) newObject() (*Object, Error) {
	h := x.req.Header
	header, e := encryption(h)
	if e != (Error{}) {
		return nil, e
	}
	header.Set("Content-Type", cmp.Or(h.Get("Content-Type"), "binary/octet-stream"))
	o := &Object{Key: x.req.Key, Header: header, ACL: h.Get("X-Amz-Acl"), Metadata: map[string]string{}}
	size := 0
	for name, values := range h {
		if name, ok := strings.CutPrefix(name, metadataPrefix); ok {
			value := strings.Join(values, ",")
			o.Metadata[strings.ToLower(name)] = value
			size += len(name) + len(value)
		}
	}
	switch {
	case size > maxMetadataSize:
		return nil, badRequest("MetadataTooLarge", "Your metadata headers exceed the maximum allowed metadata size")
	case len(o.Key) > maxKeySize:
		return nil, badRequest("KeyTooLongError", "Your key is too long")
	case !slices.Contains(cannedACLs, o.ACL):
		return nil, badRequest("InvalidArgument", "The canned ACL is not valid")
	}
	o.Tags, e = parseTags(h.Get("X-Amz-Tagging"))
	return o, e
}

func parseTags(header string) (map[string]string, Error) {
	pairs, err := url.ParseQuery(header)
	if err != nil {
		return nil, badRequest("InvalidArgument", "The header 'x-amz-tagging' shall be encoded as UTF-8 then URLEncoded URL query parameters without tag name duplicates.")
	}
	if len(pairs) > maxTags {
		return nil, badRequest("BadRequest", "Object tags cannot be greater than 10")
	}
	tags := map[string]string{}
	for name, values := range pairs {
		if name == "" || len(values) > 1 || len([]rune(name)) > 128 || len([]rune(values[0])) > 256 {
			return nil, badRequest("InvalidTag", "The tag provided was not a valid tag.")
		}
		tags[name] = values[0]
	}
	return tags, Error{}
}

func (x *exchange) putObject(b *Bucket) commit {
	o, e := x.newObject()
	if e != (Error{}) {
		return x.refuse(e)
	}
	d, e := x.verifyBody()
	if e != (Error{}) {
		return x.refuse(e)
	}
	if b.options.ObjectLock && !d.protected {
		return x.refuse(errUnprotected)
	}
	o.Body, o.ETag = x.req.Body, d.etag()
	maps.Copy(o.Header, d.checksum)
	return x.conditionally(b, func() reply {
		return x.store(b, o, func() reply { return emptyReply(http.StatusOK) })
	})
}

// store writes o, and adds the headers that describe it to the operation's own reply.
func (x *exchange) store(b *Bucket, o *Object, success func() reply) reply {
	if e := x.region.checkKMSKey(o, false); e != (Error{}) {
		return x.fail(e)
	}
	if opaqueETag(o) {
		o.ETag = freshETag()
	}
	b.write(o)
	rep := success()
	for name, values := range o.Header {
		if name != "Content-Type" {
			rep.header[name] = values
		}
	}
	rep.header.Set("Etag", o.ETag)
	b.describeVersion(rep.header, o)
	return rep
}

func (b *Bucket) describeVersion(h http.Header, o *Object) {
	if b.options.Versioned {
		h.Set("X-Amz-Version-Id", o.VersionID)
	}
	if o.DeleteMarker {
		h.Set("X-Amz-Delete-Marker", "true")
	}
}

type copyResult struct {
	XMLName      xml.Name `xml:"CopyObjectResult"`
	ETag         string
	LastModified string
}

func (x *exchange) copyObject(b *Bucket) commit {
	o, e := x.newObject()
	if e != (Error{}) {
		return x.refuse(e)
	}
	x.cloud.mu.Lock()
	source, e := x.copySource()
	x.cloud.mu.Unlock()
	if e != (Error{}) {
		return x.refuse(e)
	}
	o.Body, o.ETag = source.Body, md5ETag(source.Body)
	if x.req.Header.Get("X-Amz-Metadata-Directive") != "REPLACE" {
		o.Metadata = source.Metadata
		o.Header.Set("Content-Type", source.Header.Get("Content-Type"))
	}
	if x.req.Header.Get("X-Amz-Tagging-Directive") != "REPLACE" {
		o.Tags = source.Tags
	}
	return x.conditionally(b, func() reply {
		return x.store(b, o, func() reply {
			return xmlReply(http.StatusOK, copyResult{ETag: o.ETag, LastModified: o.LastModified.Format(xmlTime)})
		})
	})
}

func (x *exchange) copySource() (*Object, Error) {
	escaped, version, byVersion := strings.Cut(x.req.Header.Get("X-Amz-Copy-Source"), "?versionId=")
	path, err := url.PathUnescape(escaped)
	if err != nil {
		return nil, badRequest("InvalidArgument", "Invalid copy source encoding")
	}
	name, key, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	b := x.cloud.findBucket(name)
	if b == nil {
		return nil, errNoSuchBucket
	}
	if b.region != x.region && !bothConnected(b.region, x.region)() {
		return nil, InternalError
	}
	o := b.newest(key)
	if byVersion {
		o = b.version(key, version)
	}
	if o == nil || o.DeleteMarker {
		return nil, errNoSuchKey
	}
	if want := x.req.Header.Get("X-Amz-Copy-Source-If-Match"); want != "" && !etagMatches(want, o) {
		return nil, Error{http.StatusPreconditionFailed, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold"}
	}
	return o, cmp.Or(checkCustomerKey(o, x.req.Header, "X-Amz-Copy-Source-"), b.region.checkKMSKey(o, true))
}

func (x *exchange) deleteObject(b *Bucket) commit {
	return x.conditionally(b, func() reply {
		rep := emptyReply(http.StatusNoContent)
		var affected *Object
		if id := x.req.Params.Get("versionId"); id != "" {
			affected = b.version(x.req.Key, id)
			b.removeVersion(x.req.Key, id)
		} else {
			affected = b.remove(x.req.Key)
		}
		if affected != nil {
			b.describeVersion(rep.header, affected)
		}
		return rep
	})
}
