package awsstore

import (
	"context"
	"log"
	"maps"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// extras is a set of the headers that s3ha adds to a write on its own account.
// If the store refuses them, the write is sent again without.
type extras uint32

const (
	extraMetadata extras = 1 << iota
	extraTag
	// extraChecksum is the SHA-256 header, in whose place a write carries Content-MD5.
	extraChecksum
)

// without returns put with the extras in e removed.
func (e extras) without(put storage.Put) storage.Put {
	if e&extraMetadata != 0 {
		put.Metadata = nil
	}
	if e&extraTag != 0 {
		put.Tags = maps.Clone(put.Tags)
		delete(put.Tags, storage.CheckpointTag)
	}
	return put
}

// suspectExtras returns the extras of a write that may be why the store refused it.
func suspectExtras(r reply, in s3.PutObjectInput) extras {
	var carried extras
	if len(in.Metadata) > 0 {
		carried |= extraMetadata
	}
	if strings.Contains(aws.ToString(in.Tagging), storage.CheckpointTag+"=") {
		carried |= extraTag
	}
	if in.ChecksumAlgorithm != "" {
		carried |= extraChecksum
	}
	switch {
	case r.is("AccessDenied"):
		return carried & extraTag // a policy can list the tags that it allows
	case r.is("SignatureDoesNotMatch", "Forbidden"):
		return carried // a proxy strips or blocks headers that it does not know
	case r.status != http.StatusBadRequest && !r.notImplemented(), refusesCondition(r), r.tooLarge(), strings.HasPrefix(r.code, "KMS."):
		return 0
	case r.mentions("checksum"):
		return carried & extraChecksum
	case r.mentions("metadata", "x-amz-meta"):
		return carried & extraMetadata
	}
	return carried
}

// feature is something that the configuration asks of a write, and a store may lack.
type feature struct {
	// phrases are how a store's message names it.
	phrases []string
	diagnosis
}

var (
	featureEncryption = feature{[]string{"encryption", "kms"}, diagnosis{
		advice: "the store does not support the encryption that encrypt = true asks for, and nothing was stored without it; " +
			"set up encryption on the store, or remove encrypt, kms_key_id and sse_customer_key"}}
	featureTags = feature{[]string{"tagging", "tags"}, diagnosis{
		advice: "the store does not support object tags; remove state_tags and lock_tags"}}
	featureACL = feature{[]string{"acl"}, diagnosis{
		advice: "the store does not support this ACL; remove acl"}}
)

// probeSuffix names the key at which a store is asked about features.
const probeSuffix = ".probe"

// missingFeature says which of a write's features the store refused, or returns
// the zero diagnosis. Many stores give the same error for every feature that they
// lack, so unless the message names one, each is tried in a probe of its own.
func (b *bucket) missingFeature(ctx context.Context, r reply, in s3.PutObjectInput) diagnosis {
	// Every probe asks for the encryption, so that is tried first and alone.
	base := b.putInput(*in.Key+probeSuffix, storage.Put{}, extraChecksum)
	base.ACL = ""
	denied := false
	refused := func(probe s3.PutObjectInput) bool {
		answer := b.probe(ctx, probe)
		denied = denied || answer.status == http.StatusForbidden
		return answer.status == r.status && answer.code == r.code && answer.unsupported() == r.unsupported()
	}
	if !r.unsupported() {
		// The 400 gives no reason. Blame the condition only if a probe with it is
		// refused in the same way, and a probe without it is not.
		conditional := base
		conditional.IfMatch, conditional.IfNoneMatch = in.IfMatch, in.IfNoneMatch
		hasCondition := in.IfMatch != nil || in.IfNoneMatch != nil
		if hasCondition && r.is("InvalidArgument", "InvalidRequest", "BadRequest") && refused(conditional) && !refused(base) {
			return diagnosis{kind: storage.ErrUnsupported}
		}
		return diagnosis{}
	}
	if refusesCondition(r) {
		return diagnosis{}
	}

	tagged, withACL := base, base
	tagged.Tagging, withACL.ACL = in.Tagging, in.ACL

	type suspect struct {
		feature
		probe s3.PutObjectInput
	}
	var suspects []suspect
	if b.opts.Encrypt {
		suspects = append(suspects, suspect{featureEncryption, base})
	}
	if in.Tagging != nil {
		suspects = append(suspects, suspect{featureTags, tagged})
	}
	if in.ACL != "" {
		suspects = append(suspects, suspect{featureACL, withACL})
	}
	for _, s := range suspects {
		if r.mentions(s.phrases...) {
			return s.diagnosis
		}
	}
	for _, s := range suspects {
		if refused(s.probe) {
			return s.diagnosis
		}
	}
	if denied {
		return diagnosis{storage.ErrUnsupported, "the store does not say what it lacks; " +
			"try without each of encrypt, acl, state_tags and lock_tags that is set"}
	}
	return diagnosis{}
}

// probe sends an empty write with a false Content-MD5. A store that accepts its
// headers refuses it for the digest, so nothing is stored either way.
func (b *bucket) probe(ctx context.Context, in s3.PutObjectInput) reply {
	in.ContentMD5 = base64Of(make([]byte, 16))
	err := b.caller.do(ctx, func(ctx context.Context, a attempt) error {
		_, err := b.client.PutObject(ctx, &in, b.options(a))
		return err
	})
	if err == nil { // the store does not check digests
		if err := b.Delete(ctx, *in.Key, ""); err != nil {
			log.Printf("[WARN] backend-s3: an empty object remains: %v", err)
		}
	}
	return storeReply(err)
}
