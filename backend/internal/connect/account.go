package connect

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	awsbase "github.com/hashicorp/aws-sdk-go-base/v2"
)

// restricted reports whether only some accounts may be used.
func (id identity) restricted() bool {
	auth := id.sdk.settings.Auth
	return len(auth.AllowedAccounts)+len(auth.ForbiddenAccounts) > 0
}

// verify checks that STS accepts the credentials, and their account against the
// lists. One answer serves both.
func (id identity) verify(ctx context.Context, creds aws.Credentials) error {
	auth := id.sdk.settings.Auth
	account, err := id.sts.as(credentials.StaticCredentialsProvider{Value: creds}).account(ctx)
	if err != nil && auth.SkipValidation {
		account, err = id.accountWithoutSTS(ctx, creds, err)
	}
	if err != nil {
		return id.refused(fmt.Errorf("validating provider credentials: %w", err), diagnosis{invalidCredentials,
			"Check " + id.sdk.keySource() + ". For a store that has no STS, set skip_credentials_validation = true, and list no account IDs."})
	}
	lists := awsbase.Config{AllowedAccountIds: auth.AllowedAccounts, ForbiddenAccountIds: auth.ForbiddenAccounts}
	if err := lists.VerifyAccountIDAllowed(account); err != nil {
		return failed(err, diagnosis{"Invalid account ID", "Use credentials of another account, or change allowed_account_ids or forbidden_account_ids."})
	}
	return nil
}

// restrict withholds a replica's own credentials until their account has passed the lists.
func (id identity) restrict(parent *chain) *chain {
	if !id.restricted() {
		return parent
	}
	verified := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		creds, err := parent.Retrieve(ctx)
		if err != nil {
			return aws.Credentials{}, err
		}
		return creds, id.verify(ctx, creds)
	})
	return &chain{
		parent:  parent,
		build:   func(context.Context) (aws.CredentialsProvider, error) { return aws.NewCredentialsCache(verified), nil },
		explain: parent.explain,
	}
}

// accountWithoutSTS tries the stock backend's other ways to find the account,
// after STS has failed with stsErr.
func (id identity) accountWithoutSTS(ctx context.Context, creds aws.Credentials, stsErr error) (string, error) {
	cfg := id.sdk.forIdentity()
	cfg.Credentials = credentials.StaticCredentialsProvider{Value: creds}
	client := iam.NewFromConfig(cfg, func(o *iam.Options) {
		setEndpoint(id.sdk.settings.Auth.IAMEndpoint, &o.BaseEndpoint, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
	})

	limit := id.sdk.limit(ctx)
	if isPassing(stsErr) {
		// STS may have used a whole limit already, and start-up must still end in time.
		limit /= 3
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	if creds.Source == ec2rolecreds.ProviderName {
		if info, err := imds.NewFromConfig(cfg).GetIAMInfo(ctx, nil); err == nil {
			return accountOf(info.InstanceProfileArn)
		}
	}
	user, userErr := client.GetUser(ctx, nil)
	if userErr == nil && user.User != nil {
		return accountOf(aws.ToString(user.User.Arn))
	}
	roles, rolesErr := client.ListRoles(ctx, &iam.ListRolesInput{MaxItems: aws.Int32(1)})
	if rolesErr == nil && len(roles.Roles) > 0 {
		return accountOf(aws.ToString(roles.Roles[0].Arn))
	}
	iamErr := errors.Join(errors.New("nor did IAM name the account"), userErr, rolesErr)
	// The diagnosis goes by the error of STS, so only the text of IAM's is kept.
	err := fmt.Errorf("%w; %s", stsErr, iamErr.Error())
	if mayPass(userErr) || mayPass(rolesErr) {
		return "", passing{err}
	}
	return "", err
}

func accountOf(principal string) (string, error) {
	parsed, err := arn.Parse(principal)
	if err != nil {
		return "", fmt.Errorf("the caller's identity %q: %w", principal, err)
	}
	return parsed.AccountID, nil
}
