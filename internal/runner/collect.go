package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"
)

// head keeps the start of a stream, and counts the rest.
type head struct {
	kept []byte
	size int64
}

func (h *head) Write(data []byte) (int, error) {
	h.kept = append(h.kept, data[:min(len(data), MaxResult-len(h.kept))]...)
	h.size += int64(len(data))
	return len(data), nil
}

// collect reads the outputs, and leaves out those that the result has no room for.
func collect(sources []Source, stdout *head, limit int) Result {
	result := Result{Texts: map[string]string{}}
	for _, source := range sources {
		content, err := stdout, error(nil)
		if source.Path != "" {
			content, err = readHead(source.Path)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			result.refuse(Problem{Output: source.Name, Detail: fmt.Sprintf("%.80s", err)})
		case content.size > MaxResult:
			result.refuse(Problem{Output: source.Name, Size: content.size})
		case !utf8.Valid(content.kept):
			result.refuse(Problem{Output: source.Name, Detail: "it is not UTF-8 text; encode it, with base64 for example"})
		default:
			result.Texts[source.Name] = string(bytes.TrimSuffix(content.kept, []byte("\n")))
		}
	}
	result.Fit(sources, limit)
	return result
}

// Fit leaves out the largest of the outputs until the result has room for the rest.
func (result *Result) Fit(sources []Source, limit int) {
	for {
		if result.Problem != nil && limit < MaxResult {
			result.Problem.Limit = limit
		}
		if len(result.Encode()) <= limit || len(result.Texts) == 0 {
			return
		}
		largest := result.largest(sources)
		result.refuse(Problem{Output: largest, Size: max(int64(len(result.Texts[largest])), 1)})
		delete(result.Texts, largest)
	}
}

func (r *Result) refuse(problem Problem) {
	if r.Problem == nil {
		r.Problem = &problem
	}
}

func (r *Result) largest(sources []Source) string {
	name, size := "", -1
	for _, source := range sources {
		if text, found := r.Texts[source.Name]; found && len(text) > size {
			name, size = source.Name, len(text)
		}
	}
	return name
}

// readNote returns as much as there is room for of the message that the command left in a file.
func readNote(path string, room int) string {
	content, err := readHead(path)
	if err != nil {
		return ""
	}
	return strings.ToValidUTF8(string(content.kept[:max(0, min(room, len(content.kept)))]), "")
}

func readHead(path string) (*head, error) {
	for _, variable := range []string{OutputsEnv, WorkspaceEnv} {
		if rest, found := strings.CutPrefix(path, "$"+variable+"/"); found {
			path = os.Getenv(variable) + "/" + rest
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := &head{}
	_, err = io.Copy(content, io.LimitReader(file, MaxResult+1))
	if content.size > MaxResult {
		content.size = max(content.size, info.Size())
	}
	return content, err
}
