package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// sandbox is a target folder next to files that no archive may touch. The target already holds a symlink to them.
type sandbox struct{ dir, target string }

func newSandbox(t testing.TB) sandbox {
	t.Helper()
	dir := writeTree(t, tempDir(t), tree{
		"outside": folder(0o750), "outside/secret": file(0o600, "secret"),
		"to": folder(0o755), "to/old": symlink("../outside"),
	})
	return sandbox{dir, dir + "/to"}
}

func (y sandbox) wantUntouched(t testing.TB) {
	t.Helper()
	var secret syscall.Stat_t
	must(t, syscall.Stat(y.dir+"/outside/secret", &secret))
	if secret.Nlink != 1 {
		t.Fatalf("the file outside has %d names", secret.Nlink)
	}
	removeTree(t, y.target)
	wantTree(t, y.dir, tree{"outside": folder(0o750), "outside/secret": file(0o600, "secret")})
}

type refusal struct {
	mention string
	items   []testEntry
}

// refusals returns the invalid archives that both tar and zip can express. outside is a path outside the target.
func refusals(outside string) map[string]refusal {
	return map[string]refusal{
		"parent":           {`"../x"`, []testEntry{fileEntry("../x", "x")}},
		"parent, later":    {`"a/../../x"`, []testEntry{folderEntry("a/", 0o755), fileEntry("a/../../x", "x")}},
		"parent's mode":    {`"../outside/"`, []testEntry{folderEntry("../outside/", 0o777)}},
		"absolute":         {`/outside/x"`, []testEntry{fileEntry(outside+"/x", "x")}},
		"beneath link":     {`"l/x"`, []testEntry{symlinkEntry("l", "../outside"), fileEntry("l/x", "x")}},
		"beneath absolute": {`"l/x/"`, []testEntry{symlinkEntry("l", outside), folderEntry("l/x/", 0o755)}},
		"beneath old link": {`"old/secret"`, []testEntry{fileEntry("old/secret", "x")}},
		"folder turned link": {`"d/secret"`, []testEntry{
			folderEntry("d/", 0o777),
			fileEntry("d/a", "a"),
			symlinkEntry("d", "../outside"),
			fileEntry("d/secret", "x"),
		}},
		"beneath file":      {`"f/x"`, []testEntry{fileEntry("f", "f"), fileEntry("f/x", "x")}},
		"the folder itself": {`"."`, []testEntry{symlinkEntry(".", "outside")}},
		"empty link":        {`"l"`, []testEntry{symlinkEntry("l", "")}},
		"long name":         {"too long", []testEntry{fileEntry(strings.Repeat("n", 300), "x")}},
		"long link":         {`"l"`, []testEntry{symlinkEntry("l", strings.Repeat("n", 5000))}},
		"deep":              {"512 levels", []testEntry{fileEntry(strings.Repeat("d/", maxDepth)+"x", "x")}},
	}
}

func tarRefusals(outside string) map[string]refusal {
	cases := refusals(outside)
	for name, to := range map[string]string{
		"out": "../outside/secret", "absolute": outside + "/secret", "through a link": "old/secret",
		"to nothing": "gone", "to a folder": "d", "to the top": ".",
	} {
		cases["hard link "+name] = refusal{`"h"`, []testEntry{folderEntry("d/", 0o755), hardLinkEntry("h", to)}}
	}
	cases["unknown type"] = refusal{`"part"`, []testEntry{{flag: 'M', name: "part"}}}
	return cases
}

func TestEntriesThatAreRefused(t *testing.T) {
	for format, c := range map[string]struct {
		cases func(string) map[string]refusal
		read  func(t *testing.T, items []testEntry, target string) error
	}{
		"own": {tarRefusals, func(t *testing.T, items []testEntry, target string) error {
			return unpack(t, zstdOf(t, ownTarOf(t, items...)), target, Options{})
		}},
		"tar": {tarRefusals, func(t *testing.T, items []testEntry, target string) error {
			return readTar(t, tarOf(t, items...), target, Options{})
		}},
		"zip": {refusals, func(t *testing.T, items []testEntry, target string) error {
			return readZip(t, zipOf(t, items...), target, Options{})
		}},
	} {
		for name := range c.cases("") {
			t.Run(format+"/"+name, func(t *testing.T) {
				y := newSandbox(t)
				refused := c.cases(y.dir + "/outside")[name]
				wantRefusal(t, c.read(t, refused.items, y.target), refused.mention)
				y.wantUntouched(t)
			})
		}
	}
}

func TestUnpackTakesOnlyWhatPackWrites(t *testing.T) {
	for mention, data := range map[string][]byte{
		"not one that Windlass packed": zstdOf(t, tarOf(t, fileEntry("a", "a"))),
		"is not one that":              zstdOf(t, tarOf(t)),
		`"b" follows`:                  zstdOf(t, tarOf(t, fileEntry(rootFileName, "a"), fileEntry("b", "b"))),
		"another format":               gzipOf(t, ownTarOf(t)),
	} {
		wantRefusal(t, unpack(t, data, tempDir(t)+"/to", Options{}), mention)
	}
}

func TestAForeignTar(t *testing.T) {
	dir, _ := unprivileged(t)
	must(t, readTar(t, tarOf(t,
		testEntry{flag: tar.TypeXGlobalHeader, name: "/tmp/GlobalHead", text: "a commit"},
		folderEntry("./", 0),
		fileEntry("./no/parents//a", "a"),
		folderEntry("sealed/", 0o555),
		testEntry{tar.TypeReg, "setuid", "s", 0o6755},
		hardLinkEntry("sealed/again", "./no/parents/a"),
		hardLinkEntry("setuid", "./setuid"),
		folderEntry("no", 0o700),
		fileEntry("twice", "first"), fileEntry("twice", "second"),
		symlinkEntry("out", "/etc"),
		testEntry{flag: tar.TypeFifo, name: "fifo"},
		testEntry{flag: tar.TypeChar, name: "char"},
		testEntry{flag: tar.TypeBlock, name: "block"},
	), dir+"/to", Options{}))
	wantTree(t, dir+"/to", tree{
		"no": folder(0o700), "no/parents": folder(0o755), "no/parents/a": file(0o644, "a"),
		"sealed": folder(0o555), "sealed/again": file(0o644, "a"),
		"setuid": file(0o755, "s"), "twice": file(0o644, "second"), "out": symlink("/etc"),
	})
}

func testdata(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return data
}

func TestCompressionIsToldByMagic(t *testing.T) {
	plain := tarOf(t, fileEntry("BZh91", "text"))
	for name, data := range map[string][]byte{
		"plain":           plain,
		"gzip":            gzipOf(t, plain),
		"gzip in members": slices.Concat(gzipOf(t, plain[:514]), gzipOf(t, nil), gzipOf(t, plain[514:])),
		"padded gzip":     append(gzipOf(t, plain), 0, 0, 0),
		"zstd":            zstdOf(t, plain),
		"pzstd":           append([]byte("\x50\x2a\x4d\x18\x04\x00\x00\x00size"), zstdOf(t, plain)...),
		"bzip2":           testdata(t, "text.tar.bz2"),
		"padded zstd":     append(zstdOf(t, plain), make([]byte, 100)...),
		"padded bzip2":    append(testdata(t, "text.tar.bz2"), make([]byte, 100)...),
	} {
		t.Run(name, func(t *testing.T) {
			dir := tempDir(t)
			must(t, readTar(t, data, dir, Options{}))
			wantTree(t, dir, tree{"BZh91": file(0o644, "text")})
		})
	}
	wantRefusal(t, readTar(t, []byte(randomText(2000)), tempDir(t), Options{}), "another format")
}

// GNU tar wrote both, with --sparse.
func TestASparseFileCountsInFull(t *testing.T) {
	const size = 1<<20 + 3
	for _, name := range []string{"sparse-gnu.tar.gz", "sparse-pax.tar.gz"} {
		dir := tempDir(t)
		wantRefusal(t, readTar(t, testdata(t, name), dir, Options{SizeLimit: size - 1}),
			`"holes" passes the size limit`)
		must(t, readTar(t, testdata(t, name), dir, Options{SizeLimit: size}))
		wantTree(t, dir, tree{"holes": file(0o644, strings.Repeat("\x00", 1<<20)+"end")})
	}
}

func TestTheSizeLimit(t *testing.T) {
	from := writeTree(t, tempDir(t), tree{"a": file(0o644, "12345"), "b": file(0o644, "12345")})
	eachFormat(t, func(t *testing.T, f format) {
		to, data := tempDir(t), packToBytes(t, f.write, from)
		wantRefusal(t, f.read(t, data, to, Options{SizeLimit: 9}), `"b" passes the size limit of 9 bytes`)
		if _, there := readTree(t, to)["b"]; there {
			t.Error("the file that passes the limit was begun")
		}
		must(t, f.read(t, data, to, Options{SizeLimit: 10}))
	})
	to, data := tempDir(t)+"/to", packToBytes(t, Pack, from+"/a")
	wantRefusal(t, unpack(t, data, to, Options{SizeLimit: 4}), "size limit of 4 bytes")
	wantRefusal(t, WriteFile(strings.NewReader("12345"), to, Options{SizeLimit: 4}), "size limit of 4 bytes")
	must(t, unpack(t, data, to, Options{SizeLimit: 5}))
	must(t, WriteFile(strings.NewReader("12345"), to, Options{SizeLimit: 5}))

	var headerOnly bytes.Buffer
	must(t, tar.NewWriter(&headerOnly).WriteHeader(&tar.Header{Name: "huge", Size: MaxSize + 1}))
	wantRefusal(t, ReadTar(&headerOnly, tempDir(t), Options{}), `"huge" passes the size limit`)
}

func TestTheEntryLimitCountsUnlistedFoldersAndWhatIsLeftOut(t *testing.T) {
	data := tarOf(t, testEntry{flag: tar.TypeFifo, name: "fifo"}, fileEntry("a/b/c", "c"))
	readWithRoom := func(room int) error {
		return readTarStream(bytes.NewReader(data), openByMagic, func(stream *tarStream) error {
			return extract(tempDir(t), defaultFolderMode, Options{}, func(x *extractor) error {
				x.quota.entries = MaxEntries - room
				return stream.extractEntries(x)
			})
		})
	}
	must(t, readWithRoom(4))
	wantRefusal(t, readWithRoom(3), `"a/b/c" passes the limit of 2000000 entries`)
}

type endlessReader struct {
	data []byte
	at   int
}

func (e *endlessReader) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.at:])
	e.at = (e.at + n) % len(e.data)
	return n, nil
}

func TestEndlessHeadersAndPaddingAreRefused(t *testing.T) {
	named := tarOf(t, fileEntry(strings.Repeat("n", 100_000), ""))
	// This leaves out the entry that the header describes, and the end of the tar.
	extension := named[:len(named)-3*512]
	for _, r := range []io.Reader{&endlessReader{data: extension}, &endlessReader{data: make([]byte, 4096)}} {
		wantRefusal(t, ReadTar(r, tempDir(t), Options{}), "headers or padding")
	}
}

func TestAHugeWindowIsRefused(t *testing.T) {
	for _, frame := range []string{
		"\x28\xb5\x2f\xfd\x00\x88\x09\x00\x00x",             // A window of 128 MiB.
		"\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x40\x09\x00\x00x", // A single segment of 1 GiB.
	} {
		wantRefusal(t, unpack(t, []byte(frame), tempDir(t), Options{}), "window")
		wantRefusal(t, readTar(t, []byte(frame), tempDir(t), Options{}), "window")
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	from := writeTree(t, tempDir(t), tree{
		"a": file(0o644, "text"), "l": symlink("a"),
		// This takes several zstd blocks, so that some cuts fall between two of them.
		"z": file(0o644, strings.Repeat("z", 129<<10)),
	})
	for name, c := range map[string]struct {
		data []byte
		read func(failer, []byte, string, Options) error
		step int
	}{
		"folder": {packToBytes(t, Pack, from), unpack, 1},
		"file":   {packToBytes(t, Pack, from+"/a"), unpack, 1},
		"gzip":   {packToBytes(t, WriteTar, from+"/a"), readTar, 1},
		"bzip2":  {testdata(t, "text.tar.bz2"), readTar, 1},
		"plain":  {tarOf(t, fileEntry("a", "text"), symlinkEntry("l", "a")), readTar, 64},
		"zip":    {packToBytes(t, WriteZip, from+"/a"), readZip, 1},
	} {
		t.Run(name, func(t *testing.T) {
			to := tempDir(t) + "/to"
			for size := 0; size < len(c.data); size += c.step {
				wantRefusal(t, c.read(t, c.data[:size], to, Options{}), "the archive is")
			}
		})
	}
}

func TestAWrongChecksumIsRefused(t *testing.T) {
	gzipped := gzipOf(t, tarOf(t, fileEntry("a", "text")))
	gzipped[len(gzipped)-8]++
	wantRefusal(t, readTar(t, gzipped, tempDir(t), Options{}), "checksum")
	zipped := bytes.Replace(zipOf(t, fileEntry("a", "text")), []byte("text"), []byte("next"), 1)
	wantRefusal(t, readZip(t, zipped, tempDir(t), Options{}), "checksum")
}
