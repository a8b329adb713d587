package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

const (
	maxReplicas = 2

	replicaForm = `

Write it like this:
  replica_buckets = [
    { bucket = "acme-usw2", region = "us-west-2" },
    { bucket = "acme-euw1", region = "eu-west-1" },
  ]`
)

// readReplicas returns the replicas as written, before they inherit anything.
func readReplicas(o object, primary string) []Site {
	const attr = "replica_buckets"
	if !o.has(attr) {
		return nil
	}
	refuse := func(format string, args ...any) {
		o.fail(attr, invalidValue, "%s", fmt.Sprintf(format, args...)+replicaForm)
	}
	list := o.attrs[attr]
	if ty := list.Type(); !ty.IsTupleType() && !ty.IsListType() && !ty.IsSetType() {
		refuse("replica_buckets must be a list of objects, but its type is %s.", ty.FriendlyName())
		return nil
	}
	if n := list.LengthInt(); n > maxReplicas {
		refuse("replica_buckets lists %d buckets, and at most %d are supported. With the primary, that survives the loss of any one region.", n, maxReplicas)
		return nil
	}

	var sites []Site
	for i, element := range list.AsValueSlice() {
		label := fmt.Sprintf("%s[%d]", attr, i)
		if !isObject(element) {
			refuse("%s must be an object with a bucket and a region. A name alone does not say where the bucket is.", label)
			continue
		}
		site := readReplica(o, o.inner(attr, label, element))
		switch {
		case site.Bucket == "":
		case site.Bucket == primary:
			refuse("%s names the primary bucket, %q. List only the other buckets.", label, primary)
		case hasBucket(sites, site.Bucket):
			refuse("replica_buckets lists the bucket %q twice. Each replica needs a name of its own.", site.Bucket)
		}
		sites = append(sites, site)
	}
	return sites
}

func readReplica(block, o object) Site {
	o.only("bucket", "region", "kms_key_id", "endpoints", "profile", "assume_role")
	for _, attr := range []string{"bucket", "region"} {
		if !o.has(attr) {
			o.fail(attr, missingValue, "%s is required.%s", o.name(attr), replicaForm)
		}
	}
	if o.has("kms_key_id") && block.has("sse_customer_key") {
		o.fail("kms_key_id", invalidCombination, "Only one of %s, sse_customer_key can be set.", o.name("kms_key_id"))
	}
	endpoints, _ := o.child("endpoints")
	endpoints.only("s3", "dynamodb", "sts")
	site := Site{
		Bucket:     strings.TrimSpace(o.checked("bucket", checkNotBlank)),
		Region:     strings.TrimSpace(o.checked("region", checkNotBlank)),
		KMSKeyID:   readKMSKey(block, o),
		Endpoints:  Endpoints{S3: endpoints.endpoint("s3"), DynamoDB: endpoints.endpoint("dynamodb"), STS: endpoints.endpoint("sts")},
		Profile:    o.string("profile"),
		AssumeRole: readRole(o),
	}
	if key, err := arn.Parse(site.KMSKeyID); err == nil && site.Region != "" && key.Region != site.Region {
		o.invalid("kms_key_id", "is a key in %q, but S3 can only use a key in the bucket's region, %q", key.Region, site.Region)
	}
	return site
}

func hasBucket(sites []Site, name string) bool {
	return slices.ContainsFunc(sites, func(site Site) bool { return site.Bucket == name })
}

// inherit fills the gaps in each replica from the primary, which must be complete.
func inherit(o object, s *Settings) {
	primary := s.Sites[0]
	for i := range s.Sites[1:] {
		replica := &s.Sites[i+1]
		elsewhere := replica.Region != primary.Region

		if replica.KMSKeyID == "" && primary.KMSKeyID != "" {
			replica.KMSKeyID = primary.KMSKeyID
			if elsewhere && !kmsPortableID.MatchString(primary.KMSKeyID) {
				o.fail("replica_buckets", invalidEncryption,
					"The replica %q cannot inherit kms_key_id: that key is in %s, and S3 can only use a key in the bucket's region, %s. "+
						`Give the replica its own kms_key_id, or name the key in a form that every region resolves: "alias/..." or "mrk-...".`,
					replica.Bucket, primary.Region, replica.Region)
			}
		}

		// sts_region is not inherited by itself, or one region's STS would serve all.
		replica.STSRegion = replica.Region
		if replica.Endpoints.STS == "" && primary.Endpoints.STS != "" {
			replica.STSRegion = primary.STSRegion
		}

		endpoint := func(service, own, inherited string) string {
			if own == "" && elsewhere && strings.Contains(inherited, primary.Region) {
				o.warn("replica_buckets", "Replica Depends on the Primary's Region",
					"The replica %q inherits the endpoint %q, which appears to be in %s. Set endpoints.%s on the replica.",
					replica.Bucket, inherited, primary.Region, service)
			}
			return cmp.Or(own, inherited)
		}
		replica.Endpoints.S3 = endpoint("s3", replica.Endpoints.S3, primary.Endpoints.S3)
		replica.Endpoints.STS = endpoint("sts", replica.Endpoints.STS, primary.Endpoints.STS)
		if s.Table != "" {
			replica.Endpoints.DynamoDB = endpoint("dynamodb", replica.Endpoints.DynamoDB, primary.Endpoints.DynamoDB)
		}
	}
}
