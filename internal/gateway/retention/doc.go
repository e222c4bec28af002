// Package retention deletes stored files when nothing needs them any more. It also implements the cache of stage
// results, because cache entries are what keeps most files beyond their run. The gateway's server calls it.
//
// The rules are:
//
//   - A blob is deleted with its owner, unless a hold keeps it. A cache entry holds its blobs until the entry expires.
//     A run that has used the entry holds them for as long as that run exists. A hold is a file in the folder of the
//     blobs that it keeps, so sweeping one owner's folder reads nothing outside it.
//   - A run's logs stay for as long as history keeps the run's record.
//   - Deleting needs evidence that the owner was deleted. An owner that is merely missing may be about to be restored
//     from a backup, or may belong to another installation. Its files stay for GracePeriod.
//
// Start with sweep_folder.go, which applies these rules to one owner. sweep_repository.go does so for a whole
// repository, evidence.go says what counts as evidence, and cache.go writes the entries and the holds.
package retention
