package conformance

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

func withMetadata(value string) putOption {
	return func(in *s3.PutObjectInput) { in.Metadata = map[string]string{"Stamp": value} }
}

func (o object) head() (*s3.HeadObjectOutput, error) {
	return o.client.HeadObject(o.t.Context(), &s3.HeadObjectInput{Bucket: &o.bucket, Key: &o.key})
}

var objectProbes = []probe[object]{
	{"missing key", "404 NoSuchKey, 404 NotFound", func(o object) string {
		_, err := o.head()
		return report(o.read(s3.GetObjectInput{}), outcome(err))
	}},
	{"missing bucket", "404 NoSuchBucket", func(o object) string {
		o.bucket = "missing"
		return o.read(s3.GetObjectInput{})
	}},
	{"workspace key", "ok, new", func(o object) string { return o.sibling("/env:/a b+c/é.tfstate").tryPut() }},
	{"ETag is the quoted MD5", `"149603e6c03516362a8da23f624db945", "149603e6c03516362a8da23f624db945"`, func(o object) string {
		written := o.seed("old", withMetadata("plays no part"))
		out, err := o.head()
		require(o.t, err)
		return report(written, aws.ToString(out.ETag))
	}},
	{"age by the store's clock", "0m", func(o object) string {
		o.seed("old")
		out, err := o.head()
		require(o.t, err)
		date, _ := awsmiddleware.GetServerTime(out.ResultMetadata)
		return fmt.Sprintf("%dm", int(date.Sub(aws.ToTime(out.LastModified)).Minutes()))
	}},
	{"metadata", "map[stamp:Value]", func(o object) string {
		o.seed("old", withMetadata("Value"))
		out, err := o.head()
		require(o.t, err)
		return fmt.Sprint(out.Metadata)
	}},
	{"metadata under 2 KB", "ok, new", func(o object) string { return o.tryPut(withMetadata(strings.Repeat("x", 2000))) }},
	{"metadata over 2 KB", "400 MetadataTooLarge, absent", func(o object) string {
		return o.tryPut(withMetadata(strings.Repeat("x", 2100)))
	}},
	{"right checksums", "ok, new, ok, new, ok, new, ok, new", func(o object) string {
		var seen []string
		for _, algorithm := range []types.ChecksumAlgorithm{"CRC32", "CRC32C", "SHA1", "SHA256"} {
			seen = append(seen, o.sibling(string(algorithm)).tryPut(func(in *s3.PutObjectInput) { in.ChecksumAlgorithm = algorithm }))
		}
		return report(seen...)
	}},
	{"wrong checksum", "400 BadDigest, absent", func(o object) string {
		return o.tryPut(func(in *s3.PutObjectInput) { in.ChecksumCRC32 = new("AAAAAA==") })
	}},
	{"wrong Content-MD5", "400 BadDigest, absent", func(o object) string {
		return o.tryPut(func(in *s3.PutObjectInput) { in.ContentMD5 = new("AAAAAAAAAAAAAAAAAAAAAA==") })
	}},
	{"ranges", "12, 3456, 56, 416 InvalidRange", func(o object) string {
		o.seed("0123456")
		var seen []string
		for _, r := range []string{"1-2", "3-5242879", "-2", "7-9"} {
			seen = append(seen, o.read(s3.GetObjectInput{Range: new("bytes=" + r)}))
		}
		return report(seen...)
	}},
	{"multipart", "ETag ends -2, intact true", multipart},
	{"list pages", "[a b] [d e] [f]", func(o object) string {
		for _, name := range []string{"f", "e", "d", "b", "a"} {
			o.sibling("/" + name).seed("old")
		}
		o.sibling("/c").seedDeleted()
		o.sibling("-outside").seed("old")
		var seen []string
		pages := s3.NewListObjectsV2Paginator(o.client, &s3.ListObjectsV2Input{Bucket: &o.bucket, Prefix: new(o.key + "/"), MaxKeys: aws.Int32(2)})
		for pages.HasMorePages() && len(seen) < 10 {
			page, err := pages.NextPage(o.t.Context())
			require(o.t, err)
			var names []string
			for _, listed := range page.Contents {
				names = append(names, strings.TrimPrefix(*listed.Key, o.key+"/"))
			}
			seen = append(seen, fmt.Sprint(names))
		}
		return strings.Join(seen, " ")
	}},
}

func multipart(o object) string {
	ctx := o.t.Context()
	upload, err := o.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &o.bucket, Key: &o.key})
	require(o.t, err)
	bodies := []string{strings.Repeat("x", 5<<20), "tail"}
	var parts []types.CompletedPart
	for i, body := range bodies {
		number := aws.Int32(int32(i + 1))
		part, err := o.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: &o.bucket, Key: &o.key, UploadId: upload.UploadId, PartNumber: number, Body: strings.NewReader(body),
		})
		require(o.t, err)
		parts = append(parts, types.CompletedPart{PartNumber: number, ETag: part.ETag})
	}
	done, err := o.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &o.bucket, Key: &o.key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	require(o.t, err)
	_, count, _ := strings.Cut(strings.Trim(aws.ToString(done.ETag), `"`), "-")
	return fmt.Sprintf("ETag ends -%s, intact %t", count, o.stored() == strings.Join(bodies, ""))
}
