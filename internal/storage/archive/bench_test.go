package archive

import (
	"fmt"
	"io"
	"testing"
)

func eachLoad(b *testing.B, run func(b *testing.B, from string)) {
	const large, small, count = 128 << 20, 2 << 10, 10_000
	for _, load := range []struct {
		name  string
		files func() tree
	}{
		{"incompressible", func() tree { return tree{"a": file(0o644, randomBytes(large))} }},
		{"text", func() tree { return tree{"a": file(0o644, randomText(large))} }},
		{"small files", func() tree {
			files, text := tree{}, randomText(small*count)
			for i := range count {
				files[fmt.Sprint(i/100)] = folder(0o755)
				files[fmt.Sprintf("%d/%d", i/100, i)] = file(0o644, text[i*small:][:small])
			}
			return files
		}},
	} {
		b.Run(load.name, func(b *testing.B) {
			files, size := load.files(), 0
			for _, n := range files {
				size += len(n.text)
			}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			run(b, writeTree(b, tempDir(b), files))
		})
	}
}

func BenchmarkPack(b *testing.B) {
	eachLoad(b, func(b *testing.B, from string) {
		for b.Loop() {
			must(b, Pack(io.Discard, from))
		}
	})
}

func BenchmarkUnpack(b *testing.B) {
	eachLoad(b, func(b *testing.B, from string) {
		data, to := packToBytes(b, Pack, from), tempDir(b)+"/to"
		for b.Loop() {
			must(b, unpack(b, data, to, Options{}))
			b.StopTimer()
			removeTree(b, to)
			b.StartTimer()
		}
	})
}
