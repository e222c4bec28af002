package server_test

import (
	"io"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const benchmarkSize = 1 << 30

func (f *fixture) putLarge(run owner) protocol.Blob {
	piece := []byte(randomText(128 << 10))
	blob, err := f.manager.Put(f.ctx, run.Scope, false, func(w io.Writer) (err error) {
		for sent := 0; sent < benchmarkSize && err == nil; sent += len(piece) {
			_, err = w.Write(piece)
		}
		return err
	})
	f.Expect(err).NotTo(HaveOccurred())
	return blob
}

// Each includes the client, with its checksum.
func BenchmarkUpload(b *testing.B) {
	f := newFixture(b)
	b.SetBytes(benchmarkSize)
	for b.Loop() {
		run := f.createRun("build")
		f.putLarge(run)
		f.delete(run.object)
	}
}

func BenchmarkDownload(b *testing.B) {
	f := newFixture(b)
	run := f.createRun("build")
	blob := f.putLarge(run)
	b.SetBytes(benchmarkSize)
	for b.Loop() {
		f.Expect(f.manager.Get(f.ctx, blob, func(io.Reader) error { return nil })).To(Succeed())
	}
	f.delete(run.object)
}
