// Package remotestate keeps Terraform states in S3, as bytes: their locks,
// their digests and their replicas. It knows none of Terraform's types.
package remotestate

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// MaxState is the size past which a state is neither read nor written.
const MaxState = 2 << 30

// Site is one bucket, and the table as that bucket's region sees it.
type Site struct {
	Bucket storage.Bucket
	// Table is nil if none is configured.
	Table  storage.Table
	Region string
	// Outage, if not nil, says that the bucket has already proved unreachable.
	Outage error
}

// Options describes a Store. Its settings are the backend's arguments.
type Options struct {
	// Sites lists the primary, then at most two replicas.
	Sites []Site
	// DefaultKey is the default workspace's key. No command deletes that state.
	DefaultKey string

	LockFile     bool
	LockIDPrefix string
	// LockTTL is zero if locks never expire.
	LockTTL time.Duration

	ConsistencyTimeout time.Duration
	FailoverTimeout    time.Duration
	// S3Replication: S3 copies the state to the replicas, and the Store does not.
	S3Replication bool
	// Failover names the replicas that may stand in for an unreachable primary.
	Failover []string

	StateTags, LockTags map[string]string

	// Warn and Progress reach the user. They are called from any goroutine.
	Warn     func(summary, detail string)
	Progress func(line string)
	// OnlyIn lists the resources that the first state has and the second lacks.
	OnlyIn func(state, other []byte) []string
	// Memory may be shared by the Stores of one process.
	Memory *Memory
	// Rand replaces the source of nonces and jitter, for simulations.
	Rand func() uint64
}

// Store is the set of states in one bucket and its replicas.
type Store struct{ *cluster }

// cluster is what a Store and its States share.
type cluster struct {
	opts  Options
	sites []*site
}

// New returns a Store. It makes no request.
func New(opts Options) *Store {
	if opts.Memory == nil {
		opts.Memory = new(Memory)
	}
	if opts.Rand == nil {
		opts.Rand = rand.Uint64
	}
	if opts.Warn == nil {
		opts.Warn = func(string, string) {}
	}
	if opts.Progress == nil {
		opts.Progress = func(string) {}
	}
	if opts.OnlyIn == nil {
		opts.OnlyIn = func(_, _ []byte) []string { return nil }
	}
	s := &cluster{opts: opts}
	for i, configured := range opts.Sites {
		s.sites = append(s.sites, s.newSite(i, configured))
	}
	return &Store{s}
}

// Mode says who keeps a Store's copies.
type Mode string

// The modes. The last two are the values of replication_mode.
const (
	Single        Mode = "single"
	ClientCopies  Mode = "client"
	ServiceCopies Mode = "s3"
)

func (s *cluster) mode() Mode {
	switch {
	case s.opts.S3Replication:
		return ServiceCopies
	case len(s.opts.Sites) > 1:
		return ClientCopies
	}
	return Single
}

func (s *cluster) hasTable() bool { return s.opts.Sites[0].Table != nil }

// bucketNames lists the configured buckets, primary first.
func (s *cluster) bucketNames() []string {
	var names []string
	for _, site := range s.sites {
		names = append(names, site.name)
	}
	return names
}

// standby returns the replica that the operator has allowed to take over, or nil.
func (s *cluster) standby() *site {
	for _, name := range s.opts.Failover {
		if i := slices.Index(s.bucketNames(), name); i > 0 {
			return s.sites[i]
		}
	}
	return nil
}
