package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	awsbase "github.com/hashicorp/aws-sdk-go-base/v2"

	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
)

// identity gets and checks credentials on behalf of one site.
type identity struct {
	sdk *sdk
	sts *regionalSTS
}

func newIdentity(k *sdk, site int) identity {
	return identity{sdk: k, sts: newRegionalSTS(k, site)}
}

// source picks where credentials come from, in the stock backend's order.
func (id identity) source(auth config.Auth) *chain {
	switch {
	case auth.Static():
		return &chain{
			build: func(context.Context) (aws.CredentialsProvider, error) {
				return credentials.NewStaticCredentialsProvider(auth.AccessKey, auth.SecretKey, auth.Token), nil
			},
			explain: func(err error) error { return failed(err, incompleteKeys) },
		}
	case auth.WebIdentity != nil:
		return id.webIdentity(auth.WebIdentity)
	}
	return id.sharedChain()
}

// sharedChain is the SDK's own chain: variables, shared files, container, instance.
func (id identity) sharedChain() *chain {
	return &chain{
		build: func(ctx context.Context) (aws.CredentialsProvider, error) {
			cfg, err := id.sdk.load(ctx, id.setChainClients)
			if err != nil {
				return nil, err
			}
			return id.diagnosed(cfg.Credentials), nil
		},
		explain: func(err error) error {
			if id.sdk.profile != "" {
				err = fmt.Errorf("profile %q: %w", id.sdk.profile, err)
			}
			return err
		},
	}
}

// diagnosed gives each error of the SDK's chain the advice that fits its providers.
func (id identity) diagnosed(provider aws.CredentialsProvider) aws.CredentialsProviderFunc {
	var sources []aws.CredentialSource
	if chosen, ok := provider.(aws.CredentialProviderSource); ok {
		sources = chosen.ProviderSources()
	}
	return func(ctx context.Context) (aws.Credentials, error) {
		creds, err := provider.Retrieve(ctx)
		if err != nil {
			err = failed(withoutProcessOutput(err), id.sdk.diagnoseChain(err, sources))
		}
		return creds, err
	}
}

// refused gives an error of a call to STS its diagnosis, or else the fallback.
func (id identity) refused(err error, fallback diagnosis) error {
	if d, found := id.sdk.diagnoseSTS(err); found {
		return failed(err, d)
	}
	return failed(err, fallback)
}

// setChainClients gives the providers inside the SDK's chain our regions,
// endpoints and bounds. The SDK also calls these hooks with no client, to look
// at the options.
func (id identity) setChainClients(o *awsconfig.LoadOptions) error {
	o.AssumeRoleCredentialOptions = func(role *stscreds.AssumeRoleOptions) {
		if client, ok := role.Client.(*sts.Client); ok {
			role.Client = id.sts.as(client.Options().Credentials)
		}
	}
	o.WebIdentityRoleCredentialOptions = func(role *stscreds.WebIdentityRoleOptions) {
		role.Client = id.sts.as(nil)
	}
	o.EndpointCredentialOptions = func(container *endpointcreds.Options) {
		container.HTTPClient = awshttp.NewBuildableClient().WithTimeout(id.sdk.timeout)
		container.Retryer = aws.NopRetryer{}
		container.APIOptions = append(slices.Clip(container.APIOptions), id.sdk.limitCalls)
	}
	o.SSOProviderOptions = func(portal *ssocreds.Options) {
		if client, ok := portal.Client.(*sso.Client); ok {
			portal.Client = sso.New(client.Options(), func(o *sso.Options) {
				o.RetryMaxAttempts = 1
				o.APIOptions = append(o.APIOptions, id.sdk.limitCalls)
				setEndpoint(id.sdk.settings.Auth.SSOEndpoint, &o.BaseEndpoint, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
			})
		}
	}
	return nil
}

func (id identity) webIdentity(web *config.WebIdentity) *chain {
	token := awsbase.AssumeRoleWithWebIdentity{WebIdentityToken: web.Token, WebIdentityTokenFile: web.TokenFile}
	return &chain{
		build: func(context.Context) (aws.CredentialsProvider, error) {
			return aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(id.sts.as(nil), web.RoleARN, token, func(o *stscreds.WebIdentityRoleOptions) {
				o.RoleSessionName, o.Duration = web.Name, web.Duration
				o.Policy, o.PolicyARNs = optional(web.Policy), policyDescriptors(web.PolicyARNs)
			})), nil
		},
		explain: func(err error) error {
			return id.refused(fmt.Errorf("IAM Role (%s) cannot be assumed with the web identity token: %w", web.RoleARN, err), unreadableWebToken)
		},
	}
}

// assume layers a role, if there is one, on source.
func (id identity) assume(source *chain, role *config.Role) *chain {
	if role == nil {
		return source
	}
	return &chain{
		parent: source,
		build: func(context.Context) (aws.CredentialsProvider, error) {
			return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(id.sts.as(source), role.RoleARN, func(o *stscreds.AssumeRoleOptions) {
				o.RoleSessionName, o.Duration = role.Name, role.Duration
				o.Policy, o.PolicyARNs = optional(role.Policy), policyDescriptors(role.PolicyARNs)
				o.ExternalID, o.SourceIdentity = optional(role.ExternalID), optional(role.SourceIdentity)
				o.TransitiveTagKeys = role.TransitiveTagKeys
				for _, key := range slices.Sorted(maps.Keys(role.Tags)) {
					o.Tags = append(o.Tags, ststypes.Tag{Key: new(key), Value: new(role.Tags[key])})
				}
			})), nil
		},
		explain: func(err error) error {
			return id.refused(fmt.Errorf("IAM Role (%s) cannot be assumed: %w", role.RoleARN, err), diagnosis{roleRefused, "Check the assume_role argument."})
		},
	}
}

func policyDescriptors(arns []string) []ststypes.PolicyDescriptorType {
	var descriptors []ststypes.PolicyDescriptorType
	for _, arn := range arns {
		descriptors = append(descriptors, ststypes.PolicyDescriptorType{Arn: new(arn)})
	}
	return descriptors
}

// optional gives nil for "", which leaves a parameter out of a request.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
