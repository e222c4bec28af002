// Package archive packs and unpacks the files of artifacts. The runner and the agent use it to move artifacts through
// the gateway, the CLI and the UI to download them, and package external to read and write tar and zip files.
//
// Windlass's own format is a tar compressed with zstd. It keeps each file's name, content and permission bits, and
// each link's target. It does not keep owners or times, so equal files always pack to equal bytes. An archive is
// treated as untrusted input: it cannot write outside the folder that it is extracted into, and its size is limited.
//
// Start with Pack in pack.go and Unpack in unpack.go. walk.go reads the files to pack, and extract.go writes the
// entries of both tar and zip archives.
//
// The runner links this package and must stay small, so it imports only the standard library and the compressors.
package archive
