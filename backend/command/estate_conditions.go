package command

import (
	"fmt"
	"slices"
	"strings"

	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

// The problem codes that the commands tell apart.
const (
	codeUnreachable      = "bucket_unreachable"
	codeBehind           = "bucket_behind"
	codeDeleted          = "state_deleted"
	codeOtherList        = "bucket_list_differs"
	codeTooFew           = "too_few_buckets"
	codeTableUnreachable = "table_unreachable"
	codeDigestOpen       = "digest_open"
	codeLocked           = "lock_held"
	codeLeftover         = "lock_leftover"
	codeLockUnreadable   = "lock_unreadable"
	codeUnfinished       = "run_unfinished"
	codeInterrupted      = "operations_interrupted"
)

// conditionKind is a way in which a state needs attention, in the few words of a table's cell.
type conditionKind struct {
	codes []string
	words func(*remotestate.Status) string
	// advice is empty if the finding itself must be read.
	advice string
}

func saying(words string) func(*remotestate.Status) string {
	return func(*remotestate.Status) string { return words }
}

// conditionKinds has the most urgent first. The last takes any other code.
var conditionKinds = []conditionKind{
	{codes: []string{"not_examined", "sync_failed"}, words: saying("failed")},
	{codes: []string{"state_unreadable", "state_encrypted", codeDeleted}, words: saying("unreadable")},
	{words: saying("unprotected"), advice: "Unprotected: no replica has a copy. Seed them with: terraform state sync -all"},
	{codes: []string{codeBehind, "stock_write"}, words: behindWords, advice: "Behind: a bucket lacks the current state. Catch it up with: terraform state sync -all"},
	{codes: []string{"forked"}, words: saying("forked"),
		advice: "Forked: in that stack, choose the bucket to keep with `terraform state status`, and run: terraform state repair -keep=BUCKET"},
	{codes: []string{codeLocked}, words: lockWords,
		advice: "Locked: a sync leaves it alone. If the holder is dead, a lease expires by itself, and any other lock needs `terraform force-unlock` in that stack."},
	{words: saying("expired lock"), advice: "Expired lock: it blocks nothing. The next run takes it over. Or remove it with: terraform state sync -all"},
	{codes: []string{codeInterrupted, codeUnfinished}, words: runWords,
		advice: "Interrupted or unfinished: run `terraform plan` in that stack, which says what the run may have left. A sync does not clear this."},
	{codes: []string{codeOtherList}, words: saying("other buckets")},
	{codes: []string{codeLeftover}, words: saying("leftover lock"), advice: "Leftover lock: it blocks nothing. Remove it with: terraform state sync -all"},
	{codes: []string{codeDigestOpen}, words: saying("unfinished digest"),
		advice: "Unfinished digest: the state is whole, but a run stopped before it had updated the digest. Update it with: terraform state sync -all"},
	{codes: []string{codeUnreachable, codeTableUnreachable, codeLockUnreadable, codeTooFew}, words: unreadWords,
		advice: "Not read: a bucket, a table or a lock did not answer. -json has each error."},
	{words: saying("see above")},
}

// These kinds are special cases of a code. Each is an index in conditionKinds.
const (
	// unprotectedKind is bucket_behind where only the primary has a copy.
	unprotectedKind = 2
	// expiredKind is lock_held where every lease has expired.
	expiredKind = 6
)

func kindOf(code string) int {
	if i := slices.IndexFunc(conditionKinds, func(k conditionKind) bool { return slices.Contains(k.codes, code) }); i >= 0 {
		return i
	}
	return len(conditionKinds) - 1
}

// condition is a kind as one state has it. rank is its index in conditionKinds.
type condition struct {
	rank  int
	words string
}

// conditions has the most urgent first.
func conditions(status *remotestate.Status) []condition {
	var ranks []int
	for _, code := range status.Codes {
		switch {
		case code == codeLocked && !slices.ContainsFunc(status.Locks, held):
			ranks = append(ranks, expiredKind)
		case code != codeBehind:
			ranks = append(ranks, kindOf(code))
		case slices.Contains(status.Codes, codeOtherList):
		case status.Mode == remotestate.ClientCopies && !slices.ContainsFunc(status.Buckets[1:], func(b remotestate.BucketStatus) bool { return b.HasState }):
			ranks = append(ranks, unprotectedKind)
		default:
			ranks = append(ranks, kindOf(code))
		}
	}
	slices.Sort(ranks)
	return convert(slices.Compact(ranks), func(rank int) condition { return condition{rank, conditionKinds[rank].words(status)} })
}

func bucketsWith(status *remotestate.Status, standings ...remotestate.Standing) string {
	var names []string
	for _, b := range status.Buckets {
		if slices.Contains(standings, b.Standing) {
			names = append(names, b.Bucket)
		}
	}
	return strings.Join(names, ", ")
}

func behindWords(status *remotestate.Status) string {
	return "behind in " + bucketsWith(status, remotestate.Behind, remotestate.Empty, remotestate.Superseded, remotestate.Deleted, remotestate.Mismatch)
}

func unreadWords(status *remotestate.Status) string {
	if names := bucketsWith(status, remotestate.Unreachable); names != "" {
		return "not read in " + names
	}
	return "partly not read"
}

func held(l remotestate.LockStatus) bool { return l.Error == "" && !l.Expired && !l.Leftover }

func lockWords(status *remotestate.Status) string {
	for _, l := range status.Locks {
		if held(l) && l.Holder.Who != "" {
			return fmt.Sprintf("locked by %s since %s", l.Holder.Who, timestamp(l.Holder.Created))
		}
	}
	return "locked"
}

func runWords(status *remotestate.Status) string {
	if !slices.Contains(status.Codes, codeInterrupted) {
		return "unfinished"
	}
	return fmt.Sprintf("interrupted (%s)", count(len(status.Run.Doubtful())+status.Run.Omitted, "operation"))
}
