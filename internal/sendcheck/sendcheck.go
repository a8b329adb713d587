// Package sendcheck tells a request that cannot be sent as configured from one
// that met an outage. net/http reports these mistakes only as text.
package sendcheck

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/net/http/httpguts"
)

// mistake is a failure to send that waiting will not cure.
type mistake string

func (m mistake) Error() string { return string(m) }

// Misconfigured reports whether err comes from Headers or Proxy, or is the
// failure of a request whose URL is not an HTTP or HTTPS URL with a host.
func Misconfigured(err error) bool {
	if _, ok := errors.AsType[mistake](err); ok {
		return true
	}
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return false
	}
	target, err := url.Parse(failed.URL)
	if err != nil {
		return true
	}
	return target.Host == "" || target.Scheme != "http" && target.Scheme != "https"
}

// Proxy makes the transport report a proxy that forbids a tunnel, or wants a
// password for it. Any other answer to CONNECT may be an outage behind the proxy.
func Proxy(transport *http.Transport) {
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
		status := reply.StatusCode
		if status == http.StatusForbidden || status == http.StatusProxyAuthRequired {
			return mistake(fmt.Sprintf("the proxy refused the connection: %d %s", status, http.StatusText(status)))
		}
		return nil
	}
}

const headersID = "CheckHeaders"

// Headers is an entry for the APIOptions of any service's client. It stops a
// request with a header that HTTP cannot carry, such as a session token with a
// line break. A client may have it more than once.
func Headers(stack *middleware.Stack) error {
	if _, added := stack.Finalize.Get(headersID); added {
		return nil
	}
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc(headersID, checkHeaders), middleware.After)
}

func checkHeaders(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	if request, ok := in.Request.(*smithyhttp.Request); ok {
		if err := validate(request.Header); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
	}
	return next.HandleFinalize(ctx, in)
}

// validate never quotes a value, which may be a secret.
func validate(header http.Header) error {
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return mistake(fmt.Sprintf("invalid header field name %q", name))
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return mistake(fmt.Sprintf("invalid header field value for %q", name))
			}
		}
	}
	return nil
}
