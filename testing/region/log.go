package region

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Service names an AWS service as signatures do.
type Service string

// The services of a region.
const (
	S3       Service = "s3"
	DynamoDB Service = "dynamodb"
	STS      Service = "sts"
	IAM      Service = "iam"
)

// maxLoggedBody keeps the log from pinning every large state in memory.
const maxLoggedBody = 64 << 10

// Request is one HTTP request, so each retry is one more. Its maps and body are read-only.
type Request struct {
	Seq      int // rises in order of arrival, across the cloud
	Time     time.Time
	Conn     int // identifies the TCP connection
	Region   string
	Service  Service
	Op       string // the API's name: "PutObject", "UploadPart", "GetItem", "AssumeRole"
	Resource string // bucket or table
	Key      string // object key or LockID

	Host          string
	Header        http.Header
	Params        url.Values // S3's query string, or the form sent to STS and IAM ("RoleArn")
	AccessKey     string
	SigningRegion string // "*" under SigV4A
	Algorithm     string // "AWS4-HMAC-SHA256", or "AWS4-ECDSA-P256-SHA256" for SigV4A

	// Body has any aws-chunked framing removed. Callbacks and the Func of a rule get all of it;
	// the log keeps only bodies of up to 64 KiB.
	Body     []byte
	BodySize int

	Served bool   // the service has acted on it (committed, read or refused), whatever became of the reply
	Status int    // of the reply; 0 while there is none, and for good if it was dropped
	Code   string // the error code of the reply, if any
	Sent   int64  // how much of an inflated or trickled reply the connection took, once Done
	Done   bool   // answered, dropped or abandoned: nothing more will happen
}

// Match selects requests. A zero field matches anything; all others must match.
type Match struct {
	Region    string
	Service   Service
	Op        string // one name, or several joined by "|"
	Resource  string
	Key       string
	KeySuffix string
	AccessKey string
	Func      func(Request) bool
}

func (m Match) matches(r Request) bool {
	return (m.Region == "" || m.Region == r.Region) &&
		(m.Service == "" || m.Service == r.Service) &&
		(m.Op == "" || slices.Contains(strings.Split(m.Op, "|"), r.Op)) &&
		(m.Resource == "" || m.Resource == r.Resource) &&
		(m.Key == "" || m.Key == r.Key) &&
		strings.HasSuffix(r.Key, m.KeySuffix) &&
		(m.AccessKey == "" || m.AccessKey == r.AccessKey) &&
		(m.Func == nil || m.Func(r))
}

// Requests returns the logged requests that match, in order of arrival, unfinished ones included.
func (c *Cloud) Requests(m Match) []Request {
	c.mu.Lock()
	all := make([]Request, len(c.log))
	for i, r := range c.log {
		all[i] = *r
	}
	c.mu.Unlock()
	return slices.DeleteFunc(all, func(r Request) bool { return !m.matches(r) })
}

// ResetRequests empties the log. Requests in progress do not return to it.
func (c *Cloud) ResetRequests() {
	c.update(func() { c.log = nil })
}

// WaitRequest returns the first logged request that matches and is Done, waiting for one if need be.
func (c *Cloud) WaitRequest(ctx context.Context, m Match) (Request, error) {
	var found Request
	err := c.Wait(ctx, func() bool {
		for _, r := range c.Requests(m) {
			if r.Done {
				found = r
				return true
			}
		}
		return false
	})
	return found, err
}
