package manifest

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StdinName is what messages call the path "-".
const StdinName = "standard input"

// Extensions are the extensions of the files that are read from a folder.
var Extensions = []string{".yaml", ".yml", ".json"}

// ForEachFile calls read for each file among the paths, for each file in a folder or its subfolders, and for stdin if a
// path is "-". It continues after a failure, and returns an Error for each.
func ForEachFile(paths []string, stdin io.Reader, read func(name string, content io.Reader) error) []error {
	walker := fileWalker{read: read, visited: map[string]bool{}}
	for _, path := range paths {
		switch {
		case path == "-":
			walker.addError(StdinName, read(StdinName, stdin))
		case isFolder(path):
			walker.visitFolder(path)
		default:
			walker.visitFile(path)
		}
	}
	return walker.errs
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

type fileWalker struct {
	read func(name string, content io.Reader) error
	errs []error
	// visited keeps a file from being run twice if it is named twice, for example by itself and through its folder.
	visited map[string]bool
}

// addError does nothing if err is nil.
func (w *fileWalker) addError(path string, err error) {
	if err != nil {
		w.errs = append(w.errs, errorAt(Position{File: path}, err))
	}
}

func (w *fileWalker) visitFolder(path string) {
	entries, err := os.ReadDir(path)
	w.addError(path, err)
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			continue
		}
		if entry.IsDir() {
			w.visitFolder(filepath.Join(path, name))
		} else if slices.Contains(Extensions, strings.ToLower(filepath.Ext(name))) {
			w.visitFile(filepath.Join(path, name))
		}
	}
}

func (w *fileWalker) visitFile(path string) {
	cleanPath := filepath.Clean(path)
	if w.visited[cleanPath] {
		return
	}
	w.visited[cleanPath] = true
	file, err := os.Open(path)
	if err != nil {
		w.addError(path, err)
		return
	}
	defer file.Close()
	w.addError(path, w.read(path, file))
}
