package awsstore

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// errPaging keeps a listing from ending short or going round for ever.
var errPaging = errors.New("the store cut the listing short and gave no new place to continue from")

func (b *bucket) List(ctx context.Context, prefix string) ([]storage.Entry, error) {
	call := s3Call{op: opList, key: prefix}
	in := s3.ListObjectsV2Input{Bucket: &b.opts.Name, Prefix: &prefix, MaxKeys: aws.Int32(1000)}
	seen := map[string]bool{"": true}
	var entries []storage.Entry
	for {
		var page *s3.ListObjectsV2Output
		err := b.caller.do(ctx, func(ctx context.Context, a attempt) (err error) {
			page, err = b.client.ListObjectsV2(ctx, &in, b.options(a))
			return err
		})
		if err != nil {
			return nil, b.explain(ctx, err, call)
		}
		for _, o := range page.Contents {
			entries = append(entries, storage.Entry{Key: aws.ToString(o.Key), Size: aws.ToInt64(o.Size)})
		}
		if !aws.ToBool(page.IsTruncated) {
			return entries, nil
		}
		next := aws.ToString(page.NextContinuationToken)
		if seen[next] {
			return nil, b.explain(ctx, errPaging, call)
		}
		seen[next], in.ContinuationToken = true, &next
	}
}

func (b *bucket) Versions(ctx context.Context, key string) ([]storage.ObjectVersion, error) {
	call := s3Call{op: opVersions, key: key}
	in := s3.ListObjectVersionsInput{Bucket: &b.opts.Name, Prefix: &key}
	seen := map[[2]string]bool{{}: true}
	h := history{key: key}
	for {
		var page *s3.ListObjectVersionsOutput
		err := b.caller.do(ctx, func(ctx context.Context, a attempt) (err error) {
			page, err = b.client.ListObjectVersions(ctx, &in, b.options(a))
			return err
		})
		if err != nil {
			return nil, b.explain(ctx, err, call)
		}
		if pastKey := h.add(page); pastKey || !aws.ToBool(page.IsTruncated) {
			return h.newestFirst(), nil
		}
		next := [2]string{aws.ToString(page.NextKeyMarker), aws.ToString(page.NextVersionIdMarker)}
		if seen[next] {
			return nil, b.explain(ctx, errPaging, call)
		}
		seen[next], in.KeyMarker, in.VersionIdMarker = true, optional(next[0]), optional(next[1])
	}
}

// history collects one key's versions and delete markers, each in the store's
// order. The SDK does not keep the order between the two.
type history struct {
	key               string
	versions, markers []storage.ObjectVersion
}

// add takes the key's lines from a page. It reports whether the page went on to
// another key: a key sorts before all that it is a prefix of, so none of its
// lines can follow.
func (h *history) add(page *s3.ListObjectVersionsOutput) (pastKey bool) {
	ours := func(key *string) bool {
		pastKey = pastKey || aws.ToString(key) > h.key
		return aws.ToString(key) == h.key
	}
	for _, v := range page.Versions {
		if ours(v.Key) {
			h.versions = append(h.versions, storage.ObjectVersion{
				ID: text.Spaced(aws.ToString(v.VersionId)), Modified: aws.ToTime(v.LastModified),
				Latest: aws.ToBool(v.IsLatest), Size: aws.ToInt64(v.Size),
			})
		}
	}
	for _, m := range page.DeleteMarkers {
		if ours(m.Key) {
			h.markers = append(h.markers, storage.ObjectVersion{
				ID: text.Spaced(aws.ToString(m.VersionId)), Modified: aws.ToTime(m.LastModified),
				Latest: aws.ToBool(m.IsLatest), DeleteMarker: true,
			})
		}
	}
	return pastKey
}

// newestFirst merges the two lists by date. It does not sort them: dates may be
// whole seconds, and the store's order is what tells checkpoints within one apart.
func (h *history) newestFirst() []storage.ObjectVersion {
	versions, markers := h.versions, h.markers
	if oldestFirst(versions) || oldestFirst(markers) {
		slices.Reverse(versions)
		slices.Reverse(markers)
	}
	var merged []storage.ObjectVersion
	for len(versions) > 0 && len(markers) > 0 {
		if v, m := versions[0], markers[0]; m.Latest || !v.Latest && m.Modified.After(v.Modified) {
			merged, markers = append(merged, m), markers[1:]
		} else {
			merged, versions = append(merged, v), versions[1:]
		}
	}
	return slices.Concat(merged, versions, markers)
}

// oldestFirst reports whether the store, unlike S3, lists the oldest first. If
// no entry is the latest and all have one date, it cannot tell and returns false.
func oldestFirst(list []storage.ObjectVersion) bool {
	if len(list) < 2 || list[0].Latest {
		return false
	}
	first, last := list[0], list[len(list)-1]
	return last.Latest || first.Modified.Before(last.Modified)
}
