// Package replica is a state's buckets: how each is doing, asking them at once,
// and the compare-and-swap of one object. Both engines are built on it.
package replica

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/author"
	"github.com/hashicorp/terraform/s3ha/internal/patience"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/quorum"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Site is one bucket as configured. It is remotestate.Site.
type Site struct {
	Bucket storage.Bucket
	Table  storage.Table
	Region string
	Outage error
}

// Config has the settings of remotestate.Options, with every default filled in.
type Config struct {
	Sites []Site
	// ClientReplication: there are replicas, and this program writes them.
	ClientReplication bool
	Failover          []string

	MaxAttempts int

	LockFile     bool
	LockIDPrefix string

	LockTTL, ConsistencyTimeout, FailoverTimeout time.Duration
	StateTags, LockTags                          map[string]string

	Author   *author.Author
	Warn     func(summary, detail string)
	Progress func(line string)
	OnlyIn   func(state, other []byte) []string
	Memory   *Memory
	Rand     func() uint64
}

// Set is the primary and its replicas. It is safe for concurrent use.
type Set struct {
	Config Config
	// Buckets has the primary first. Their indexes are the members of Group.
	Buckets []*Bucket
	Group   quorum.Group
	// Standby is the replica that the operator has allowed to take over, or nil.
	Standby *Bucket
	// Problems words what goes wrong.
	Problems problem.Store
	Policy   patience.Policy

	targets []*target
	// limit is the time.Duration for which a request may stall. It grows if the link proves slow.
	limit atomic.Int64
	// lastTryFailed: an operation had nowhere to go, so the next must not pass any bucket over.
	lastTryFailed atomic.Bool
}

// NewSet makes no request.
func NewSet(config Config) *Set {
	s := &Set{Config: config, Group: quorum.Of(len(config.Sites))}
	s.Policy.MaxAttempts = config.MaxAttempts
	if !s.Group.Alone() {
		s.Policy.Failover = config.FailoverTimeout
	}
	s.limit.Store(int64(s.Policy.FirstLimit()))
	s.Problems = problem.Store{
		ClientReplication: config.ClientReplication, Failover: config.Failover,
		LockTTL: config.LockTTL, ConsistencyTimeout: config.ConsistencyTimeout,
	}
	for index, site := range config.Sites {
		s.Buckets = append(s.Buckets, s.newBucket(index, site))
		s.Problems.Buckets = append(s.Problems.Buckets, site.Bucket.Name())
	}
	for _, name := range config.Failover {
		if b := s.Named(name); b != nil && !b.IsPrimary() {
			s.Standby, s.Problems.Standby = b, name
			break
		}
	}
	return s
}

// Primary returns the first bucket.
func (s *Set) Primary() *Bucket { return s.Buckets[0] }

// Names lists the buckets, primary first.
func (s *Set) Names() []string { return slices.Clone(s.Problems.Buckets) }

// Named returns the bucket of that name, or nil.
func (s *Set) Named(name string) *Bucket {
	if index := slices.Index(s.Problems.Buckets, name); index >= 0 {
		return s.Buckets[index]
	}
	return nil
}

// HasTable reports whether a DynamoDB table is configured.
func (s *Set) HasTable() bool { return s.Primary().Table != nil }

// Down reports whether the bucket with that index is known to be out.
func (s *Set) Down(index int) bool { return s.Buckets[index].Health.Down() }

// Members returns the buckets as the members of a round.
func (s *Set) Members() (members []reach.Member) {
	for _, b := range s.Buckets {
		members = append(members, reach.Member{Health: b.Health, Down: b.Health.Down})
	}
	return members
}

// Nonce returns a new name for a writer.
func (s *Set) Nonce() string { return fmt.Sprintf("%016x", s.Config.Rand()) }

// Warn shows a warning, unless this process has shown it before.
func (s *Set) Warn(p *problem.Problem) {
	if s.Config.Memory.first(p.Topic) {
		s.Config.Warn(p.Summary, p.Error())
	}
}

// Hush keeps Warn from showing a topic, as if it had been shown.
func (s *Set) Hush(topic string) { s.Config.Memory.first(topic) }
