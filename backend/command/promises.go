package command

import (
	"slices"

	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// extent is how far a set-up gives a promise.
type extent string

const (
	fully  extent = "yes"
	partly extent = "partly"
	absent extent = "no"
)

// promise is one of the promises in the output of state status -json.
type promise struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Given extent `json:"given"`
	// Advice says what is missing, and what would give it. state check prints it.
	Advice string `json:"advice"`
}

// promises judges the settings. It cannot tell whether the store honours
// conditional writes, since that takes a write.
func promises(s *config.Settings, status *remotestate.Status) []promise {
	up := setUp{s, status}
	var list []promise
	for _, p := range []struct {
		id, name string
		judge    func() (extent, string)
	}{
		{"P1", "Finished work is stored", up.stored},
		{"P2", "Nothing is lost unnoticed", up.noticed},
		{"P3", "No kill needs a repair", up.killable},
		{"P4", "Reads are whole and current", up.fresh},
		{"P5", "One writer", up.exclusive},
		{"P6", "Any one region may fail", up.available},
		{"P7", "Failback is automatic", up.failsBack},
		{"P8", "Stock Terraform can share it", up.shared},
	} {
		given, advice := p.judge()
		list = append(list, promise{p.id, p.name, given, advice})
	}
	return list
}

// advice says, once each, what would give the promises that the settings do not give in full.
func advice(s *config.Settings) []string {
	var lines []string
	for _, p := range promises(s, &remotestate.Status{}) {
		if p.Advice != "" && !slices.Contains(lines, p.Advice) {
			lines = append(lines, p.Advice)
		}
	}
	return lines
}

// Advice that several promises share.
const (
	storeCheckpoints = `A killed apply loses all that it has done. Set persist_interval to other than "off".`
	addReplicas      = "The state is out whenever its region is. List two replica_buckets."
	useClientMode    = `In "s3" mode a failover is by hand, and can lose the last writes. Use replication_mode = "client", with two replicas.`
)

type setUp struct {
	*config.Settings
	status *remotestate.Status
}

func (s setUp) locks() bool { return s.UseLockfile || s.Table != "" }

func (s setUp) synchronous() bool { return s.Persist == config.Persist{} }

func (s setUp) stored() (extent, string) {
	switch {
	case s.Persist.Off:
		return absent, storeCheckpoints
	case s.synchronous() || s.Journal:
		return fully, ""
	}
	return fully, `A kill can lose the work since the last checkpoint. Set journal = true, or persist_interval = "0s".`
}

func (s setUp) noticed() (extent, string) {
	switch {
	case s.Persist.Off:
		return partly, storeCheckpoints
	case s.synchronous() || s.Journal:
		return fully, ""
	}
	return partly, "A kill can leave objects that nothing names. Set journal = true."
}

func (s setUp) killable() (extent, string) {
	if s.locks() && s.LockTTL == 0 {
		return partly, "A killed run's lock stays until somebody runs force-unlock. Set lock_ttl, and it expires."
	}
	return fully, ""
}

func (s setUp) fresh() (extent, string) {
	if s.Sites[0].MultiRegion() && s.Table == "" {
		return partly, "A read through the access point can be out of date. Set dynamodb_table, whose digest shows that."
	}
	return fully, ""
}

func (s setUp) exclusive() (extent, string) {
	switch {
	case s.Sites[0].MultiRegion() && s.Table == "":
		return absent, "Only a table can lock through an access point. Set dynamodb_table."
	case !s.locks():
		return absent, "Two runs can work at once. Set use_lockfile = true."
	case s.Sites[0].MultiRegion():
		return partly, "Through an access point, a run that has lost its lock can still write in another region. Name a bucket instead."
	case len(s.Failover) > 0 && (len(s.Sites) == 2 || s.S3Replication):
		return partly, "A run that fails over may not be locked out by one that reaches the primary. Unset TF_S3_FAILOVER once the primary is back."
	}
	return fully, ""
}

func (s setUp) available() (extent, string) {
	unseeded := slices.ContainsFunc(s.status.Buckets, func(b remotestate.BucketStatus) bool { return b.Standing == remotestate.Empty })
	switch {
	case s.S3Replication:
		return partly, useClientMode
	case len(s.Sites) == 1:
		return absent, addReplicas
	case len(s.Sites) == 2:
		return partly, "With two buckets, a write without the primary needs TF_S3_FAILOVER. List a second replica."
	case !s.spread():
		return partly, "Two of the buckets would be lost together. Put each in a region of its own."
	case unseeded:
		return partly, "A bucket has no copy yet. Seed it with: terraform state sync"
	}
	return fully, ""
}

// spread reports whether no two buckets share a region of one store.
func (s setUp) spread() bool {
	places := map[[2]string]bool{}
	for _, site := range s.Sites {
		places[[2]string{site.Region, site.Endpoints.S3}] = true
	}
	return len(places) == len(s.Sites)
}

func (s setUp) failsBack() (extent, string) {
	switch {
	case s.S3Replication:
		return partly, useClientMode
	case len(s.Sites) == 1:
		return absent, addReplicas
	}
	return fully, ""
}

func (s setUp) shared() (extent, string) {
	switch {
	case len(s.Sites) > 1 && !s.S3Replication:
		return partly, "Stock Terraform may read this state, but does not update the replicas. Let only s3ha write it."
	case s.LockIDPrefix != "" && s.LockIDPrefix != s.Sites[0].Bucket:
		return partly, "Stock Terraform has no lock_id_prefix, so it uses another lock and digest in the table. Let only s3ha write this state."
	}
	return fully, ""
}
