package awsstore

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const sigV4A = "AWS4-ECDSA-P256-SHA256"

func TestMultiRegionAccessPoint(t *testing.T) {
	t.Parallel()
	const host = "mfzwi23gnjvgw.mrap.accesspoint.s3-global.amazonaws.com"
	public := sigV4AKey(t, "test", "testtest")
	methods := make(chan string, 16)

	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		methods <- req.Method
		w.Header().Set("ETag", `"abc"`)
		if req.Host != host {
			t.Errorf("%s went to host %s", req.Method, req.Host)
		}
		wantHeaders(t, req.Header, map[string]string{"X-Amz-Region-Set": "*"})
		if err := verifySigV4A(req, public); err != nil {
			t.Errorf("%s %s: %v", req.Method, req.URL, err)
		}
		if req.URL.Query().Has("list-type") {
			_, _ = io.WriteString(w, "<ListBucketResult/>")
		}
	}))
	defer server.Close()

	// Whatever the host name, the only place that this client can reach is the server.
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	config := configFor("")
	config.BaseEndpoint = nil
	config.HTTPClient = &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		},
	}}
	b := NewBucket(s3.NewFromConfig(config), BucketOptions{Name: "arn:aws:s3::123456789012:accesspoint/mfzwi23gnjvgw.mrap"})

	const key = "env:/a b+ü/app.tfstate"
	mustPut(t, b, key, storage.Put{Body: bodyOf("state"), IfAbsent: true})
	mustGet(t, b, key, storage.GetOptions{})
	_, err := b.List(t.Context(), "env:/")
	check(t, err)
	check(t, b.Delete(t.Context(), key, `"abc"`))
	if len(methods) != 4 {
		t.Errorf("the server saw %d requests, want 4", len(methods))
	}
}

// sigV4AKey derives the public key that AWS would check a signature with:
// one round of NIST SP 800-108's counter mode, plus one.
func sigV4AKey(t *testing.T, accessKey, secret string) *ecdsa.PublicKey {
	mac := hmac.New(sha256.New, []byte("AWS4A"+secret))
	mac.Write([]byte("\x00\x00\x00\x01" + sigV4A + "\x00" + accessKey + "\x01" + "\x00\x00\x01\x00"))
	d := new(big.Int).SetBytes(mac.Sum(nil))
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), d.Add(d, big.NewInt(1)).FillBytes(make([]byte, 32)))
	check(t, err)
	return &private.PublicKey
}

var authorization = regexp.MustCompile(`^` + sigV4A + ` Credential=test/(\d{8}/s3/aws4_request), SignedHeaders=(\S*x-amz-region-set\S*), Signature=(\w+)$`)

// verifySigV4A checks the signature against the request as it arrived, body included.
func verifySigV4A(req *http.Request, public *ecdsa.PublicKey) error {
	fields := authorization.FindStringSubmatch(req.Header.Get("Authorization"))
	if fields == nil {
		return fmt.Errorf("not signed with SigV4A: %q", req.Header.Get("Authorization"))
	}
	scope, signed := fields[1], fields[2]
	signature, err := hex.DecodeString(fields[3])
	if err != nil {
		return err
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}

	header := req.Header.Clone()
	header.Set("Host", req.Host)
	canonical := []string{req.Method, req.URL.EscapedPath(), req.URL.Query().Encode()}
	for name := range strings.SplitSeq(signed, ";") {
		canonical = append(canonical, name+":"+header.Get(name))
	}
	canonical = append(canonical, "", signed, fmt.Sprintf("%x", sha256.Sum256(body)))

	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%x",
		sigV4A, header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(canonical, "\n")))))
	if !ecdsa.VerifyASN1(public, digest[:], signature) {
		return fmt.Errorf("the signature does not fit %q", canonical)
	}
	return nil
}
