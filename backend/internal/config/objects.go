package config

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

const (
	kmsUUID        = `[a-f0-9]{8}-[a-f0-9]{4}-[1-5][a-f0-9]{3}-[89ab][a-f0-9]{3}-[a-f0-9]{12}`
	kmsMultiRegion = `mrk-[a-f0-9]{32}`
	kmsAlias       = `alias/[a-zA-Z0-9/_-]+`

	customerKeyLength = 44
)

var (
	// kmsID is as loosely anchored as stock's check, because the key names of
	// other stores get through that way.
	kmsID         = regexp.MustCompile(`^` + kmsUUID + `|` + kmsMultiRegion + `|` + kmsAlias + `$`)
	kmsResource   = regexp.MustCompile(`^(key/(` + kmsUUID + `|` + kmsMultiRegion + `)|` + kmsAlias + `)$`)
	kmsPortableID = regexp.MustCompile(`^(` + kmsMultiRegion + `|` + kmsAlias + `)$`)
)

func readObjects(o object) Objects {
	o.exclusive("kms_key_id", "sse_customer_key")
	o.exclusive("force_path_style", "use_path_style")
	o.deprecate("force_path_style", "use_path_style")
	objects := Objects{
		ACL:          o.string("acl"),
		Encrypt:      o.bool("encrypt"),
		SkipChecksum: o.bool("skip_s3_checksum"),
		PathStyle:    o.bool("use_path_style") || o.bool("force_path_style"),
	}
	if encoded := o.optionalString("sse_customer_key"); encoded != nil {
		key, err := decodeCustomerKey(*encoded)
		switch {
		case err != nil:
			o.invalid("sse_customer_key", "%s", err)
		case objects.Encrypt:
			objects.CustomerKey = key
		default:
			warnUnencrypted(o, "sse_customer_key", "sse_customer_key")
		}
	}
	return objects
}

func decodeCustomerKey(encoded string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(encoded) != customerKeyLength {
		return nil, errors.New("must be a 256-bit key in base64, which is 44 characters long")
	}
	return key, nil
}

// readKMSKey reads the key of site, which is the block itself or a replica.
func readKMSKey(block, site object) string {
	id := site.checked("kms_key_id", checkKMSKey)
	if id != "" && !block.bool("encrypt") {
		warnUnencrypted(site, "kms_key_id", site.name("kms_key_id"))
		return ""
	}
	return id
}

// warnUnencrypted only warns: starting to use the key could lock out the
// clients that share this state.
func warnUnencrypted(o object, attr, source string) {
	o.warn(attr, noEffect, "The key in %s is not used, because encrypt is not true. "+
		"Objects get the bucket's default encryption. Set encrypt = true, or remove the key.", source)
}

func checkKMSKey(id string) string {
	valid := kmsID.MatchString(id)
	if strings.HasPrefix(id, "arn:") {
		parsed, err := arn.Parse(id)
		valid = err == nil && kmsResource.MatchString(parsed.Resource)
	}
	if !valid {
		return `must be a KMS key's ID, an alias such as "alias/state", or the ARN of either`
	}
	return ""
}

func isMultiRegionAccessPoint(bucket string) bool {
	parsed, err := arn.Parse(bucket)
	return err == nil && parsed.Service == "s3" && parsed.Region == "" && strings.HasPrefix(parsed.Resource, "accesspoint")
}
