package command

import (
	"slices"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/s3ha/backend/internal/statediff"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

func compare(from, to *states.State) statediff.Diff { return statediff.Compare(from, to) }

var signStyles = map[statediff.Sign]style{statediff.Added: good, statediff.Removed: bad, statediff.Changed: amiss}

// showDiff lists the differences, and reports whether there are any.
func (p printer) showDiff(diff statediff.Diff) bool {
	changes := slices.Concat(diff.Resources, diff.Outputs)
	if len(changes) == 0 {
		p.say(plain, "  No resource or output differs.")
		return false
	}
	for _, c := range changes {
		p.say(signStyles[c.Sign], "  %s %s", c.Sign, c.Address)
		for _, detail := range c.Details {
			p.say(plain, "      %s %s", detail.Sign, detail.Text)
		}
	}
	p.blank()
	return true
}

// countSigns counts the resource instances by sign.
func countSigns(diff statediff.Diff) map[statediff.Sign]int {
	counts := map[statediff.Sign]int{}
	for _, c := range diff.Resources {
		counts[c.Sign]++
	}
	return counts
}

// showChanges is showDiff for a state that is about to be replaced.
func (p printer) showChanges(diff statediff.Diff) {
	if !p.showDiff(diff) {
		return
	}
	n := countSigns(diff)
	p.say(bold, "Resources in the state: %d to bring back, %d to change, %d to forget.", n[statediff.Added], n[statediff.Changed], n[statediff.Removed])
	if n[statediff.Removed] > 0 {
		p.say(amiss, "What is forgotten is not destroyed. Import it, or an apply may create it a second time.")
	}
}

// showReplaced says what changes for each side of a fork that gives way to kept.
func (p printer) showReplaced(sides []*remotestate.Version, kept []byte) {
	for _, replaced := range sides {
		from, fromErr := decode(replaced.Content)
		to, toErr := decode(kept)
		if fromErr != nil || toErr != nil {
			continue // it is copied aside all the same
		}
		p.say(plain, "Compared with serial %d of %s, which is replaced:", from.Serial, replaced.Where)
		p.showSides(compare(from.State, to.State))
		p.blank()
	}
}

// showSides is showDiff from the side of a fork that is replaced to the one that is kept.
func (p printer) showSides(diff statediff.Diff) {
	if !p.showDiff(diff) {
		return
	}
	n := countSigns(diff)
	p.say(bold, "Resources: %d only in the kept state (+), %d in both with other values (~), %d only in the replaced state (-).",
		n[statediff.Added], n[statediff.Changed], n[statediff.Removed])
	if n[statediff.Removed] > 0 {
		p.say(amiss, "What only the replaced state has is forgotten, not destroyed. Import it, or an apply may create it a second time.")
	}
}
