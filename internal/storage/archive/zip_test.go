package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"slices"
	"testing"
)

// rawZip returns a zip with exactly these headers. Each entry holds as many bytes of "text" as its header declares.
func rawZip(t testing.TB, headers ...zip.FileHeader) []byte {
	t.Helper()
	var data bytes.Buffer
	out := zip.NewWriter(&data)
	for _, header := range headers {
		content, err := out.CreateRaw(&header)
		must(t, err)
		_, err = io.WriteString(content, "text"[:header.CompressedSize64])
		must(t, err)
	}
	must(t, out.Close())
	return data.Bytes()
}

func TestAZipWithoutUnixAttributes(t *testing.T) {
	const dosReadOnly, dosFolder = 0x01, 0x10
	dir := tempDir(t)
	must(t, readZip(t, rawZip(t,
		zip.FileHeader{Name: "a/"},
		zip.FileHeader{Name: "a/b", UncompressedSize64: 4, CompressedSize64: 4, ExternalAttrs: dosReadOnly},
		zip.FileHeader{Name: "c", ExternalAttrs: dosFolder},
		zip.FileHeader{Name: `d\e`},
		zip.FileHeader{Name: "f", CreatorVersion: zipMadeOnUnix << 8},
	), dir, Options{}))
	wantTree(t, dir, tree{
		"a": folder(0o755), "a/b": file(0o644, "text"), "c": folder(0o755),
		"d": folder(0o755), "d/e": file(0o644, ""), "f": file(0o644, ""),
	})
}

func TestAZipLosesItsDevicesAndSetuid(t *testing.T) {
	dir := tempDir(t)
	must(t, readZip(t, zipOf(t,
		testEntry{flag: tar.TypeFifo, name: "fifo"},
		testEntry{flag: tar.TypeChar, name: "char"},
		testEntry{tar.TypeReg, "a", "a", 0o4711},
	), dir, Options{}))
	wantTree(t, dir, tree{"a": file(0o711, "a")})
}

func TestZipEntriesThatAreRefused(t *testing.T) {
	for mention, header := range map[string]zip.FileHeader{
		`"a" is encrypted`:          {Name: "a", Flags: zipEncrypted},
		`"a" is compressed with`:    {Name: "a", Method: 14},
		`"a\x00" has a NUL`:         {Name: "a\x00"},
		`"../a" may lead out`:       {Name: `..\a`},
		`"a" passes the size limit`: {Name: "a", UncompressedSize64: 1 << 63, CompressedSize64: 4},
		"damaged":                   {Name: "a", UncompressedSize64: 3, CompressedSize64: 4},
		"cut short":                 {Name: "a", UncompressedSize64: 5, CompressedSize64: 4},
	} {
		wantRefusal(t, readZip(t, rawZip(t, header), tempDir(t), Options{}), mention)
	}
}

func TestAZipOfTooManyEntriesIsRefusedUnread(t *testing.T) {
	record := append([]byte("PK\x06\x06"), make([]byte, 52)...)
	binary.LittleEndian.PutUint64(record[32:], MaxEntries+1)
	data := slices.Concat(record, []byte("PK\x06\x07"), make([]byte, 16), zipOf(t))
	wantRefusal(t, readZip(t, data, tempDir(t), Options{}), "lists 2000001 entries")
}

func TestAMissingZipIsNoRefusal(t *testing.T) {
	wantCause(t, ReadZip(tempDir(t)+"/gone", tempDir(t), Options{}), fs.ErrNotExist)
}
