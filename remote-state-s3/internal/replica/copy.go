package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/reach"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
)

// Copy is what one bucket held under a state's key at one time.
type Copy struct {
	Bucket *Bucket
	// Err is why the bucket did not say. The fields below are then empty.
	Err error
	// Doc is nil if there was nothing.
	Doc             *stamp.Document
	ETag, VersionID string
	Age             time.Duration
	// Marker: a delete marker shows that there used to be something.
	Marker bool
	// Replicated: S3 replication brought the object.
	Replicated bool
}

// Facts returns what a message may say of c.
func (c Copy) Facts() problem.Copy {
	return problem.Copy{
		Bucket: c.Bucket.Name, Region: c.Bucket.Region, VersionID: c.VersionID,
		Doc: c.Doc, Err: c.Err, Age: c.Age, Replicated: c.Replicated,
	}
}

// Copies has one Copy for each bucket of a Set, primary first.
type Copies []Copy

// CopiesOf turns the replies of a Set's buckets into Copies.
func (s *Set) CopiesOf(replies []reach.Reply[Copy]) Copies {
	copies := make(Copies, len(replies))
	for i, reply := range replies {
		copies[i] = reply.Value
		copies[i].Bucket, copies[i].Err = s.Buckets[i], s.Buckets[i].Explain(reply.Err)
	}
	return copies
}

// ShareContent lets go of all but one copy of what several buckets hold alike.
func (cs Copies) ShareContent() {
	for i := range cs {
		for _, earlier := range cs[:i] {
			cs[i].Doc = cs[i].Doc.Sharing(earlier.Doc)
		}
	}
}

// FirstAnswer returns the index of the first bucket that answered, or -1.
func (cs Copies) FirstAnswer() int {
	return slices.IndexFunc(cs, func(c Copy) bool { return c.Err == nil })
}

// FirstLive returns the index of the first bucket with an object that is no tombstone, or -1.
func (cs Copies) FirstLive() int {
	return slices.IndexFunc(cs, func(c Copy) bool { return c.Doc.Live() != nil })
}

// HighestSerial returns the highest serial in any bucket.
func (cs Copies) HighestSerial() (serial uint64) {
	for _, c := range cs {
		if c.Doc != nil {
			serial = max(serial, c.Doc.Serial)
		}
	}
	return serial
}

// Failures joins the buckets' errors.
func (cs Copies) Failures() error {
	var errs []error
	for _, c := range cs {
		errs = append(errs, c.Err)
	}
	return errors.Join(errs...)
}

// Facts returns what a message may say of cs.
func (cs Copies) Facts() []problem.Copy {
	facts := make([]problem.Copy, len(cs))
	for i, c := range cs {
		facts[i] = c.Facts()
	}
	return facts
}
