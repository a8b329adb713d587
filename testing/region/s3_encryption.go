package region

import (
	"crypto/md5"
	"encoding/base64"
	"net/http"
)

const (
	sseHeader          = "X-Amz-Server-Side-Encryption"
	kmsKeyHeader       = sseHeader + "-Aws-Kms-Key-Id"
	customerAlgorithm  = sseHeader + "-Customer-Algorithm"
	customerKeyHeader  = sseHeader + "-Customer-Key"
	customerKeyMD5     = sseHeader + "-Customer-Key-Md5"
	customerKeyByteLen = 32
)

// encryption returns the headers that describe how a write asks to be encrypted.
func encryption(h http.Header) (http.Header, Error) {
	method, kmsKey := h.Get(sseHeader), h.Get(kmsKeyHeader)
	fingerprint, e := customerKey(h, "X-Amz-")
	switch {
	case e != Error{}:
		return nil, e
	case fingerprint != "" && method != "":
		return nil, badRequest("InvalidArgument", "Server Side Encryption with Customer provided key is incompatible with the encryption method specified")
	case kmsKey != "" && method != "aws:kms":
		return nil, badRequest("InvalidArgument", "Server Side Encryption with AWS KMS managed key requires HTTP header x-amz-server-side-encryption : aws:kms")
	case fingerprint != "":
		return http.Header{customerAlgorithm: {"AES256"}, customerKeyMD5: {fingerprint}}, Error{}
	case kmsKey != "":
		return http.Header{sseHeader: {method}, kmsKeyHeader: {kmsKey}}, Error{}
	case method == "aws:kms":
		return http.Header{sseHeader: {method}}, Error{}
	case method == "" || method == "AES256":
		return http.Header{sseHeader: {"AES256"}}, Error{}
	}
	return nil, badRequest("InvalidArgument", "The encryption method specified is not supported")
}

// customerKey returns the MD5 of the SSE-C key in the headers with that prefix, or "" if there is none.
func customerKey(h http.Header, prefix string) (string, Error) {
	get := func(name string) string { return h.Get(prefix + name[len("X-Amz-"):]) }
	if get(customerAlgorithm)+get(customerKeyHeader)+get(customerKeyMD5) == "" {
		return "", Error{}
	}
	key, err := base64.StdEncoding.DecodeString(get(customerKeyHeader))
	if err != nil || len(key) != customerKeyByteLen || get(customerAlgorithm) != "AES256" {
		return "", badRequest("InvalidArgument", "The secret key was invalid for the specified algorithm.")
	}
	sum := md5.Sum(key)
	if get(customerKeyMD5) != base64.StdEncoding.EncodeToString(sum[:]) {
		return "", badRequest("InvalidArgument", "The calculated MD5 hash of the key did not match the hash that was provided.")
	}
	return get(customerKeyMD5), Error{}
}

// checkCustomerKey holds the request's SSE-C key, or lack of one, against the object's.
func checkCustomerKey(o *Object, h http.Header, prefix string) Error {
	got, e := customerKey(h, prefix)
	switch want := o.Header.Get(customerKeyMD5); {
	case e != Error{}, got == want:
		return e
	case got == "":
		return badRequest("InvalidRequest", "The object was stored using a form of Server Side Encryption. The correct parameters must be provided to retrieve the object.")
	case want == "":
		return badRequest("InvalidRequest", "The encryption parameters are not applicable to this object.")
	}
	return AccessDenied
}

// checkKMSKey judges the key that o names. On a read an unknown key passes: the object is a replica,
// which AWS would have encrypted again with a key of this region.
func (r *Region) checkKMSKey(o *Object, reading bool) Error {
	id := o.Header.Get(kmsKeyHeader)
	switch enabled, known := r.kmsKeys[id]; {
	case id == "", enabled, reading && !known:
		return Error{}
	case known:
		return badRequest("KMS.DisabledException", id+" is disabled.")
	}
	return badRequest("KMS.NotFoundException", "Invalid keyId '"+id+"'")
}

// opaqueETag reports whether o is encrypted in a way that keeps its ETag from being its MD5.
func opaqueETag(o *Object) bool { return o.Header.Get(sseHeader) != "AES256" }
