package message

import (
	"regexp"

	"github.com/hashicorp/terraform/s3ha/internal/text"
)

// sdkWrappers are the layers that the AWS SDK puts around a cause, with what is
// left of each. They are matched as text, because the SDK's credential providers
// keep only the text of some errors. A layer that is not matched stays as it is.
var sdkWrappers = []struct {
	layer *regexp.Regexp
	left  string
}{
	{regexp.MustCompile(`operation error (?:S3|DynamoDB): \w+, `), ""},
	{regexp.MustCompile(`operation error ([\w ]+): (\w+), `), "$1 $2: "},
	{regexp.MustCompile(`exceeded maximum number of attempts, (\d+), `), "gave up after attempt $1: "},
	{regexp.MustCompile(`https response error StatusCode: 0, RequestID: , (?:HostID: , )?`), ""},
	{regexp.MustCompile(`request send failed, `), ""},
	// A failure to connect names its address. Any other needs the URL's host.
	{regexp.MustCompile(`\b(?:Get|Put|Post|Delete|Head) "https?://[^"]*": (dial tcp)`), "$1"},
	{regexp.MustCompile(`\b(?:Get|Put|Post|Delete|Head) "(https?://[^"/?]*)[^"]*": `), "$1: "},
	{regexp.MustCompile(`https response error (StatusCode: \d+, RequestID: [^,]*), (?:HostID: [^,]*, )?(?:api error )?(.*?)[: ]*$`), "$2 ($1)"},
	{regexp.MustCompile(`, RequestID: \)$`), ")"},
}

// FromSDK returns the text of an AWS SDK error on one line, cut down to its cause.
// It keeps what scripts match and what AWS support asks for: the error's code and
// message, the status and the request ID. TF_LOG has a line with the rest.
func FromSDK(err error) string {
	short := text.Spaced(err.Error())
	for _, wrapper := range sdkWrappers {
		short = wrapper.layer.ReplaceAllString(short, wrapper.left)
	}
	return short
}
