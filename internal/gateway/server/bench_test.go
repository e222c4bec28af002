package server_test

import (
	"io"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const benchmarkSize = 1 << 30

func (s *scene) putLarge(run owner) protocol.Blob {
	piece := []byte(noise(128 << 10))
	blob, err := s.manager.Put(s.ctx, run.Scope, false, func(w io.Writer) (err error) {
		for sent := 0; sent < benchmarkSize && err == nil; sent += len(piece) {
			_, err = w.Write(piece)
		}
		return err
	})
	s.Expect(err).NotTo(HaveOccurred())
	return blob
}

// Each includes the client, with its checksum.
func BenchmarkUpload(b *testing.B) {
	s := newScene(b)
	b.SetBytes(benchmarkSize)
	for b.Loop() {
		run := s.run("build")
		s.putLarge(run)
		s.delete(run.object)
	}
}

func BenchmarkDownload(b *testing.B) {
	s := newScene(b)
	run := s.run("build")
	blob := s.putLarge(run)
	b.SetBytes(benchmarkSize)
	for b.Loop() {
		s.Expect(s.manager.Get(s.ctx, blob, func(io.Reader) error { return nil })).To(Succeed())
	}
	s.delete(run.object)
}
