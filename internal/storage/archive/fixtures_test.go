package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// failer is what testing.TB and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantRefusal(t failer, err error, mention string) {
	t.Helper()
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), mention) || errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v, want a refusal that mentions %s", err, mention)
	}
}

func wantCause(t failer, err, cause error) {
	t.Helper()
	if !errors.Is(err, cause) || errors.Is(err, ErrRefused) {
		t.Fatalf("got %v, want %v and no refusal", err, cause)
	}
}

// node has a file's content or a link's text.
type node struct {
	mode fs.FileMode
	text string
}

// tree has nodes by their path.
type tree map[string]node

func file(mode fs.FileMode, text string) node { return node{mode, text} }
func folder(mode fs.FileMode) node            { return node{mode: fs.ModeDir | mode} }
func symlink(text string) node                { return node{fs.ModeSymlink, text} }

// writeTree makes files in dir, which it returns.
func writeTree(t failer, dir string, files tree) string {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		switch n := files[name]; n.mode.Type() {
		case fs.ModeDir:
			must(t, root.Mkdir(name, 0o700))
		case fs.ModeSymlink:
			must(t, root.Symlink(n.text, name))
		default:
			must(t, root.WriteFile(name, []byte(n.text), 0o600))
		}
	}
	for _, name := range slices.Backward(names) {
		if mode := files[name].mode; mode != fs.ModeSymlink {
			must(t, root.Chmod(name, mode))
		}
	}
	return dir
}

func readTree(t failer, dir string) tree {
	t.Helper()
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	files := tree{}
	var visit func(prefix string)
	visit = func(prefix string) {
		opened, err := root.Open(prefix + ".")
		must(t, err)
		children, err := opened.Readdir(-1)
		must(t, errors.Join(err, opened.Close()))
		for _, child := range children {
			name := prefix + child.Name()
			switch child.Mode().Type() {
			case fs.ModeDir:
				files[name] = node{mode: child.Mode()}
				visit(name + "/")
			case fs.ModeSymlink:
				text, err := root.Readlink(name)
				must(t, err)
				files[name] = symlink(text)
			default:
				content, err := root.ReadFile(name)
				must(t, err)
				files[name] = file(child.Mode(), string(content))
			}
		}
	}
	visit("")
	return files
}

func wantTree(t failer, dir string, want tree) {
	t.Helper()
	got := readTree(t, dir)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		g, there := got[name]
		if w, wanted := want[name]; g != w || there != wanted {
			t.Fatalf("%s is %v %s (there: %t), want %v %s (wanted: %t)",
				quoteName(name), g.mode, quoteName(g.text), there, w.mode, quoteName(w.text), wanted)
		}
	}
}

// tempDir is a temporary folder that may end up holding read-only ones.
func tempDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { removeTree(t, dir) })
	return dir
}

func removeTree(t failer, dir string) {
	t.Helper()
	parent, err := os.OpenRoot(filepath.Dir(dir))
	must(t, err)
	defer parent.Close()
	must(t, forceRemoveAll(parent, filepath.Base(dir)))
}

// unprivileged returns a temporary folder, and drops root for the rest of the test, because permission bits do not
// apply to root. owner runs a function as the original user.
func unprivileged(t *testing.T) (dir string, owner func(func())) {
	t.Helper()
	before, after := os.Geteuid(), os.Geteuid()
	if before == 0 {
		after = 65534
	}
	must(t, syscall.Seteuid(after))
	t.Cleanup(func() { must(t, syscall.Seteuid(before)) })
	return tempDir(t), func(do func()) {
		must(t, syscall.Seteuid(before))
		do()
		must(t, syscall.Seteuid(after))
	}
}

func setUmask(t *testing.T, mask int) {
	before := syscall.Umask(mask)
	t.Cleanup(func() { syscall.Umask(before) })
}

func randomBytes(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

// randomText compresses about as well as a log does.
func randomText(size int) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 2000)
	for i := range words {
		for range 2 + random.IntN(9) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[random.IntN(1+random.IntN(len(words)))])
		text.WriteByte("       \n"[random.IntN(8)])
	}
	return text.String()[:size]
}

// format is a pair of functions that write and read one type of archive.
type format struct {
	write func(io.Writer, string) error
	read  func(t failer, data []byte, target string, options Options) error
}

var formats = map[string]format{"own": {Pack, unpack}, "tar": {WriteTar, readTar}, "zip": {WriteZip, readZip}}

func eachFormat(t *testing.T, test func(*testing.T, format)) {
	for name, f := range formats {
		t.Run(name, func(t *testing.T) { test(t, f) })
	}
}

func packToBytes(t failer, write func(io.Writer, string) error, path string) []byte {
	t.Helper()
	var data bytes.Buffer
	must(t, write(&data, path))
	return data.Bytes()
}

func unpack(_ failer, data []byte, target string, options Options) error {
	return Unpack(bytes.NewReader(data), target, options)
}

func readTar(_ failer, data []byte, dir string, options Options) error {
	return ReadTar(bytes.NewReader(data), dir, options)
}

func readZip(t failer, data []byte, dir string, options Options) error {
	t.Helper()
	kept, err := os.CreateTemp("", "zip")
	must(t, err)
	defer os.Remove(kept.Name())
	_, err = kept.Write(data)
	must(t, errors.Join(err, kept.Close()))
	return ReadZip(kept.Name(), dir, options)
}

// testEntry is an entry of an archive that a test puts together.
type testEntry struct {
	flag       byte
	name, text string
	mode       int64
}

func fileEntry(name, text string) testEntry         { return testEntry{tar.TypeReg, name, text, 0o644} }
func folderEntry(name string, mode int64) testEntry { return testEntry{tar.TypeDir, name, "", mode} }
func symlinkEntry(name, to string) testEntry        { return testEntry{tar.TypeSymlink, name, to, 0o777} }
func hardLinkEntry(name, target string) testEntry {
	return testEntry{tar.TypeLink, name, target, 0o644}
}

func (i testEntry) header() *tar.Header {
	header := &tar.Header{Typeflag: i.flag, Name: i.name, Mode: i.mode, Linkname: i.text}
	switch i.flag {
	case tar.TypeReg:
		header.Size, header.Linkname = int64(len(i.text)), ""
	case tar.TypeXGlobalHeader:
		header.PAXRecords, header.Linkname = map[string]string{"comment": i.text}, ""
	}
	return header
}

func tarOf(t failer, items ...testEntry) []byte {
	t.Helper()
	var data bytes.Buffer
	out := tar.NewWriter(&data)
	for _, i := range items {
		must(t, out.WriteHeader(i.header()))
		if i.flag == tar.TypeReg {
			_, err := io.WriteString(out, i.text)
			must(t, err)
		}
	}
	must(t, out.Close())
	return data.Bytes()
}

func ownTarOf(t failer, items ...testEntry) []byte {
	t.Helper()
	return tarOf(t, append([]testEntry{folderEntry(rootFolderName, 0o755)}, items...)...)
}

func zipOf(t failer, items ...testEntry) []byte {
	t.Helper()
	var data bytes.Buffer
	out := zip.NewWriter(&data)
	for _, i := range items {
		header := zip.FileHeader{Name: i.name}
		header.SetMode(i.header().FileInfo().Mode())
		content, err := out.CreateHeader(&header)
		must(t, err)
		_, err = io.WriteString(content, i.text)
		must(t, err)
	}
	must(t, out.Close())
	return data.Bytes()
}

func zstdOf(t failer, data []byte) []byte {
	t.Helper()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	must(t, err)
	return encoder.EncodeAll(data, nil)
}

func gzipOf(t failer, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	encoder := gzip.NewWriter(&packed)
	_, err := encoder.Write(data)
	must(t, errors.Join(err, encoder.Close()))
	return packed.Bytes()
}
