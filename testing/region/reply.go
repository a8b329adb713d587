package region

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
)

// reply is an answer that has not been sent yet. Its body may be a stored object's own.
type reply struct {
	status int
	code   string
	header http.Header
	body   []byte
	// foreign is set if the reply is not meant to look like AWS's.
	foreign bool
}

func emptyReply(status int) reply { return reply{status: status, header: http.Header{}} }

// xmlReply and jsonReply are given only this package's own documents, which always encode.
func xmlReply[T any](status int, document T) reply {
	return reply{
		status: status,
		header: http.Header{"Content-Type": {"application/xml"}},
		body:   append([]byte(xml.Header), must(xml.Marshal(document))...),
	}
}

func jsonReply[T any](status int, document T) reply {
	return reply{
		status: status,
		header: http.Header{"Content-Type": {"application/x-amz-json-1.0"}},
		body:   must(json.Marshal(document)),
	}
}

type s3Error struct {
	XMLName   xml.Name `xml:"Error"`
	Code      string
	Message   string
	Condition string `xml:",omitempty"`
}

type queryError struct {
	XMLName xml.Name `xml:"ErrorResponse"`
	Code    string   `xml:"Error>Code"`
	Message string   `xml:"Error>Message"`
}

type dynamoError struct {
	Type    string   `json:"__type"`
	Message string   `json:"message"`
	Item    wireItem `json:",omitempty"`
}

const dynamoErrorPrefix = "com.amazonaws.dynamodb.v20120810#"

// fail renders e as the request's service would.
func (x *exchange) fail(e Error) reply {
	if e.Status == 0 {
		e.Status = http.StatusBadRequest
	}
	var rep reply
	switch x.req.Service {
	case S3:
		rep = xmlReply(e.Status, s3Error{Code: e.Code, Message: e.Message})
	case DynamoDB:
		if e == AccessDenied {
			e.Status, e.Code = http.StatusBadRequest, "AccessDeniedException"
		}
		rep = jsonReply(e.Status, dynamoError{Type: dynamoErrorPrefix + e.Code, Message: e.Message})
	default:
		rep = xmlReply(e.Status, queryError{Code: e.Code, Message: e.Message})
	}
	rep.code = e.Code
	return rep
}

func (x *exchange) refuse(e Error) commit {
	return func() reply { return x.fail(e) }
}

func badRequest(code, message string) Error { return Error{http.StatusBadRequest, code, message} }

func expiredToken(s Service) Error {
	const message = "The security token included in the request is expired"
	switch s {
	case S3:
		return badRequest("ExpiredToken", "The provided token has expired.")
	case DynamoDB:
		return badRequest("ExpiredTokenException", message)
	default:
		return Error{http.StatusForbidden, "ExpiredToken", message}
	}
}

func requestIDHeader(s Service) string {
	if s == S3 {
		return "X-Amz-Request-Id"
	}
	return "X-Amzn-Requestid"
}
