package region

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"
)

// exchange takes one request through outages, faults and its service.
type exchange struct {
	cloud  *Cloud
	region *Region // that serves it; through an access point, not always the one that received it
	w      http.ResponseWriter
	r      *http.Request
	conn   *conn

	req     Request
	entry   *Request // in the log, and guarded by the cloud's lock
	trailer http.Header
	faults  []*Fault
}

// commit is the part of an operation that runs atomically, under the cloud's lock.
type commit func() reply

func (r *Region) serve(w http.ResponseWriter, hr *http.Request) {
	c := r.cloud
	x := &exchange{cloud: c, region: r, w: w, r: hr, conn: hr.Context().Value(connKey{}).(*conn)}
	c.mu.Lock()
	closed := c.closed.Err() != nil
	if !closed {
		c.running.Add(1)
		defer c.running.Done()
	}
	c.mu.Unlock()
	if closed {
		x.conn.reset()
		return
	}
	if hr.Method == http.MethodConnect {
		r.port.tunnel(w, x.conn)
		return
	}
	if err := x.describe(); err != nil {
		x.conn.reset()
		return
	}
	c.update(func() {
		c.counters.request++
		x.req.Seq = c.counters.request
		x.entry = new(Request)
		c.log = append(c.log, x.entry)
		x.record()
	})
	defer c.update(func() {
		x.req.Done = true
		x.record()
	})
	if rep, ok := x.run(); !ok || !x.send(rep) {
		x.conn.reset()
	}
}

func (x *exchange) record() {
	*x.entry = x.req
	if len(x.req.Body) > maxLoggedBody {
		x.entry.Body = nil
	}
}

// run returns the reply, or false if the connection is to be reset without one.
func (x *exchange) run() (reply, bool) {
	if x.outage() == Up {
		x.faults = x.cloud.strike(x.req, true)
	}
	if f := x.first(func(a Action) bool { return a.FailUpload != Error{} }); f != nil {
		rep := x.fail(f.rule.Action.FailUpload)
		rep.header.Set("Connection", "close")
		return rep, true
	}
	if x.first(Action.stopsUpload) != nil {
		n, _ := io.CopyN(io.Discard, x.r.Body, x.r.ContentLength/2) // the reset follows either way
		x.req.BodySize = max(x.req.BodySize, int(n))
		return reply{}, false
	}
	malformed, err := x.receive()
	if err != nil {
		return reply{}, false
	}
	if o := x.outage(); o != Up {
		return x.suffer(o)
	}
	x.cloud.update(x.record)
	x.faults = append(x.faults, x.cloud.strike(x.req, false)...)
	act := x.refuse(malformed)
	if malformed == (Error{}) {
		act = x.prepare()
	}
	if !x.beforeCommit() {
		return reply{}, false
	}
	if f := x.first(func(a Action) bool { return a.Fail != Error{} }); f != nil {
		return x.unlessDown(x.fail(f.rule.Action.Fail))
	}

	if f := x.first(func(a Action) bool { return a.Impostor != "" }); f != nil {
		header := http.Header{"Content-Type": {f.rule.Action.Impostor}}
		return reply{status: http.StatusOK, header: header, body: []byte("Please sign in"), foreign: true}, true
	}

	var rep reply
	var outage Outage
	x.cloud.update(func() {
		if outage = x.region.outage; outage != Up {
			return
		}
		if x.cloud.expired[x.req.AccessKey] {
			act = x.refuse(expiredToken(x.req.Service))
		}
		if e := x.checkSigningTime(); e != (Error{}) {
			act = x.refuse(e)
		}
		rep = act()
		x.req.Served = true
		x.record()
	})
	if outage != Up {
		return x.suffer(outage)
	}

	if !x.afterCommit(rep) {
		return reply{}, false
	}
	if f := x.first(func(a Action) bool { return a.FailReply != Error{} }); f != nil {
		rep = x.fail(f.rule.Action.FailReply)
	}
	return x.unlessDown(rep)
}

// prepare does the service's slow work, such as hashing, and returns what remains.
func (x *exchange) prepare() commit {
	switch x.req.Service {
	case S3:
		return x.prepareS3()
	case DynamoDB:
		return x.dynamoDB
	default:
		return x.identity
	}
}

func (x *exchange) beforeCommit() bool {
	for _, f := range x.faults {
		f.beginBlip()
	}
	for _, f := range x.faults {
		if !x.sleep(f.rule.Action.Delay) {
			return false
		}
	}
	x.call(func(a Action) func(Request) { return a.Before }, x.req)
	if !x.hold(func(a Action) bool { return a.Hold }) {
		return false
	}
	if f := x.first(func(a Action) bool { return a.Hang }); f != nil {
		select {
		case <-f.released:
		case <-x.r.Context().Done():
		case <-x.cloud.closed.Done():
		}
		return false
	}
	return x.first(func(a Action) bool { return a.Drop }) == nil
}

func (x *exchange) afterCommit(rep reply) bool {
	verdict := x.req
	verdict.Status, verdict.Code = rep.status, rep.code
	x.call(func(a Action) func(Request) { return a.After }, verdict)
	return x.hold(func(a Action) bool { return a.HoldReply }) &&
		x.first(func(a Action) bool { return a.DropReply }) == nil
}

// send logs the status before the client can see it, so that a caller finds its own reply in the log.
func (x *exchange) send(rep reply) bool {
	header := x.w.Header()
	x.cloud.update(func() {
		x.req.Status, x.req.Code = rep.status, rep.code
		x.record()
		header.Set("Date", x.region.now().Format(http.TimeFormat))
	})
	for name, values := range rep.header {
		header[name] = values
	}
	if !rep.foreign {
		header.Set(requestIDHeader(x.req.Service), strconv.Itoa(x.req.Seq))
	}
	for _, f := range x.faults {
		header.Del(f.rule.Action.OmitHeader)
	}
	if f := x.first(func(a Action) bool { return a.Declare > 0 }); f != nil && rep.status < http.StatusMultipleChoices {
		header.Set("Content-Length", strconv.FormatInt(f.rule.Action.Declare, 10))
		x.w.WriteHeader(rep.status)
		return x.write(rep.body)
	}
	if f := x.first(func(a Action) bool { return a.Inflate > 0 }); f != nil && rep.status == http.StatusOK {
		return x.sendInflated(rep.body, f.rule.Action.Inflate)
	}
	if rep.status != http.StatusNoContent && rep.status != http.StatusNotModified {
		header.Set("Content-Length", strconv.Itoa(len(rep.body)))
	}
	x.w.WriteHeader(rep.status)
	if x.r.Method == http.MethodHead {
		return x.write(nil)
	}
	if f := x.first(func(a Action) bool { return a.DownloadRate > 0 }); f != nil {
		return x.trickle(rep.body, &f.download)
	}
	if x.first(func(a Action) bool { return a.Midway != nil || a.CutDownload }) == nil {
		return x.write(rep.body)
	}
	half := len(rep.body) / 2
	if !x.write(rep.body[:half]) {
		return false
	}
	x.call(func(a Action) func(Request) { return a.Midway }, x.req)
	if o := x.outage(); o != Up {
		x.suffer(o)
		return false
	}
	return x.first(func(a Action) bool { return a.CutDownload }) == nil && x.write(rep.body[half:])
}

func (x *exchange) sendInflated(body []byte, size int64) bool {
	x.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	spaces := bytes.Repeat([]byte(" "), 64<<10)
	for part := body; x.req.Sent < size; part = spaces {
		part = part[:min(int64(len(part)), size-x.req.Sent)]
		if !x.write(part) {
			return false
		}
		x.req.Sent += int64(len(part))
	}
	return true
}

func (x *exchange) write(body []byte) bool {
	if len(body) > 0 {
		if _, err := x.w.Write(body); err != nil {
			return false
		}
	}
	return http.NewResponseController(x.w).Flush() == nil
}

func (x *exchange) outage() Outage {
	x.cloud.mu.Lock()
	defer x.cloud.mu.Unlock()
	return x.region.outage
}

func (x *exchange) unlessDown(rep reply) (reply, bool) {
	if o := x.outage(); o != Up {
		return x.suffer(o)
	}
	return rep, true
}

// suffer is what an outage does to a request.
func (x *exchange) suffer(o Outage) (reply, bool) {
	switch o {
	case Unavailable:
		return x.fail(Error{http.StatusServiceUnavailable, "ServiceUnavailable", "Service is unable to handle request."}), true
	case Silent:
		ctx, cancel := context.WithCancel(x.r.Context())
		defer cancel()
		defer context.AfterFunc(x.cloud.closed, cancel)()
		// The connection is reset whether the outage ends or the client gives up.
		_ = x.cloud.Wait(ctx, func() bool { return x.outage() != Silent })
	}
	return reply{}, false
}

func (x *exchange) first(has func(Action) bool) *Fault {
	for _, f := range x.faults {
		if has(f.rule.Action) {
			return f
		}
	}
	return nil
}

func (x *exchange) call(callback func(Action) func(Request), r Request) {
	for _, f := range x.faults {
		if fn := callback(f.rule.Action); fn != nil {
			fn(r)
		}
	}
}

// hold waits for the release of every fault that holds the request, and is false if the cloud closes.
func (x *exchange) hold(holds func(Action) bool) bool {
	for _, f := range x.faults {
		if holds(f.rule.Action) {
			select {
			case <-f.released:
			case <-x.cloud.closed.Done():
				return false
			}
		}
	}
	return true
}

func (x *exchange) sleep(d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-x.cloud.closed.Done():
		return false
	}
}
