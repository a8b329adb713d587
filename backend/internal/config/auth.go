package config

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

const (
	minSession = 15 * time.Minute
	maxSession = 12 * time.Hour
)

var (
	checkSessionName = checkIdentifier(64, "_+=,.@-")
	checkExternalID  = checkIdentifier(1224, "_+=,.@:/-")
)

func readAuth(o object) Auth {
	o.exclusive("shared_credentials_file", "shared_credentials_files")
	o.deprecate("shared_credentials_file", "shared_credentials_files")
	endpoints, _ := o.child("endpoints")
	auth := Auth{
		AccessKey:        o.string("access_key"),
		SecretKey:        o.string("secret_key"),
		Token:            o.string("token"),
		Profile:          o.string("profile"),
		ConfigFiles:      o.strings("shared_config_files"),
		CredentialsFiles: o.strings("shared_credentials_files"),
		WebIdentity:      readWebIdentity(o),
		AssumeRole:       readRole(o),
		SkipValidation:   o.bool("skip_credentials_validation"),
		SkipMetadata:     o.optionalBool("skip_metadata_api_check"),
		MetadataEndpoint: o.checked("ec2_metadata_service_endpoint", checkCompleteURL),
		MetadataMode:     o.choice("ec2_metadata_service_endpoint_mode", "IPv4", "IPv6"),
		IAMEndpoint:      readEndpoint(o, "iam", "iam_endpoint"),
		SSOEndpoint:      endpoints.checked("sso", checkCompleteURL),
	}
	auth.AllowedAccounts, auth.ForbiddenAccounts = readAccounts(o)
	if auth.Static() && auth.WebIdentity != nil {
		o.warn("assume_role_with_web_identity", noEffect,
			"assume_role_with_web_identity is not used, because access_key, secret_key or token is set. Remove one or the other.")
	}
	return auth
}

func readAccounts(o object) (allowed, forbidden []string) {
	o.exclusive("allowed_account_ids", "forbidden_account_ids")
	allowed, forbidden = o.strings("allowed_account_ids"), o.strings("forbidden_account_ids")
	if !o.bool("skip_credentials_validation") || !o.bool("skip_requesting_account_id") {
		return allowed, forbidden
	}
	const unchecked = "%s cannot be checked: with both skip_credentials_validation and skip_requesting_account_id, " +
		"the account is never looked up. Remove skip_requesting_account_id."
	if len(allowed) > 0 {
		o.fail("allowed_account_ids", invalidCombination, unchecked, "allowed_account_ids")
	}
	// Stock runs with this combination, so it cannot be an error.
	if len(forbidden) > 0 {
		o.warn("forbidden_account_ids", noEffect, unchecked, "forbidden_account_ids")
	}
	return nil, nil
}

// readRole reads the assume_role attribute of the block or of a replica.
func readRole(parent object) *Role {
	o, found := parent.child("assume_role")
	if !found {
		return nil
	}
	o.only(namesOf(roleAttributes())...)
	return &Role{
		Session:           readSession(o),
		ExternalID:        o.checked("external_id", checkExternalID),
		SourceIdentity:    o.checked("source_identity", checkSessionName),
		Tags:              o.stringMap("tags"),
		TransitiveTagKeys: o.strings("transitive_tag_keys"),
	}
}

func readWebIdentity(parent object) *WebIdentity {
	o, found := parent.child("assume_role_with_web_identity")
	if !found {
		return nil
	}
	const token, file = "web_identity_token", "web_identity_token_file"
	o.exclusive(token, file)
	if !o.has(token) && !o.has(file) {
		o.fail(token, missingValue, "Exactly one of %s, %s must be set.", o.name(token), o.name(file))
	}
	return &WebIdentity{
		Session:   readSession(o),
		Token:     o.checked(token, checkTokenLength),
		TokenFile: o.checked(file, checkTokenLength),
	}
}

func readSession(o object) Session {
	session := Session{
		RoleARN:    o.require("role_arn", func(s string) string { return checkIAMARN(s, "role") }),
		Name:       o.checked("session_name", checkSessionName),
		Policy:     strings.TrimSpace(o.checked("policy", checkPolicy)),
		PolicyARNs: o.strings("policy_arns"),
	}
	session.Duration, _ = o.duration("duration", bounds{minSession, maxSession})
	for _, policy := range session.PolicyARNs {
		if problem := checkIAMARN(policy, "policy"); problem != "" {
			o.invalid("policy_arns", "has an element that %s", problem)
		}
	}
	return session
}

func checkIAMARN(s, kind string) string {
	if parsed, err := arn.Parse(s); err != nil || !strings.HasPrefix(parsed.Resource, kind+"/") {
		return fmt.Sprintf(`must be an ARN such as "arn:aws:iam::123456789012:%s/name", not %q`, kind, s)
	}
	return ""
}

func checkPolicy(policy string) string {
	var document map[string]json.RawMessage
	if err := json.Unmarshal([]byte(policy), &document); err != nil || document == nil {
		return "must be the text of a JSON object: not a file's name, an array, or JSON encoded twice"
	}
	return ""
}

func checkTokenLength(s string) string {
	if len(s) < 4 || len(s) > 20000 {
		return fmt.Sprintf("must be 4 to 20000 bytes long, not %d", len(s))
	}
	return ""
}

// checkIdentifier returns a check for STS's names. A hyphen must come last in punctuation.
func checkIdentifier(longest int, punctuation string) func(string) string {
	pattern := regexp.MustCompile(`^[a-zA-Z0-9` + punctuation + `]*$`)
	return func(s string) string {
		if len(s) < 2 || len(s) > longest || !pattern.MatchString(s) {
			return fmt.Sprintf("must be 2 to %d characters, each an ASCII letter, a digit or one of %q", longest, punctuation)
		}
		return ""
	}
}
