package region

import (
	"fmt"
	"sync"
	"time"
)

// UnresolvableURL is an endpoint that fails in DNS with "no such host". Its name has an empty label,
// which the resolver rejects without sending a packet. Use it in place of [Region.URL].
const UnresolvableURL = "http://region..invalid"

// Outage is the way in which a whole region is down. For one service, use a [Rule].
type Outage string

// While a region is down it commits nothing and replicates nothing, and requests that were already
// in progress meet the outage too. For a failure of DNS see [UnresolvableURL].
const (
	Up          Outage = "up"     // no outage
	Refuse      Outage = "refuse" // new connections are refused and established ones are reset
	Unavailable Outage = "503"    // every request gets 503 ServiceUnavailable
	Silent      Outage = "silent" // nothing is answered; waiting connections are reset when it ends
)

// Region is one AWS region on one loopback port.
type Region struct {
	cloud *Cloud
	name  string
	port  *port

	// switching makes a change of outage and the matching change of the port one step.
	switching sync.Mutex

	outage      Outage
	isolated    bool
	offset      time.Duration
	strictClock bool
	quirks      []Quirk
	kmsKeys     map[string]bool
	buckets     map[string]*Bucket
	tables      map[string]*Table
}

// Start opens a region, such as "us-east-1", on a free loopback port.
func (c *Cloud) Start(name string) (*Region, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Err() != nil {
		return nil, fmt.Errorf("starting region %s: the cloud is closed", name)
	}
	if c.regions[name] != nil {
		return nil, fmt.Errorf("starting region %s: it is already running", name)
	}
	r := &Region{
		cloud:   c,
		name:    name,
		outage:  Up,
		kmsKeys: map[string]bool{},
		buckets: map[string]*Bucket{},
		tables:  map[string]*Table{},
	}
	var err error
	if r.port, err = openPort(r); err != nil {
		return nil, fmt.Errorf("starting region %s: %w", name, err)
	}
	c.regions[name] = r
	return r, nil
}

// Name returns the region's name.
func (r *Region) Name() string { return r.name }

// URL returns the endpoint of every service, http://127.0.0.1:port. It never changes.
//
// It also serves as a client's HTTP_PROXY and HTTPS_PROXY, which is how virtual-host and access point
// names reach the region without DNS. The region answers for every host itself and forwards nothing.
func (r *Region) URL() string { return "http://" + r.port.addr }

// TLSURL returns the same port as an https endpoint. Clients must trust [Cloud.CACert].
func (r *Region) TLSURL() string { return "https://" + r.port.addr }

// SetOutage begins, changes or (with [Up]) ends an outage. Data and port survive it, and the
// replication backlog is delivered when it ends.
func (r *Region) SetOutage(o Outage) error {
	switch o {
	case Up, Refuse, Unavailable, Silent:
	default:
		return fmt.Errorf("unknown outage %q: want up, refuse, 503 or silent", o)
	}
	r.switching.Lock()
	defer r.switching.Unlock()
	r.cloud.update(func() { r.outage = o })
	if err := r.port.setRefusing(o == Refuse); err != nil {
		return fmt.Errorf("region %s: %w", r.name, err)
	}
	return nil
}

// Isolate cuts the region off from the other regions, or joins it again. Clients still reach it, but
// nothing replicates in or out, and its replica of an [MRSC] table has no quorum.
func (r *Region) Isolate(isolated bool) {
	r.cloud.update(func() { r.isolated = isolated })
}

// SetClockOffset makes the region's clock, as seen in Date and in later Last-Modified headers, run
// that far ahead of the machine's.
func (r *Region) SetClockOffset(d time.Duration) {
	r.cloud.update(func() { r.offset = d })
}

// SetKMSKey creates, enables or disables a KMS key, named exactly as clients will send it. A write
// with a key that the region lacks gets KMS.NotFoundException. Writes with a disabled key, and reads
// of what it encrypted, get KMS.DisabledException.
func (r *Region) SetKMSKey(id string, enabled bool) {
	r.cloud.update(func() { r.kmsKeys[id] = enabled })
}

func (r *Region) now() time.Time { return time.Now().Add(r.offset).UTC() }

// connected reports whether the region can exchange data with other regions.
func (r *Region) connected() bool { return r.outage == Up && !r.isolated }
