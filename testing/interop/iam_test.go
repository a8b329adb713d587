//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// policy is the part of IAM's language that the example uses. Parsing refuses any other.
type policy struct {
	Version   string
	Statement []statement
}

type statement struct {
	Sid, Effect      string
	Action, Resource []string
	Condition        struct {
		Like struct {
			Prefix []string `json:"s3:prefix"`
		} `json:"StringLike"`
		AllLike struct {
			LeadingKeys []string `json:"dynamodb:LeadingKeys"`
		} `json:"ForAllValues:StringLike"`
	}
}

func parsePolicy(text string) (policy, error) {
	var p policy
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&p)
	if slices.ContainsFunc(p.Statement, func(s statement) bool { return s.Effect != "Allow" }) {
		return p, fmt.Errorf("only Allow is understood: %s", text)
	}
	return p, err
}

// need is one permission that a request takes.
type need struct{ action, resource, prefix, leadingKey string }

func bucketARN(bucket string) string { return "arn:aws:s3:::" + bucket }

func tableARN(region, table string) string {
	return "arn:aws:dynamodb:" + region + ":123456789012:table/" + table
}

// needs gives the permissions that AWS documents for a request.
func needs(r region.Request) []need {
	bucket := bucketARN(r.Resource)
	on := func(action string) need { return need{action: action, resource: bucket + "/" + r.Key} }
	switch r.Op {
	case "GetCallerIdentity":
		return nil
	case "GetItem", "PutItem", "DeleteItem":
		return []need{{action: "dynamodb:" + r.Op, resource: tableARN(r.Region, r.Resource), leadingKey: r.Key}}
	case "ListObjectsV2":
		return []need{{action: "s3:ListBucket", resource: bucket, prefix: r.Params.Get("prefix")}}
	case "ListObjectVersions":
		return []need{{action: "s3:ListBucketVersions", resource: bucket, prefix: r.Params.Get("prefix")}}
	case "GetObject", "PutObject", "DeleteObject":
		all := []need{on("s3:" + r.Op)}
		if r.Params.Has("versionId") {
			all[0].action += "Version"
		}
		for header, action := range map[string]string{
			"If-Match": "s3:GetObject", "X-Amz-Tagging": "s3:PutObjectTagging", "X-Amz-Acl": "s3:PutObjectAcl",
		} {
			if r.Header.Get(header) != "" {
				all = append(all, on(action))
			}
		}
		return all
	}
	return []need{{action: "the unexpected operation " + r.Op}}
}

// like reports whether value matches a pattern, in which * stands for any text.
func like(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(value)
	})
}

func (s statement) allows(n need) bool {
	prefixes, keys := s.Condition.Like.Prefix, s.Condition.AllLike.LeadingKeys
	return slices.Contains(s.Action, n.action) && like(s.Resource, n.resource) &&
		(prefixes == nil || like(prefixes, n.prefix)) && (keys == nil || like(keys, n.leadingKey))
}

// audit returns what the requests need and the policy lacks, and what it allows and none of them needs.
func (p policy) audit(requests ...region.Request) (denied, unused []string) {
	spare := map[string]bool{}
	for _, s := range p.Statement {
		for _, action := range s.Action {
			spare[s.Sid+" "+action] = true
		}
	}
	for _, r := range requests {
		for _, n := range needs(r) {
			if i := slices.IndexFunc(p.Statement, func(s statement) bool { return s.allows(n) }); i >= 0 {
				delete(spare, p.Statement[i].Sid+" "+n.action)
			} else {
				denied = append(denied, fmt.Sprintf("%s on %s%s", n.action, n.resource, strings.TrimRight(" "+n.prefix+n.leadingKey, " ")))
			}
		}
	}
	slices.Sort(denied)
	return slices.Compact(denied), slices.Sorted(maps.Keys(spare))
}
