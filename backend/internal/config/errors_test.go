package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func manyTags(n int) string {
	var tags []string
	for i := range n {
		tags = append(tags, fmt.Sprintf(`k%d = "v"`, i))
	}
	return "{" + strings.Join(tags, ",") + "}"
}

func TestBadInput(t *testing.T) {
	role := func(attrs string) string { return `assume_role = { ` + roleARN + `, ` + attrs + ` }` }
	web := func(attrs string) string { return `assume_role_with_web_identity = { ` + roleARN + attrs + ` }` }
	west := func(attrs string) string {
		return `replica_buckets = [{ bucket = "west", region = "us-west-2", ` + attrs + ` }]`
	}
	const eastKey = "arn:aws:kms:us-east-1:123456789012:key/" + keyUUID

	for _, c := range []struct {
		arguments       string
		env             env
		summary, detail string
	}{
		{`bucket = null`, nil, missingValue, `"bucket"`},
		{`bucket = " "`, nil, invalidValue, "bucket cannot be empty"},
		{`key = null`, nil, missingValue, `"key"`},
		{`key = ""`, nil, invalidValue, "key cannot be empty"},
		{`key = "/a"`, nil, invalidValue, "start or end"},
		{`key = "a/"`, nil, invalidValue, "start or end"},
		{`key = "a//b"`, nil, invalidValue, `"//"`},
		{`workspace_key_prefix = "a/"`, nil, invalidValue, "start or end"},
		{`region = null`, nil, "Missing region value", "AWS_REGION"},
		{`region = "us-east"`, nil, "Invalid region value", "skip_region_validation"},

		{`kms_key_id = ""`, nil, invalidValue, "kms_key_id"},
		{`kms_key_id = "alias/a"; sse_customer_key = "` + customerB64 + `"`, nil, invalidCombination, "sse_customer_key"},
		{`kms_key_id = "alias/a"`, env{"AWS_SSE_CUSTOMER_KEY": customerB64}, invalidEncryption, "AWS_SSE_CUSTOMER_KEY"},
		{`sse_customer_key = "c2hvcnQ="`, nil, invalidValue, "44 characters"},
		{``, env{"AWS_SSE_CUSTOMER_KEY": strings.Repeat("!", 44)}, invalidVariable, "base64"},

		{`use_path_style = false; force_path_style = false`, nil, invalidCombination, "force_path_style"},
		{`shared_credentials_file = ""; shared_credentials_files = []`, nil, invalidCombination, "shared_credentials_files"},
		{`allowed_account_ids = []; forbidden_account_ids = []`, nil, invalidCombination, "forbidden_account_ids"},
		{`allowed_account_ids = [null]`, nil, invalidValue, "null"},
		{`allowed_account_ids = ["1"]; skip_credentials_validation = true; skip_requesting_account_id = true`, nil, invalidCombination, "never looked up"},
		{`endpoint = "http://a"; endpoints = { s3 = "http://a" }`, nil, "Conflicting Parameters", "endpoints.s3"},
		{`endpoints = { s3 = "http://a b" }`, nil, invalidValue, "endpoints.s3"},
		{`endpoints = { sso = "host" }`, nil, invalidValue, "endpoints.sso"},
		{`ec2_metadata_service_endpoint = "host"`, nil, invalidValue, "scheme"},
		{`ec2_metadata_service_endpoint_mode = "IPv5"`, nil, invalidValue, `"IPv4" or "IPv6"`},
		{`retry_mode = "legacy"`, nil, invalidValue, `"standard" or "adaptive"`},
		{`https_proxy = "http://a b"`, nil, "Invalid HTTPS Proxy", "https_proxy"},

		{`assume_role = { role_arn = null }`, nil, missingValue, "assume_role.role_arn"},
		{`assume_role = { role_arn = "arn:aws:iam::1:user/a" }`, nil, invalidValue, "role/name"},
		{role(`duration = "14m"`), nil, invalidValue, "between 15m and 12h"},
		{role(`duration = "13h"`), nil, invalidValue, "between 15m and 12h"},
		{role(`policy = "policy.json"`), nil, invalidValue, "JSON object"},
		{role(`policy = "[]"`), nil, invalidValue, "JSON object"},
		{role(`policy = "null"`), nil, invalidValue, "JSON object"},
		{role(`policy_arns = ["p"]`), nil, invalidValue, "policy/name"},
		{role(`session_name = "a:b"`), nil, invalidValue, "session_name"},
		{role(`source_identity = "a"`), nil, invalidValue, "2 to 64"},
		{role(`external_id = "a b"`), nil, invalidValue, "2 to 1224"},
		{web(``), nil, missingValue, "Exactly one"},
		{web(`, web_identity_token = "abcd", web_identity_token_file = "abcd"`), nil, invalidCombination, "Only one"},
		{web(`, web_identity_token = "abc"`), nil, invalidValue, "4 to 20000"},

		{`consistency_timeout = -1`, nil, invalidValue, "between 0s and 24h"},
		{`persist_interval = false`, nil, invalidValue, `"off"`},
		{`failover_timeout = 0`, nil, invalidValue, "between 10ms and 24h"},
		{`use_lockfile = true; lock_ttl = "2.9s"`, nil, invalidValue, "between 3s and 24h"},
		{`lock_ttl = 30`, nil, invalidCombination, "needs a lock"},
		{oneReplica, env{"TF_S3_FAILOVER_TIMEOUT": "soon"}, invalidVariable, "TF_S3_FAILOVER_TIMEOUT must be a duration"},
		{oneReplica, env{"TF_S3_FAILOVER_TIMEOUT": "0"}, invalidVariable, "between 10ms and 24h"},
		{`use_lockfile = true`, env{"TF_S3_LOCK_TTL": "1"}, invalidVariable, "TF_S3_LOCK_TTL"},
		{``, env{"TF_S3_CONSISTENCY_TIMEOUT": "soon"}, invalidVariable, "TF_S3_CONSISTENCY_TIMEOUT"},
		{``, env{"TF_STATE_PERSIST_INTERVAL": "-5"}, invalidVariable, "TF_STATE_PERSIST_INTERVAL"},

		{`lock_id_prefix = "p"`, nil, invalidCombination, "needs dynamodb_table"},
		{`lock_id_prefix = "/"; dynamodb_table = "t"`, nil, invalidValue, "empty"},
		{`replication_mode = "both"`, nil, invalidValue, `"client" or "s3"`},
		{`replication_mode = "s3"; dynamodb_table = "t"`, nil, invalidCombination, "lock_id_prefix"},
		{`replication_mode = "s3"; lock_id_prefix = "p"`, nil, invalidCombination, "global table"},
		{oneReplica + `; use_lockfile = false`, nil, invalidCombination, "Remove use_lockfile"},
		{accessPoint + `; use_lockfile = true`, nil, invalidCombination, "Set dynamodb_table"},
		{accessPoint + `; use_path_style = true`, nil, invalidCombination, "path style"},
		{accessPoint + `; dynamodb_table = "t";` + oneReplica, nil, invalidCombination, "name each bucket"},

		{`replica_buckets = "west"`, nil, invalidValue, "its type is string." + replicaForm},
		{`replica_buckets = { bucket = "west", region = "us-west-2" }`, nil, invalidValue, "its type is object." + replicaForm},
		{`replica_buckets = ["west"]`, nil, invalidValue, "where the bucket is." + replicaForm},
		{`replica_buckets = [null]`, nil, invalidValue, "replica_buckets[0] must be an object"},
		{`replica_buckets = [{}, {}, {}]`, nil, invalidValue, "at most 2"},
		{`replica_buckets = [{ bucket = "west" }]`, nil, missingValue, "replica_buckets[0].region is required." + replicaForm},
		{`replica_buckets = [{ bucket = [], region = "us-west-2" }]`, nil, invalidValue, "bucket must be a string"},
		{`replica_buckets = [{ bucket = "west", region = "west" }]`, nil, "Invalid region value", `bucket "west"`},
		{`replica_buckets = [{ bucket = "main", region = "us-west-2" }]`, nil, invalidValue, "names the primary"},
		{`replica_buckets = [{ bucket = "a", region = "us-west-2" }, { bucket = "a", region = "eu-west-1" }]`, nil, invalidValue, `"a" twice`},
		{west(`kms_keyid = "alias/a"`), nil, "Unsupported Attribute", `Did you mean "kms_key_id"?`},
		{west(`acl = "private"`), nil, "Unsupported Attribute", "It takes: bucket, region"},
		{west(`endpoints = { S3 = "http://a" }`), nil, "Unsupported Attribute", `endpoints has no attribute "S3". Did you mean "s3"?`},
		{west(`endpoints = "http://a"`), nil, invalidValue, "must be an object"},
		{west(role(`externalid = "ab"`)), nil, "Unsupported Attribute", `Did you mean "external_id"?`},
		{west(role(`duration = "1m"`)), nil, invalidValue, "replica_buckets[0].assume_role.duration"},
		{west(`kms_key_id = "`+eastKey+`"`) + `; encrypt = true`, nil, invalidValue, `a key in "us-east-1"`},
		{west(`kms_key_id = "alias/a"`) + `; sse_customer_key = "` + customerB64 + `"`, nil, invalidCombination, "sse_customer_key"},
		{oneReplica + `; encrypt = true; kms_key_id = "` + eastKey + `"`, nil, invalidEncryption, "cannot inherit"},
		{oneReplica + `; encrypt = true; kms_key_id = "` + keyUUID + `"`, nil, invalidEncryption, "cannot inherit"},

		{`state_tags = ` + manyTags(10), nil, invalidValue, "at most 9"},
		{`lock_tags = ` + manyTags(11), nil, invalidValue, "at most 10"},
		{`state_tags = { s3ha-checkpoint = "no" }`, nil, invalidValue, "marks checkpoints"},
		{`state_tags = { "aws:a" = "" }`, nil, invalidValue, "reserves"},
		{`state_tags = { "" = "" }`, nil, invalidValue, "1 to 128"},
		{`state_tags = { a = "` + strings.Repeat("é", 257) + `" }`, nil, invalidValue, "more than 256"},
		{`state_tags = { a = "b&c" }`, nil, invalidValue, "only letters"},
	} {
		t.Run(c.detail[:min(len(c.detail), 30)], func(t *testing.T) {
			s, diags := run(t, c.arguments, c.env)
			text := describe(diags)
			_, theError, _ := strings.Cut(text, "Error: "+c.summary+": ")
			if s != nil || strings.Count(text, "Error: ") != 1 || !strings.Contains(theError, c.detail) {
				t.Errorf("%s\nwant one error, %q, that says %q; got:\n%s", c.arguments, c.summary, c.detail, text)
			}
		})
	}
}

func TestDiagnosticsKeepSecrets(t *testing.T) {
	for _, arguments := range []string{
		`sse_customer_key = "hunter2"`,
		`http_proxy = "http://me:hunter2@proxy"`,
		`http_proxy = "http://me:hunter2@a b"`,
	} {
		if _, diags := run(t, arguments, nil); len(diags) == 0 || strings.Contains(describe(diags), "hunter2") {
			t.Errorf("%s: want a diagnostic without the secret, got %q", arguments, describe(diags))
		}
	}
}

func TestReplicaErrorPointsAtTheList(t *testing.T) {
	body := parseBody(t, minimal+`replica_buckets = [{ bucket = "west", region = "" }]`)
	diags := Validate(decodeBody(t, body)).InConfigBody(body, "")
	if len(diags) != 1 || diags[0].Source().Subject.Start.Line != 4 {
		t.Errorf("want one error on line 4, got %v", diags.ErrWithWarnings())
	}
}

// Terraform passes null when the user breaks off its prompts.
func TestNullBlock(t *testing.T) {
	if s, diags := Load(cty.NullVal(Schema().ImpliedType())); s != nil || !strings.Contains(describe(diags), missingValue) {
		t.Errorf("got %v, %s", s, describe(diags))
	}
}
