package region

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	minPartSize = 5 << 20
	maxParts    = 10000
)

var errNoSuchUpload = Error{http.StatusNotFound, "NoSuchUpload", "The specified upload does not exist."}

type upload struct {
	object Object
	order  int // of its creation, to tell whether the key was written since
	parts  map[int]part
}

type part struct {
	body []byte
	digests
}

type uploadCreated struct {
	XMLName     xml.Name `xml:"InitiateMultipartUploadResult"`
	Bucket, Key string
	UploadID    string `xml:"UploadId"`
}

type partList struct {
	Parts []struct {
		PartNumber int
		ETag       string
	} `xml:"Part"`
}

type uploadCompleted struct {
	XMLName           xml.Name `xml:"CompleteMultipartUploadResult"`
	Bucket, Key, ETag string
}

func (x *exchange) createUpload(b *Bucket) reply {
	o, e := x.newObject()
	if e == (Error{}) {
		e = x.region.checkKMSKey(o, false)
	}
	if e != (Error{}) {
		return x.fail(e)
	}
	o.LastModified = x.region.now().Truncate(time.Second)
	id := rand.Text()
	b.uploads[id] = &upload{object: *o, order: x.cloud.nextWrite(), parts: map[int]part{}}
	return xmlReply(http.StatusOK, uploadCreated{Bucket: b.name, Key: o.Key, UploadID: id})
}

func (x *exchange) upload(b *Bucket) *upload {
	if u := b.uploads[x.req.Params.Get("uploadId")]; u != nil && u.object.Key == x.req.Key {
		return u
	}
	return nil
}

func (x *exchange) uploadPart(b *Bucket) commit {
	if x.req.Header.Get("X-Amz-Copy-Source") != "" {
		return x.refuse(errNotImplemented)
	}
	number, err := strconv.Atoi(x.req.Params.Get("partNumber"))
	if err != nil || number < 1 || number > maxParts {
		return x.refuse(badRequest("InvalidArgument", "Part number must be an integer between 1 and 10000, inclusive"))
	}
	d, e := x.verifyBody()
	if e != (Error{}) {
		return x.refuse(e)
	}
	if b.options.ObjectLock && !d.protected {
		return x.refuse(errUnprotected)
	}
	return func() reply {
		u := x.upload(b)
		if u == nil {
			return x.fail(errNoSuchUpload)
		}
		if e := checkCustomerKey(&u.object, x.req.Header, "X-Amz-"); e != (Error{}) {
			return x.fail(e)
		}
		u.parts[number] = part{x.req.Body, d}
		rep := emptyReply(http.StatusOK)
		maps.Copy(rep.header, d.checksum)
		rep.header.Set("Etag", d.etag())
		return rep
	}
}

func (x *exchange) completeUpload(b *Bucket) commit {
	var list partList
	if err := xml.Unmarshal(x.req.Body, &list); err != nil || len(list.Parts) == 0 {
		return x.refuse(errMalformedXML)
	}
	x.cloud.mu.Lock()
	u := x.upload(b)
	var parts map[int]part
	if u != nil {
		parts = maps.Clone(u.parts)
	}
	x.cloud.mu.Unlock()
	if u == nil {
		return x.refuse(errNoSuchUpload)
	}
	o := u.object
	var e Error
	if o.Body, o.ETag, e = assemble(list, parts); e != (Error{}) {
		return x.refuse(e)
	}
	return x.conditionally(b, func() reply {
		if x.upload(b) == nil {
			return x.fail(errNoSuchUpload)
		}
		if x.conditional() && !b.has(IgnoreConditions) && b.lastWrite[o.Key].order > u.order {
			return x.fail(Conflict)
		}
		return x.store(b, &o, func() reply {
			delete(b.uploads, x.req.Params.Get("uploadId"))
			return xmlReply(http.StatusOK, uploadCompleted{Bucket: b.name, Key: o.Key, ETag: o.ETag})
		})
	})
}

func assemble(list partList, parts map[int]part) (body []byte, etag string, e Error) {
	var bodies [][]byte
	var sums []byte
	for i, listed := range list.Parts {
		p, ok := parts[listed.PartNumber]
		switch {
		case i > 0 && listed.PartNumber <= list.Parts[i-1].PartNumber:
			return nil, "", badRequest("InvalidPartOrder", "The list of parts was not in ascending order.")
		case !ok || strings.Trim(listed.ETag, `"`) != strings.Trim(p.etag(), `"`):
			return nil, "", badRequest("InvalidPart", "One or more of the specified parts could not be found.")
		case i < len(list.Parts)-1 && len(p.body) < minPartSize:
			return nil, "", badRequest("EntityTooSmall", "Your proposed upload is smaller than the minimum allowed size")
		}
		bodies = append(bodies, p.body)
		sums = append(sums, p.md5[:]...)
	}
	return bytes.Join(bodies, nil), fmt.Sprintf(`"%x-%d"`, md5.Sum(sums), len(bodies)), Error{}
}

func (x *exchange) abortUpload(b *Bucket) reply {
	if x.upload(b) == nil {
		return x.fail(errNoSuchUpload)
	}
	delete(b.uploads, x.req.Params.Get("uploadId"))
	return emptyReply(http.StatusNoContent)
}
