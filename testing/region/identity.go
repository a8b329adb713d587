package region

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

const userARN = "arn:aws:iam::" + AccountID + ":user/s3ha"

// queryResponse is the envelope of STS and IAM: <OpResponse><OpResult>…</OpResult></OpResponse>.
type queryResponse struct {
	XMLName xml.Name
	Result  identityResult
}

type identityResult struct {
	XMLName         xml.Name
	Account         string `xml:",omitempty"`
	Arn             string `xml:",omitempty"`
	UserID          string `xml:"UserId,omitempty"`
	User            *principal
	Role            *principal `xml:"Roles>member"`
	AssumedRoleUser *principal
	Credentials     *credentials
}

type principal struct{ Arn string }

type credentials struct {
	AccessKeyID     string `xml:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string
	Expiration      time.Time
}

// identity serves STS and IAM.
func (x *exchange) identity() reply {
	var result identityResult
	switch string(x.req.Service) + ":" + x.req.Op {
	case "sts:GetCallerIdentity":
		result = identityResult{Account: AccountID, UserID: x.req.AccessKey, Arn: cmp.Or(x.cloud.sessions[x.req.AccessKey], userARN)}
	case "sts:AssumeRole", "sts:AssumeRoleWithWebIdentity":
		var e Error
		if result, e = x.assumeRole(); e != (Error{}) {
			return x.fail(e)
		}
	case "iam:GetUser":
		if x.cloud.sessions[x.req.AccessKey] != "" {
			return x.fail(badRequest("ValidationError", "Must specify userName when calling with non-User credentials"))
		}
		result.User = &principal{userARN}
	case "iam:ListRoles":
		result.Role = &principal{"arn:aws:iam::" + AccountID + ":role/s3ha"}
	default:
		return x.fail(badRequest("InvalidAction", "The embedded region does not serve "+x.req.Op))
	}
	result.XMLName.Local = x.req.Op + "Result"
	return xmlReply(http.StatusOK, queryResponse{xml.Name{Local: x.req.Op + "Response"}, result})
}

// assumeRole issues a new access key each time, so that one session can be expired alone.
func (x *exchange) assumeRole() (identityResult, Error) {
	form := x.req.Params
	role := strings.Split(form.Get("RoleArn"), ":")
	seconds, err := strconv.Atoi(cmp.Or(form.Get("DurationSeconds"), "3600"))
	switch {
	case len(role) != 6 || !strings.HasPrefix(role[5], "role/"):
		return identityResult{}, badRequest("ValidationError", "RoleArn is invalid")
	case form.Get("RoleSessionName") == "":
		return identityResult{}, badRequest("ValidationError", "RoleSessionName must not be empty")
	case err != nil || seconds < 900 || seconds > 43200:
		return identityResult{}, badRequest("ValidationError", "DurationSeconds must be between 900 and 43200")
	case x.req.Op == "AssumeRoleWithWebIdentity" && form.Get("WebIdentityToken") == "":
		return identityResult{}, badRequest("ValidationError", "WebIdentityToken must not be empty")
	}
	x.cloud.counters.session++
	key := fmt.Sprintf("ASIA%016d", x.cloud.counters.session)
	arn := fmt.Sprintf("arn:%s:sts::%s:assumed-role/%s/%s", role[1], role[4], path.Base(role[5]), form.Get("RoleSessionName"))
	x.cloud.sessions[key] = arn
	return identityResult{
		AssumedRoleUser: &principal{arn},
		Credentials:     &credentials{key, "secret-" + key, "token-" + key, x.region.now().Truncate(time.Second).Add(time.Duration(seconds) * time.Second)},
	}, Error{}
}
