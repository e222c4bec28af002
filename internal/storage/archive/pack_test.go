package archive

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func sampleTree() tree {
	files := tree{
		"run.sh":            file(0o755, "#!/bin/sh\n"),
		"nothing":           file(0o666, ""),
		"large":             file(0o400, randomText(bufferSize)+randomBytes(bufferSize+1)),
		"empty":             folder(0o777),
		"sealed":            folder(0o555),
		"sealed/inner":      folder(0o500),
		"sealed/inner/file": file(0o444, "within"),
		"relative":          symlink("sealed/inner"),
		"absolute":          symlink("/no/such/place"),
		"outward":           symlink("..//" + strings.Repeat("\xfe/", 200)),
		"\xff\xfe\n\\ *":    file(0o644, "odd name"),
	}
	// The whole path is longer than a system call accepts.
	for name := strings.Repeat("\xe9", 255); len(name) < 5000; name += "/" + name[:255] {
		files[name] = folder(0o750)
	}
	return files
}

func TestAFolderSurvivesForAnyUserAndUmask(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		dir, _ := unprivileged(t)
		data := packToBytes(t, f.write, writeTree(t, dir+"/from", sampleTree()))
		setUmask(t, 0o277)
		// The second time is a retry, which finds everything there.
		for range 2 {
			must(t, f.read(t, data, dir+"/new/parents/to", Options{}))
			wantTree(t, dir+"/new/parents/to", sampleTree())
		}
	})
}

func TestAFileSurvives(t *testing.T) {
	from := writeTree(t, tempDir(t), tree{"tool": file(0o751, "text"), "link": symlink("tool")})
	to := tempDir(t)
	must(t, unpack(t, packToBytes(t, Pack, from+"/link"), to+"/a/renamed", Options{}))
	must(t, readTar(t, packToBytes(t, WriteTar, from+"/tool"), to+"/tar", Options{}))
	must(t, readZip(t, packToBytes(t, WriteZip, from+"/link"), to+"/zip", Options{}))
	wantTree(t, to, tree{
		"a": folder(0o755), "a/renamed": file(0o751, "text"),
		"tar": folder(0o755), "tar/tool": file(0o751, "text"),
		"zip": folder(0o755), "zip/link": file(0o751, "text"),
	})
}

func TestOnlyContentAndPermissionsAreKept(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		dir := writeTree(t, tempDir(t), tree{
			"link": symlink("from"), "from": folder(0o755),
			"from/a": file(0o755|fs.ModeSetuid, "a"), "from/tmp": folder(0o777 | fs.ModeSticky),
		})
		t.Chdir(dir) // A socket's path must be short.
		must(t, os.Link("from/a", "from/b"))
		must(t, syscall.Mkfifo("from/fifo", 0o644))
		socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: "from/socket"})
		must(t, err)
		defer socket.Close()

		must(t, f.read(t, packToBytes(t, f.write, "link"), "to", Options{}))
		must(t, os.WriteFile("to/b", []byte("b"), 0))
		wantTree(t, "to", tree{"a": file(0o755, "a"), "b": file(0o755, "b"), "tmp": folder(0o777)})
	})
}

func TestPackGivesTheSameBytesOnAnyMachine(t *testing.T) {
	files := tree{"text": file(0o644, randomText(3<<20)), "noise": file(0o644, randomBytes(1<<20))}
	dir, owner := unprivileged(t)
	var wantFolder, wantFile []byte
	owner(func() {
		first := writeTree(t, dir+"/first", files)
		wantFolder, wantFile = packToBytes(t, Pack, first), packToBytes(t, Pack, first+"/text")
		removeTree(t, first)
	})
	second := writeTree(t, dir+"/second", files)
	must(t, os.Chtimes(second+"/text", time.Unix(1, 0), time.Unix(1, 0)))
	must(t, os.Symlink("second/text", dir+"/other"))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, cores := range []int{1, 2, 64} {
		runtime.GOMAXPROCS(cores)
		if !bytes.Equal(packToBytes(t, Pack, second), wantFolder) ||
			!bytes.Equal(packToBytes(t, Pack, dir+"/other"), wantFile) {
			t.Errorf("the bytes differ with %d cores", cores)
		}
	}
}

func drawTree(t *rapid.T) tree {
	text := func(longest int, without string) *rapid.Generator[string] {
		letter := rapid.ByteRange(1, 255).Filter(func(b byte) bool { return strings.IndexByte(without, b) < 0 })
		short := rapid.Map(rapid.SliceOfN(letter, 1, 6), func(b []byte) string { return string(b) })
		return rapid.OneOf(short, rapid.Map(short, func(s string) string { return strings.Repeat(s, longest/6) }))
	}
	files, parents := tree{}, []string{""}
	for range rapid.IntRange(0, 12).Draw(t, "entries") {
		base := text(255, "/").Filter(func(s string) bool { return s != "." && s != ".." }).Draw(t, "name")
		name := rapid.SampledFrom(parents).Draw(t, "parent") + base
		if _, taken := files[name]; taken {
			continue
		}
		mode := fs.FileMode(rapid.IntRange(0, 0o777).Draw(t, "mode"))
		switch rapid.IntRange(0, 2).Draw(t, "kind") {
		case 0:
			size := rapid.SampledFrom([]int{0, 1, 511, 512, 513, 70_000}).Draw(t, "size")
			files[name] = file(mode|0o400, (base + randomBytes(size))[:size])
		case 1:
			files[name], parents = folder(mode|0o500), append(parents, name+"/")
		default:
			files[name] = symlink(text(1000, "").Draw(t, "link"))
		}
	}
	return files
}

func TestAnyTreeSurvivesAndPacksToTheSameBytes(t *testing.T) {
	dir, _ := unprivileged(t)
	dir += "/case"
	rapid.Check(t, func(t *rapid.T) {
		defer removeTree(t, dir)
		files := drawTree(t)
		f := formats[rapid.SampledFrom([]string{"own", "tar", "zip"}).Draw(t, "format")]
		from := writeTree(t, dir+"/from", files)
		must(t, os.Chmod(from, 0o755))
		must(t, f.read(t, packToBytes(t, f.write, from), dir+"/to", Options{}))
		wantTree(t, dir+"/to", files)
		if !bytes.Equal(packToBytes(t, Pack, from), packToBytes(t, Pack, dir+"/to")) {
			t.Fatalf("the copy packs to other bytes")
		}
	})
}

func TestAMissingPathWritesNothing(t *testing.T) {
	dir := writeTree(t, tempDir(t), tree{"file": file(0o644, ""), "dangling": symlink("gone")})
	eachFormat(t, func(t *testing.T, f format) {
		for _, name := range []string{"gone", "dangling", "file/beneath"} {
			var data bytes.Buffer
			wantCause(t, f.write(&data, filepath.Join(dir, name)), fs.ErrNotExist)
			if data.Len() > 0 {
				t.Errorf("%s: wrote %d bytes", name, data.Len())
			}
		}
	})
}

func TestFilesThatCannotBePackedAreRefused(t *testing.T) {
	dir, _ := unprivileged(t)
	writeTree(t, dir, tree{
		"a": folder(0o755), "a/secret": file(0, "x"),
		"b": folder(0o755), "b/closed": folder(0),
		"loop": symlink("loop"), "huge": file(0o644, ""),
	})
	must(t, syscall.Mkfifo(dir+"/fifo", 0o644))
	must(t, os.Truncate(dir+"/huge", MaxSize+1))
	must(t, os.MkdirAll(dir+"/deep"+strings.Repeat("/d", maxDepth+1), 0o755))
	for path, mention := range map[string]string{
		"a": `"secret": permission denied`, "b": `"closed": permission denied`, "loop": "loop",
		"fifo": "neither a regular file nor a folder", "huge": "size limit", "deep": "512 levels",
	} {
		wantRefusal(t, Pack(io.Discard, filepath.Join(dir, path)), mention)
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestFilesThatChangeMidwayAreRefused(t *testing.T) {
	const size = 8 * bufferSize
	for name, change := range map[string]func(dir string) error{
		"shrinks":  func(dir string) error { return os.Truncate(dir+"/a", size-1) },
		"grows":    func(dir string) error { return os.Truncate(dir+"/a", size+1) },
		"vanishes": func(dir string) error { return os.Remove(dir + "/b") },
	} {
		t.Run(name, func(t *testing.T) {
			eachFormat(t, func(t *testing.T, f format) {
				dir := writeTree(t, tempDir(t), tree{"a": file(0o644, randomBytes(size)), "b": file(0o644, "b")})
				var data bytes.Buffer
				err := f.write(writerFunc(func(p []byte) (int, error) {
					if data.Len() == 0 {
						if err := change(dir); err != nil {
							return 0, err
						}
					}
					return data.Write(p)
				}), dir)
				wantRefusal(t, err, "changed while it was being packed")
				wantRefusal(t, f.read(t, data.Bytes(), tempDir(t), Options{}), "the archive is")
			})
		})
	}
}

func TestTheWritersErrorComesBack(t *testing.T) {
	dir := writeTree(t, tempDir(t), tree{"a": file(0o644, randomBytes(3*bufferSize))})
	broken := errors.New("connection reset")
	eachFormat(t, func(t *testing.T, f format) {
		for _, room := range []int{0, bufferSize, len(packToBytes(t, f.write, dir)) - 1} {
			wantCause(t, f.write(writerFunc(func(p []byte) (int, error) {
				room -= len(p)
				if room < 0 {
					return 0, broken
				}
				return len(p), nil
			}), dir), broken)
		}
	})
}

func TestMemoryDoesNotGrowWithSizeOrCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	dir := writeTree(t, tempDir(t), tree{"from": file(0o644, randomText(1<<20))})
	must(t, os.Truncate(dir+"/from", 64<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, unpack(t, packToBytes(t, Pack, dir+"/from"), dir+"/to", Options{}))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
		t.Errorf("allocated %d MiB", allocated>>20)
	}
}
