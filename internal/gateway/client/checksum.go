package client

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// checksum is a writer that counts and hashes what is written to it.
type checksum struct {
	sha256 hash.Hash
	size   int64
}

func newChecksum() *checksum { return &checksum{sha256: sha256.New()} }

func (c *checksum) Write(data []byte) (int, error) {
	c.size += int64(len(data))
	return c.sha256.Write(data)
}

// String returns the SHA-256 in hexadecimal, as protocol.Blob has it.
func (c *checksum) String() string { return hex.EncodeToString(c.sha256.Sum(nil)) }
