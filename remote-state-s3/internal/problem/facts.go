package problem

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/quorum"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Store words the problems of a set of buckets. Its fields are the settings
// that advice depends on.
type Store struct {
	// Buckets has the primary first.
	Buckets           []string
	ClientReplication bool
	// Failover is TF_S3_FAILOVER, and Standby the one of Buckets that it names.
	Failover []string
	Standby  string

	LockTTL, ConsistencyTimeout time.Duration
}

func (s Store) group() quorum.Group { return quorum.Of(len(s.Buckets)) }

// State words the problems of one state.
type State struct {
	Store Store
	Key   string
}

// Copy is what one bucket answered when it was asked for the state.
type Copy struct {
	Bucket, Region, VersionID string
	// Doc is nil if the bucket is empty, or if Err is set.
	Doc *stamp.Document
	Err error
	Age time.Duration
	// Replicated: S3 replication brought the object.
	Replicated bool
}

// Digest is one digest item.
type Digest struct {
	Table, ID string
	// MD5 is empty if the item is open or names nothing.
	MD5    string
	Open   bool
	Serial uint64
	// Stock: stock Terraform wrote it, so it has no serial.
	Stock bool
}

// Where names the object that a copy is, or would be.
func (s State) Where(c Copy) string {
	if c.VersionID == "" {
		return s.in(c.Bucket)
	}
	return fmt.Sprintf("%s (version %q)", s.in(c.Bucket), c.VersionID)
}

func (s State) in(bucket string) string { return fmt.Sprintf("state %q in bucket %q", s.Key, bucket) }

// describe says in a few words what a bucket holds.
func describe(doc *stamp.Document) string {
	switch {
	case doc == nil:
		return "no state"
	case doc.Deleted():
		return "a deleted state"
	case doc.Flaw != nil:
		return fmt.Sprintf("an unreadable object (%v)", doc.Flaw)
	}
	return fmt.Sprintf("serial %d of lineage %q", doc.Serial, text.Plain(doc.Lineage))
}

// names says what the item names.
func (d Digest) names() string {
	switch {
	case d.Open:
		return fmt.Sprintf("serial %d or a later write of an unfinished run", d.Serial)
	case d.MD5 == "":
		return "nothing"
	case d.Stock:
		return "a state with MD5 " + d.MD5
	}
	return fmt.Sprintf("serial %d, with MD5 %s", d.Serial, d.MD5)
}

func unreachable(err error) bool { return errors.Is(err, storage.ErrUnreachable) }

func keepCommand(bucket string) string { return "terraform state repair -keep=" + text.Word(bucket) }

func unlockCommand(id string) string { return "terraform force-unlock " + text.Word(id) }

// Advice that several problems end with.
const (
	wayBack = "If the bucket is versioned, find a good version with `terraform state history` " +
		"and bring it back with `terraform state restore VERSION`"
	pushOver         = "To replace it with a good copy of your own, run `terraform state push -force FILE`"
	decryptFirst     = "Have OpenTofu write it unencrypted first"
	useServiceCopies = `Client replication cannot work beside S3 replication. Either set replication_mode = "s3", ` +
		"or remove the replication rules and run `terraform state repair`"
)
