// Package simulation holds only tests. They run the real store over memstore, on
// the fake clock of testing/synctest: stories, which each force one interleaving,
// and a seeded simulation, which draws them at random. remote-state-s3/REPLICATION.md says
// what is checked and how to replay a seed.
package simulation
