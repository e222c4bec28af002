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

// yard is a target beside things that no archive may touch. The target already
// holds a link to them.
type yard struct{ dir, target string }

func newYard(t testing.TB) yard {
	t.Helper()
	dir := plant(t, scratch(t), tree{
		"outside": folder(0o750), "outside/secret": file(0o600, "secret"),
		"to": folder(0o755), "to/old": symlink("../outside"),
	})
	return yard{dir, dir + "/to"}
}

func (y yard) wantUntouched(t testing.TB) {
	t.Helper()
	var secret syscall.Stat_t
	must(t, syscall.Stat(y.dir+"/outside/secret", &secret))
	if secret.Nlink != 1 {
		t.Fatalf("the file outside has %d names", secret.Nlink)
	}
	discard(t, y.target)
	wantTree(t, y.dir, tree{"outside": folder(0o750), "outside/secret": file(0o600, "secret")})
}

type refusal struct {
	mention string
	items   []item
}

// refusals are what tar and zip can both say. outside is the yard's.
func refusals(outside string) map[string]refusal {
	return map[string]refusal{
		"parent":           {`"../x"`, []item{reg("../x", "x")}},
		"parent, later":    {`"a/../../x"`, []item{dirOf("a/", 0o755), reg("a/../../x", "x")}},
		"parent's mode":    {`"../outside/"`, []item{dirOf("../outside/", 0o777)}},
		"absolute":         {`/outside/x"`, []item{reg(outside+"/x", "x")}},
		"beneath link":     {`"l/x"`, []item{softLink("l", "../outside"), reg("l/x", "x")}},
		"beneath absolute": {`"l/x/"`, []item{softLink("l", outside), dirOf("l/x/", 0o755)}},
		"beneath old link": {`"old/secret"`, []item{reg("old/secret", "x")}},
		"folder turned link": {`"d/secret"`, []item{
			dirOf("d/", 0o777), reg("d/a", "a"), softLink("d", "../outside"), reg("d/secret", "x"),
		}},
		"beneath file":      {`"f/x"`, []item{reg("f", "f"), reg("f/x", "x")}},
		"the folder itself": {`"."`, []item{softLink(".", "outside")}},
		"empty link":        {`"l"`, []item{softLink("l", "")}},
		"long name":         {"too long", []item{reg(strings.Repeat("n", 300), "x")}},
		"long link":         {`"l"`, []item{softLink("l", strings.Repeat("n", 5000))}},
		"deep":              {"512 levels", []item{reg(strings.Repeat("d/", maxDepth)+"x", "x")}},
	}
}

func tarRefusals(outside string) map[string]refusal {
	cases := refusals(outside)
	for name, to := range map[string]string{
		"out": "../outside/secret", "absolute": outside + "/secret", "through a link": "old/secret",
		"to nothing": "gone", "to a folder": "d", "to the top": ".",
	} {
		cases["hard link "+name] = refusal{`"h"`, []item{dirOf("d/", 0o755), hardLinkTo("h", to)}}
	}
	cases["unknown type"] = refusal{`"part"`, []item{{flag: 'M', name: "part"}}}
	return cases
}

func TestEntriesThatAreRefused(t *testing.T) {
	for format, c := range map[string]struct {
		cases func(string) map[string]refusal
		read  func(t *testing.T, items []item, target string) error
	}{
		"own": {tarRefusals, func(t *testing.T, items []item, target string) error {
			return unpack(t, zstdOf(t, ownTarOf(t, items...)), target, Options{})
		}},
		"tar": {tarRefusals, func(t *testing.T, items []item, target string) error {
			return readTar(t, tarOf(t, items...), target, Options{})
		}},
		"zip": {refusals, func(t *testing.T, items []item, target string) error {
			return readZip(t, zipOf(t, items...), target, Options{})
		}},
	} {
		for name := range c.cases("") {
			t.Run(format+"/"+name, func(t *testing.T) {
				y := newYard(t)
				refused := c.cases(y.dir + "/outside")[name]
				wantRefusal(t, c.read(t, refused.items, y.target), refused.mention)
				y.wantUntouched(t)
			})
		}
	}
}

func TestUnpackTakesOnlyWhatPackWrites(t *testing.T) {
	for mention, data := range map[string][]byte{
		"not one that Windlass packed": zstdOf(t, tarOf(t, reg("a", "a"))),
		"is not one that":              zstdOf(t, tarOf(t)),
		`"b" follows`:                  zstdOf(t, tarOf(t, reg(ownFile, "a"), reg("b", "b"))),
		"another format":               gzipOf(t, ownTarOf(t)),
	} {
		wantRefusal(t, unpack(t, data, scratch(t)+"/to", Options{}), mention)
	}
}

func TestAForeignTar(t *testing.T) {
	dir, _ := unprivileged(t)
	must(t, readTar(t, tarOf(t,
		item{flag: tar.TypeXGlobalHeader, name: "/tmp/GlobalHead", text: "a commit"},
		dirOf("./", 0),
		reg("./no/parents//a", "a"),
		dirOf("sealed/", 0o555),
		item{tar.TypeReg, "setuid", "s", 0o6755},
		hardLinkTo("sealed/again", "./no/parents/a"),
		hardLinkTo("setuid", "./setuid"),
		dirOf("no", 0o700),
		reg("twice", "first"), reg("twice", "second"),
		softLink("out", "/etc"),
		item{flag: tar.TypeFifo, name: "fifo"}, item{flag: tar.TypeChar, name: "char"}, item{flag: tar.TypeBlock, name: "block"},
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
	plain := tarOf(t, reg("BZh91", "text"))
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
			dir := scratch(t)
			must(t, readTar(t, data, dir, Options{}))
			wantTree(t, dir, tree{"BZh91": file(0o644, "text")})
		})
	}
	wantRefusal(t, readTar(t, []byte(prose(2000)), scratch(t), Options{}), "another format")
}

// GNU tar wrote both, with --sparse.
func TestASparseFileCountsInFull(t *testing.T) {
	const size = 1<<20 + 3
	for _, name := range []string{"sparse-gnu.tar.gz", "sparse-pax.tar.gz"} {
		dir := scratch(t)
		wantRefusal(t, readTar(t, testdata(t, name), dir, Options{SizeLimit: size - 1}), `"holes" passes the size limit`)
		must(t, readTar(t, testdata(t, name), dir, Options{SizeLimit: size}))
		wantTree(t, dir, tree{"holes": file(0o644, strings.Repeat("\x00", 1<<20)+"end")})
	}
}

func TestTheSizeLimit(t *testing.T) {
	from := plant(t, scratch(t), tree{"a": file(0o644, "12345"), "b": file(0o644, "12345")})
	eachFormat(t, func(t *testing.T, f format) {
		to, data := scratch(t), written(t, f.write, from)
		wantRefusal(t, f.read(t, data, to, Options{SizeLimit: 9}), `"b" passes the size limit of 9 bytes`)
		if _, there := survey(t, to)["b"]; there {
			t.Error("the file that passes the limit was begun")
		}
		must(t, f.read(t, data, to, Options{SizeLimit: 10}))
	})
	to, data := scratch(t)+"/to", written(t, Pack, from+"/a")
	wantRefusal(t, unpack(t, data, to, Options{SizeLimit: 4}), "size limit of 4 bytes")
	wantRefusal(t, WriteFile(strings.NewReader("12345"), to, Options{SizeLimit: 4}), "size limit of 4 bytes")
	must(t, unpack(t, data, to, Options{SizeLimit: 5}))
	must(t, WriteFile(strings.NewReader("12345"), to, Options{SizeLimit: 5}))

	var headerOnly bytes.Buffer
	must(t, tar.NewWriter(&headerOnly).WriteHeader(&tar.Header{Name: "huge", Size: MaxSize + 1}))
	wantRefusal(t, ReadTar(&headerOnly, scratch(t), Options{}), `"huge" passes the size limit`)
}

func TestTheEntryLimitCountsUnlistedFoldersAndWhatIsLeftOut(t *testing.T) {
	data := tarOf(t, item{flag: tar.TypeFifo, name: "fifo"}, reg("a/b/c", "c"))
	readWithRoom := func(room int) error {
		return readStream(bytes.NewReader(data), openByMagic, func(stream *tarStream) error {
			return extract(scratch(t), defaultFolderMode, Options{}, func(x *extractor) error {
				x.quota.entries = MaxEntries - room
				return stream.extract(x)
			})
		})
	}
	must(t, readWithRoom(4))
	wantRefusal(t, readWithRoom(3), `"a/b/c" passes the limit of 2000000 entries`)
}

type endless struct {
	data []byte
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.at:])
	e.at = (e.at + n) % len(e.data)
	return n, nil
}

func TestEndlessHeadersAndPaddingAreRefused(t *testing.T) {
	named := tarOf(t, reg(strings.Repeat("n", 100_000), ""))
	// Without the entry that it describes, and the end of the tar.
	extension := named[:len(named)-3*512]
	for _, r := range []io.Reader{&endless{data: extension}, &endless{data: make([]byte, 4096)}} {
		wantRefusal(t, ReadTar(r, scratch(t), Options{}), "headers or padding")
	}
}

func TestAHugeWindowIsRefused(t *testing.T) {
	for _, frame := range []string{
		"\x28\xb5\x2f\xfd\x00\x88\x09\x00\x00x",             // A window of 128 MiB.
		"\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x40\x09\x00\x00x", // A single segment of 1 GiB.
	} {
		wantRefusal(t, unpack(t, []byte(frame), scratch(t), Options{}), "window")
		wantRefusal(t, readTar(t, []byte(frame), scratch(t), Options{}), "window")
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	from := plant(t, scratch(t), tree{
		"a": file(0o644, "text"), "l": symlink("a"),
		// Several blocks of zstd, to be cut between.
		"z": file(0o644, strings.Repeat("z", 129<<10)),
	})
	for name, c := range map[string]struct {
		data []byte
		read func(failer, []byte, string, Options) error
		step int
	}{
		"folder": {written(t, Pack, from), unpack, 1},
		"file":   {written(t, Pack, from+"/a"), unpack, 1},
		"gzip":   {written(t, WriteTar, from+"/a"), readTar, 1},
		"bzip2":  {testdata(t, "text.tar.bz2"), readTar, 1},
		"plain":  {tarOf(t, reg("a", "text"), softLink("l", "a")), readTar, 64},
		"zip":    {written(t, WriteZip, from+"/a"), readZip, 1},
	} {
		t.Run(name, func(t *testing.T) {
			to := scratch(t) + "/to"
			for size := 0; size < len(c.data); size += c.step {
				wantRefusal(t, c.read(t, c.data[:size], to, Options{}), "the archive is")
			}
		})
	}
}

func TestAWrongChecksumIsRefused(t *testing.T) {
	gzipped := gzipOf(t, tarOf(t, reg("a", "text")))
	gzipped[len(gzipped)-8]++
	wantRefusal(t, readTar(t, gzipped, scratch(t), Options{}), "checksum")
	zipped := bytes.Replace(zipOf(t, reg("a", "text")), []byte("text"), []byte("next"), 1)
	wantRefusal(t, readZip(t, zipped, scratch(t), Options{}), "checksum")
}
