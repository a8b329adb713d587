package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/statemgr"
)

// process is one command in the simulation. It uses the store as the backend
// does, and puts each call on record.
type process struct {
	*link
	*world
	state *remotestate.State
	ctx   context.Context
	dice  *rand.Rand
	// current is what the process last read or wrote.
	current state
	// stored is its last checkpoint, and interrupted what it has inherited from earlier runs.
	stored      state
	interrupted []statemgr.Operation
	// under maps each state that the process has folded to the checkpoint under it. The key is the
	// identity of the bytes, since a later try of one read may find the same state as a checkpoint.
	under map[*byte]string
	// thought is the time spent between calls.
	thought time.Duration
	// saves counts its checkpoints and appends, and stateReads its reads of the primary's state.
	saves      int
	stateReads atomic.Int64
	// digestLags: the process has been warned that it could not update the digest.
	digestLags atomic.Bool
}

// command is what a process does. Most errors are the expected result of a mishap.
type command func(*process) error

func (w *world) execute(name, layout string, dice *rand.Rand, do command) error {
	p := &process{link: &link{name: name, cutUntil: map[string]time.Time{}}, world: w, ctx: context.Background(), dice: dice, under: map[*byte]string{}}
	opts := p.configure(layout)
	p.state = remotestate.New(opts).State(key)
	p.note(name, func() string {
		return fmt.Sprintf("starts with %s, failover %v, %d attempts", layout, opts.Failover, opts.MaxAttempts)
	})
	progress := p.expectProgress()
	err := w.survive(func() error { return do(p) })
	err = errors.Join(err, p.state.Unlock(p.ctx))
	p.say("exits", err)
	w.end(p.link)
	if w.faults != nil {
		w.fail(errProgress, progress(err))
	}
	return err
}

func (p *process) configure(layout string) remotestate.Options {
	opts := p.options(layout, p.countingReads(p.hook(p.link)))
	opts.Rand = rand.New(rand.NewPCG(p.dice.Uint64(), 0)).Uint64
	opts.MaxAttempts = p.attempts
	opts.Journal, opts.Fold = p.journaling, p.fold
	if p.copiedByS3 {
		opts.S3Replication, opts.LockFile, opts.LockIDPrefix = true, false, "A"
		opts.Sites[1].Table = p.table.Via(viaStandbyRegion(p.hook(p.link)))
		opts.Warn = func(summary, _ string) {
			if summary == "The digest could not be updated" {
				p.digestLags.Store(true)
			}
		}
	}
	if p.faults != nil {
		return opts
	}

	opts.LockTTL, opts.FailoverTimeout, opts.ConsistencyTimeout = shortLease, shortTimeout, shortTimeout
	if p.failover && p.dice.IntN(4) > 0 {
		opts.Failover = []string{"B"}
	}
	// Some processes never reach one of their buckets, or under S3 replication its whole region.
	if p.storming && len(opts.Sites) > 1 && (p.dice.IntN(6) == 0 || p.failover && p.dice.IntN(2) == 0) {
		site, never := p.dice.IntN(len(opts.Sites)), time.Now().Add(time.Hour)
		p.cutUntil[opts.Sites[site].Bucket.Name()] = never
		if p.copiedByS3 && p.dice.IntN(2) == 0 {
			p.cutUntil[[]string{tableName, standbyTableName}[site]] = never
		}
	}
	return opts
}

// say follows every call. It first lets the goroutines that the call has left
// behind come to rest, so that they do not race with the next.
func (p *process) say(what string, err error) {
	time.Sleep(time.Nanosecond)
	if !p.alive(p.link) {
		return
	}
	p.note(p.name, func() string {
		if err == nil {
			return what
		}
		first, _, _ := strings.Cut(err.Error(), "\n")
		return what + ": FAILED: " + first
	})
}

// count leaves out what happens before and after the storm, where all goes well.
func (p *process) count(what string) {
	if p.storming {
		p.network.count(what)
	}
}

// think stands for the work between two calls.
func (p *process) think() {
	longest := []time.Duration{time.Millisecond, p.pace / 10, p.pace}[p.dice.IntN(3)]
	span := 1 + time.Duration(p.dice.Int64N(int64(longest)))
	p.thought += span
	time.Sleep(span)
}

// forceUnlock removes whatever lock there is, though its holder may be alive.
func (p *process) forceUnlock() {
	if status, err := p.state.Status(p.ctx); err == nil && len(status.Locks) > 0 && status.Locks[0].Error == "" {
		id := status.Locks[0].Holder.ID
		p.say("force-unlocks "+id, p.state.ForceUnlock(p.ctx, id))
		p.count(forcedUnlocks)
	}
}

// lock tries a few times, as with -lock-timeout.
func (p *process) lock(force bool) (err error) {
	for range 3 {
		if force {
			p.forceUnlock()
		}
		err = p.state.Lock(p.ctx, remotestate.LockInfo{ID: p.name})
		p.say("locks", err)
		var locked *remotestate.LockedError
		if !errors.As(err, &locked) {
			break
		}
		p.think()
	}
	return err
}

func (p *process) read() (*remotestate.Version, error) {
	began := time.Now()
	clear(p.under)
	v, err := p.state.Read(p.ctx)
	switch {
	case err != nil || !p.alive(p.link):
		p.say("reads", err)
		return nil, errors.Join(err, errors.New("nothing was read"))
	case v.Unverified:
		p.say(fmt.Sprintf("reads [%s], unverified", summary(v)), nil)
		p.count(unverifiedReads)
	default:
		p.say(fmt.Sprintf("reads [%s]", summary(v)), nil)
		p.count(verifiedReads)
		standby := p.copiedByS3 && !strings.Contains(v.Where, `bucket "A"`)
		if standby {
			p.count(standbyReads)
		}
		checkpoint, folded := p.under[identity(v.Content)]
		if !folded {
			checkpoint = summary(v)
		}
		p.record(began, call{who: p.name, verb: reads, value: checkpoint, done: true, standby: standby})
		if !standby {
			p.witness(&p.shown, began, shownBy(v)...)
		}
	}
	p.current, p.interrupted = decode(v.Content), v.Run.Doubtful()
	return v, nil
}

// change makes one call that may change the state, on the basis of p.current.
func (p *process) change(v verb, run statemgr.Record, do func() error) error {
	// The runbook has the operator stop a run that could still write after a failover.
	if p.copiedByS3 && p.failover {
		if err := p.state.Lost(); err != nil {
			return err
		}
	}
	began := time.Now()
	err := do()
	done := err == nil && p.alive(p.link)
	p.say(fmt.Sprintf("%s [%s]", v, p.current), err)
	inDigest := p.copiedByS3 && done && !run.Open && !p.digestLags.Load()
	p.record(began, call{who: p.name, verb: v, value: p.current.String(), done: done, inDigest: inDigest})
	if errors.Is(err, remotestate.ErrOvertaken) {
		p.count(overtakenWrites)
	}
	if err == nil {
		p.stored = p.current
	}
	return err
}

// recordOf adds what the process has inherited.
func (p *process) recordOf(run statemgr.Record) statemgr.Record {
	run.Interrupted = p.interrupted
	return run
}

func (p *process) fence() error {
	return p.change(fences, open, func() error { return p.state.Fence(p.ctx, stateOf().encode(), p.recordOf(open)) })
}

func (p *process) write(run statemgr.Record) error {
	return p.change(writes, run, func() error { return p.state.Write(p.ctx, p.current.encode(), p.recordOf(run)) })
}

func (p *process) finish() error { return p.write(finished) }

// work is an apply, after the lock if there is one. It goes on writing after a
// failure or the loss of its lock, as a run does whose resources are under way.
func (p *process) work() error {
	p.count(appliesBegun)
	p.state.ExpectApply()
	if _, err := p.read(); err != nil {
		return err
	}
	return p.build()
}

// build is the part of an apply that follows its read.
func (p *process) build() error {
	p.think()
	// `state push` and the like write without a fence.
	journaled, changes := false, p.dice.IntN(4)
	if p.dice.IntN(8) > 0 {
		var err error
		// A run under "0s" keeps no journal of its own.
		if p.journaling && p.dice.IntN(6) > 0 {
			journaled, err = p.state.OpenJournal(p.ctx)
			p.say("opens the journal", err)
			changes += 2
		}
		if err == nil {
			err = p.fence()
		}
		if err != nil {
			return err
		}
	}
	for i := range changes {
		p.think()
		p.current = p.current.with(fmt.Sprintf("%s.%d", p.name, i))
		p.saves++
		// In a storm a checkpoint may fail. Where progress is promised, it may not, nor may the lock be lost.
		var err error
		if journaled && p.dice.IntN(5) > 0 {
			err = p.appendOrSave()
		} else {
			err = p.write(open)
		}
		if p.faults != nil {
			if err := errors.Join(err, p.state.AwaitLock(p.ctx)); err != nil {
				return err
			}
		}
	}
	p.current = p.current.with(p.name)
	err := p.finish()
	if err == nil && p.alive(p.link) {
		p.count(appliesCommitted)
	}
	return err
}

func locking(force bool, then command) command {
	return func(p *process) error {
		if err := p.lock(force); err != nil {
			return err
		}
		return then(p)
	}
}

var (
	apply          = locking(false, (*process).work)
	forcedApply    = locking(true, (*process).work)
	unlockedApply  = (*process).work
	plan           = locking(false, look)
	deletion       = locking(false, remove)
	forcedDeletion = locking(true, remove)
)

func remove(p *process) error {
	v, err := p.read()
	if err != nil || v.Content == nil {
		return err
	}
	p.witness(&p.dismissed, time.Now(), shownBy(v)...)
	return p.change(deletes, finished, func() error { return p.state.Delete(p.ctx) })
}

func look(p *process) error {
	_, err := p.read()
	return err
}

func repair(keep string) command {
	return locking(false, func(p *process) error {
		plan, err := p.state.PlanRepair(p.ctx, keep)
		if err == nil {
			p.think()
			began, content := time.Now(), decode(plan.Content).String()
			p.witness(&p.dismissed, began, namedIn(plan.Steps)...)
			err = plan.Apply(p.ctx)
			if _, folded := p.under[identity(plan.Content)]; folded {
				p.record(began, call{who: p.name, verb: writes, value: content})
			}
		}
		p.say("repairs "+keep, err)
		return err
	})
}

// catchUp is an apply with no changes, which writes only if the read calls for it.
// Its operator has dealt with whatever that read names.
func catchUp(p *process) error {
	p.state.ExpectApply()
	v, err := p.read()
	switch {
	case err != nil:
		return err
	case v.Unverified:
		return errors.New("the read is unverified")
	case v.Content != nil && !v.Stale && v.Run.Clean():
		return nil
	}
	for _, op := range p.interrupted {
		p.witness(&p.dismissed, time.Now(), op.Address)
	}
	p.interrupted = nil
	if err := p.fence(); err != nil {
		return err
	}
	return p.finish()
}

// applyAfterFailover is an apply whose operator has dealt with the creates that a failover
// went on without, though the standby's journal had them.
func applyAfterFailover(p *process) error {
	p.state.ExpectApply()
	if _, err := p.read(); err != nil {
		return err
	}
	for _, op := range p.interrupted {
		if slices.Contains(p.current.Resources, op.Address) {
			return fmt.Errorf("%s is named, though the state has it", op.Address)
		}
		p.network.count(namesCleared)
	}
	p.interrupted = nil
	return p.build()
}

func checkHealth(p *process) error {
	status, err := p.state.Status(p.ctx)
	if err != nil {
		return err
	}
	for _, b := range status.Buckets {
		if b.Standing != remotestate.Current {
			return fmt.Errorf("bucket %s is %s", b.Bucket, b.Standing)
		}
	}
	if len(status.Problems) > 0 {
		return fmt.Errorf("the status has problems: %q", status.Problems)
	}
	return look(p)
}
