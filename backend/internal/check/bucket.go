package check

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/internal/setup"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

const (
	journalSuffix = ".journal"
	lockSuffix    = ".tflock"
)

// bucketCheck is the tests of one bucket. Its keys are its own, since S3 may copy them to the others.
type bucketCheck struct {
	subject
	check *Check
	index int
	store storage.Bucket
	key   string

	// outage is set if the bucket did not answer.
	outage error
	// usable: a run could read, write and lock here.
	usable bool
	// encryption is nil unless it is known.
	encryption *setup.Encryption
}

func newBucketCheck(c *Check, i int) *bucketCheck {
	site := c.scratch.site(i)
	return &bucketCheck{
		subject: subject{name: "bucket " + site.Bucket.Name(), region: site.Region},
		check:   c, index: i, store: site.Bucket, key: c.scratch.key("bucket", i),
	}
}

func (b *bucketCheck) run(ctx context.Context) {
	opts := b.check.opts
	_, err := b.store.Get(ctx, b.key, storage.GetOptions{})
	if err != nil && !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, storage.ErrDenied) {
		if errors.Is(err, storage.ErrUnreachable) {
			b.outage = err
		}
		b.add("reach", Failed, because("The bucket cannot be used.", err), cureOf(err, ""))
		b.skip("permissions", "conditions", "settings")
		return
	}
	settings, hasSettings := opts.Sites[b.index].Bucket.(setup.Bucket)

	if b.usable = b.tryObject(ctx, "state", "", opts.StateTags); b.usable {
		b.tryListing(ctx, err)
		if opts.LockFile {
			b.usable = b.tryObject(ctx, "lock_file", lockSuffix, opts.LockTags)
		}
		if opts.Journal {
			b.tryObject(ctx, "journal", journalSuffix, b.check.checkpointTags())
		}
		b.tryHistory(ctx)
		b.timeReads(ctx)
		if hasSettings {
			b.readEncryption(ctx, settings)
		}
		b.tryConditions(ctx)
	} else {
		b.skip("permissions", "latency", "encryption", "conditions")
	}
	if hasSettings {
		b.readSettings(ctx, settings)
	} else {
		b.unseen("settings", "", storage.ErrUnsupported)
	}
}

// checkpointTags are those of a checkpoint, and of the journal.
func (c *Check) checkpointTags() map[string]string {
	if len(c.opts.StateTags) == 0 {
		return nil
	}
	tags := maps.Clone(c.opts.StateTags)
	tags[storage.CheckpointTag] = "true"
	return tags
}

// fresh returns a write whose body, and so whose ETag, no other has.
func fresh(tags map[string]string) storage.Put {
	return storage.Put{Body: [][]byte{fmt.Appendf(nil, "{\"s3ha_check\": %q}\n", rand.Text())}, Tags: tags}
}

// tryObject writes and reads the scratch key with a suffix. What a run would delete, it deletes.
func (b *bucketCheck) tryObject(ctx context.Context, check, suffix string, tags map[string]string) bool {
	key, put := b.key+suffix, fresh(tags)
	failed := func(actions string, err error) bool {
		if err != nil {
			b.add(check, Failed, because("A run could not use this object.", err), cureOf(err, fmt.Sprintf("Allow %s on %q, and for this check on %q.",
				actions, b.check.key+suffix, b.check.key+".check.*")))
		}
		return err != nil
	}
	writing := "s3:PutObject"
	if len(tags) > 0 {
		writing += " and s3:PutObjectTagging"
	}
	if b.check.settings.Objects.ACL != "" {
		writing += " and s3:PutObjectAcl"
	}
	if _, err := b.store.Put(ctx, key, put); failed(writing, err) {
		return false
	}
	got, err := b.store.Get(ctx, key, storage.GetOptions{})
	if errors.Is(err, storage.ErrNotFound) || err == nil && !bytes.Equal(got.Body, put.Body[0]) {
		b.add(check, Failed, "A read did not return what had just been written.", "Use a store that is consistent, with no cache before it.")
		return false
	}
	switch {
	case failed("s3:GetObject", err):
		return false
	case suffix == "":
		b.ok(check, "Written and read.")
	case failed("s3:DeleteObject", b.store.Delete(ctx, key, "")):
		return false
	default:
		b.ok(check, "Written, read and deleted.")
	}
	return true
}

// tryListing is given the error of a read from before the key existed.
func (b *bucketCheck) tryListing(ctx context.Context, missing error) {
	const allow = "Allow s3:ListBucket on the bucket, with no condition."
	if errors.Is(missing, storage.ErrDenied) {
		b.add("list", Failed, "A key that does not exist gives 403, so a new state or a free lock cannot be told from a denied one.", allow)
	} else if _, err := b.store.List(ctx, b.check.Scratch()); err != nil {
		b.add("list", Warning, because("Workspaces may not be found.", err), cureOf(err, allow))
	} else {
		b.ok("list", "Keys can be listed, and a missing one is known as missing.")
	}
}

func (b *bucketCheck) tryHistory(ctx context.Context) {
	versions, err := b.store.Versions(ctx, b.key)
	if err == nil && (len(versions) == 0 || versions[0].ID == "" || versions[0].ID == "null") {
		b.add("history", NotChecked, "The bucket kept no version to read.", "Turn versioning on.")
		return
	}
	if err == nil {
		_, err = b.store.Get(ctx, b.key, storage.GetOptions{VersionID: versions[0].ID})
	}
	if err == nil {
		b.ok("history", "Versions can be listed and read.")
		return
	}
	lost := `"state history" and "state restore" cannot use this bucket.`
	if b.index == 0 && b.check.clientReplication() {
		lost += " A write by stock Terraform stays a fork."
	}
	b.add("history", Warning, because(lost, err), cureOf(err, "Allow s3:ListBucketVersions on the bucket, and s3:GetObjectVersion on the state."))
}

func (b *bucketCheck) timeReads(ctx context.Context) {
	var took [3]time.Duration
	for i := range took {
		began := time.Now()
		if _, err := b.store.Get(ctx, b.key, storage.GetOptions{}); b.unseen("latency", "s3:GetObject", err) {
			return
		}
		took[i] = time.Since(began)
	}
	slices.Sort(took[:])
	median := took[1].Round(100 * time.Microsecond)
	detail := fmt.Sprintf("A small read takes %s.", median)
	switch opts := b.check.opts; {
	case len(opts.Sites) > 1 && median > (patience.Policy{Failover: opts.FailoverTimeout}).DownLimit():
		b.add("latency", Warning, detail+" So slow a bucket can be left behind, or taken for an outage.",
			fmt.Sprintf("Raise failover_timeout, now %s, to ten times that, or choose a nearer region.", opts.FailoverTimeout))
	case median > time.Second:
		b.add("latency", Warning, detail+" A create waits that long for its journal.", "Run nearer to the bucket, or look at the proxy.")
	default:
		b.ok("latency", detail)
	}
}

func (b *bucketCheck) readEncryption(ctx context.Context, settings setup.Bucket) {
	e, err := settings.Encryption(ctx, b.key)
	if b.unseen("encryption", "s3:GetObject", err) {
		return
	}
	b.encryption = &e
	switch wanted := b.check.settings.Sites[b.index].KMSKeyID; {
	case wanted != "" && b.check.settings.Objects.Encrypt && !b.usesKMS():
		b.add("encryption", Failed, "The store took a write with kms_key_id, and does not report a KMS key for the object.",
			"Set KMS up on the store, or remove kms_key_id.")
	case e.Customer:
		b.ok("encryption", "With sse_customer_key.")
	case b.usesKMS():
		b.ok("encryption", fmt.Sprintf("With the KMS key %q.", e.KMSKey))
	case e.Method != "":
		b.ok("encryption", fmt.Sprintf("With the store's own key (%s).", e.Method))
	default:
		b.add("encryption", Warning, "The store reports no encryption, and a state holds secrets.", "Turn encryption on in the store, or set encrypt = true.")
	}
}

func (b *bucketCheck) usesKMS() bool {
	return b.encryption != nil && (b.encryption.KMSKey != "" || b.encryption.Method == "aws:kms")
}
