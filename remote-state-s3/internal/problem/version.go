package problem

import (
	"fmt"

	"github.com/hashicorp/terraform/s3ha/internal/text"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

const seeHistory = "Nothing was changed. List the versions with: terraform state history"

// Choice is a version that a user may name.
type Choice struct {
	Name string
	stamp.Head
}

func (c Choice) String() string {
	return fmt.Sprintf("%s (serial %d of lineage %q)", text.Word(c.Name), c.Serial, c.Lineage)
}

// AmbiguousVersion is for a name that fits two different states.
func (s State) AmbiguousVersion(name, why string, a, b Choice) *Problem {
	return newf(VersionAmbiguous, "version %q of %q is ambiguous: %s. Run the command again with one of these:\n  %s\n  %s\n\n%s",
		name, s.Key, why, a, b, seeHistory)
}

// SerialOrID is for a number that is the serial of one version and the ID of another.
func (s State) SerialOrID(number, bucket string) *Problem {
	return newf(VersionAmbiguous, "version %s of %q is ambiguous: it is both a serial and a version ID. Run the command again with serial:%s or %s. %s",
		number, s.Key, number, text.Word(bucket+":"+number), seeHistory)
}

func (s State) thaw(bucket, id string) string {
	return fmt.Sprintf("Nothing was changed. Have S3 bring it back, which can take hours, and then try again:\n"+
		"  aws s3api restore-object --bucket=%s --key=%s --version-id=%s --restore-request Days=7", text.Word(bucket), text.Word(s.Key), text.Word(id))
}

// ArchivedVersion is for a version in a storage class that cannot be read at once.
func (s State) ArchivedVersion(bucket, id string) *Problem {
	return newf(VersionArchived, "version %q of %q is archived in bucket %q. %s", id, s.Key, bucket, s.thaw(bucket, id))
}

// SerialMayBeArchived is for a serial in whose place there are archived versions, which do not show theirs.
func (s State) SerialMayBeArchived(serial uint64, bucket, id string) *Problem {
	return newf(VersionArchived, "serial %d of %q may be archived: no readable version has it, and version %q in bucket %q is the newest archived one "+
		"that could. \"terraform state history\" lists the others. %s", serial, s.Key, id, bucket, s.thaw(bucket, id))
}

// VersionIsDeletion is for a delete marker or a tombstone.
func (s State) VersionIsDeletion(id string) *Problem {
	return newf(VersionNotFound, "version %q of %q marks a deletion, and holds no state. %s", id, s.Key, seeHistory)
}

// NoSuchSerial is for a serial that no version has.
func (s State) NoSuchSerial(serial uint64, why string) *Problem {
	return newf(VersionNotFound, "serial %d of %q was not found: %s. %s", serial, s.Key, why, seeHistory)
}

// SerialOutside is NoSuchSerial where the serials that are kept go from lowest to highest.
func (s State) SerialOutside(serial, lowest, highest uint64) *Problem {
	switch {
	case serial > highest:
		return s.NoSuchSerial(serial, fmt.Sprintf("the highest is %d", highest))
	case serial > lowest:
		return s.NoSuchSerial(serial, "earlier and later ones are kept, so a run skipped it, or it was a checkpoint that has been removed")
	}
	return newf(VersionNotFound, "serial %d of %q has expired, or was never kept here: the lowest is %d. %s", serial, s.Key, lowest, seeHistory)
}

// OnlyCheckpoints is for a serial at which no run finished. last is its last checkpoint.
func (s State) OnlyCheckpoints(last Choice) *Problem {
	return newf(VersionNotFound, "serial %d of %q has no finished version, only a checkpoint. To use that, run the command again with %s. %s",
		last.Serial, s.Key, text.Word(last.Name), seeHistory)
}

// SerialNeedsList is for a serial where no bucket will show its versions.
func (s State) SerialNeedsList(serial uint64, err error) *Problem {
	return newf(VersionNotFound, "serial %d of %q cannot be looked up, and nothing was changed. Give a version ID, or allow the versions to be listed and read.\n\nCause: %w",
		serial, s.Key, err)
}

// SerialFromSome warns that a serial was looked up without some bucket.
func (s State) SerialFromSome(serial uint64, err error) *Problem {
	return newf(VersionAmbiguous, "Serial %d of %q was looked up in the other buckets. The missing one could have another version of it.\n\nCause: %w",
		serial, s.Key, err).warning("A bucket is missing from the history", s.Key)
}
