package simulation

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
)

// ailment is a way in which stores are bad for a while.
type ailment string

const (
	silence  ailment = "silence"
	refusals ailment = "refusals"
	// lag holds up each reply, which may then come after the request's limit.
	lag ailment = "lag"
	// A trickle holds up a state's transfer, which makes progress and so never times out.
	trickleUp   ailment = "trickling upload"
	trickleDown ailment = "trickling download"
	// slowUplink has the uploads of one process wait for each other, with no progress to show.
	slowUplink ailment = "slow uplink"
	// flapping is out and well by turns.
	flapping ailment = "flapping"
)

var allAilments = []ailment{silence, refusals, lag, trickleUp, trickleDown, slowUplink, flapping}

// everything names all stores at once.
const everything = "ABCD" + tableName + standbyTableName

// spell is an ailment of some stores, for some time.
type spell struct {
	ailment
	stores      string
	from, until time.Time
	// by is the delay, or how long a flapping store stays as it is.
	by time.Duration
}

func (s spell) String() string {
	return fmt.Sprintf("%s of %s (%.3fs) for %.3fs", s.ailment, s.stores, s.by.Seconds(), s.until.Sub(s.from).Seconds())
}

// afflict begins a spell now.
func (n *network) afflict(a ailment, stores string, by, span time.Duration) {
	s := spell{ailment: a, stores: stores, from: time.Now(), until: time.Now().Add(span), by: by}
	n.spells = append(n.spells, s)
	n.count(string(a))
	n.note("", s.String)
}

func (n *network) anyAilment() ailment { return allAilments[n.rand.IntN(len(allAilments))] }

// passage is what the spells do to one request.
type passage struct {
	silent, refused bool
	// up and down are added to the way there and the way back.
	up, down time.Duration
	// stall is the part of those in which nothing moves.
	stall time.Duration
}

func (n *network) passageOf(r *request) (p passage) {
	now := time.Now()
	for _, s := range n.spells {
		if !now.Before(s.until) || !strings.Contains(s.stores, r.Store) {
			continue
		}
		switch s.ailment {
		case silence:
			p.silent = true
		case refusals:
			p.refused = true
		case flapping:
			p.refused = p.refused || now.Sub(s.from)/s.by%2 == 0
		case lag:
			p.down += s.by
			p.stall += s.by
		case trickleUp:
			if writesState(r.Call) {
				p.up += s.by
			}
		case trickleDown:
			if r.Op == memstore.Get && r.Key == key {
				p.down += s.by
			}
		case slowUplink:
			if writesState(r.Call) {
				queued := max(0, r.uplinkFree.Sub(now))
				r.uplinkFree = now.Add(queued + s.by)
				p.up += queued + s.by
				p.stall += queued
			}
		}
	}
	return p
}
