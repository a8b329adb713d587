package region

import "fmt"

// ReplicationOptions are the settings of an S3 replication rule.
type ReplicationOptions struct {
	DeleteMarkers bool // replicate delete markers too
	ChangeETags   bool // give each replica an ETag other than its source's
}

type replicationRule struct {
	to      *Bucket
	link    *Link
	options ReplicationOptions
}

// ReplicateTo replicates later writes to dst; call it on both buckets for two-way replication. Both
// must be versioned. A replica keeps its version id, metadata, tags and time, obeys no condition,
// becomes current only if no version there was written after it, and is not replicated onward.
func (b *Bucket) ReplicateTo(dst *Bucket, options ReplicationOptions) (*Link, error) {
	c := b.region.cloud
	if dst == b || dst.region.cloud != c {
		return nil, fmt.Errorf("replicating %s to %s: the destination must be another bucket of the same cloud", b.name, dst.name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !b.options.Versioned || !dst.options.Versioned {
		return nil, fmt.Errorf("replicating %s to %s: both buckets must be versioned", b.name, dst.name)
	}
	link := c.newLink()
	b.rules = append(b.rules, replicationRule{dst, link, options})
	return link, nil
}

func (b *Bucket) replicate(o *Object) {
	undelivered := 0
	for _, rule := range b.rules {
		if o.DeleteMarker && !rule.options.DeleteMarkers {
			continue
		}
		undelivered++
		o.ReplicationStatus = "PENDING"
		rule.link.queue = append(rule.link.queue, delivery{
			change: Change{From: b.region.name, To: rule.to.region.name, Key: o.Key, VersionID: o.VersionID, Delete: o.DeleteMarker},
			ready:  bothConnected(b.region, rule.to.region),
			apply: func() {
				replica := *o
				replica.ReplicationStatus = "REPLICA"
				if rule.options.ChangeETags && !o.DeleteMarker {
					replica.ETag = freshETag()
				}
				rule.to.insert(&replica)
				if undelivered--; undelivered == 0 {
					o.ReplicationStatus = "COMPLETED"
				}
			},
		})
	}
}
