package region

import "fmt"

// Consistency is the mode of a global table.
type Consistency string

const (
	// MREC judges conditions and reads on the local replica, and the last writer wins.
	MREC Consistency = "EVENTUAL"
	// MRSC judges them on the latest write anywhere. Writes and consistent reads get 500 in a region
	// that is isolated or whose peers are both out. A write gets ReplicatedWriteConflictException
	// while another region's write to the item is committed but unanswered (see [Action.HoldReply]).
	// Transactions are rejected.
	MRSC Consistency = "STRONG"
)

type globalTable struct {
	mode       Consistency
	replicas   []*Table
	link       *Link
	latest     map[string]row      // MRSC: what a quorum has agreed on
	lastWriter map[string]*Request // MRSC: the log entry of the last write to each item
}

// CreateGlobalTable creates a replica, found by [Region.Table], in each of the regions. MRSC takes
// three regions, or two and a witness that never fails. Pausing the link of an MRSC table only makes
// its eventually consistent reads stale.
func (c *Cloud) CreateGlobalTable(name string, mode Consistency, regions ...*Region) (*Link, error) {
	switch {
	case mode != MREC && mode != MRSC:
		return nil, fmt.Errorf("global table %s: unknown consistency %q: want %s or %s", name, mode, MREC, MRSC)
	case len(regions) < 2 || mode == MRSC && len(regions) > 3:
		return nil, fmt.Errorf("global table %s: %s consistency cannot have %d regions", name, mode, len(regions))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := map[*Region]bool{}
	for _, r := range regions {
		if r.cloud != c || r.tables[name] != nil || listed[r] {
			return nil, fmt.Errorf("global table %s: region %s has such a table, is listed twice or is in another cloud", name, r.name)
		}
		listed[r] = true
	}
	g := &globalTable{mode: mode, link: c.newLink(), latest: map[string]row{}, lastWriter: map[string]*Request{}}
	for _, r := range regions {
		t := r.createTable(name, "LockID")
		t.global = g
		g.replicas = append(g.replicas, t)
	}
	return g.link, nil
}

func (g *globalTable) replicate(from *Table, key string, r row) {
	if g.mode == MRSC {
		g.latest[key] = r
	}
	for _, to := range g.replicas {
		if to == from {
			continue
		}
		ready := bothConnected(from.region, to.region)
		if g.mode == MRSC {
			// A second region has the write, so it outlives the loss of the first.
			ready = to.hasQuorum
		}
		g.link.queue = append(g.link.queue, delivery{
			change: Change{From: from.region.name, To: to.region.name, Key: key, Delete: r.item == nil},
			ready:  ready,
			apply:  func() { to.merge(key, r) },
		})
	}
}

func (t *Table) strong() bool { return t.global != nil && t.global.mode == MRSC }

func (t *Table) hasQuorum() bool {
	votes := 3 - len(t.global.replicas) // the witness, if there is one
	for _, peer := range t.global.replicas {
		if peer.region.connected() {
			votes++
		}
	}
	return t.region.connected() && votes >= 2
}
