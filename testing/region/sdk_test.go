package region_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func TestHostNamesReachTheRegionThroughItsProxy(t *testing.T) {
	w := newWorld(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(w.CACert())
	proxy, err := url.Parse(w.east.URL())
	check(t, err)
	client := s3.NewFromConfig(w.config(w.east, "key"), func(o *s3.Options) {
		o.BaseEndpoint = nil
		o.HTTPClient = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}}}
	})
	w.RouteAccessPoint("alias", w.replica())

	for bucket, want := range map[string][]string{
		"virtual": {"virtual.s3.us-east-1.amazonaws.com", "us-east-1", "virtual", "us-east-1", "AWS4-HMAC-SHA256"},
		"arn:aws:s3::" + region.AccountID + ":accesspoint/alias.mrap": {
			"alias.mrap.accesspoint.s3-global.amazonaws.com", "us-west-2", "replica", "*", "AWS4-ECDSA-P256-SHA256",
		},
	} {
		w.east.CreateBucket("virtual", region.BucketOptions{})
		w.ResetRequests()
		_, err := client.PutObject(w.ctx, &s3.PutObjectInput{Bucket: &bucket, Key: new("env:/a b/k"), Body: strings.NewReader("x")})
		check(t, err)
		r := w.waitDone(region.Match{AccessKey: "key"})
		equal(t, "request", []string{r.Host, r.Region, r.Resource, r.SigningRegion, r.Algorithm}, want)
		equal(t, "stored", content(w.Bucket(r.Resource), "env:/a b/k"), "x")
	}
}

func TestAssumedRoleExpiresOnEveryService(t *testing.T) {
	w := newWorld(t)
	user := w.config(w.east, "key")
	role, err := sts.NewFromConfig(user).AssumeRole(w.ctx, &sts.AssumeRoleInput{
		RoleArn: new("arn:aws:iam::123456789012:role/deploy"), RoleSessionName: new("ci"), ExternalId: new("ext"),
	})
	check(t, err)
	equal(t, "logged parameter", w.waitDone(region.Match{Op: "AssumeRole"}).Params.Get("ExternalId"), "ext")
	session := w.config(w.east, *role.Credentials.AccessKeyId)
	identity, err := sts.NewFromConfig(session).GetCallerIdentity(w.ctx, nil)
	check(t, err)
	equal(t, "identity", *identity.Arn, "arn:aws:sts::123456789012:assumed-role/deploy/ci")

	w.ExpireKey(*role.Credentials.AccessKeyId)
	_, stsErr := sts.NewFromConfig(session).GetCallerIdentity(w.ctx, nil)
	_, s3Err := s3.NewFromConfig(session).GetObject(w.ctx, &s3.GetObjectInput{Bucket: new("b"), Key: new("k")})
	_, tableErr := dynamodb.NewFromConfig(session).DescribeTable(w.ctx, &dynamodb.DescribeTableInput{TableName: new("t")})
	equal(t, "codes", []string{code(stsErr), code(s3Err), code(tableErr)}, []string{"ExpiredToken", "ExpiredToken", "ExpiredTokenException"})

	me, err := iam.NewFromConfig(user).GetUser(w.ctx, nil)
	check(t, err)
	equal(t, "user", *me.User.Arn, "arn:aws:iam::123456789012:user/s3ha")
	roles, err := iam.NewFromConfig(user).ListRoles(w.ctx, nil)
	check(t, err)
	equal(t, "roles", len(roles.Roles), 1)
}
