package region

import (
	"fmt"
	"slices"
)

// Quirk is a way in which an S3-compatible store falls short of S3.
type Quirk string

// The quirks of known stores.
const (
	// IgnoreConditions makes every conditional write and delete unconditional.
	IgnoreConditions Quirk = "ignore-conditions"
	// RejectConditions answers every conditional write and delete with 501 NotImplemented.
	RejectConditions Quirk = "reject-conditions"
	// RacyConditions judges a condition when the request arrives and commits a moment later, after
	// any Delay, Before or Hold, so that several racers win.
	RacyConditions Quirk = "racy-conditions"
	// MissingIs412 answers If-Match on a missing key with 412 in place of 404.
	MissingIs412 Quirk = "missing-is-412"
	// UnquotedETags sends quoted ETags as usual, but answers 412 to a write whose If-Match is quoted.
	UnquotedETags Quirk = "unquoted-etags"
	// OneWriteASecond answers 429 to a put or delete within a second of the key's last one.
	OneWriteASecond Quirk = "one-write-a-second"
	// RejectChecksums answers 400 to any request with a checksum header or aws-chunked framing.
	RejectChecksums Quirk = "reject-checksums"
	// IgnoreDeleteConditions makes conditional deletes unconditional.
	IgnoreDeleteConditions Quirk = "ignore-delete-conditions"
)

var knownQuirks = []Quirk{
	IgnoreConditions, RejectConditions, RacyConditions, MissingIs412,
	UnquotedETags, OneWriteASecond, RejectChecksums, IgnoreDeleteConditions,
}

// SetQuirks replaces the quirks that all of the region's buckets have.
func (r *Region) SetQuirks(quirks ...Quirk) error {
	return r.cloud.setQuirks(&r.quirks, quirks)
}

// SetQuirks replaces the quirks that the bucket has besides those of its region.
func (b *Bucket) SetQuirks(quirks ...Quirk) error {
	return b.region.cloud.setQuirks(&b.quirks, quirks)
}

func (c *Cloud) setQuirks(dst *[]Quirk, quirks []Quirk) error {
	for _, q := range quirks {
		if !slices.Contains(knownQuirks, q) {
			return fmt.Errorf("unknown quirk %q: want one of %v", q, knownQuirks)
		}
	}
	c.update(func() { *dst = slices.Clone(quirks) })
	return nil
}

func (b *Bucket) has(q Quirk) bool {
	return slices.Contains(b.quirks, q) || slices.Contains(b.region.quirks, q)
}
