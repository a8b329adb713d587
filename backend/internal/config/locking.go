package config

import (
	"slices"
	"strings"
)

// readLocking reads the locks and the replication mode, whose rules depend on
// each other and on s.Sites.
func readLocking(o object, s *Settings) {
	s.Table = o.string("dynamodb_table")
	s.UseLockfile = o.bool("use_lockfile")
	s.S3Replication = o.choice("replication_mode", "client", "s3") == "s3"
	s.LockIDPrefix = cleanLockIDPrefix(o.checked("lock_id_prefix", func(prefix string) string {
		return checkNotBlank(cleanLockIDPrefix(prefix))
	}))

	multiRegion := slices.ContainsFunc(s.Sites, Site.MultiRegion)
	// These set-ups need the table, so advice to drop it would be wrong.
	if !o.has("lock_id_prefix") && !s.S3Replication && !multiRegion {
		o.deprecate("dynamodb_table", "use_lockfile")
	}

	switch {
	case s.S3Replication && (s.Table == "" || !o.has("lock_id_prefix")):
		o.fail("replication_mode", invalidCombination, `replication_mode = "s3" needs both dynamodb_table and lock_id_prefix. `+
			"S3 replication cannot carry a lock, so all regions must share one lock and one digest in a global table.")
	case o.has("lock_id_prefix") && s.Table == "":
		o.fail("lock_id_prefix", invalidCombination, "lock_id_prefix needs dynamodb_table: it names the table's items, "+
			"and a lock file is always beside its state. Set dynamodb_table, or remove lock_id_prefix.")
	}

	if s.clientReplication() {
		if o.has("use_lockfile") && !s.UseLockfile {
			o.fail("use_lockfile", invalidCombination, `use_lockfile cannot be false with replica_buckets and replication_mode = "client", `+
				"which locks with a lock file in each bucket. Remove use_lockfile.")
		}
		s.UseLockfile = true
		s.LockTTL = defaultReplicatedLockTTL
	}
	if multiRegion {
		checkMultiRegion(o, s)
	}

	if ttl, found := o.duration("lock_ttl", lockTTLBounds); found {
		s.LockTTL = ttl
		if !s.locks() {
			o.fail("lock_ttl", invalidCombination, "lock_ttl needs a lock. Set use_lockfile = true or dynamodb_table, or remove lock_ttl.")
		}
	}
	if len(s.LockTags) > 0 && !s.UseLockfile {
		o.warn("lock_tags", noEffect, "lock_tags applies to lock files, and there are none. Set use_lockfile = true, or remove lock_tags.")
	}
}

func cleanLockIDPrefix(prefix string) string {
	return strings.TrimRight(strings.TrimSpace(prefix), "/")
}

func checkMultiRegion(o object, s *Settings) {
	const why = "A Multi-Region Access Point sends each request to the nearest bucket, so two runs in different regions could both take a lock file. "
	switch {
	case s.clientReplication():
		o.fail("replica_buckets", invalidCombination, why+`With replication_mode = "client", name each bucket itself.`)
	case s.UseLockfile && s.Table == "":
		o.fail("use_lockfile", invalidCombination, why+"Set dynamodb_table.")
	}
	if s.Objects.PathStyle {
		o.fail("bucket", invalidCombination, "A Multi-Region Access Point cannot be addressed in path style. Remove use_path_style or force_path_style.")
	}
}

func (s *Settings) clientReplication() bool { return len(s.Sites) > 1 && !s.S3Replication }

func (s *Settings) locks() bool { return s.UseLockfile || s.Table != "" }
