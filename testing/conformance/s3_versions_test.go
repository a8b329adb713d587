package conformance

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

var versionProbes = []probe[object]{
	{"versions newest first", "[v3* v2 v1]", func(o object) string { return listVersions(o, 1000) }},
	{"version pages", "[v3* v2] [v1]", func(o object) string { return listVersions(o, 2) }},
	{"delete leaves a marker", "1 version, 1 marker, latest true", func(o object) string {
		o.seedDeleted()
		page, err := o.client.ListObjectVersions(o.t.Context(), &s3.ListObjectVersionsInput{Bucket: &o.bucket, Prefix: &o.key})
		require(o.t, err)
		latest := len(page.DeleteMarkers) > 0 && aws.ToBool(page.DeleteMarkers[0].IsLatest)
		return fmt.Sprintf("%d version, %d marker, latest %t", len(page.Versions), len(page.DeleteMarkers), latest)
	}},
	{"read of a marker says so", "404 NoSuchKey, marker true", func(o object) string {
		o.seedDeleted()
		_, _, err := o.get(s3.GetObjectInput{})
		response, ok := errors.AsType[*smithyhttp.ResponseError](err)
		return fmt.Sprintf("%s, marker %t", outcome(err), ok && response.Response.Header.Get("X-Amz-Delete-Marker") == "true")
	}},
	{"read of a marker by id", "405 MethodNotAllowed", func(o object) string {
		o.seed("old")
		marker, err := o.client.DeleteObject(o.t.Context(), &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key})
		require(o.t, err)
		return o.read(s3.GetObjectInput{VersionId: marker.VersionId})
	}},
}

// listVersions writes three versions, and reports their bodies page by page, the latest starred.
func listVersions(o object, pageSize int32) string {
	for _, body := range []string{"v1", "v2", "v3"} {
		o.seed(body)
	}
	var seen []string
	pages := s3.NewListObjectVersionsPaginator(o.client, &s3.ListObjectVersionsInput{Bucket: &o.bucket, Prefix: &o.key, MaxKeys: &pageSize})
	for pages.HasMorePages() && len(seen) < 4 {
		page, err := pages.NextPage(o.t.Context())
		require(o.t, err)
		var bodies []string
		for _, v := range page.Versions {
			body := o.read(s3.GetObjectInput{VersionId: v.VersionId})
			if aws.ToBool(v.IsLatest) {
				body += "*"
			}
			bodies = append(bodies, body)
		}
		seen = append(seen, fmt.Sprint(bodies))
	}
	return strings.Join(seen, " ")
}
