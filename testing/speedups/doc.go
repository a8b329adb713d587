// Package speedups tests that the speed-ups to Terraform's core change nothing but time.
//
// Each seed gives a history: a generated configuration, a few mutations of it, and a
// destroy. Every step is planned and applied twice from the same state, by the binary in
// S3HA_TERRAFORM and by the one without the speed-ups in S3HA_TERRAFORM_PLAIN. They must agree on
//
//   - exit codes and diagnostics;
//   - the plan, as `show -json` prints it;
//   - the edges of the plan graph and of the apply graph;
//   - the state, with each object's dependencies and create_before_destroy.
//
// The quick binary must also make its changes in an order that the plain one's graph
// allows. In every second step, each binary applies the plan that the other saved.
//
// Before the comparison, timestamps, lineages and serials are dropped, a new random ID is
// named after its object, and lists that Terraform fills from a map are sorted. Terraform
// reports a cycle in any order, so only the fact of one is compared. Where the binaries
// still differ, the plain one repeats the step: a difference is excused only if it then
// disagrees with itself on the same thing.
//
// A run of at least the default number of seeds fails if a feature occurred in no step
// that applied, if too few steps applied, or if more than a few differences were excused.
//
//	make test-speed-ups                  # the default seeds
//	make test-speed-ups SEED=17 SEEDS=1  # one history
//
// The test of the binaries has the build tag speedups. Those of the comparison need no binary.
package speedups
