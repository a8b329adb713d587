package region

import (
	"encoding/base64"
	"encoding/xml"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	maxPageSize = 1000
	xmlTime     = "2006-01-02T15:04:05.000Z"
)

type objectList struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	Name, Prefix          string
	KeyCount, MaxKeys     int
	IsTruncated           bool
	NextContinuationToken string `xml:",omitempty"`
	Contents              []listedObject
	CommonPrefixes        []commonPrefix
}

type listedObject struct {
	Key, LastModified, ETag string
	Size                    int
}

type commonPrefix struct{ Prefix string }

type versionList struct {
	XMLName             xml.Name `xml:"ListVersionsResult"`
	Name, Prefix        string
	MaxKeys             int
	IsTruncated         bool
	NextKeyMarker       string `xml:",omitempty"`
	NextVersionIDMarker string `xml:"NextVersionIdMarker,omitempty"`
	Entries             []listedVersion
}

type listedVersion struct {
	XMLName      xml.Name // Version or DeleteMarker
	Key          string
	VersionID    string `xml:"VersionId"`
	IsLatest     bool
	LastModified string
	ETag         string `xml:",omitempty"`
	Size         *int
}

// listing returns the sorted keys that have the request's prefix, from a key on, and the page size.
func (x *exchange) listing(b *Bucket, from string) ([]string, int, Error) {
	if b.options.DenyMissing {
		return nil, 0, AccessDenied
	}
	size := maxPageSize
	if x.req.Params.Has("max-keys") {
		n, err := strconv.Atoi(x.req.Params.Get("max-keys"))
		if err != nil || n < 0 {
			return nil, 0, badRequest("InvalidArgument", "Provided max-keys not an integer or within integer range")
		}
		size = min(n, size)
	}
	prefix := x.req.Params.Get("prefix")
	var keys []string
	for key := range b.versions {
		if key >= from && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, size, Error{}
}

// listObjects uses the first key of the next page as its continuation token.
func (x *exchange) listObjects(b *Bucket) reply {
	q := x.req.Params
	from, err := base64.RawURLEncoding.DecodeString(q.Get("continuation-token"))
	if err != nil {
		return x.fail(badRequest("InvalidArgument", "The continuation token provided is incorrect"))
	}
	keys, size, e := x.listing(b, string(from))
	if e != (Error{}) {
		return x.fail(e)
	}
	page := objectList{Name: b.name, Prefix: q.Get("prefix"), MaxKeys: size}
	delimiter, startAfter, lastGroup := q.Get("delimiter"), q.Get("start-after"), ""
	for _, key := range keys {
		o := b.live(key)
		if o == nil || key <= startAfter || lastGroup != "" && strings.HasPrefix(key, lastGroup) {
			continue
		}
		if page.KeyCount == size {
			if page.IsTruncated = size > 0; page.IsTruncated {
				page.NextContinuationToken = base64.RawURLEncoding.EncodeToString([]byte(key))
			}
			break
		}
		page.KeyCount++
		if segment, _, grouped := strings.Cut(key[len(page.Prefix):], delimiter); grouped && delimiter != "" {
			lastGroup = page.Prefix + segment + delimiter
			page.CommonPrefixes = append(page.CommonPrefixes, commonPrefix{lastGroup})
		} else {
			page.Contents = append(page.Contents, listedObject{key, o.LastModified.Format(xmlTime), o.ETag, len(o.Body)})
		}
	}
	return xmlReply(http.StatusOK, page)
}

func (x *exchange) listVersions(b *Bucket) reply {
	q := x.req.Params
	if q.Get("delimiter") != "" {
		return x.fail(Error{http.StatusNotImplemented, "NotImplemented", "The embedded region does not group versions by a delimiter"})
	}
	keyMarker, versionMarker := q.Get("key-marker"), q.Get("version-id-marker")
	keys, size, e := x.listing(b, keyMarker)
	if e != (Error{}) {
		return x.fail(e)
	}
	page := versionList{Name: b.name, Prefix: q.Get("prefix"), MaxKeys: size}
	for _, key := range keys {
		versions := b.versions[key]
		if key == keyMarker {
			// The page goes on with the versions older than the marker; with no marker, with the next key.
			older := slices.IndexFunc(versions, func(o *Object) bool { return o.VersionID == versionMarker })
			versions = versions[:max(older, 0)]
		}
		for _, o := range slices.Backward(versions) {
			if len(page.Entries) == size {
				if page.IsTruncated = size > 0; page.IsTruncated {
					last := page.Entries[size-1]
					page.NextKeyMarker, page.NextVersionIDMarker = last.Key, last.VersionID
				}
				return xmlReply(http.StatusOK, page)
			}
			page.Entries = append(page.Entries, listVersion(o, o == b.newest(key)))
		}
	}
	return xmlReply(http.StatusOK, page)
}

func listVersion(o *Object, latest bool) listedVersion {
	v := listedVersion{Key: o.Key, VersionID: o.VersionID, IsLatest: latest, LastModified: o.LastModified.Format(xmlTime)}
	if o.DeleteMarker {
		v.XMLName.Local = "DeleteMarker"
	} else {
		v.XMLName.Local, v.ETag, v.Size = "Version", o.ETag, new(len(o.Body))
	}
	return v
}
