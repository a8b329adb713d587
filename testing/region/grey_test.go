package region_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

func TestBlipBeginsAtItsRequestAndEnds(t *testing.T) {
	w := newWorld(t)
	long := w.Inject(region.Rule{
		Match:  region.Match{Op: "PutObject"},
		Action: region.Action{Blip: region.Blip{Outage: region.Unavailable, For: time.Hour}},
	})
	w.expect(http.StatusNotFound, http.MethodGet, "/b/k", "")
	w.expect(http.StatusServiceUnavailable, http.MethodPut, "/b/k", "one")
	w.expect(http.StatusServiceUnavailable, http.MethodGet, "/b/k", "")
	long.Release()
	w.expect(http.StatusNotFound, http.MethodGet, "/b/k", "")

	short := w.Inject(region.Rule{Action: region.Action{Blip: region.Blip{Outage: region.Refuse, For: time.Millisecond}}})
	w.send(w.ctx, http.MethodGet, "/b/k", "")
	check(t, w.Wait(w.ctx, short.BlipOver))
	w.expect(http.StatusOK, http.MethodPut, "/b/k", "two")
}

func TestBlipSparesOtherRegions(t *testing.T) {
	w := newWorld(t)
	w.Inject(region.Rule{Action: region.Action{Blip: region.Blip{Outage: region.Refuse, Regions: []*region.Region{w.west}, For: time.Hour}}})
	w.expect(http.StatusOK, http.MethodPut, "/b/k", "one")
	if resp, err := w.client.Get(w.west.URL()); err == nil {
		check(t, resp.Body.Close())
		t.Error("the region of the blip answered")
	}
}

func TestBlipWithAGapFlaps(t *testing.T) {
	w := newWorld(t)
	w.Inject(region.Rule{Action: region.Action{Blip: region.Blip{Outage: region.Unavailable, For: 5 * time.Millisecond, Gap: 5 * time.Millisecond}}})
	for _, want := range []int{http.StatusServiceUnavailable, http.StatusNotFound, http.StatusServiceUnavailable, http.StatusNotFound} {
		for status := 0; status != want; {
			a := w.send(w.ctx, http.MethodGet, "/b/k", "")
			check(t, a.err)
			status = a.status
		}
	}
}

// A link cannot be faster than its rate, however busy the machine is.
func TestSlowLinkIsShared(t *testing.T) {
	const size, rate, transfers = 10_000, 200_000, 4
	body := strings.Repeat("x", size)
	for method, action := range map[string]region.Action{http.MethodPut: {UploadRate: rate}, http.MethodGet: {DownloadRate: rate}} {
		w := newWorld(t)
		w.bucket.Put("k", []byte(body), nil)
		w.Inject(region.Rule{Action: action})
		sent, received := body, ""
		if method == http.MethodGet {
			sent, received = "", body
		}
		began := time.Now()
		var answers []<-chan answer
		for range transfers {
			answers = append(answers, w.start(w.ctx, method, "/b/k", sent))
		}
		for _, done := range answers {
			a := <-done
			check(t, a.err)
			equal(t, method+" reply", a.body, received)
		}
		equal(t, "object", content(w.bucket, "k"), body)
		if took, least := time.Since(began), transfers*size*time.Second/rate; took < least {
			t.Errorf("%s: the transfers took %s, and the link needs %s", method, took, least)
		}
	}
}

func TestReleaseEndsATrickle(t *testing.T) {
	w := newWorld(t)
	slow := w.Inject(region.Rule{Action: region.Action{UploadRate: 1}})
	body := strings.Repeat("x", 1000)
	done := w.start(w.ctx, http.MethodPut, "/b/k", body)
	check(t, slow.WaitHits(w.ctx, 1))
	equal(t, "object during the upload", content(w.bucket, "k"), "absent")
	slow.Release()
	check(t, (<-done).err)
	equal(t, "object", content(w.bucket, "k"), body)
}
