package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	defaultConsistencyTimeout = 10 * time.Second
	defaultFailoverTimeout    = 3 * time.Second
	// defaultReplicatedLockTTL applies to client replication, where a region
	// that missed a release must not keep the lock for ever.
	defaultReplicatedLockTTL = time.Minute

	// longestDuration is far past any use, and catches milliseconds given as seconds.
	longestDuration = 24 * time.Hour
)

// bounds is an inclusive range.
type bounds struct{ least, most time.Duration }

var (
	consistencyBounds = bounds{0, longestDuration}
	persistBounds     = bounds{0, longestDuration}
	lockTTLBounds     = bounds{3 * time.Second, longestDuration}
	failoverBounds    = bounds{10 * time.Millisecond, longestDuration}

	bareNumber = regexp.MustCompile(`^[+-]?[0-9.]+$`)

	errNotDuration = errors.New(`must be a duration such as "30s" or "1m30s", or a number of seconds`)
)

// parseDuration reads a Go duration in any letter case, or a number of seconds.
// Its errors continue "The value of NAME".
func parseDuration(text string, b bounds) (time.Duration, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if bareNumber.MatchString(clean) {
		clean += "s"
	}
	d, err := time.ParseDuration(clean)
	if err != nil {
		return 0, fmt.Errorf("%w, not %q", errNotDuration, text)
	}
	if d < b.least || d > b.most {
		return 0, fmt.Errorf("must be between %s and %s, not %q", brief(b.least), brief(b.most), text)
	}
	return d, nil
}

// brief writes 12h0m0s as 12h.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func parsePersist(text string) (Persist, error) {
	if strings.EqualFold(strings.TrimSpace(text), "off") {
		return Persist{Off: true}, nil
	}
	interval, err := parseDuration(text, persistBounds)
	if errors.Is(err, errNotDuration) {
		err = fmt.Errorf(`%w; or else "off"`, err)
	}
	return Persist{Interval: interval}, err
}

// given reports whether a string attribute is set and not blank. A blank one is
// what -backend-config="lock_ttl=$TTL" sends when the variable is unset.
func (o object) given(attr string) bool { return strings.TrimSpace(o.string(attr)) != "" }

func (o object) duration(attr string, b bounds) (d time.Duration, found bool) {
	if !o.given(attr) {
		return 0, false
	}
	d, err := parseDuration(o.string(attr), b)
	if err != nil {
		o.invalid(attr, "%s", err)
	}
	return d, true
}

func readTimings(o object, s *Settings) {
	s.ConsistencyTimeout = defaultConsistencyTimeout
	if d, found := o.duration("consistency_timeout", consistencyBounds); found {
		s.ConsistencyTimeout = d
	}
	s.FailoverTimeout = defaultFailoverTimeout
	if d, found := o.duration("failover_timeout", failoverBounds); found {
		s.FailoverTimeout = d
	}
	s.Persist = Persist{Adaptive: true}
	if o.given("persist_interval") {
		var err error
		if s.Persist, err = parsePersist(o.string("persist_interval")); err != nil {
			o.invalid("persist_interval", "%s", err)
		}
	}
}
