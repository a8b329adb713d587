package command

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

func TestReorder(t *testing.T) {
	for line, want := range map[string]string{
		"state -json status":                     "state status -json",
		"state -lock-timeout 5s restore V -a":    "state restore -lock-timeout 5s V -a",
		"state -keep status repair":              "state repair -keep status",
		"state --out=history -var pull=1 pull":   "state pull --out=history -var pull=1",
		"state -version=3 pull":                  "state pull -version=3",
		"state -version 3 pull -out f":           "state pull -version=3 -out f",
		"state pull --version":                   "state pull -version=",
		"state -version":                         "state -version",
		"state -no-color diff 1 2":               "state diff -no-color 1 2",
		"state status -json":                     "state status -json",
		"state -help":                            "state -help",
		"state -keep":                            "state -keep",
		"state -dry-run mv status history":       "state -dry-run mv status history",
		"workspace -or-create status select foo": "workspace -or-create status select foo",
		"":                                       "",
	} {
		if got := strings.Join(Reorder(strings.Fields(line)), " "); got != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}

func TestVersionThatStartsWithADash(t *testing.T) {
	got, err := restoreCommand.parse([]string{"-auto-approve", "--", "-abc"})
	if err != nil || got.operand != "-abc" || !got.autoApprove {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPromises(t *testing.T) {
	a, b, c := config.Site{Bucket: "a", Region: "1"}, config.Site{Bucket: "b", Region: "2"}, config.Site{Bucket: "c", Region: "3"}
	point := config.Site{Bucket: "arn:aws:s3::123456789012:accesspoint/abc.mrap"}
	replicated := func(failover []string, sites ...config.Site) config.Settings {
		return config.Settings{Sites: sites, UseLockfile: true, LockTTL: time.Minute, Failover: failover}
	}
	for name, test := range map[string]struct {
		settings config.Settings
		want     string // the initials of P1 to P8
	}{
		"no lock":                  {config.Settings{Sites: []config.Site{a}}, "yyyynnny"},
		"off":                      {config.Settings{Sites: []config.Site{a}, Table: "t", Persist: config.Persist{Off: true}}, "nppyynny"},
		"the bucket as the prefix": {config.Settings{Sites: []config.Site{a}, Table: "t", LockIDPrefix: "a"}, "yypyynny"},
		"access point":             {config.Settings{Sites: []config.Site{point}}, "yyypnnny"},
		"standby":                  {config.Settings{Sites: []config.Site{a, b}, Table: "t", LockIDPrefix: "p", S3Replication: true}, "yypyyppp"},
		"two":                      {replicated(nil, a, b), "yyyyypyp"},
		"two, failed over":         {replicated([]string{"b"}, a, b), "yyyyppyp"},
		"three need no failover":   {replicated([]string{"b"}, a, b, c), "yyyyyyyp"},
		"three in two regions":     {replicated(nil, a, b, config.Site{Bucket: "c", Region: "1"}), "yyyyypyp"},
	} {
		got := ""
		for _, p := range promises(&test.settings, &remotestate.Status{}) {
			if got += string(p.Given[0]); p.Given != fully && p.Advice == "" {
				t.Errorf("%s: %s has no advice", name, p.ID)
			}
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// stateOf returns a state of resources given as "MODE NAME INSTANCE".
func stateOf(t *testing.T, outputs string, resources ...string) *snapshot {
	t.Helper()
	file, err := decode([]byte(`{"version": 4, "outputs": {` + outputs + `}, "resources": [` + strings.Join(convert(resources, func(r string) string {
		parts := strings.SplitN(r, " ", 3)
		return `{"mode": "` + parts[0] + `", "type": "x", "name": "` + parts[1] + `", "provider": "provider[\"example.invalid/a/x\"]", "instances": [` + parts[2] + `]}`
	}), ",") + `]}`))
	if err != nil {
		t.Fatal(err)
	}
	return &snapshot{File: file}
}

func TestInheritedRecord(t *testing.T) {
	const object = ` {"attributes": {}}`
	create := func(name string) statemgr.Operation {
		return statemgr.Operation{Address: "x." + name, Action: statemgr.Create}
	}
	last := stateOf(t, "", "managed retried"+object)
	last.record = statemgr.Record{Open: true, Omitted: 2, Interrupted: []statemgr.Operation{create("retried"), create("both")},
		InFlight: []statemgr.Operation{create("restored"), {Address: "x.updated", Action: statemgr.Update}}}
	chosen := stateOf(t, "", "managed retried"+object, "managed restored"+object)
	chosen.record = statemgr.Record{Open: true, InFlight: []statemgr.Operation{create("both"), create("own")}}

	want := statemgr.Record{Omitted: 2, Interrupted: []statemgr.Operation{create("retried"), create("both"), create("restored"), create("own")}}
	if diff := cmp.Diff(want, inheritedRecord(last.record, chosen.record)); diff != "" {
		t.Error(diff)
	}
}
