package connect

import (
	"context"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	endpoints "github.com/aws/smithy-go/endpoints"

	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/awsstore"
)

func (k *sdk) site(site config.Site, credentials *chain) Site {
	s := k.settings
	var limits awsstore.Limits
	if len(s.Sites) > 1 {
		limits.Failover = s.FailoverTimeout
	}
	cfg := k.cfg.Copy()
	cfg.Region, cfg.Credentials = site.Region, credentials

	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.UsePathStyle = s.Objects.PathStyle
		setEndpoint(site.Endpoints.S3, &o.BaseEndpoint, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
		if site.MultiRegion() && o.BaseEndpoint != nil {
			o.EndpointResolverV2 = accessPointResolver{}
		}
	})
	opened := Site{Region: site.Region, Bucket: awsstore.NewBucket(client, awsstore.BucketOptions{
		Name:         site.Bucket,
		Region:       site.Region,
		ACL:          s.Objects.ACL,
		Encrypt:      s.Objects.Encrypt,
		KMSKeyID:     site.KMSKeyID,
		CustomerKey:  s.Objects.CustomerKey,
		SkipChecksum: s.Objects.SkipChecksum,
		Limits:       limits,
	})}
	if s.Table != "" {
		opened.Table = awsstore.NewTable(dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
			setEndpoint(site.Endpoints.DynamoDB, &o.BaseEndpoint, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
		}), s.Table, limits)
	}
	return opened
}

// setEndpoint makes an explicit endpoint win over FIPS and dual-stack, as in the
// stock backend. The SDK would refuse the combination.
func setEndpoint(endpoint string, base **string, fips *aws.FIPSEndpointState, dualStack *aws.DualStackEndpointState) {
	if endpoint != "" {
		*base, *fips, *dualStack = &endpoint, aws.FIPSEndpointStateDisabled, aws.DualStackEndpointStateDisabled
	}
}

// accessPointResolver sends the requests for a Multi-Region Access Point to the
// custom endpoint, with the access point's alias in place of a bucket's name.
// The SDK would ignore the endpoint and send the state to AWS.
type accessPointResolver struct{}

func (accessPointResolver) ResolveEndpoint(ctx context.Context, p s3.EndpointParameters) (endpoints.Endpoint, error) {
	resolved, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, p)
	if err != nil {
		return resolved, err
	}
	custom, err := url.Parse(aws.ToString(p.Endpoint))
	if err != nil {
		return resolved, err
	}
	alias, _, _ := strings.Cut(resolved.URI.Host, ".accesspoint.")
	resolved.URI = *custom
	resolved.URI.Path = strings.TrimSuffix(custom.Path, "/") + "/" + alias
	return resolved, nil
}
