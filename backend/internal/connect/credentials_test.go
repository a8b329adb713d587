package connect

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const (
	webIdentity = `assume_role_with_web_identity = { ` + roleARN + `, web_identity_token = "oidc-token" }`
	servedKeys  = `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"secret","Token":"token","Expiration":"2100-01-01T00:00:00Z"}`

	startURL = "https://start.test"
	// These are parts of profiles.
	ssoRole     = "sso_account_id = 123456789012\nsso_role_name = ci\n"
	ssoPortal   = "sso_start_url = " + startURL + "\nsso_region = us-east-1\n"
	legacySSO   = ssoRole + ssoPortal
	sessionSSO  = ssoRole + "sso_session = acme\n[sso-session acme]\n" + ssoPortal
	profileRole = "role_arn = arn:aws:iam::123456789012:role/of-profile\n"
)

func reply(w http.ResponseWriter, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

func (r *rig) metadataService() string {
	return r.serve(func(w http.ResponseWriter, req *http.Request) {
		switch path := req.URL.Path; {
		case strings.HasSuffix(path, "/api/token"):
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			reply(w, "session")
		case strings.HasSuffix(path, "/iam/info"):
			reply(w, `{"Code":"Success","InstanceProfileArn":"arn:aws:iam::999999999999:instance-profile/ci"}`)
		case strings.HasSuffix(path, "/security-credentials/"):
			reply(w, "ci")
		default:
			reply(w, servedKeys, "INSTANCE")
		}
	})
}

// portal serves IAM Identity Center's keys for any token.
func (r *rig) portal() string {
	return r.serve(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `{"roleCredentials":{"accessKeyId":"SSO","secretAccessKey":"secret","sessionToken":"token","expiration":4102444800000}}`)
	})
}

// ssoToken caches a login that lasts until the given year. It must never have a
// refresh token: the SDK would take that to AWS, whatever the endpoints are.
func (r *rig) ssoToken(session string, year int) {
	r.write(fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte(session))), fmt.Sprintf(`{"accessToken":"token","expiresAt":"%d-01-01T00:00:00Z"}`, year))
}

func TestCredentialPrecedence(t *testing.T) {
	for _, c := range []struct {
		name, arguments, envProfile string
		envKeys                     bool
		want                        string
	}{
		{"arguments first", staticKeys + `; profile = "named";` + webIdentity, "", true, "ARGUMENT"},
		{"then the profile argument", `profile = "named"`, "default", true, "NAMED"},
		{"then keys in the environment", ``, "named", true, "ENVIRONMENT"},
		{"then AWS_PROFILE", ``, "named", false, "NAMED"},
		{"then the default profile", ``, "", false, "DEFAULT"},
		{"other credentials files", `shared_credentials_files = ["$HOME/other"]`, "", false, "OTHER"},
		{"other config files", `shared_config_files = ["$HOME/other"]; profile = "extra"`, "", false, "EXTRA"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.write("credentials", profileKeys("default", "DEFAULT")+profileKeys("named", "NAMED"))
			r.write("other", profileKeys("default", "OTHER")+profileKeys("profile extra", "EXTRA"))
			t.Setenv("AWS_PROFILE", c.envProfile)
			if c.envKeys {
				r.keysInEnvironment()
			}
			equal(r, "key", r.put(r.open(c.arguments)[0]).AccessKey, c.want)
		})
	}
}

func TestContainerCredentials(t *testing.T) {
	r := newRig(t)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", r.serve(func(w http.ResponseWriter, _ *http.Request) { reply(w, servedKeys, "CONTAINER") }))
	equal(r, "key", r.put(r.open("")[0]).AccessKey, "CONTAINER")
}

func TestSSOCredentials(t *testing.T) {
	r := newRig(t)
	portal := r.portal()
	r.write("config", "[default]\n"+legacySSO)
	r.ssoToken(startURL, 2100)
	equal(r, "key", r.put(r.open(`endpoints = { s3 = "EAST", sts = "EAST", sso = "` + portal + `" }`)[0]).AccessKey, "SSO")
}

func TestMetadataArgumentsWinAndLeaveTheEnvironment(t *testing.T) {
	r := newRig(t)
	endpoint := `ec2_metadata_service_endpoint = "` + r.metadataService() + `";`
	before := os.Environ()
	r.refused(endpoint, "No valid credential sources found")
	equal(r, "key", r.put(r.open(endpoint + `skip_metadata_api_check = false`)[0]).AccessKey, "INSTANCE")
	equal(r, "environment", os.Environ(), before)

	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	r.refused(endpoint+`skip_metadata_api_check = true`, "No valid credential sources found")
}

func TestStartUpRequests(t *testing.T) {
	for arguments, want := range map[string][]string{
		``:                                       {"GetCallerIdentity"},
		twoReplicas + `; failover_timeout = 600`: {"GetCallerIdentity"},
		`allowed_account_ids = ["123456789012"]`: {"GetCallerIdentity"},
		`skip_requesting_account_id = true`:      {"GetCallerIdentity"},
		`skip_credentials_validation = true`:     nil,
		skipChecks:                               nil,
		assumeRole + ";" + skipChecks:            {"AssumeRole"},
		assumeRole + ";" + webIdentity:           {"AssumeRoleWithWebIdentity", "AssumeRole", "GetCallerIdentity"},
	} {
		r := newRig(t)
		r.keysInEnvironment()
		r.put(r.open(arguments)[0])
		equal(r, arguments, r.ops(region.Match{}), append(want, "PutObject"))
	}
}

func TestRoleOptionsReachSTS(t *testing.T) {
	r := newRig(t)
	const session = roleARN + `, duration = "1h", policy = "{}", policy_arns = ["arn:aws:iam::aws:policy/p"], session_name = "job"`
	r.write("token", "oidc-token")
	sites := r.open(`sts_region = "eu-west-2"
		assume_role_with_web_identity = { ` + session + `, web_identity_token_file = "$HOME/token" }
		assume_role = { ` + session + `, external_id = "outside", source_identity = "me", tags = { k = "v" }, transitive_tag_keys = ["k"] }`)

	web, role := r.last("AssumeRoleWithWebIdentity"), r.last("AssumeRole")
	for name, want := range map[string]string{
		"RoleArn": "arn:aws:iam::123456789012:role/ci", "DurationSeconds": "3600", "Policy": "{}",
		"PolicyArns.member.1.arn": "arn:aws:iam::aws:policy/p", "RoleSessionName": "job",
	} {
		equal(r, name, []string{web.Params.Get(name), role.Params.Get(name)}, []string{want, want})
	}
	for name, want := range map[string]string{
		"ExternalId": "outside", "SourceIdentity": "me", "Tags.member.1.Key": "k", "Tags.member.1.Value": "v", "TransitiveTagKeys.member.1": "k",
	} {
		equal(r, name, role.Params.Get(name), want)
	}
	equal(r, "token", web.Params.Get("WebIdentityToken"), "oidc-token")
	equal(r, "region", role.SigningRegion, "eu-west-2")
	if key := r.put(sites[0]).AccessKey; role.AccessKey == "" || key == role.AccessKey {
		t.Errorf("the role was assumed with %q, and the write signed with %q", role.AccessKey, key)
	}
}

func TestRefusalsAreNamed(t *testing.T) {
	r := newRig(t)
	r.refused(``, "No valid credential sources found")
	r.refused(`profile = "absent"`, "AWS profile not found", "absent")
	r.refused(`access_key = "ARGUMENT"`, "Incomplete static credentials")
	r.refused(assumeRole, "No valid credential sources found")

	r.keysInEnvironment()
	r.refused(`custom_ca_bundle = "$HOME/absent"`, "Invalid AWS configuration", "CA bundle")
	r.refused(`forbidden_account_ids = ["123456789012"]`, "Invalid account ID", region.AccountID)
	r.refused(`allowed_account_ids = ["1"]; skip_credentials_validation = true`, "Invalid account ID", region.AccountID)
	notSTS := r.serve(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, "<AssumeRoleResponse><AssumeRoleResult/></AssumeRoleResponse>")
	})
	r.refused(assumeRole+`; endpoints = { sts = "`+notSTS+`" }`, "Cannot assume IAM Role", "holds no credentials")

	const replicated = "; failover_timeout = 600;" + twoReplicas
	r.fail(region.Match{Op: "AssumeRole|AssumeRoleWithWebIdentity"}, region.AccessDenied)
	r.refused(assumeRole+replicated, "Cannot assume IAM Role", "role/ci", "AccessDenied")
	r.refused(webIdentity+replicated, "Cannot assume IAM Role with web identity", "AccessDenied")
	r.cloud.ExpireKey("ENVIRONMENT")
	r.refused(replicated, "Invalid AWS credentials", "have expired")
	equal(r, "requests to a replica after a refusal", r.ops(region.Match{Region: "us-west-2"}), nil)
}

func TestAccountIsFoundWithoutSTS(t *testing.T) {
	const arguments = `skip_credentials_validation = true; allowed_account_ids = ["1"];`
	r := newRig(t)
	r.fail(region.Match{Service: region.STS}, region.AccessDenied)
	r.refused(arguments+`skip_metadata_api_check = false; ec2_metadata_service_endpoint = "`+r.metadataService()+`"`, "Invalid account ID", "999999999999")
	for _, op := range []string{"GetUser", "ListRoles"} {
		r.refused(arguments+staticKeys, "Invalid account ID", region.AccountID)
		r.fail(region.Match{Op: op}, region.AccessDenied)
	}
	r.refused(arguments+staticKeys, "Invalid AWS credentials", "GetCallerIdentity", "ListRoles")
}

func TestNewKeysInTheFileAreLoaded(t *testing.T) {
	for name, arguments := range map[string]string{"direct": "", "under a role": assumeRole} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write("credentials", profileKeys("default", "OLD"))
			site := r.open(arguments)[0]
			r.cloud.ExpireKey(r.put(site).AccessKey)
			r.cloud.ExpireKey("OLD")
			if err := r.tryPut(site); err == nil || isOutage(err) || !strings.Contains(err.Error(), "ExpiredToken") {
				t.Fatalf("with expired keys: %v", err)
			}

			r.write("credentials", profileKeys("default", "NEW"))
			r.put(site)
			equal(r, "requests with the new key", len(r.ops(region.Match{AccessKey: "NEW"})), 1)
		})
	}
}
