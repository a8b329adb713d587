package region_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

var puts = region.Match{Op: "PutObject"}

func TestActionsDecideCommitAndReplySeparately(t *testing.T) {
	for name, tc := range map[string]struct {
		action region.Action
		status int // 0: the connection breaks
		stored string
	}{
		"none":       {region.Action{}, 200, "new"},
		"drop":       {region.Action{Drop: true}, 0, "absent"},
		"drop reply": {region.Action{DropReply: true}, 0, "new"},
		"cut upload": {region.Action{CutUpload: true}, 0, "absent"},
		"500":        {region.Action{Fail: region.InternalError}, 500, "absent"},
		"slow down":  {region.Action{Fail: region.SlowDown}, 503, "absent"},
		"conflict":   {region.Action{Fail: region.Conflict}, 409, "absent"},
		"denied":     {region.Action{Fail: region.AccessDenied}, 403, "absent"},
		"fail reply": {region.Action{FailReply: region.InternalError}, 500, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Inject(region.Rule{Match: puts, Action: tc.action})
			a := w.send(w.ctx, "PUT", "/b/k", "new")
			logged := w.waitDone(puts)
			equal(t, "status", a.status, tc.status)
			equal(t, "logged status", logged.Status, tc.status)
			equal(t, "served", logged.Served, tc.stored == "new")
			equal(t, "stored", content(w.bucket, "k"), tc.stored)
		})
	}
}

func TestRuleCountsOnlyWhatItMatches(t *testing.T) {
	w := newWorld(t)
	w.Inject(region.Rule{Match: region.Match{Region: "us-west-2"}, Action: region.Action{Drop: true}})
	w.Inject(region.Rule{Match: region.Match{Service: region.STS}, Action: region.Action{Drop: true}})
	f := w.Inject(region.Rule{
		Match:  region.Match{Op: "DeleteObject|PutObject", KeySuffix: ".tflock"},
		Nth:    2,
		Times:  2,
		Action: region.Action{Fail: region.SlowDown},
	})
	for _, status := range []int{200, 503, 503, 200} {
		w.expect(200, "PUT", "/b/k", "x")
		w.expect(status, "PUT", "/b/k.tflock", "x")
		w.expect(200, "GET", "/b/k.tflock", "")
	}
	equal(t, "hits", f.Hits(), 2)
}

func TestCallbacksSurroundTheCommit(t *testing.T) {
	w := newWorld(t)
	seen := make(chan string, 2)
	look := func(r region.Request) { seen <- string(r.Body) + "/" + content(w.bucket, "k") }
	w.Inject(region.Rule{Match: puts, Action: region.Action{After: look}})
	w.Inject(region.Rule{Match: puts, Action: region.Action{Before: look}})
	w.expect(200, "PUT", "/b/k", "new")
	equal(t, "sent/stored", []string{<-seen, <-seen}, []string{"new/absent", "new/new"})
}

func TestHeldRequestOutlivesItsClient(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		w := newWorld(t)
		f := w.Inject(region.Rule{Match: puts, Action: region.Action{Hold: true}})
		ctx, giveUp := context.WithCancel(w.ctx)
		done := w.start(ctx, "PUT", "/b/k", "late", "If-None-Match", "*")
		check(t, f.WaitHits(w.ctx, 1))
		giveUp()
		equal(t, "client gave up", errors.Is((<-done).err, context.Canceled), true)
		equal(t, "while held", content(w.bucket, "k"), "absent")
		want := "late"
		if overtaken {
			want = "other"
			w.bucket.Put("k", []byte(want), nil)
		}
		f.Release()
		w.waitDone(puts)
		equal(t, "after release", content(w.bucket, "k"), want)
	}
}

func TestHangNeverCommits(t *testing.T) {
	w := newWorld(t)
	f := w.Inject(region.Rule{Match: puts, Action: region.Action{Hang: true}})
	done := w.start(w.ctx, "PUT", "/b/k", "new")
	check(t, f.WaitHits(w.ctx, 1))
	w.ClearFaults()
	equal(t, "status", (<-done).status, 0)
	equal(t, "stored", content(w.bucket, "k"), "absent")
	w.expect(200, "PUT", "/b/k", "new")
}

func TestHoldReplyCommitsFirst(t *testing.T) {
	w := newWorld(t)
	f := w.Inject(region.Rule{Match: puts, Action: region.Action{HoldReply: true}})
	done := w.start(w.ctx, "PUT", "/b/k", "new")
	check(t, w.Wait(w.ctx, func() bool { return content(w.bucket, "k") == "new" }))
	w.expect(200, "GET", "/b/k", "")
	equal(t, "status while held", w.Requests(puts)[0].Status, 0)
	f.Release()
	equal(t, "status", (<-done).status, 200)
}

func TestCloseAbandonsWaitingRequests(t *testing.T) {
	for _, action := range []region.Action{{Hold: true}, {Hang: true}, {Delay: time.Hour}} {
		w := newWorld(t)
		f := w.Inject(region.Rule{Action: action})
		done := w.start(w.ctx, "PUT", "/b/k", "new")
		check(t, f.WaitHits(w.ctx, 1))
		w.Close()
		equal(t, "status", (<-done).status, 0)
		equal(t, "stored", content(w.bucket, "k"), "absent")
	}
}

func TestFaultsInsideABody(t *testing.T) {
	w := newWorld(t)
	big := strings.Repeat("x", 1<<20)
	w.Inject(region.Rule{Match: puts, Times: 1, Action: region.Action{CutUpload: true}})
	equal(t, "cut upload", w.send(w.ctx, "PUT", "/b/k", big).status, 0)
	equal(t, "bytes received", w.waitDone(puts).BodySize, len(big)/2)
	w.expect(200, "PUT", "/b/k", big)

	w.Inject(region.Rule{Times: 1, Action: region.Action{CutDownload: true}})
	if a := w.send(w.ctx, "GET", "/b/k", ""); a.err == nil || len(a.body) > len(big)/2 {
		t.Errorf("cut download: read %d bytes, error %v", len(a.body), a.err)
	}

	replace := func(region.Request) { w.bucket.Put("k", []byte("new"), nil) }
	w.Inject(region.Rule{Times: 1, Action: region.Action{Midway: replace}})
	equal(t, "a read is one version", w.expect(200, "GET", "/b/k", "").body == big, true)
	equal(t, "next read", w.expect(200, "GET", "/b/k", "").body, "new")
}

func TestOutagesHitRequestsInProgress(t *testing.T) {
	for outage, status := range map[region.Outage]int{region.Refuse: 0, region.Unavailable: 503} {
		for stored, action := range map[string]func(func(region.Request)) region.Action{
			"absent": func(f func(region.Request)) region.Action { return region.Action{Before: f} },
			"new":    func(f func(region.Request)) region.Action { return region.Action{After: f} },
		} {
			t.Run(string(outage)+"/"+stored, func(t *testing.T) {
				w := newWorld(t)
				begun := make(chan error, 1)
				w.Inject(region.Rule{Times: 1, Action: action(func(region.Request) { begun <- w.east.SetOutage(outage) })})
				equal(t, "status", w.send(w.ctx, "PUT", "/b/k", "new").status, status)
				check(t, <-begun)
				w.waitDone(puts)
				equal(t, "stored", content(w.bucket, "k"), stored)

				later := w.send(w.ctx, "PUT", "/b/later", "x")
				equal(t, "later status", later.status, status)
				equal(t, "refused", errors.Is(later.err, syscall.ECONNREFUSED), outage == region.Refuse)
				check(t, w.east.SetOutage(region.Up))
				w.expect(404, "GET", "/b/later", "")
			})
		}
	}
}

func TestSilentOutageSwallowsAnEstablishedConnection(t *testing.T) {
	w := newWorld(t)
	w.expect(404, "GET", "/b/k", "")
	check(t, w.east.SetOutage(region.Silent))
	ctx, giveUp := context.WithCancel(w.ctx)
	done := w.start(ctx, "PUT", "/b/k", "new")
	check(t, w.Wait(w.ctx, func() bool { return len(w.Requests(puts)) == 1 }))
	giveUp()
	equal(t, "client gave up", errors.Is((<-done).err, context.Canceled), true)
	logged := w.waitDone(puts)
	equal(t, "status", logged.Status, 0)
	equal(t, "connection", logged.Conn, w.Requests(region.Match{})[0].Conn)
	check(t, w.east.SetOutage(region.Up))
	w.expect(404, "GET", "/b/k", "")
}

func TestUnresolvableURLSendsNoQuery(t *testing.T) {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		t.Error("the resolver tried to reach a name server")
		return nil, errors.ErrUnsupported
	}}
	_, err := resolver.LookupIPAddr(t.Context(), strings.TrimPrefix(region.UnresolvableURL, "http://"))
	if dns, ok := errors.AsType[*net.DNSError](err); !ok || !dns.IsNotFound {
		t.Errorf("got %v, want no such host", err)
	}
}

func TestUnknownNamesAreRefused(t *testing.T) {
	w := newWorld(t)
	_, twice := w.Start("us-east-1")
	_, lone := w.CreateGlobalTable("t", region.MRSC, w.east)
	_, unversioned := w.bucket.ReplicateTo(w.west.CreateBucket("plain", region.BucketOptions{}), region.ReplicationOptions{})
	for i, err := range []error{w.east.SetOutage("down"), w.bucket.SetQuirks("odd"), twice, lone, unversioned} {
		if err == nil {
			t.Errorf("call %d was accepted", i)
		}
	}
}
