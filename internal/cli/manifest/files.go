package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Extensions are those of the files that a folder is searched for.
var Extensions = []string{".yaml", ".yml", ".json"}

// ForEachFile hands over every file, every file in a folder, and stdin for the path "-". It goes on after one that
// cannot be read, and returns an Error for each.
func ForEachFile(paths []string, stdin io.Reader, read func(name string, content io.Reader) error) []error {
	w := walker{read: read, seen: map[string]bool{}}
	for _, path := range paths {
		if path == "-" {
			w.note("standard input", read("standard input", stdin))
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			w.folder(path)
		} else {
			w.file(path)
		}
	}
	return w.errs
}

type walker struct {
	read func(string, io.Reader) error
	errs []error
	// seen keeps a file that is named twice, say also through its folder, from being run twice.
	seen map[string]bool
}

func failure(where Position, err error) error {
	if placed, ok := errors.AsType[Error](err); ok {
		return placed
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return Error{where, err}
}

func (w *walker) note(path string, err error) {
	if err != nil {
		w.errs = append(w.errs, failure(Position{File: path}, err))
	}
}

func (w *walker) folder(path string) {
	entries, err := os.ReadDir(path)
	w.note(path, err)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
		case entry.IsDir():
			w.folder(filepath.Join(path, name))
		case slices.Contains(Extensions, strings.ToLower(filepath.Ext(name))):
			w.file(filepath.Join(path, name))
		}
	}
}

func (w *walker) file(path string) {
	if w.seen[filepath.Clean(path)] {
		return
	}
	w.seen[filepath.Clean(path)] = true
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		err = w.read(path, file)
	}
	w.note(path, err)
}
