package archive

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"testing"
)

// expectConfined fails if read touches anything but the target, or blames the machine
// for an archive. An archive may lock its own user out of a folder, though.
func expectConfined(t *testing.T, read func(target string, options Options) error) {
	y := newSandbox(t)
	err := read(y.target, Options{SizeLimit: 2 << 20})
	if err != nil && !errors.Is(err, ErrRefused) && !errors.Is(err, fs.ErrPermission) {
		t.Errorf("not a refusal: %v", err)
	}
	y.wantUntouched(t)
}

func seeds(cases func(outside string) map[string]refusal) [][]testEntry {
	all := [][]testEntry{{folderEntry("d/", 0o555), fileEntry("d/a", "text"), symlinkEntry("l", "d/a"), hardLinkEntry("h", "d/a"), fileEntry("old", "")}}
	named := cases("/no-such-folder")
	for _, name := range slices.Sorted(maps.Keys(named)) {
		all = append(all, named[name].items)
	}
	return all
}

func FuzzUnpack(f *testing.F) {
	// Mutations of compressed bytes seldom get past zstd, so most seeds are
	// compressed afterwards.
	for _, items := range seeds(tarRefusals) {
		f.Add(ownTarOf(f, items...), true, false)
	}
	f.Add(tarOf(f, fileEntry(rootFileName, "text")), true, true)
	f.Add(packToBytes(f, Pack, writeTree(f, tempDir(f), tree{"a": file(0o644, randomText(500))})), false, true)
	f.Fuzz(func(t *testing.T, data []byte, compress, fresh bool) {
		if compress {
			data = zstdOf(t, data)
		}
		y := newSandbox(t)
		if fresh {
			removeTree(t, y.target)
		}
		// Any error will do, since a file cannot go where the folder is.
		_ = unpack(t, data, y.target, Options{SizeLimit: 2 << 20})
		y.wantUntouched(t)
	})
}

func FuzzReadTar(f *testing.F) {
	for _, items := range seeds(tarRefusals) {
		f.Add(tarOf(f, items...))
	}
	f.Add(zstdOf(f, tarOf(f, fileEntry("a", "text"))))
	for _, name := range []string{"text.tar.bz2", "sparse-gnu.tar.gz", "sparse-pax.tar.gz"} {
		f.Add(testdata(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		expectConfined(t, func(target string, options Options) error { return readTar(t, data, target, options) })
	})
}

func FuzzReadZip(f *testing.F) {
	for _, items := range seeds(refusals) {
		f.Add(zipOf(f, items...))
	}
	f.Add(packToBytes(f, WriteZip, writeTree(f, tempDir(f), tree{"a": file(0o644, randomText(500))})))
	f.Fuzz(func(t *testing.T, data []byte) {
		expectConfined(t, func(target string, options Options) error { return readZip(t, data, target, options) })
	})
}
