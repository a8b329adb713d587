// Package conformance holds one test suite of the S3 and DynamoDB behaviour that the backend relies
// on, written against the AWS SDK's clients.
//
// Each probe observes a store and reports what it saw in a few words, which are compared with what AWS
// is documented or recorded to do. The embedded regions must agree on every probe. Stores written by
// others run the same probes, so that the suite and the regions cannot share a mistake unnoticed. Where
// one of them departs from AWS, the departure is declared and asserted just as strictly.
//
// Plain "go test" covers the embedded regions, gofakes3 and minidyn. The build tag "interop" adds
// SeaweedFS and moto, found through S3HA_TOOLS_BIN.
package conformance
