package connect

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// brokenProfile is a way in which the profile "dev" gives no credentials.
type brokenProfile struct {
	name, profile   string
	setUp           func(*rig)
	summary, advice string
}

func stsRefuses(code string) func(*rig) {
	return func(r *rig) {
		r.write("token", "oidc-token")
		r.fail(region.Match{Op: "AssumeRole|AssumeRoleWithWebIdentity"}, region.Error{Status: http.StatusForbidden, Code: code})
	}
}

func portalRefuses(status int, code string) func(*rig) {
	return func(r *rig) {
		r.ssoToken(startURL, 2100)
		r.Setenv("AWS_ENDPOINT_URL_SSO", r.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amzn-Errortype", code)
			w.WriteHeader(status)
		}))
	}
}

func brokenProfiles() []brokenProfile {
	const (
		lapsed, logIn = "The SSO login has expired or is missing", "aws sso login --profile dev"
		process       = "The credential_process failed"
		chained       = profileRole + "source_profile = base\n"
		web           = profileRole + "web_identity_token_file = HOME/token\n"
	)
	return []brokenProfile{
		{"lapsed SSO login", legacySSO, func(r *rig) { r.ssoToken(startURL, 2001) }, lapsed, logIn},
		{"lapsed SSO session", sessionSSO, func(r *rig) { r.ssoToken("acme", 2001) }, lapsed, logIn},
		{"no SSO login", sessionSSO, nil, lapsed, logIn},
		{"no SSO login under a role", profileRole + "source_profile = sso\n[profile sso]\n" + legacySSO, nil, lapsed, logIn},
		{"revoked SSO login", legacySSO, portalRefuses(401, "UnauthorizedException"), lapsed, logIn},
		{"SSO role not assigned", legacySSO, portalRefuses(403, "ForbiddenException"), "IAM Identity Center refused the role", "sso_role_name"},
		{"SSO portal down", legacySSO, portalRefuses(503, "Unavailable"), "Cannot reach IAM Identity Center", "sso_region"},
		{"no console login", "login_session = arn:aws:iam::123456789012:user/u\n", nil, "The AWS login has expired or is missing", "aws login --profile dev"},
		{"process fails", "credential_process = false\n", nil, process, `credential_process of profile "dev"`},
		{"process prints no JSON", "credential_process = echo KEY=hunter2\n", nil, process, "as JSON"},
		{"no token file", web, nil, "Cannot read the web identity token", "web_identity_token_file"},
		{"expired token", web, stsRefuses("ExpiredTokenException"), webTokenRefused, "token has expired"},
		{"unknown issuer", web, stsRefuses("InvalidIdentityToken"), webTokenRefused, "OIDC provider"},
		{"untrusted subject", web, stsRefuses("AccessDenied"), webTokenRefused, "audience and subject"},
		{"denied role", chained, stsRefuses("AccessDenied"), roleRefused, "trust policy"},
		{"long session", chained, stsRefuses("ValidationError"), roleRefused, "duration"},
		{"expired keys", chained, stsRefuses("ExpiredToken"), invalidCredentials, `They come from profile "dev"`},
		{"unknown key", chained, stsRefuses("InvalidClientTokenId"), invalidCredentials, "does not know the access key"},
		{"wrong secret", chained, stsRefuses("SignatureDoesNotMatch"), invalidCredentials, "secret key does not belong"},
		{"MFA", chained + "mfa_serial = device\n", nil, "The AWS profile needs an MFA code", "mfa_serial"},
		{"unknown source profile", profileRole + "source_profile = typo\n", nil, "Invalid AWS configuration", `source_profile "typo"`},
		{"no keys for the role", profileRole + "credential_source = Environment\n", nil, noCredentials, "credential_source = Environment"},
		{"no instance for the role", profileRole + "credential_source = Ec2InstanceMetadata\n", nil, noCredentials, "Run on an instance"},
		{"container agent refuses", "", func(r *rig) { r.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", r.serve(http.NotFound)) }, "Cannot get the container's credentials", "task or pod"},
		{"empty profile", "", nil, noCredentials, `Profile "dev" has no credentials`},
	}
}

// The same advice must reach the user from a request in the middle of a run, and at start-up.
func TestAdviceFitsTheBrokenProfile(t *testing.T) {
	for _, c := range brokenProfiles() {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			t.Setenv("AWS_PROFILE", "dev")
			t.Setenv("AWS_ENDPOINT_URL", r.east.URL())
			t.Setenv("AWS_ENDPOINT_URL_SSO", r.portal())
			if c.setUp != nil {
				c.setUp(r)
			}
			r.write("credentials", profileKeys("dev", "MORNING"))
			site := r.open("max_retries = 1")[0]

			r.cloud.ExpireKey("MORNING")
			r.write("credentials", profileKeys("base", "BASE"))
			r.write("config", "[profile dev]\nregion = us-east-1\n"+strings.ReplaceAll(c.profile, "HOME", r.home))
			err := r.tryPut(site)
			if err == nil || isOutage(err) {
				t.Fatalf("in the middle of a run: %v", err)
			}
			if got := err.Error(); !strings.Contains(got, c.summary) || !strings.Contains(got, c.advice) || strings.Contains(got, "hunter2") {
				t.Errorf("in the middle of a run, want %q, %q and no secret in: %v", c.summary, c.advice, err)
			}
			r.refused("max_retries = 1", c.summary, c.advice)
			r.refused("max_retries = 1;"+assumeRole, c.summary, c.advice)
		})
	}
}

func TestAdviceNamesTheSetting(t *testing.T) {
	r := newRig(t)
	r.write("config", "[profile empty]\nregion = us-east-1\n")
	r.refused(``, noCredentials, "Set profile or AWS_PROFILE")
	r.refused(`profile = "typo"`, "AWS profile not found", `"typo"`, "the profile argument")
	r.refused(staticKeys+";"+westWith(`profile = "typo"`), "AWS profile not found", `replica "west"`)
	r.refused(`assume_role_with_web_identity = { `+roleARN+`, web_identity_token_file = "$HOME/absent" }`, "Cannot read the web identity token", "absent")
	t.Setenv("AWS_ACCESS_KEY_ID", "ENVIRONMENT")
	r.refused(``, noCredentials, "Only one of")

	r.keysInEnvironment()
	r.refused(`profile = "empty"`, noCredentials, "wins over the keys in the environment")
	r.cloud.ExpireKey("ENVIRONMENT")
	r.refused(``, invalidCredentials, "have expired", "AWS_SESSION_TOKEN")
	r.cloud.ExpireKey("ARGUMENT")
	r.refused(staticKeys+";"+assumeRole, invalidCredentials, "have expired", "the arguments access_key")
	t.Setenv("AWS_PROFILE", "typo")
	r.refused(``, "AWS profile not found", "remove AWS_PROFILE")
}
