// Package loop holds the rules for a stage with `forEach` or `matrix`. The Stage reconciler calls it. Like the rest of
// spec, it has no client and no clock.
//
// The files follow the life of a loop. list.go evaluates the items. outputs.go keeps the record of each item small
// while the loop runs. outcome.go counts the items, sizes the shards and computes the loop's phase. When the loop has
// ended, results.go reads the records and collect.go turns them into the loop's outputs.
package loop
