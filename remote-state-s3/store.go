// Package remotestate keeps Terraform states in S3, as bytes: their locks,
// their digests and their replicas. It knows none of Terraform's types.
//
// It is a facade. The protocols are in internal/single and internal/paxos, and
// what users are told is in internal/problem. ARCHITECTURE.md is the map.
package remotestate

import (
	"math/rand/v2"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/author"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/replica"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// MaxState is the size past which a state is neither read nor written.
const MaxState = replica.MaxState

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
	// MaxAttempts is max_retries, which sets how long an outage is ridden out. With
	// zero, each call is tried once, within the buckets' own limits.
	MaxAttempts int
	// S3Replication: S3 copies the state to the replicas, and the Store does not.
	S3Replication bool
	// Failover names the replicas that may stand in for an unreachable primary.
	Failover []string

	StateTags, LockTags map[string]string

	// Author is recorded in every write, and its URL in every lock. It may be nil.
	Author *author.Author

	// Warn and Progress reach the user. They are called from any goroutine.
	Warn     func(summary, detail string)
	Progress func(line string)
	// OnlyIn lists the resources that the first state has and the second lacks.
	OnlyIn func(state, other []byte) []string
	// Empty returns a state with no resources and a new lineage. Without it, no state is
	// created while the primary is out.
	Empty func() ([]byte, error)
	// Fold lets reads take a journal in. Without it they show checkpoints, and leave journals alone.
	Fold Fold
	// Journal has applies, statuses and repairs look for a journal that was left over. It needs Fold.
	Journal bool
	// Memory may be shared by the Stores of one process.
	Memory *Memory
	// Rand replaces the source of nonces and jitter, for simulations.
	Rand func() uint64
}

// Memory is what a process has learnt about its regions, and what it has told
// the user. One command opens a backend several times, and should neither wait
// for a dead region nor report it more than once. The zero Memory is ready.
type Memory struct{ shared replica.Memory }

// Mode says who keeps a Store's copies.
type Mode string

// The modes. The last two are the values of replication_mode.
const (
	Single        Mode = "single"
	ClientCopies  Mode = "client"
	ServiceCopies Mode = "s3"
)

// callbacks are the Options that need Terraform's types.
type callbacks struct {
	fold  Fold
	empty func() ([]byte, error)
}

// Store is the set of states in one bucket and its replicas.
type Store struct {
	set        *replica.Set
	mode       Mode
	defaultKey string
	// caller is behind a pointer so that a Store can be compared.
	caller  *callbacks
	journal bool
	// inEstate: the Store serves one state of an Estate, whose list of buckets may rightly be another.
	inEstate bool
}

// New returns a Store. It makes no request.
func New(opts Options) *Store {
	opts = withDefaults(opts)
	mode := Single
	if opts.S3Replication {
		mode = ServiceCopies
	} else if len(opts.Sites) > 1 {
		mode = ClientCopies
	}
	config := replica.Config{
		ClientReplication:  mode == ClientCopies,
		Failover:           opts.Failover,
		MaxAttempts:        opts.MaxAttempts,
		LockFile:           opts.LockFile,
		LockIDPrefix:       opts.LockIDPrefix,
		LockTTL:            opts.LockTTL,
		ConsistencyTimeout: opts.ConsistencyTimeout,
		FailoverTimeout:    opts.FailoverTimeout,
		StateTags:          opts.StateTags,
		LockTags:           opts.LockTags,
		Author:             opts.Author,
		Warn:               opts.Warn,
		Progress:           opts.Progress,
		OnlyIn:             opts.OnlyIn,
		Memory:             &opts.Memory.shared,
		Rand:               opts.Rand,
	}
	for _, site := range opts.Sites {
		config.Sites = append(config.Sites, replica.Site(site))
	}
	return &Store{set: replica.NewSet(config), mode: mode, defaultKey: opts.DefaultKey, caller: &callbacks{opts.Fold, opts.Empty}, journal: opts.Journal && opts.Fold != nil}
}

// Awaited names the buckets and tables that have yet to answer a request, for a
// message about a long wait. It returns "" if there are none.
func (s *Store) Awaited() string { return s.set.Awaited() }

func withDefaults(opts Options) Options {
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
	if opts.Empty == nil {
		opts.Empty = func() ([]byte, error) { return nil, ErrMayBeUnseeded }
	}
	if opts.OnlyIn == nil {
		opts.OnlyIn = func(_, _ []byte) []string { return nil }
	}
	return opts
}
