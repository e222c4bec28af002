// Package manifest handles the YAML and JSON files that users give to the CLI.
//
//   - Read (manifest.go) turns files and folders into objects. It reads values as kubectl does, so a file means the
//     same to both. It also keeps the line and the column of each field (syntax.go and position.go).
//   - Lint (lint.go) runs the admission webhook's checks on those objects, without a cluster.
//   - ReadParams (params.go) reads the file of --params-file.
//   - ReadDocument (document.go) reads the cases of `windlass test`.
//   - JSONSchema (schema.go) describes the files for editors.
package manifest
