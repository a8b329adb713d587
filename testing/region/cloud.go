// Package region runs embedded AWS regions for tests, demos and benchmarks.
//
// A [Cloud] holds regions, one request log and the injected faults. Each [Region] has one loopback
// port that serves S3, DynamoDB, STS and the IAM calls that look up an account, over both HTTP and TLS.
//
//	cloud := region.New()
//	defer cloud.Close()
//	east, err := cloud.Start("us-east-1")
//	bucket := east.CreateBucket("state", region.BucketOptions{Versioned: true})
//	east.CreateTable("locks")
//	// Give clients east.URL() as the endpoint of every service, with any credentials.
//
//	cloud.Inject(region.Rule{
//		Match:  region.Match{Op: "PutObject", KeySuffix: ".tflock"},
//		Times:  1,
//		Action: region.Action{DropReply: true},
//	})
//	err = cloud.Wait(ctx, func() bool { _, ok := bucket.Get("app.tfstate"); return ok })
//
// Signatures are parsed and logged but not verified, and there are no policies: deny with a [Rule].
// Every method is safe for concurrent use, and may be called from the callbacks of an [Action] and
// from the condition of [Cloud.Wait], except that a callback must not call [Cloud.Close].
package region

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// AccountID is the account that owns everything in a Cloud.
const AccountID = "123456789012"

// Cloud is a set of regions with one request log and one list of faults.
type Cloud struct {
	authority func() *authority
	closed    context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup

	// mu guards all mutable state of the cloud and of everything in it. Bodies are read, hashed
	// and sent outside it, and callers' functions never run under it.
	mu           sync.Mutex
	changed      chan struct{}
	counters     struct{ write, request, conn, session int }
	regions      map[string]*Region
	accessPoints map[string]*Bucket
	links        []*Link
	faults       []*Fault
	log          []*Request
	expired      map[string]bool
	sessions     map[string]string // access key id to the ARN of its assumed role
}

// New returns a cloud with no regions.
func New() *Cloud {
	closed, cancel := context.WithCancel(context.Background())
	return &Cloud{
		authority:    sync.OnceValue(newAuthority),
		closed:       closed,
		cancel:       cancel,
		changed:      make(chan struct{}),
		regions:      map[string]*Region{},
		accessPoints: map[string]*Bucket{},
		expired:      map[string]bool{},
		sessions:     map[string]string{},
	}
}

// Close stops every region, abandons held requests and waits for running callbacks to return.
// Stored data and the request log stay readable.
func (c *Cloud) Close() {
	c.mu.Lock()
	c.cancel()
	regions := slices.Collect(maps.Values(c.regions))
	c.mu.Unlock()
	for _, r := range regions {
		r.port.close()
	}
	c.running.Wait()
}

// Region returns the region of that name, or nil.
func (c *Cloud) Region(name string) *Region {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.regions[name]
}

// Bucket returns the bucket of that name in whichever region has it, or nil.
func (c *Cloud) Bucket(name string) *Bucket {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.findBucket(name)
}

func (c *Cloud) findBucket(name string) *Bucket {
	for _, r := range c.regions {
		if b := r.buckets[name]; b != nil {
			return b
		}
	}
	return nil
}

// RouteAccessPoint sends requests for the Multi-Region Access Point
// arn:aws:s3::123456789012:accesspoint/<alias>.mrap to b, whichever region's port they arrive at.
// Calling it again is a failover. Clients reach the access point's host name by using a region as
// their proxy: see [Region.URL].
func (c *Cloud) RouteAccessPoint(alias string, b *Bucket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accessPoints[alias] = b
}

// ExpireKey makes every service in every region refuse the access key id as expired.
func (c *Cloud) ExpireKey(accessKey string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expired[accessKey] = true
}

// CACert returns, in PEM, the authority that signs the regions' TLS certificates.
func (c *Cloud) CACert() []byte {
	return slices.Clone(c.authority().pem)
}

// Wait returns once cond is true, or with the context's error. It calls cond at once, and again
// after stored data, the request log, a fault's hits or an outage change. Changes in quick succession
// may share one call; to see every write, use [Action.After].
func (c *Cloud) Wait(ctx context.Context, cond func() bool) error {
	for {
		c.mu.Lock()
		changed := c.changed
		c.mu.Unlock()
		if cond() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// update runs f under the lock, delivers what replication can now deliver, and wakes the waiters.
func (c *Cloud) update(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
	for _, l := range c.links {
		l.flow()
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// nextWrite orders writes across regions. It stands in for AWS's sub-second timestamps.
func (c *Cloud) nextWrite() int {
	c.counters.write++
	return c.counters.write
}
