package config

import (
	"net/url"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"
)

const defaultMaxAttempts = 5

func readTransport(o object) Transport {
	return Transport{
		MaxAttempts: readMaxAttempts(o),
		RetryMode:   o.choice("retry_mode", "standard", "adaptive"),
		CABundle:    o.string("custom_ca_bundle"),
		Insecure:    o.bool("insecure"),
		HTTPProxy:   readProxy(o, "http_proxy", "Invalid HTTP Proxy"),
		HTTPSProxy:  readProxy(o, "https_proxy", "Invalid HTTPS Proxy"),
		NoProxy:     o.string("no_proxy"),
		FIPS:        o.optionalBool("use_fips_endpoint"),
		DualStack:   o.optionalBool("use_dualstack_endpoint"),
	}
}

func readMaxAttempts(o object) int {
	val, found := o.typed("max_retries", cty.Number)
	if !found {
		return defaultMaxAttempts
	}
	var attempts int
	if err := gocty.FromCtyValue(val, &attempts); err != nil || attempts < 0 {
		// Stock runs with such a value, so it cannot be an error.
		o.warn("max_retries", noEffect, "max_retries must be a whole number that is not negative. Using %d.", defaultMaxAttempts)
		return defaultMaxAttempts
	}
	return attempts
}

func readProxy(o object, attr, summary string) *string {
	proxy := o.optionalString(attr)
	if proxy == nil {
		return nil
	}
	// The parser's error would repeat the URL, and so its password.
	if _, err := url.Parse(*proxy); err != nil {
		o.fail(attr, summary, `The value of %s must be a URL such as "http://proxy.example.com:3128".`, attr)
	}
	return proxy
}

// readEndpoint reads endpoints.<service> or its deprecated twin.
func readEndpoint(o object, service, twin string) string {
	endpoints, _ := o.child("endpoints")
	o.deprecate(twin, endpoints.name(service))
	if !endpoints.has(service) {
		return o.endpoint(twin)
	}
	if o.has(twin) {
		o.fail(twin, "Conflicting Parameters", "The parameters %q and %q cannot be configured together.", twin, endpoints.name(service))
	}
	return endpoints.endpoint(service)
}

// endpoint reads a URL whose scheme may be left out.
func (o object) endpoint(attr string) string {
	given := strings.TrimSpace(o.string(attr))
	if given == "" {
		return ""
	}
	complete := withScheme(given)
	if _, err := url.Parse(given); err != nil {
		o.invalid(attr, "%s", completeURL)
	} else if checkCompleteURL(given) != "" {
		o.warn(attr, "Complete URL Expected", "The value of %s should have a scheme and a host. Using %q.", o.name(attr), complete)
	}
	return complete
}

func withScheme(endpoint string) string {
	if endpoint == "" || strings.Contains(endpoint, "://") {
		return endpoint
	}
	return "https://" + endpoint
}

const completeURL = `must be a URL with a scheme and a host, such as "https://example.com:9000"`

func checkCompleteURL(s string) string {
	if parsed, err := url.Parse(s); err != nil || parsed.Scheme == "" || parsed.Host == "" {
		return completeURL
	}
	return ""
}
