package region

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Rule applies an Action to some of the requests that match.
type Rule struct {
	Match  Match
	Nth    int // the first matching request to be hit, counted from 1 since Inject; 0 means 1
	Times  int // how many are hit from there on; 0 means all
	Action Action
}

// Action is what happens to a request. Fields combine, and take effect in the order listed. When
// several rules hit one request, all apply, step by step in the order of injection.
//
// A request that has arrived whole is committed even if its client has gone. So a Before that kills
// the client needs Drop as well to mean "killed before the request", and an After that kills it
// needs DropReply unless it waits for the death.
type Action struct {
	CutUpload  bool          // reset the connection halfway through the request's body; Match.Func sees no S3 body
	FailUpload Error         // answer with this error before reading an S3 body, and close the connection
	UploadRate int           // bytes a second for S3 bodies, shared by all requests that the rule hits; Match.Func sees no S3 body
	Blip       Blip          // an outage begins
	Delay      time.Duration // added latency
	Before     func(Request) // runs before the commit, and may block
	Hold       bool          // wait for Fault.Release, then go on, even if the client gave up or died
	Hang       bool          // never commit or answer; reset the connection on Fault.Release
	Drop       bool          // reset the connection without committing
	Fail       Error         // answer with this error without committing
	Impostor   string        // answer 200 with this content type, a short page and no header of AWS's, without committing

	// Here the service commits, reads or refuses.

	After        func(Request) // runs before the reply, and may block; Status and Code are the service's verdict
	HoldReply    bool          // wait for Fault.Release before replying
	DropReply    bool          // reset the connection in place of replying
	FailReply    Error         // answer with this error in place of the real reply
	OmitHeader   string        // leave this header out of the reply
	Declare      int64         // give a successful reply this Content-Length, and close the connection after its real body
	Inflate      int64         // pad a 200 reply's body with spaces to this size, without holding them in memory
	DownloadRate int           // bytes a second for the replies' bodies, shared by all requests that the rule hits
	Midway       func(Request) // runs when half of the reply's body is sent, as to replace an object during a read
	CutDownload  bool          // reset the connection halfway through the reply's body
}

func (a Action) stopsUpload() bool { return a.CutUpload || a.FailUpload != Error{} }

func (a Action) actsOnUpload() bool { return a.stopsUpload() || a.UploadRate > 0 }

// Error is an AWS error, sent in the format of the request's service. The zero Error is none.
type Error struct {
	Status  int
	Code    string
	Message string
}

// Common errors for [Action.Fail]. DynamoDB gets AccessDenied as its own 400 AccessDeniedException.
var (
	InternalError           = Error{http.StatusInternalServerError, "InternalError", "We encountered an internal error. Please try again."}
	SlowDown                = Error{http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate."}
	Conflict                = Error{http.StatusConflict, "ConditionalRequestConflict", "The conditional request cannot succeed due to a conflicting operation against this resource."}
	AccessDenied            = Error{http.StatusForbidden, "AccessDenied", "Access Denied"}
	ReplicatedWriteConflict = Error{http.StatusBadRequest, "ReplicatedWriteConflictException", "One or more items in this request are being modified by a request in another Region."}
)

// Fault is an injected Rule.
type Fault struct {
	cloud    *Cloud
	rule     Rule
	released chan struct{}
	release  sync.Once

	upload, download slowLink
	blipOnce         sync.Once
	blipping         sync.WaitGroup

	seen, hits int
	blipOver   bool
}

// Inject puts a rule in force, for requests that arrive from now on.
func (c *Cloud) Inject(rule Rule) *Fault {
	f := &Fault{cloud: c, rule: rule, released: make(chan struct{})}
	f.upload = slowLink{fault: f, rate: rule.Action.UploadRate}
	f.download = slowLink{fault: f, rate: rule.Action.DownloadRate}
	c.update(func() { c.faults = append(c.faults, f) })
	return f
}

// ClearFaults releases every fault. It ends no outage but a [Blip].
func (c *Cloud) ClearFaults() {
	c.mu.Lock()
	faults := slices.Clone(c.faults)
	c.mu.Unlock()
	for _, f := range faults {
		f.Release()
	}
}

// Release takes the rule out of force and lets the requests that it holds go on. It does not wait
// for them: [Cloud.WaitRequest] does. One that is released into an outage is lost.
func (f *Fault) Release() {
	c := f.cloud
	c.update(func() { c.faults = slices.DeleteFunc(c.faults, func(g *Fault) bool { return g == f }) })
	f.release.Do(func() { close(f.released) })
	f.awaitBlip()
}

// Hits returns how many requests the rule has hit.
func (f *Fault) Hits() int {
	f.cloud.mu.Lock()
	defer f.cloud.mu.Unlock()
	return f.hits
}

// WaitHits returns once the rule has hit n requests. They may not have been committed yet.
func (f *Fault) WaitHits(ctx context.Context, n int) error {
	return f.cloud.Wait(ctx, func() bool { return f.Hits() >= n })
}

// strike counts r against the rules and returns those that hit it. Rules that act on an upload are
// judged before the body is read, and the rest after.
func (c *Cloud) strike(r Request, beforeBody bool) []*Fault {
	c.mu.Lock()
	faults := slices.Clone(c.faults)
	c.mu.Unlock()
	faults = slices.DeleteFunc(faults, func(f *Fault) bool {
		return f.rule.Action.actsOnUpload() != beforeBody || !f.rule.Match.matches(r)
	})
	if len(faults) == 0 {
		return nil
	}
	var hit []*Fault
	c.update(func() {
		for _, f := range faults {
			f.seen++
			if f.seen >= f.rule.Nth && (f.rule.Times == 0 || f.hits < f.rule.Times) {
				f.hits++
				hit = append(hit, f)
			}
		}
	})
	return hit
}
