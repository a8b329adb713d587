package connect

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestProxysRefusalIsNotAnOutage(t *testing.T) {
	for status, outage := range map[int]bool{http.StatusForbidden: false, http.StatusProxyAuthRequired: false, http.StatusBadGateway: true} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(proxy.Close)
		r := newRig(t)
		site := r.open(staticKeys + `; endpoints = { s3 = "https://s3.invalid" }; skip_credentials_validation = true; max_retries = 1;` +
			`https_proxy = "` + proxy.URL + `"`)[0]
		if err := r.tryPut(site); err == nil || isOutage(err) != outage {
			t.Errorf("the proxy answered %d, and the error is %v", status, err)
		}
	}
}
