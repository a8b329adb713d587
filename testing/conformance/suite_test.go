package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// probe observes one behaviour through a subject: a key of a bucket, or an item of a table.
type probe[S any] struct {
	name    string
	onAWS   string
	observe func(S) string
}

// store is an endpoint and what is known to be wrong with it.
type store struct {
	url       string
	transport *http.Transport
	// departures gives, by probe, what the store shows in place of AWS's behaviour.
	departures map[string]string
	// racers is how many writers meet on one key. Zero leaves out the races, for a store that is
	// known to lose them now and then, which no test can assert.
	racers int
}

func (s store) config(t *testing.T) aws.Config {
	transport := s.transport
	if transport == nil {
		transport = &http.Transport{}
	}
	t.Cleanup(transport.CloseIdleConnections)
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: &s.url,
		HTTPClient:   &http.Client{Transport: transport},
		Retryer:      func() aws.Retryer { return aws.NopRetryer{} },
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "testtest"}, nil
		}),
	}
}

// run gives each probe a subject with an id of its own.
func run[S any](t *testing.T, s store, kind string, probes []probe[S], subject func(t *testing.T, id string) S) {
	for i, p := range probes {
		if s.racers == 0 && strings.HasPrefix(p.name, "race") {
			continue
		}
		t.Run(kind+"/"+p.name, func(t *testing.T) {
			want, departs := s.departures[p.name]
			if !departs {
				want = p.onAWS
			} else if want == p.onAWS {
				t.Fatalf("the declared departure %q is what AWS does", want)
			}
			if got := p.observe(subject(t, fmt.Sprintf("p%02d", i))); got != want {
				t.Errorf("got %q, want %q (AWS: %q)", got, want, p.onAWS)
			}
		})
	}
}

// checkDepartures fails on a departure that names no probe, and so would never be asserted.
func checkDepartures[S any](t *testing.T, s store, probes []probe[S]) {
	for name := range s.departures {
		if !slices.ContainsFunc(probes, func(p probe[S]) bool { return p.name == name }) {
			t.Errorf("departure %q names no probe", name)
		}
	}
}

// outcome is "ok", or the status and code of a refusal.
func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	api, refused := errors.AsType[smithy.APIError](err)
	if !answered || !refused {
		return err.Error()
	}
	return fmt.Sprint(response.HTTPStatusCode(), " ", api.ErrorCode())
}

func report(observations ...string) string { return strings.Join(observations, ", ") }

const oneWinner = "one winner, whose write stands"

// race runs a few rounds at once. begin prepares a round, and returns a racer's attempt and a way to
// read what is stored afterwards. An attempt returns what it would leave stored.
func race(racers int, begin func(round string) (attempt func(racer string) (string, error), stored func() string)) string {
	const rounds = 8
	var checks []func() string
	var running sync.WaitGroup
	start := make(chan struct{})
	for round := range rounds {
		attempt, stored := begin(fmt.Sprint("-round", round))
		winners := make(chan string, racers)
		for racer := range racers {
			running.Go(func() {
				<-start
				if left, err := attempt(fmt.Sprint("racer", racer)); err == nil {
					winners <- left
				}
			})
		}
		checks = append(checks, func() string {
			if len(winners) != 1 {
				return fmt.Sprint(len(winners), " winners")
			}
			if left, got := <-winners, stored(); got != left {
				return fmt.Sprintf("the winner left %s, but %s is stored", left, got)
			}
			return oneWinner
		})
	}
	close(start)
	running.Wait()
	for _, check := range checks {
		if result := check(); result != oneWinner {
			return result
		}
	}
	return oneWinner
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
