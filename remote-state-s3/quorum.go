package remotestate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/consensus"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/digest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/lock"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
)

// maxAgreementWait bounds how long a reader waits for a write in progress to
// reach its quorum.
const maxAgreementWait = time.Second

// quorum is client replication: it does the I/O for package consensus.
type quorum struct {
	*State
	// term is this run's turn as a writer. It is based on the last read.
	term *term
}

func (q *quorum) lockStages(context.Context) []lock.Stage {
	files := lock.Stage{Failover: q.standby() != nil, IgnoreCopies: true}
	for _, at := range q.sites {
		files.Members = append(files.Members, q.lockFile(at))
	}
	items := q.tableStages(q.sites[0], true)
	for _, stage := range items {
		stage.Members[0].Down = q.skipTable
	}
	return append([]lock.Stage{files}, items...)
}

// skipTable reports whether the table, if any, is not worth waiting for. It
// serves clients of the primary, and is in the same region.
func (q *quorum) skipTable() bool {
	return !q.hasTable() || q.sites[0].tableHealth.Down() || q.down(0)
}

// survey is what the buckets held, and what that proves.
type survey struct {
	objects []reach.Reply[object]
	consensus.Verdict
}

func (q *quorum) judge(objects []reach.Reply[object]) *survey {
	var copies []consensus.Copy
	for i, reply := range objects {
		copies = append(copies, consensus.Copy{Bucket: q.sites[i].name, Answered: reply.Err == nil, Doc: reply.Value.doc})
	}
	return &survey{objects, consensus.Judge(copies)}
}

func (s *survey) complete() bool { return !slices.Contains(s.Standings, "") }

// living reports whether any bucket holds a state that is not deleted.
func (s *survey) living() bool {
	return slices.ContainsFunc(s.objects, func(r reach.Reply[object]) bool { return live(r.Value.doc) != nil })
}

// staleDigest reports whether view, which may be nil, fails to name the primary's copy.
func (s *survey) staleDigest(view *digest.View) bool {
	primary := s.objects[0].Value.doc
	return view != nil && primary != nil && !view.Settled(primary)
}

// survey asks the buckets. A thorough one waits for all that are up.
func (q *quorum) survey(ctx context.Context, thorough bool) *survey {
	objects := gather(q.cluster, func(at *site) (object, error) { return q.fetch(ctx, at) }, func(objects []reach.Reply[object]) bool {
		s := q.judge(objects)
		if reach.Heard(objects, q.down) {
			return s.Verified || (s.Winner != nil && len(s.Rule.Buckets) == 2)
		}
		// The third bucket could only show a fork, or a write that is not committed.
		return !thorough && s.Verified && s.Agreed && len(q.sites) == 3 && s.Winner.Replication() != nil && s.Change == consensus.Same
	}, func(at *site) bool {
		// Stock writes only the primary, so that is where a fork shows.
		return at.index == 0 || q.locked()
	})
	if errors.Is(objects[0].Err, reach.ErrPending) {
		q.reportOutage(q.sites[0], q.sites[0].explain(objects[0].Err), q.withoutBucket)
	}
	shareContent(objects)
	return q.judge(objects)
}

// failingOver reports whether the replica of two decides alone.
func (q *quorum) failingOver(s *survey) bool {
	return len(q.sites) == 2 && q.standby() != nil && unreachable(s.objects[0].Err) && s.objects[1].Err == nil
}

func (q *quorum) read(ctx context.Context) (*Version, error) {
	digestRead := q.readDigest(ctx)
	s, err := q.agreedSurvey(ctx)
	if err != nil {
		return nil, err
	}
	from := q.sites[max(s.From, 0)]
	obj := s.objects[from.index].Value
	obj.doc = s.Winner
	version, err := q.version(from, obj)
	if err != nil {
		return nil, err
	}
	if s.Winner == nil {
		q.noteDeletion(from, obj)
	}
	view := digestRead()
	staleDigest := s.staleDigest(view)
	q.term = q.newTerm(s, view)

	doubt := q.doubt(s)
	if doubt == "" && !q.committed(s) {
		doubt = fmt.Sprintf("The newest version of state %q was found only in bucket %q. Its write may have been cut short, and until a run that holds the lock has copied it, a later read can miss it.", q.key, from.name)
		if q.locked() {
			if doubt, err = q.commitAgain(ctx, s, doubt); err != nil {
				return nil, err
			}
		}
	}
	if doubt != "" {
		q.warnUnverified(doubt)
		version.Unverified = true
	}
	if version.Content != nil {
		version.Stale = version.Stale || q.term.lagging() || staleDigest
	}
	return version, nil
}

// readDigest starts to fetch the digest that a writer will keep up, and returns
// a function that waits for it. That gives nil if there is none to be had.
func (q *quorum) readDigest(ctx context.Context) func() *digest.View {
	if !q.locked() || q.skipTable() {
		return func() *digest.View { return nil }
	}
	result := make(chan *digest.View, 1)
	go func() {
		view, _ := q.place(q.sites[0]).Read(ctx) // a writer tries again, and reports
		result <- view
	}()
	return func() *digest.View { return <-result }
}

// agreedSurvey looks again where a write in progress could explain what it saw.
func (q *quorum) agreedSurvey(ctx context.Context) (*survey, error) {
	s := q.survey(ctx, false)
	if s.Forked() {
		s = q.survey(ctx, true)
	}
	deadline := time.Now().Add(min(q.opts.ConsistencyTimeout, maxAgreementWait))
	for pause := firstReadPause; !q.locked() && s.Verified && !s.Forked() && !q.committed(s) && time.Now().Before(deadline); pause *= 2 {
		if err := reach.Sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return nil, err
		}
		s = q.survey(ctx, false)
	}
	if err := q.answered(ctx, s); err != nil {
		return nil, err
	}
	if s.Forked() {
		return nil, q.forkError(s)
	}
	degraded := s.Winner.Replication() != nil && (s.Change == consensus.Different || (len(s.Rule.Buckets) == 2 && unreachable(s.objects[0].Err)))
	if !s.Verified && !degraded {
		return nil, q.tooFew(s)
	}
	return s, nil
}

// answered fails for a refusal from a bucket that the state has never been
// kept in, or that no quorum can do without: that is a mistake, not a mishap.
func (q *quorum) answered(ctx context.Context, s *survey) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for i, reply := range s.objects {
		if reply.Err == nil || unreachable(reply.Err) {
			continue
		}
		if r := s.Winner.Replication(); r == nil || !slices.Contains(r.Buckets, q.sites[i].name) || !s.Verified {
			return reply.Err
		}
	}
	q.reportRefusals(s.objects)
	return nil
}

// committed reports whether no later read can return an older version than the winner.
func (q *quorum) committed(s *survey) bool {
	switch {
	case s.Agreed:
		return true
	case s.Winner.Deleted() && s.complete() && !s.living():
		return true // the rest of the tombstones are already removed
	}
	// Readers of two buckets wait for both, and only a writer can bring a failover home.
	primary := s.objects[0].Value.doc.Replication()
	return len(q.sites) == 2 && primary != nil && primary.Accepted.Epoch < s.Epoch && !q.locked()
}

// doubt says why a newer version than the winner may exist, if so.
func (q *quorum) doubt(s *survey) string {
	switch {
	case s.Change == consensus.Different:
		return q.listDiffers(s.Rule.Buckets).Error() + "."
	case !s.Verified:
		return fmt.Sprintf("The primary did not answer, so state %q was read from the replica %q: serial %d, written %s ago. If the replica missed a write, the primary has a newer state.",
			q.key, q.sites[s.From].name, s.Winner.Serial, s.objects[s.From].Value.age.Round(time.Second))
	}
	return ""
}

// commitAgain gives the winner its quorum before the run relies on it. A run
// that may not write is left with its doubt.
func (q *quorum) commitAgain(ctx context.Context, s *survey, doubt string) (string, error) {
	if err := q.Lost(); err != nil {
		return "", err // a claim would fence the successor out
	}
	err := q.term.commit(ctx, s.Winner, s.Winner.Stamp.Record, proposal{last: true, deleted: s.Winner.Deleted()})
	switch {
	case err == nil:
		return "", nil
	case errors.Is(err, ErrOvertaken) || errors.Is(err, ErrNoQuorum) || reach.Cancelled(err):
		return "", err
	}
	q.term = q.newTerm(s, nil)
	return fmt.Sprintf("%s This run could not copy it to the others:\n%v", doubt, err), nil
}

func (q *quorum) tooFew(s *survey) error {
	why := "Two of the three buckets must answer"
	switch {
	case s.objects[0].Err != nil && s.Winner == nil && slices.Contains(s.Standings, consensus.Empty):
		why = "No replica that answered has a copy, and only the primary can tell whether there is a state. Until it answers, no state is created and no replica is seeded"
	case s.objects[0].Err == nil && s.Winner.Replication() != nil && s.objects[0].Value.doc.Replication() == nil:
		why = "The primary has lost its copy, so both replicas must answer"
	case len(q.sites) == 2:
		why = "The primary or its replica must answer"
	}
	return fmt.Errorf("%w to read state %q:\n%w\n%s. Nothing was changed: try again when more buckets answer", ErrNoQuorum, q.key, failures(q.cluster, s.objects), why)
}

func (q *quorum) forkError(s *survey) error {
	var msg strings.Builder
	fmt.Fprintf(&msg, "state %q has forked: its buckets hold histories of which neither contains the other. All are kept, and nothing was changed.\n", q.key)
	var commands []string
	for i, reply := range s.objects {
		name, doc := q.sites[i].name, reply.Value.doc
		if reply.Err != nil {
			fmt.Fprintf(&msg, "  bucket %q did not answer\n", name)
			continue
		}
		fmt.Fprintf(&msg, "  bucket %q holds %s%s\n", name, describe(doc), provenance(reply.Value))
		if doc != nil && doc.Flaw == nil && (i == s.From || s.Standings[i] == consensus.Forked) {
			commands = append(commands, "terraform state repair -keep="+text.Word(name))
		}
	}
	if slices.ContainsFunc(s.objects, func(r reach.Reply[object]) bool { return r.Value.copied }) {
		msg.WriteString(useServiceCopies + ".\n")
	}
	switch {
	case s.Winner == nil && s.objects[0].Err != nil:
		return errors.New(msg.String() + "Nothing shows that a replica's state is this stack's. Check replica_buckets, and try again when the primary answers")
	case len(commands) == 0:
		return errors.New(msg.String() + wayBack)
	}
	return fmt.Errorf("%sIf a bucket is listed by mistake, correct replica_buckets. Otherwise choose what to keep; the rest is copied aside:\n  %s", msg.String(), strings.Join(commands, "\n  "))
}

func provenance(obj object) string {
	switch r := obj.doc.Replication(); {
	case obj.doc == nil || obj.doc.Flaw != nil:
		return ""
	case obj.copied:
		return ", copied there by S3 replication"
	case r == nil:
		return ", written without client replication"
	default:
		return fmt.Sprintf(", written %s ago (failovers and repairs so far: %d)", obj.age.Round(time.Second), r.Accepted.Epoch)
	}
}

func (q *quorum) salvage(ctx context.Context) (*Version, error) {
	s := q.survey(ctx, true)
	if err := q.answered(ctx, s); err != nil {
		return nil, err
	}
	if err := q.allReplaceable(s.objects); err != nil {
		return nil, err
	}
	if s.Change == consensus.Different {
		return nil, q.listDiffers(s.Rule.Buckets)
	}
	if !s.Verified && (s.Winner == nil || !q.failingOver(s)) {
		return nil, q.tooFew(s)
	}
	q.term = q.newTerm(s, nil)
	from := q.sites[max(s.From, 0)]
	return q.salvaged(from, s.objects[from.index].Value, s.objects), nil
}
