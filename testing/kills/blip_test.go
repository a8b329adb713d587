package kills

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hashicorp/terraform/s3ha/testing/internal/proc"
	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

var allBlips = flag.Bool("all-blips", false, "begin a blip at every request, and not at a sample")

const (
	// blipLength outlasts a request's quick attempts, and is far within what is ridden out.
	blipLength = 2 * time.Second
	// blipsPerStage is the size of the sample.
	blipsPerStage = 2
	// The runs mostly wait, so more run at once than there are cores.
	stagesAtOnce = 12
)

var plan = command{"plan", []string{"plan"}, "default", 1, 1}

// Client replication always has a lock file and a lease.
var replicatedLockings = []locking{{rig.FileLock, leased}, {rig.BothLocks, leased}}

// From one request on, every region answers 503 for a moment. The command
// succeeds and leaves no lock.
func TestP9NoBlipFailsACommand(t *testing.T) {
	var visits, riddenOut atomic.Int64
	var stages errgroup.Group
	stages.SetLimit(stagesAtOnce)
	seeds := rand.New(rand.NewPCG(*seed, 0))
	for i, lockings := range [][]locking{lockings, replicatedLockings, replicatedLockings} {
		for _, l := range lockings {
			for _, c := range append(slices.Clone(commands), plan) {
				buckets, random := i+1, rand.New(rand.NewPCG(seeds.Uint64(), 0))
				stages.Go(func() error {
					t.Run(fmt.Sprintf("%s/buckets=%d,lock=%s%s", c.name, buckets, l.Lock, l.twist), func(t *testing.T) {
						s := newStage(newWorldOf(t, buckets), c, l)
						for _, p := range sample(s.points(), random) {
							t.Run(p.String(), func(t *testing.T) {
								s := s
								s.world = s.in(t)
								result := s.blip(p)
								visits.Add(1)
								if strings.Contains(result.Stdout+result.Stderr, "Trying again") {
									riddenOut.Add(1)
								}
								s.wantUnharmed(result)
							})
						}
					})
					return nil
				})
			}
		}
	}
	_ = stages.Wait() // failures are in t
	t.Logf("%d runs met a blip, and %d of them said that they were trying again", visits.Load(), riddenOut.Load())
}

func sample(points []point, random *rand.Rand) []point {
	if *allBlips {
		return points
	}
	// Parallel requests arrive in any order.
	slices.SortFunc(points, func(a, b point) int { return strings.Compare(a.String(), b.String()) })
	random.Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
	return points[:min(blipsPerStage, len(points))]
}

// blip runs the command from the start, with an outage that begins at p.
func (s stage) blip(p point) proc.Result {
	s.reset()
	fault := s.Cloud.Inject(region.Rule{
		Match: region.Match{Op: p.op, Key: p.key}, Nth: p.nth, Times: 1,
		Action: region.Action{Blip: region.Blip{Outage: region.Unavailable, For: blipLength}},
	})
	defer fault.Release()
	result := s.do(s.dir, s.args...)
	s.settle()
	if fault.Hits() == 0 {
		if len(s.Sites) < 3 {
			s.t.Fatal("the run did not make this request")
		}
		s.t.Skip("the slowest of three buckets skipped a version, so the run did not make this request")
	}
	return result
}

// wantUnharmed checks what a run has left after a blip.
func (s stage) wantUnharmed(result proc.Result) {
	// A read whose bucket has answered does not wait for the table.
	result.Stderr = strings.Replace(result.Stderr, "Warning: The state that was read may be out of date", "", 1)
	if len(s.Sites) == 1 || !warning.MatchString(result.Stderr) {
		s.wantFinished(result, s.after, false)
		return
	}
	// The blip began after a quorum had answered, so a minority was left behind and named.
	var behind []string
	for _, site := range s.Sites {
		there := s.at(site)
		_, objects := there.stored(s.key())
		// A tombstone reads as a state with no objects.
		if max(objects, 0) == max(s.after, 0) && there.holder(s.key()) == "" {
			continue
		}
		behind = append(behind, site.Region)
		named := strings.Contains(result.Stderr, "Region "+site.Region+" is unreachable")
		if !named && !strings.Contains(result.Stderr, "The deleted state leaves a marker") {
			s.t.Errorf("%s has a lock or the old state, and no warning says so\n%s", site.Region, result.Stderr)
		}
	}
	if len(behind) > 1 || (len(s.Sites) == 2 && slices.Contains(behind, s.Sites[0].Region)) {
		s.t.Errorf("no quorum is finished: %q have a lock or the old state\n%s", behind, result.Stderr)
	}
}
