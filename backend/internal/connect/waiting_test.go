package connect

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

var (
	serverError = region.Action{Fail: region.InternalError}
	throttling  = region.Action{Fail: region.Error{Status: http.StatusBadRequest, Code: "Throttling"}}
)

func TestStartUpRidesOutABlip(t *testing.T) {
	const withoutSTS = `; skip_credentials_validation = true; allowed_account_ids = ["` + region.AccountID + `"]`
	for name, c := range map[string]struct {
		arguments, op string
		action        region.Action
	}{
		"validation":    {staticKeys, "GetCallerIdentity", serverError},
		"role":          {staticKeys + ";" + assumeRole, "AssumeRole", throttling},
		"token":         {webIdentity, "AssumeRoleWithWebIdentity", region.Action{Fail: region.Error{Status: http.StatusBadRequest, Code: "IDPCommunicationError"}}},
		"three regions": {replicated + staticKeys, "GetCallerIdentity", throttling},
		"IAM":           {staticKeys + withoutSTS, "GetUser|ListRoles", serverError},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if name == "IAM" {
				r.fail(region.Match{Service: region.STS}, region.AccessDenied)
			}
			const failures = 4
			r.cloud.Inject(region.Rule{Match: region.Match{Op: c.op}, Times: failures, Action: c.action})
			r.must(r.open(c.arguments)[0].Outage)
			equal(r, "requests", len(r.ops(region.Match{Op: c.op})), failures+1)
		})
	}
}

func TestStartUpWaitsForTheOnlyEnabledRegion(t *testing.T) {
	r := newRig(t)
	r.cloud.Inject(region.Rule{Match: region.Match{Region: "us-east-1"}, Times: 2, Action: serverError})
	for _, name := range []string{"us-west-2", "eu-west-1"} {
		r.fail(region.Match{Region: name}, region.Error{Status: http.StatusForbidden, Code: "RegionDisabledException"})
	}
	r.open(replicated + staticKeys)
}

func TestStartUpWaitsForTheContainersAgent(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", r.serve(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) <= 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		reply(w, `{"AccessKeyId": "CONTAINER", "SecretAccessKey": "secret"}`)
	}))
	equal(r, "key", r.put(r.open("")[0]).AccessKey, "CONTAINER")
}

func TestMaxRetriesShortensStartUp(t *testing.T) {
	r := newRig(t)
	r.fail(region.Match{}, throttling.Fail)
	r.refused(staticKeys+"; max_retries = 1", "AWS STS is throttling requests")
	equal(r, "requests", len(r.ops(region.Match{})), 1)
	r.refused(staticKeys+"; max_retries = 2", "AWS STS is throttling requests")
}

func TestFailedRefreshMayPass(t *testing.T) {
	for name, action := range map[string]region.Action{"out": serverError, "throttled": throttling} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			site := r.open(twoReplicas + "; failover_timeout = 2;" + staticKeys + ";" + assumeRole)[0]
			r.cloud.ExpireKey(r.put(site).AccessKey)
			r.cloud.Inject(region.Rule{Match: region.Match{Service: region.STS}, Action: action})
			if err := r.tryPut(site); !isPassing(err) || isOutage(err) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestBrokenConnectionDropsOnlyItsOwnRegionsIdleOnes(t *testing.T) {
	r := newRig(t)
	sites := r.open(replicated + staticKeys + `; dynamodb_table = "locks"; insecure = true
		endpoints = { s3 = "` + r.east.TLSURL() + `", sts = "EAST", dynamodb = "EAST" }`)
	east, west := r.put(sites[0]).Conn, r.put(sites[1]).Conn
	r.cloud.Inject(region.Rule{Match: region.Match{Op: "GetItem"}, Times: 1, Action: region.Action{Drop: true}})
	_, err := sites[0].Table.Get(t.Context(), "id")
	r.must(err)
	equal(r, "connections kept", []bool{r.put(sites[0]).Conn == east, r.put(sites[1]).Conn == west}, []bool{false, true})
}
