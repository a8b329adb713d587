//go:build interop

package conformance

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
)

func TestSeaweedFS(t *testing.T) {
	server, err := servers.StartSeaweedFS(t.Context(), t.TempDir())
	require(t, err)
	t.Cleanup(server.Kill)
	// Writers that meet on a key queue for seconds each, so the races are small.
	testS3(t, store{url: server.URL, racers: 2, departures: map[string]string{
		"swap absent":               "412 PreconditionFailed, absent",
		"swap deleted":              "412 PreconditionFailed, absent",
		"put if match any":          "ok, new",
		"put if none match an ETag": "ok, new",
		"delete absent":             "412 PreconditionFailed, absent",
		"delete deleted":            "412 PreconditionFailed, absent",
		"metadata over 2 KB":        "ok, new",
		"wrong checksum":            "ok, new",
		"read of a marker says so":  "404 NoSuchKey, marker false",
		"read of a marker by id":    "404 NoSuchKey",
	}})
}

// moto's conditions are not atomic, so it runs no races.
func TestMoto(t *testing.T) {
	server, err := servers.StartMoto(t.Context(), t.TempDir())
	require(t, err)
	t.Cleanup(server.Kill)
	t.Run("S3", func(t *testing.T) {
		testS3(t, store{url: server.URL, departures: map[string]string{
			"put if match any":          "412 PreconditionFailed, old",
			"put if none match an ETag": "ok, new",
			"metadata over 2 KB":        "ok, new",
			"wrong checksum":            "ok, new",
			"wrong Content-MD5":         "ok, new",
			"read of a marker says so":  "404 NoSuchKey, marker false",
			"read of a marker by id":    "404 NoSuchVersion",
		}})
	})
	t.Run("DynamoDB", func(t *testing.T) {
		testDynamoDB(t, store{url: server.URL, departures: map[string]string{
			"unused placeholder": "ok",
		}})
	})
}
