// Package lock acquires, renews and releases a state's lock.
//
// # Slots and stages
//
// A [Slot] is one place that can hold a lock: a [File] in a bucket, or an [Item]
// in a DynamoDB table. It is acquired with a conditional write, so it has at most
// one holder. What is found in a slot is a [Record].
//
// A [Stage] is one or more slots that decide together. A run has won the stage
// when it holds a quorum of them, by the rule of package quorum. A lock is a list
// of stages, and a run holds it when it has won each that is not optional:
//
//	use_lockfile                  [file]
//	use_lockfile and a table      [file] [item]
//	three buckets and a table     [file file file] [item, optional]
//
// [Acquire] goes through the stages in order, and asks all the slots of a stage at
// once. If it cannot win a stage, it releases what it has before it waits, so
// that two contenders never wait for each other.
//
// # Leases
//
// With a TTL the lock is a [Lease], which its holder renews three times per TTL.
// A contender that finds a lease watches it. A renewal shows that the holder is
// alive. A lease that stays unchanged for its TTL has expired, and the contender
// takes it over. The holder stops starting work a little sooner: see [Lock.Err].
// A lock without a lease, such as stock Terraform's, is never taken over. Only
// its holder or [Force] removes it.
//
// # Goroutines
//
// A [Lock] with a lease owns one renewer for each stage. [Lock.Release] stops
// them and waits for them. It also owns the probe of the store's conditions, which
// ends by itself after one round, and which [Lock.Verified] waits for.
//
// A round asks each slot of a stage in a goroutine of its own, and may return
// without the answer of a region that is down. That goroutine keeps the slot's
// turn until its requests end, by an answer, a timeout or their context, and
// touches nothing but that slot's client.
//
// A slot's turn is the only mutual exclusion within the process. No goroutine has
// two turns, and none calls Config.Watching or Config.Skipped while it has one.
package lock
