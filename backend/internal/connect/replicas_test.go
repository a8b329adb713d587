package connect

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/awsstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

const (
	// replicated never runs out of time, however busy the machine is.
	replicated = twoReplicas + "; failover_timeout = 600;"
	// impatient is for a silent region, which has to be waited for.
	impatient = twoReplicas + "; failover_timeout = 4;"
)

func isOutage(err error) bool { return errors.Is(err, storage.ErrUnreachable) }

func westWith(attrs string) string {
	return `failover_timeout = 600; replica_buckets = [{ bucket = "west", region = "us-west-2", endpoints = { s3 = "WEST", sts = "WEST" }, ` + attrs + ` }];`
}

func TestEachSiteHasItsOwnRegion(t *testing.T) {
	r := newRig(t)
	for i, site := range r.open(replicated + staticKeys + `; dynamodb_table = "locks"`) {
		_, err := site.Table.Get(t.Context(), "id")
		r.must(err)
		put, get, want := r.put(site), r.last("GetItem"), []string{"us-east-1", "us-west-2", "eu-west-1"}[i]
		equal(r, "regions", []string{site.Region, put.Region, put.SigningRegion, get.Region, get.SigningRegion}, []string{want, want, want, want, want})
		r.must(site.Outage)
	}
}

func TestStartUpWithoutThePrimary(t *testing.T) {
	for _, outage := range []region.Outage{region.Refuse, region.Unavailable, region.Silent, "dns"} {
		t.Run(string(outage), func(t *testing.T) {
			r := newRig(t)
			arguments := replicated
			if outage == region.Silent {
				arguments = impatient
			}
			arguments += webIdentity + ";" + assumeRole
			if outage == "dns" {
				arguments += `; endpoints = { s3 = "` + region.UnresolvableURL + `", sts = "` + region.UnresolvableURL + `" }`
			} else {
				r.must(r.east.SetOutage(outage))
			}
			sites := r.open(arguments)
			if !isOutage(sites[0].Outage) || sites[1].Outage != nil || sites[2].Outage != nil {
				t.Errorf("outages: %v, %v, %v", sites[0].Outage, sites[1].Outage, sites[2].Outage)
			}
			r.put(sites[1])
			equal(r, "later calls to the primary's STS", r.ops(region.Match{Region: "us-east-1", Op: "AssumeRole|GetCallerIdentity"}), nil)
		})
	}
}

func TestRolesInTheSDKsChainFallBack(t *testing.T) {
	for op, setUp := range map[string]func(*rig){
		"AssumeRole": func(r *rig) {
			r.write("credentials", profileKeys("base", "BASE"))
			r.write("config", "[default]\nrole_arn = arn:aws:iam::123456789012:role/ci\nsource_profile = base\n")
		},
		"AssumeRoleWithWebIdentity": func(r *rig) {
			r.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/ci")
			r.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", r.write("token", "oidc-token"))
		},
	} {
		t.Run(op, func(t *testing.T) {
			r := newRig(t)
			setUp(r)
			r.must(r.east.SetOutage(region.Refuse))
			r.put(r.open(replicated)[1])
			equal(r, "first request to the replica", r.ops(region.Match{Region: "us-west-2"})[0], op)
		})
	}
}

func TestDeadSTSIsNotADeadBucket(t *testing.T) {
	r := newRig(t)
	r.cloud.Inject(region.Rule{Match: region.Match{Region: "us-east-1", Service: region.STS}, Action: region.Action{Hang: true}})
	r.must(r.open(impatient + staticKeys)[0].Outage)
}

func TestRefreshWithoutThePrimary(t *testing.T) {
	r := newRig(t)
	sites := r.open(impatient + staticKeys + ";" + assumeRole)
	old := r.put(sites[1]).AccessKey
	r.cloud.ExpireKey(old)
	r.must(r.east.SetOutage(region.Silent))
	if r.put(sites[1]).AccessKey == old {
		t.Error("the role was not assumed again")
	}
}

func TestReplicaRefusalCountsOnlyIfNoRegionAgrees(t *testing.T) {
	r := newRig(t)
	r.must(r.east.SetOutage(region.Refuse))
	r.fail(region.Match{Region: "us-west-2"}, region.Error{Status: http.StatusForbidden, Code: "RegionDisabledException"})
	r.open(replicated + staticKeys)

	r.must(r.eu.SetOutage(region.Refuse))
	r.refused(replicated+staticKeys+"; max_retries = 1", "Invalid AWS credentials", "RegionDisabledException")

	r.must(r.west.SetOutage(region.Silent))
	r.must(r.eu.SetOutage(region.Silent))
	_, err := open(t.Context(), r.settings(impatient+staticKeys+"; max_retries = 1"), 50*time.Millisecond)
	if err == nil || !strings.Contains(err.Error(), "STS is unreachable in us-east-1 and us-west-2 and eu-west-1") {
		t.Errorf("with no region left: %v", err)
	}
}

func TestReplicaWithItsOwnCredentials(t *testing.T) {
	const westRole = `assume_role = { role_arn = "arn:aws:iam::123456789012:role/west" }`
	for _, c := range []struct{ attrs, signer, role string }{
		{westRole, "ARGUMENT", "west"},
		{`profile = "west"`, "WESTKEY", "ci"},
		{`profile = "west", ` + westRole, "WESTKEY", "west"},
	} {
		r := newRig(t)
		r.write("credentials", profileKeys("west", "WESTKEY"))
		sites := r.open(staticKeys + ";" + assumeRole + ";" + westWith(c.attrs))
		equal(r, "roles assumed at start-up", r.ops(region.Match{Op: "AssumeRole", Func: func(q region.Request) bool {
			return q.AccessKey != "ARGUMENT" || !strings.HasSuffix(q.Params.Get("RoleArn"), "/ci")
		}}), nil)

		if r.put(sites[0]).AccessKey == r.put(sites[1]).AccessKey {
			t.Errorf("%s: the buckets share credentials", c.attrs)
		}
		assumed := r.cloud.Requests(region.Match{Op: "AssumeRole", Region: "us-west-2", AccessKey: c.signer})
		if len(assumed) == 0 || !strings.HasSuffix(assumed[len(assumed)-1].Params.Get("RoleArn"), "/"+c.role) {
			t.Errorf("%s: want %s to assume the role %s in us-west-2", c.attrs, c.signer, c.role)
		}
	}
}

func TestReplicaCredentialFailuresAreNotOutages(t *testing.T) {
	r := newRig(t)
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	r.write("config", "[profile west]\nregion = us-west-2\n")
	sites := r.open(staticKeys + `; skip_metadata_api_check = false; ec2_metadata_service_endpoint = "` + closed.URL + `"; ` +
		westWith(`profile = "west"`))
	if err := r.tryPut(sites[1]); err == nil || isOutage(err) || isPassing(err) || !strings.Contains(err.Error(), `profile "west"`) {
		t.Errorf("with no credentials: %v", err)
	}

	r.fail(region.Match{Op: "AssumeRole"}, region.AccessDenied)
	if err := r.tryPut(r.open(staticKeys + ";" + westWith(assumeRole))[1]); err == nil || isOutage(err) || isPassing(err) || !strings.Contains(err.Error(), "AccessDenied") {
		t.Errorf("with a denied role: %v", err)
	}
}

func TestReplicaAccountIsChecked(t *testing.T) {
	r := newRig(t)
	r.write("credentials", profileKeys("west", "WESTKEY"))
	otherAccount := r.serve(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, "<R><GetCallerIdentityResult><Arn>arn:aws:iam::999999999999:user/u</Arn></GetCallerIdentityResult></R>")
	})
	sites := r.open(staticKeys + `; forbidden_account_ids = ["999999999999"]; failover_timeout = 600
		replica_buckets = [{ bucket = "west", region = "us-west-2", profile = "west", endpoints = { s3 = "WEST", sts = "` + otherAccount + `" } }]`)
	if err := r.tryPut(sites[1]); err == nil || !strings.Contains(err.Error(), "not allowed: 999999999999") {
		t.Errorf("got %v", err)
	}
	equal(r, "requests to the replica", r.ops(region.Match{Region: "us-west-2"}), nil)
}

// timedOut reports whether a timeout caused a failure. net/http words one in several ways.
func timedOut(err error) bool {
	f, found := errors.AsType[*failure](err)
	if !found {
		return false
	}
	cause, found := errors.AsType[net.Error](f.err)
	return found && cause.Timeout()
}

func TestSilentServersAreGivenUp(t *testing.T) {
	r := newRig(t)
	r.must(r.east.SetOutage(region.Silent))
	_, err := open(t.Context(), r.settings(staticKeys+"; max_retries = 2"), 50*time.Millisecond)
	if !timedOut(err) || !awsstore.Unreachable(err) {
		t.Errorf("silent STS: %v", err)
	}

	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", r.serve(func(_ http.ResponseWriter, q *http.Request) { <-q.Context().Done() }))
	if _, err := open(t.Context(), r.settings("max_retries = 1"), 50*time.Millisecond); !timedOut(err) || awsstore.Unreachable(err) {
		t.Errorf("silent container agent: %v", err)
	}
}

func TestContextEndsTheWait(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.cloud.Inject(region.Rule{Action: region.Action{Before: func(region.Request) { cancel() }, Hang: true}})
	_, diags := Open(ctx, r.settings(staticKeys+"; max_retries = 1;"+assumeRole))
	if !diags.HasErrors() || !strings.HasPrefix(diags.Err().Error(), "Interrupted") {
		t.Errorf("got %v", diags.Err())
	}
}
