// Package repository opens the repositories that an administrator has configured, and gives each namespace a store that
// has only its own files. The gateway's server and package retention use it.
//
// There are four layers, from the outside in:
//
//   - A Set has all the repositories. It follows changes to their ConfigMap, and checks which namespace may use which.
//     Start there, in set.go.
//   - A Repository is one of them, with the files of all namespaces.
//   - A storageLocation is the volume or a prefix of a bucket. A Repository writes to its current location. If an
//     administrator points it at another bucket, it still reads and deletes the files in its previous locations.
//   - A namespaceStore finds one namespace's files in all of a Repository's locations.
package repository
