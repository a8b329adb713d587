package awsstore

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// vettedClient turns a 200 that does not come from the store, such as a proxy's
// login page, into a failure to reach the store. The SDK would take it for a
// state, an empty listing or a finished write.
type vettedClient struct{ client aws.HTTPClient }

func (c vettedClient) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.client.Do(req)
	if err != nil || !foreign(req.Method, resp) {
		return resp, err
	}
	_ = resp.Body.Close()
	return nil, &foreignError{resp.Header.Get("Content-Type")}
}

// foreign reports whether a 200 came from something other than the store. A
// request ID shows that it is the store's. Some stores send none, so without one
// the content type, the ETag and the body's first byte decide.
func foreign(method string, resp *http.Response) bool {
	h := resp.Header
	if resp.StatusCode != http.StatusOK || h.Get("X-Amz-Request-Id") != "" || h.Get("X-Amzn-Requestid") != "" {
		return false
	}
	if strings.HasPrefix(h.Get("Content-Type"), "text/html") {
		return true
	}
	expectsBody := method == http.MethodGet || method == http.MethodPost
	return expectsBody && h.Get("ETag") == "" && !startsLikeADocument(resp)
}

// startsLikeADocument reports whether the body may be JSON or XML, and leaves it unread.
func startsLikeADocument(resp *http.Response) bool {
	body := bufio.NewReader(resp.Body)
	resp.Body = struct {
		io.Reader
		io.Closer
	}{body, resp.Body}
	first, _ := body.Peek(1) // a body that breaks before its first byte is no answer either
	return bytes.ContainsAny(first, "{< \t\r\n")
}

type foreignError struct{ contentType string }

func (e *foreignError) Error() string {
	return fmt.Sprintf("something other than the store answered, with status 200 and content type %q; check the endpoint and any proxy", e.contentType)
}
