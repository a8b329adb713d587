package connect

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	awsbase "github.com/hashicorp/aws-sdk-go-base/v2"
)

// tracingSTS issues keys, and remembers by whom and how each was asked for.
type tracingSTS struct{ origins sync.Map }

var signingKey = regexp.MustCompile(`Credential=([^/]+)/`)

func (s *tracingSTS) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if err := req.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	action := req.Form.Get("Action")
	if action == "GetCallerIdentity" {
		reply(w, "<R><GetCallerIdentityResult><Arn>arn:aws:iam::123456789012:user/u</Arn></GetCallerIdentityResult></R>")
		return
	}
	// The SDK makes a session's default name from the time.
	if name := req.Form.Get("RoleSessionName"); strings.Trim(strings.TrimPrefix(name, "aws-go-sdk-"), "0123456789") == "" {
		req.Form.Del("RoleSessionName")
	}
	origin := req.Form.Encode()
	if signer := signingKey.FindStringSubmatch(req.Header.Get("Authorization")); signer != nil {
		origin = s.identity(signer[1], req.Header.Get("X-Amz-Security-Token")) + " > " + origin
	}
	key := fmt.Sprintf("ASIA%X", sha256.Sum256([]byte(origin)))
	s.origins.Store(key, origin)
	reply(w, "<R><%[1]sResult><AssumedRoleUser><Arn>arn:aws:sts::123456789012:assumed-role/r/s</Arn></AssumedRoleUser>"+
		"<Credentials><AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>token</SessionToken>"+
		"<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></R>", action, key)
}

// identity describes a key by its source and each role assumed since.
func (s *tracingSTS) identity(key, token string) string {
	if origin, issued := s.origins.Load(key); issued {
		return fmt.Sprint(origin)
	}
	return key + "+" + token
}

// choice is a backend argument, as HCL and as stock passes it to aws-sdk-go-base.
type choice struct {
	hcl   string
	stock func(*awsbase.Config)
}

func sourceChoices() []choice {
	keys := choice{staticKeys, func(c *awsbase.Config) { c.AccessKey, c.SecretKey = "ARGUMENT", "secret" }}
	web := choice{webIdentity, func(c *awsbase.Config) {
		c.AssumeRoleWithWebIdentity = &awsbase.AssumeRoleWithWebIdentity{RoleARN: "arn:aws:iam::123456789012:role/ci", WebIdentityToken: "oidc-token"}
	}}
	profile := func(name string) choice {
		return choice{fmt.Sprintf("profile = %q", name), func(c *awsbase.Config) { c.Profile = name }}
	}
	both := func(a, b choice) choice {
		return choice{a.hcl + ";" + b.hcl, func(c *awsbase.Config) { a.stock(c); b.stock(c) }}
	}
	token := choice{`token = "argument-token"`, func(c *awsbase.Config) { c.Token = "argument-token" }}
	choices := []choice{
		{"", func(*awsbase.Config) {}},
		keys, token, web,
		both(keys, token), both(keys, web), both(keys, profile("named")), both(keys, profile("absent")),
		both(web, profile("named")), both(web, profile("absent")), both(web, profile("mfa")),
		{`shared_credentials_files = ["$HOME/other"]`, func(c *awsbase.Config) { c.SharedCredentialsFiles = []string{"$HOME/other"} }},
		both(profile("extra"), choice{`shared_config_files = ["$HOME/extra"]`, func(c *awsbase.Config) { c.SharedConfigFiles = []string{"$HOME/extra"} }}),
	}
	for _, name := range []string{"named", "absent", "empty", "role", "chained", "from-environment", "web", "process", "mfa", "sso", "session"} {
		choices = append(choices, profile(name))
	}
	return choices
}

func roleChoices() []choice {
	return []choice{
		{"", func(*awsbase.Config) {}},
		{`assume_role = { ` + roleARN + `, session_name = "job", duration = "20m", external_id = "outside", tags = { k = "v" } }`, func(c *awsbase.Config) {
			c.AssumeRole = []awsbase.AssumeRole{{
				RoleARN: "arn:aws:iam::123456789012:role/ci", SessionName: "job", Duration: 20 * time.Minute, ExternalID: "outside", Tags: map[string]string{"k": "v"},
			}}
		}},
	}
}

func (r *rig) writeEveryKindOfProfile() {
	r.write("credentials", profileKeys("default", "DEFAULT")+profileKeys("named", "NAMED"))
	r.write("other", profileKeys("default", "OTHER"))
	r.write("extra", profileKeys("profile extra", "EXTRA"))
	r.ssoToken(startURL, 2100)
	r.ssoToken("acme", 2100)
	r.write("config", strings.Join([]string{
		"[profile empty]\nregion = eu-west-1\n",
		"[profile role]\n" + profileRole + "source_profile = named\nexternal_id = inside\nduration_seconds = 1800\n",
		"[profile chained]\n" + profileRole + "source_profile = role\nrole_session_name = second\n",
		"[profile from-environment]\n" + profileRole + "credential_source = Environment\n",
		"[profile web]\n" + profileRole + "web_identity_token_file = " + r.write("token", "token-in-file") + "\n",
		"[profile process]\ncredential_process = /bin/cat " + r.write("keys.json", `{"Version":1,"AccessKeyId":"PROCESS","SecretAccessKey":"secret"}`) + "\n",
		"[profile mfa]\n" + profileRole + "source_profile = named\nmfa_serial = device\n",
		"[profile sso]\n" + legacySSO,
		"[profile session]\n" + sessionSSO,
	}, ""))
}

// The stock backend gets its credentials from GetAwsConfig. Ours must be the same identity.
func TestIdentityIsStocks(t *testing.T) {
	const (
		keys    = "AWS_ACCESS_KEY_ID=ENVIRONMENT AWS_SECRET_ACCESS_KEY=secret AWS_SESSION_TOKEN=environment-token "
		web     = "AWS_WEB_IDENTITY_TOKEN_FILE=HOME/token AWS_ROLE_ARN=arn:aws:iam::123456789012:role/of-variable "
		noFile  = "AWS_SHARED_CREDENTIALS_FILE=HOME/absent "
		agent   = "AWS_CONTAINER_CREDENTIALS_FULL_URI=AGENT "
		noRole  = "AWS_WEB_IDENTITY_TOKEN_FILE=HOME/token"
		refused = "no credentials"
	)
	for _, variables := range []string{
		"", keys, web, agent, noFile, noRole, keys + web, noFile + agent, "AWS_ACCESS_KEY_ID=HALF",
		"AWS_PROFILE=role", "AWS_PROFILE=absent", "AWS_DEFAULT_PROFILE=named", keys + "AWS_PROFILE=named", web + "AWS_PROFILE=named",
	} {
		t.Run(variables, func(t *testing.T) {
			r := newRig(t)
			r.writeEveryKindOfProfile()
			tracer := &tracingSTS{}
			sts, portal := r.serve(tracer.ServeHTTP), r.portal()
			container := r.serve(func(w http.ResponseWriter, _ *http.Request) { reply(w, servedKeys, "CONTAINER") })
			t.Setenv("PATH", "/bin")
			t.Setenv("AWS_ENDPOINT_URL", sts)
			t.Setenv("AWS_ENDPOINT_URL_SSO", portal)
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, strings.NewReplacer("HOME", r.home, "AGENT", container).Replace(value))
			}

			ours := func(arguments string) string {
				endpoints := fmt.Sprintf(`endpoints = { s3 = "EAST", dynamodb = "EAST", iam = "EAST", sts = %q, sso = %q };`, sts, portal)
				sites, diags := Open(t.Context(), r.settings(endpoints+arguments))
				if diags.HasErrors() {
					return refused
				}
				put := r.put(sites[0])
				return tracer.identity(put.AccessKey, put.Header.Get("X-Amz-Security-Token"))
			}
			stocks := func(choices ...choice) string {
				c := &awsbase.Config{Region: "us-east-1", MaxRetries: 1, StsEndpoint: sts, SsoEndpoint: portal, IamEndpoint: r.east.URL(), SuppressDebugLog: true}
				for _, chosen := range choices {
					chosen.stock(c)
				}
				_, cfg, diags := awsbase.GetAwsConfig(t.Context(), c)
				if diags.HasError() {
					return refused
				}
				creds, err := cfg.Credentials.Retrieve(t.Context())
				r.must(err)
				return tracer.identity(creds.AccessKeyID, creds.SessionToken)
			}

			identities := map[string]bool{}
			for _, source := range sourceChoices() {
				for _, role := range roleChoices() {
					arguments := source.hcl + ";" + role.hcl
					got, want := ours(arguments), stocks(source, role)
					identities[want] = true
					// The one deliberate difference: stock builds the SDK's chain even
					// when the web identity argument replaces it, and fails if it cannot.
					brokenChain := strings.Contains(source.hcl, `"mfa"`) || variables == noRole
					if want == refused && brokenChain && strings.HasPrefix(got, "Action=AssumeRoleWithWebIdentity") && strings.Contains(got, "oidc-token") {
						continue
					}
					equal(r, arguments, got, want)
				}
			}
			if len(identities) < 10 {
				t.Errorf("stock found only these identities, so the servers are at fault: %v", identities)
			}
		})
	}
}
