package command

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

var modeWords = map[remotestate.Mode]string{
	remotestate.Single:        "in one bucket",
	remotestate.ClientCopies:  "with client replication",
	remotestate.ServiceCopies: "with S3 replication",
}

// showStatus gives the verdict and the problems, and then the facts behind them.
func (s *session) showStatus(status *remotestate.Status) {
	s.showVerdict(status)
	s.blank()
	s.table(bucketRows(status))
	s.blank()
	if len(status.Digests) > 0 {
		s.table(digestRows(status.Digests))
		s.blank()
	}
	s.showLocks(status.Locks)
	s.showRun(status)
	if len(s.stack.Settings.Failover) > 0 && len(status.Buckets) > 1 {
		s.field(amiss, "Failover:", "TF_S3_FAILOVER is set. Unset it once the primary is back.")
	}
}

func (s *session) showVerdict(status *remotestate.Status) {
	state := fmt.Sprintf("%q of workspace %q, %s", status.Key, s.workspace, modeWords[status.Mode])
	switch {
	case len(status.Problems) > 0:
		s.say(bold+amiss, "Needs attention: state %s.", state)
		if copies := safeCopies(status); copies > 0 {
			s.say(plain, "The state is safe: %d of %d buckets hold its current version.", copies, len(status.Buckets))
		}
		s.bullets(problemLines(status))
	case status.Content == nil:
		s.say(bold, "No state is stored: key %s.", state)
		s.say(plain, "The first apply creates it. If you expected one, check the bucket, the key and the workspace.")
	case len(status.Unseen) > 0:
		s.say(bold+good, "Healthy, as far as could be seen: state %s.", state)
	default:
		s.say(bold+good, "Healthy: state %s.", state)
	}
	if len(status.Unseen) > 0 {
		s.say(bold, "Could not be seen:")
		s.bullets(status.Unseen)
	}
}

// safeCopies counts the current copies, if a bucket is out or behind and that
// puts the state at no risk. Otherwise it returns 0.
func safeCopies(status *remotestate.Status) int {
	harmless := []string{codeUnreachable, codeBehind, codeTableUnreachable, codeLockUnreadable, codeLeftover, codeDigestOpen}
	if slices.ContainsFunc(status.Codes, func(code string) bool { return !slices.Contains(harmless, code) }) {
		return 0
	}
	copies := 0
	for _, b := range status.Buckets {
		if b.Standing == remotestate.Current {
			copies++
		}
	}
	if status.Mode != remotestate.ClientCopies || copies < 2 || copies == len(status.Buckets) {
		return 0
	}
	return copies
}

// problemLines leaves out the lock of a bucket or a table that is out, which tells nothing new.
func problemLines(status *remotestate.Status) []string {
	refused := slices.ContainsFunc(status.Locks, func(l remotestate.LockStatus) bool { return l.Error != "" && !l.Unreachable })
	implied := !refused && slices.Contains(status.Codes, codeUnreachable)
	var lines []string
	for i, line := range status.Problems {
		if status.Codes[i] != codeLockUnreadable || !implied {
			lines = append(lines, line)
		}
	}
	return lines
}

// showRemaining follows a sync or a repair.
func (p printer) showRemaining(status *remotestate.Status) {
	if len(status.Problems) > 0 {
		p.blank()
		p.say(bold+amiss, "Still needs attention:")
		p.bullets(problemLines(status))
	}
}

func standingStyle(standing remotestate.Standing) style {
	switch standing {
	case remotestate.Current:
		return good
	case remotestate.Empty, remotestate.Open:
		return plain
	case remotestate.Behind, remotestate.Superseded, remotestate.Deleted:
		return amiss
	}
	return bad
}

func bucketRows(status *remotestate.Status) []row {
	rows := []row{newRow(bold, "BUCKET", "REGION", "STATUS", "SERIAL", "AGE", "SIZE", "LINEAGE")}
	for _, b := range status.Buckets {
		look, word := standingStyle(b.Standing), string(b.Standing)
		// The newest of too few copies need not be the current one.
		if b.Standing == remotestate.Current && slices.Contains(status.Codes, codeTooFew) {
			look, word = amiss, "unconfirmed"
		}
		details := []string{none, none, none, none}
		if b.HasState {
			details = []string{strconv.FormatUint(b.Serial, 10), text.Age(b.Age), size(b.Size), b.Lineage}
		}
		rows = append(rows, row{look, append([]string{b.Bucket, b.Region, word}, details...)})
	}
	return rows
}

func digestRows(digests []remotestate.DigestStatus) []row {
	rows := []row{newRow(bold, "TABLE", "REGION", "STATUS", "DIGEST")}
	for _, d := range digests {
		word := string(d.Standing)
		if d.Standing == remotestate.Open {
			word = "unfinished"
		}
		rows = append(rows, newRow(standingStyle(d.Standing), d.Table, d.Region, word, text.Plain(d.LockID)))
	}
	return rows
}

// field prints a line of the list below the tables. An empty label goes on with the line before.
func (p printer) field(s style, label, value string) { p.say(s, "%-11s%s", label, value) }

// showLocks names each holder once, and then the places where its lock is.
func (s *session) showLocks(locks []remotestate.LockStatus) {
	var holders []string
	for _, l := range locks {
		if l.Error != "" || slices.Contains(holders, l.Holder.ID) {
			continue
		}
		holders = append(holders, l.Holder.ID)
		word := "held"
		switch {
		case l.Leftover:
			word = "free, but for a leftover"
		case l.Expired:
			word = "expired"
		}
		s.field(amiss, "Lock:", word+", with ID "+l.Holder.ID)
		if l.Holder.Who != "" {
			s.field(plain, "", takenBy(l.Holder))
		}
		for _, place := range locks {
			if place.Holder.ID == l.Holder.ID {
				s.field(plain, "", place.Where+": "+lease(place))
			}
		}
	}
	switch {
	case len(holders) > 0:
	case len(locks) > 0:
		s.field(amiss, "Lock:", "none was found, but not every place could be read")
	case s.stack.Locks():
		s.field(plain, "Lock:", "free")
	default:
		s.field(amiss, "Lock:", "not configured, so two runs can work at once")
	}
}

// takenBy leaves out what the lock does not say.
func takenBy(holder remotestate.LockInfo) string {
	words := "taken by " + holder.Who
	if command, found := strings.CutPrefix(holder.Operation, "OperationType"); found {
		words += " for " + strings.ToLower(command)
	} else if command != "" {
		words += " for " + command
	}
	if !holder.Created.IsZero() {
		words += ", at " + timestamp(holder.Created)
	}
	return words
}

func lease(l remotestate.LockStatus) string {
	switch {
	case l.TTL == 0:
		return "no lease"
	case l.Age < time.Second:
		return fmt.Sprintf("lease of %s", l.TTL)
	}
	return fmt.Sprintf("lease of %s, last renewed %s ago", l.TTL, text.Age(l.Age))
}

func (s *session) showRun(status *remotestate.Status) {
	switch {
	case status.Content == nil:
		return
	case status.Run.Open:
		s.field(amiss, "Last run:", "not finished")
	default:
		s.field(plain, "Last run:", "finished")
	}
	label := "In doubt:"
	for _, line := range operationLines(status.Run) {
		s.field(amiss, label, line)
		label = ""
	}
}
