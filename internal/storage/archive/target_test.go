package archive

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

func TestAFileIsWrittenInPlace(t *testing.T) {
	for name, write := range map[string]func(target string) error{
		"Unpack": func(target string) error {
			return unpack(t, zstdOf(t, tarOf(t, fileEntry(rootFileName, "new"))), target, Options{})
		},
		"WriteFile": func(target string) error { return WriteFile(strings.NewReader("new"), target, Options{}) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := unprivileged(t)
			writeTree(t, dir, tree{"target": file(0o400, "old and longer")})
			must(t, os.Link(dir+"/target", dir+"/mounted"))
			setUmask(t, 0o077)
			must(t, errors.Join(write(dir+"/target"), write(dir+"/a/b")))
			wantTree(t, dir, tree{
				"target": file(0o644, "new"), "mounted": file(0o644, "new"),
				"a": folder(0o755), "a/b": file(0o644, "new"),
			})
		})
	}
}

// The targets belong to another user only when the tests start as root.
func TestTheTargetMayBelongToAnotherUser(t *testing.T) {
	dir, owner := unprivileged(t)
	owner(func() {
		writeTree(t, dir, tree{"file": file(0o666, "old"), "folder": folder(0o777), "folder/sub": folder(0o777)})
	})
	must(t, unpack(t, zstdOf(t, tarOf(t, fileEntry(rootFileName, "new"))), dir+"/file", Options{}))
	folderArchive := zstdOf(t, ownTarOf(t, folderEntry("sub/", 0o755), fileEntry("sub/a", "a")))
	must(t, unpack(t, folderArchive, dir+"/folder", Options{}))
	got := readTree(t, dir)
	if got["file"].text != "new" || got["folder"] != folder(0o777) || got["folder/sub/a"] != file(0o644, "a") {
		t.Errorf("got %v", got)
	}
}

func TestOnlyANewTargetGetsThePackedMode(t *testing.T) {
	dir, _ := unprivileged(t)
	writeTree(t, dir, tree{"old": folder(0o550 | fs.ModeSticky), "link": symlink("old")})
	data := zstdOf(t, tarOf(t, folderEntry(rootFolderName, 0o511), fileEntry("a", "a")))
	must(t, errors.Join(unpack(t, data, dir+"/link", Options{}), unpack(t, data, dir+"/new/", Options{})))
	wantTree(t, dir, tree{
		"old": folder(0o550 | fs.ModeSticky), "old/a": file(0o644, "a"), "link": symlink("old"),
		"new": folder(0o511), "new/a": file(0o644, "a"),
	})
}

func TestATargetOfTheOtherKindStays(t *testing.T) {
	before := tree{"file": file(0o644, "old"), "folder": folder(0o755)}
	dir := writeTree(t, tempDir(t), before)
	for mention, err := range map[string]error{
		"which is a folder": unpack(t, zstdOf(t, tarOf(t, fileEntry(rootFileName, "new"))), dir+"/folder", Options{}),
		"which is a file":   unpack(t, zstdOf(t, ownTarOf(t)), dir+"/file", Options{}),
	} {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want %q", err, mention)
		}
	}
	wantTree(t, dir, before)
}

func TestEveryKindReplacesEveryOther(t *testing.T) {
	olds := map[string]tree{
		"file":           {"x": file(0o400, "old")},
		"sealed folder":  {"x": folder(0o555), "x/in": folder(0o500), "x/in/a": file(0o400, "old")},
		"link to file":   {"x": symlink("../outside/secret")},
		"link to folder": {"x": symlink("../outside")},
		"link within":    {"x": symlink("kept")},
		"dangling link":  {"x": symlink("../outside/new")},
	}
	news := map[string]tree{
		"file":   {"x": file(0o640, "new")},
		"link":   {"x": symlink("new")},
		"folder": {"x": folder(0o750), "x/in": file(0o640, "new")},
	}
	for oldName, old := range olds {
		for newName, want := range news {
			t.Run(newName+" over "+oldName, func(t *testing.T) {
				dir, _ := unprivileged(t)
				outside := tree{"secret": file(0o600, "secret")}
				writeTree(t, dir+"/outside", outside)
				writeTree(t, writeTree(t, dir+"/to", old), tree{"kept": file(0o600, "kept")})
				must(t, unpack(t, packToBytes(t, Pack, writeTree(t, dir+"/from", want)), dir+"/to", Options{}))
				wantTree(t, dir+"/to", readTree(t, writeTree(t, dir+"/from", tree{"kept": file(0o600, "kept")})))
				wantTree(t, dir+"/outside", outside)
			})
		}
	}
}

func TestReplacingAFileLeavesItsOtherNamesAlone(t *testing.T) {
	dir := writeTree(t, tempDir(t), tree{"outside": file(0o600, "old"), "to": folder(0o755)})
	must(t, os.Link(dir+"/outside", dir+"/to/a"))
	must(t, readTar(t, tarOf(t, fileEntry("a", "new")), dir+"/to", Options{}))
	wantTree(t, dir, tree{"outside": file(0o600, "old"), "to": folder(0o755), "to/a": file(0o644, "new")})
}

func TestModeAppliesToRegularFilesOnly(t *testing.T) {
	options := Options{Mode: new(0o460 | fs.ModeSetuid)}
	from := writeTree(t, tempDir(t), tree{"d": folder(0o750), "d/a": file(0o755, "a"), "l": symlink("d")})
	eachFormat(t, func(t *testing.T, f format) {
		to := tempDir(t)
		must(t, f.read(t, packToBytes(t, f.write, from), to, options))
		wantTree(t, to, tree{"d": folder(0o750), "d/a": file(0o460, "a"), "l": symlink("d")})
	})
	to := tempDir(t)
	must(t, unpack(t, packToBytes(t, Pack, from+"/d/a"), to+"/a", options))
	must(t, WriteFile(strings.NewReader("b"), to+"/b", options))
	wantTree(t, to, tree{"a": file(0o460, "a"), "b": file(0o460, "b")})
}

func TestTheReadersErrorComesBack(t *testing.T) {
	from := writeTree(t, tempDir(t), tree{"a": file(0o644, randomBytes(2*bufferSize))})
	for name, c := range map[string]struct {
		data []byte
		read func(io.Reader, string, Options) error
	}{
		"folder":    {packToBytes(t, Pack, from), Unpack},
		"file":      {packToBytes(t, Pack, from+"/a"), Unpack},
		"gzip":      {packToBytes(t, WriteTar, from), ReadTar},
		"plain":     {tarOf(t, fileEntry("a", randomBytes(2000))), ReadTar},
		"WriteFile": {[]byte("content"), WriteFile},
	} {
		t.Run(name, func(t *testing.T) {
			// A lost connection gives the first error. A hash mismatch is reported only after the last byte.
			for _, cause := range []error{io.ErrUnexpectedEOF, errors.New("wrong hash")} {
				for _, at := range []int{0, 3, len(c.data) / 2, len(c.data) - 1, len(c.data)} {
					r := io.MultiReader(bytes.NewReader(c.data[:at]), iotest.ErrReader(cause))
					wantCause(t, c.read(r, tempDir(t)+"/to", Options{}), cause)
				}
			}
			must(t, c.read(iotest.DataErrReader(bytes.NewReader(c.data)), tempDir(t)+"/to", Options{}))
		})
	}
}

// A limit on the size of files stands in for a full disk. It must stay far above
// the size of the log in which go test lists the files that were opened.
func TestAFullDiskIsNoRefusal(t *testing.T) {
	const room = 32 << 20
	from := writeTree(t, tempDir(t), tree{"a": file(0o644, "")})
	must(t, os.Truncate(from+"/a", room+1))
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: before.Max}))
	var errs []error
	for _, f := range formats {
		errs = append(errs, f.read(t, packToBytes(t, f.write, from), tempDir(t), Options{}))
	}
	errs = append(errs, unpack(t, packToBytes(t, Pack, from+"/a"), tempDir(t)+"/a", Options{}))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	for _, err := range errs {
		wantCause(t, err, syscall.EFBIG)
	}
}
