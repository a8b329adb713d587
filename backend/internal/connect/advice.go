package connect

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/awsstore"
)

// These summaries are the stock backend's too, and scripts may match them.
const (
	noCredentials   = "No valid credential sources found"
	roleRefused     = "Cannot assume IAM Role"
	webTokenRefused = "Cannot assume IAM Role with web identity"
)

const invalidCredentials = "Invalid AWS credentials"

var (
	invalidConfiguration = diagnosis{"Invalid AWS configuration", "Check the backend's arguments, the AWS_ variables and the shared files."}
	incompleteKeys       = diagnosis{"Incomplete static credentials", "Set both access_key and secret_key. They are never combined with values from the environment."}
	untrustedServer      = diagnosis{"Untrusted TLS certificate", "If a proxy or a private authority issued it, name that authority's certificate in custom_ca_bundle or AWS_CA_BUNDLE."}
	unreadableWebToken   = diagnosis{"Cannot read the web identity token",
		"Check that the file named by web_identity_token_file or AWS_WEB_IDENTITY_TOKEN_FILE exists and is readable, and that this job is given an OIDC token."}
)

// namedProfile returns the profile that an argument or a variable names, or "".
func (k *sdk) namedProfile() string {
	return cmp.Or(k.profile, os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"))
}

// keySource says where the user's keys come from.
func (k *sdk) keySource() string {
	switch {
	case k.static:
		return "the arguments access_key, secret_key and token"
	case k.profile == "" && os.Getenv("AWS_ACCESS_KEY_ID") != "" && os.Getenv("AWS_SECRET_ACCESS_KEY") != "":
		return "the variables AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN"
	case k.namedProfile() != "":
		return fmt.Sprintf("profile %q", k.namedProfile())
	}
	return "the default profile, or else this machine's role"
}

// diagnoseLoading explains a failure to load the variables and the shared files.
func (k *sdk) diagnoseLoading(err error) diagnosis {
	if role, found := errors.AsType[awsconfig.SharedConfigAssumeRoleError](err); found {
		return diagnosis{invalidConfiguration.summary,
			fmt.Sprintf("The source_profile %q does not exist or has no credentials. Correct it in the shared configuration file.", role.Profile)}
	}
	if missing, found := errors.AsType[awsconfig.SharedConfigProfileNotExistError](err); found {
		namedBy := "AWS_PROFILE"
		if k.profile != "" {
			namedBy = "the profile argument"
		}
		return diagnosis{"AWS profile not found", fmt.Sprintf("The shared files have no profile %q. Correct or remove %s, or add the profile. "+
			"To list those that exist, run: aws configure list-profiles", missing.Profile, namedBy)}
	}
	if has[awsconfig.AssumeRoleTokenProviderNotSetError](err) {
		return diagnosis{"The AWS profile needs an MFA code", "The profile has mfa_serial, and Terraform cannot ask for a code. " +
			"Get the role's keys with another tool, through credential_process or in the AWS_ variables."}
	}
	return invalidConfiguration
}

// diagnoseSTS explains a refusal by STS. It returns false for any other error.
func (k *sdk) diagnoseSTS(err error) (diagnosis, bool) {
	call, found := errors.AsType[*smithy.OperationError](err)
	if !found || call.Service() != sts.ServiceID {
		return diagnosis{}, false
	}
	code := errorCode(err)
	switch {
	case has[*tls.CertificateVerificationError](err):
		return untrustedServer, true
	case throttled(err):
		return diagnosis{"AWS STS is throttling requests", "Run the command again, start fewer runs at once, or raise max_retries to wait longer."}, true
	case call.Operation() == "AssumeRoleWithWebIdentity":
		return diagnosis{webTokenRefused, webTokenAdvice(code)}, true
	case code == "RegionDisabledException":
		return diagnosis{invalidCredentials, "STS is not activated in that region for this account. Activate it, or choose another region with sts_region."}, true
	case expired(err):
		return diagnosis{invalidCredentials, "The credentials have expired. Renew them and run the command again. They come from " + k.keySource() + "."}, true
	case code == "InvalidClientTokenId":
		return diagnosis{invalidCredentials, "AWS does not know the access key or its session token. Check " + k.keySource() + ". " +
			"Temporary keys need their token, and an opt-in region must be enabled. For a store that has no STS, set skip_credentials_validation = true."}, true
	case code == "SignatureDoesNotMatch":
		return diagnosis{invalidCredentials, "The secret key does not belong to the access key, or this machine's clock is wrong. Check " + k.keySource() + "."}, true
	case call.Operation() == "AssumeRole" && code == "ValidationError":
		return diagnosis{roleRefused, "STS refused one of the role's settings. The duration must be within the role's maximum, and at most an hour when one role assumes another."}, true
	case call.Operation() == "AssumeRole":
		return diagnosis{roleRefused, "Check the role's ARN, that the caller is allowed sts:AssumeRole, and that the role's trust policy accepts the caller, " +
			"with its external ID, session tags and source identity."}, true
	}
	return diagnosis{}, false
}

func webTokenAdvice(code string) string {
	switch code {
	case "ExpiredTokenException", "ExpiredToken":
		return "The web identity token has expired. Get a new one. For a run that outlasts its session, raise the role's duration, or keep the token's file current."
	case "InvalidIdentityToken", "IDPRejectedClaim":
		return "STS did not accept the web identity token. Check that the account has an OIDC provider for the token's issuer and audience."
	case "IDPCommunicationError":
		return "STS could not reach the issuer of the web identity token. Run the command again."
	case "ValidationError":
		return "STS refused a parameter. Check that the token is not empty, and that the duration is within the role's maximum."
	}
	return "Check the role's ARN, and that its trust policy accepts the token's issuer, audience and subject."
}

// diagnoseChain explains a failure of the SDK's chain. Most of its providers give
// errors of no type, so the rest is told from sources, the providers that it chose.
func (k *sdk) diagnoseChain(err error, sources []aws.CredentialSource) diagnosis {
	if d, found := k.diagnoseSTS(err); found {
		return d
	}
	uses := func(source aws.CredentialSource) bool { return slices.Contains(sources, source) }
	profile := cmp.Or(k.namedProfile(), "default")
	switch {
	case has[*tls.CertificateVerificationError](err):
		return untrustedServer
	case has[*processcreds.ProviderError](err):
		return diagnosis{"The credential_process failed",
			fmt.Sprintf("Run the credential_process of profile %q yourself. It must exit with 0, and print the keys as JSON with \"Version\": 1.", profile)}
	case has[*credentials.StaticCredentialsEmptyError](err):
		return diagnosis{noCredentials, fmt.Sprintf("Profile %q has credential_source = Environment. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.", profile)}
	case uses(aws.CredentialSourceSSO), uses(aws.CredentialSourceSSOLegacy):
		return diagnoseSSO(err, profile)
	case uses(aws.CredentialSourceLogin) && awsstore.Unreachable(err):
		return diagnosis{"Cannot reach AWS Sign-In", "Check the network and the proxy."}
	case uses(aws.CredentialSourceLogin):
		return diagnosis{"The AWS login has expired or is missing", "To log in, run: aws login --profile " + text.Word(profile)}
	case uses(aws.CredentialSourceEnvVarsSTSWebIDToken), uses(aws.CredentialSourceProfileSTSWebIDToken):
		return unreadableWebToken
	case uses(aws.CredentialSourceHTTP):
		return diagnosis{"Cannot get the container's credentials",
			"Check that the task or pod has a role, that its credentials agent is running, and the AWS_CONTAINER_ variables."}
	case uses(aws.CredentialSourceProfileNamedProvider):
		return diagnosis{noCredentials, fmt.Sprintf("Profile %q has credential_source = Ec2InstanceMetadata. Run on an instance that has a role, with its metadata service turned on.", profile)}
	}
	return diagnosis{noCredentials, k.noCredentialsAdvice()}
}

func diagnoseSSO(err error, profile string) diagnosis {
	switch code := errorCode(err); {
	case awsstore.Unreachable(err):
		return diagnosis{"Cannot reach IAM Identity Center", "Check the network, the proxy, the profile's sso_region and endpoints.sso."}
	case code == "ForbiddenException", code == "ResourceNotFoundException", code == "InvalidRequestException":
		return diagnosis{"IAM Identity Center refused the role",
			fmt.Sprintf("Check sso_account_id and sso_role_name in profile %q, and that you are assigned that role.", profile)}
	}
	return diagnosis{"The SSO login has expired or is missing", "To log in, run: aws sso login --profile " + text.Word(profile)}
}

// noCredentialsAdvice is for a chain that came to its last resort, the instance's role.
func (k *sdk) noCredentialsAdvice() string {
	hasID, hasSecret := os.Getenv("AWS_ACCESS_KEY_ID") != "", os.Getenv("AWS_SECRET_ACCESS_KEY") != ""
	switch {
	case k.profile != "" && hasID && hasSecret:
		return fmt.Sprintf("Profile %q has no credentials, and the profile argument wins over the keys in the environment. Remove the argument to use them.", k.profile)
	case k.profile == "" && hasID != hasSecret:
		return "Only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set. Set both."
	case k.namedProfile() != "":
		return fmt.Sprintf("Profile %q has no credentials, and no instance role is available. Give it keys, a login or a role, or choose another profile.", k.namedProfile())
	}
	return "Set profile or AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run where an instance or container role is available."
}

// withoutProcessOutput drops what a credential_process printed, which the SDK
// quotes when it cannot parse it, and which may hold keys.
func withoutProcessOutput(err error) error {
	process, found := errors.AsType[*processcreds.ProviderError](err)
	if !found || has[*exec.ExitError](err) {
		return err
	}
	return &processcreds.ProviderError{Err: cmp.Or(errors.Unwrap(process.Err), process.Err)}
}
