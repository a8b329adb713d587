package conformance

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	minidyn "github.com/truora/minidyn/server"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func startRegion(t *testing.T) (*region.Cloud, *region.Region) {
	cloud := region.New()
	t.Cleanup(cloud.Close)
	r, err := cloud.Start("us-east-1")
	require(t, err)
	return cloud, r
}

func TestEmbeddedS3(t *testing.T) {
	_, r := startRegion(t)
	testS3(t, store{url: r.URL(), racers: 16})
}

// Over TLS the SDK frames bodies as aws-chunked and sends their checksums as trailers.
func TestEmbeddedS3OverTLS(t *testing.T) {
	cloud, r := startRegion(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cloud.CACert())
	testS3(t, store{url: r.TLSURL(), racers: 2, transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}})
}

func TestEmbeddedDynamoDB(t *testing.T) {
	_, r := startRegion(t)
	testDynamoDB(t, store{url: r.URL(), racers: 16})
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestGofakes3(t *testing.T) {
	testS3(t, store{url: serve(t, gofakes3.New(s3mem.New()).Server()), racers: 16, departures: map[string]string{
		"swap absent":               "412 PreconditionFailed, absent",
		"swap deleted":              "412 PreconditionFailed, absent",
		"put if match any":          "ok, new",
		"put if none match an ETag": "ok, new",
		"delete mismatch":           "ok, absent",
		"delete absent":             "ok, absent",
		"delete deleted":            "ok, absent",
		"race to delete":            "16 winners",
		"metadata under 2 KB":       "400 MetadataTooLarge, absent",
		"wrong checksum":            "ok, new",
		"versions newest first":     "[v1 v2 v3*]",
		"version pages":             "[v1 v2] [v3*]",
		"read of a marker says so":  "404 NoSuchKey, marker false",
		"read of a marker by id":    "404 NoSuchKey",
	}})
}

func TestMinidyn(t *testing.T) {
	testDynamoDB(t, store{url: serve(t, minidyn.NewServer()), racers: 16, departures: map[string]string{
		"refusal carries the item": "absent",
	}})
}
