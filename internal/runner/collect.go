package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"unicode/utf8"
)

// MaxValueSize is the size of the largest output that is not an artifact.
const MaxValueSize = 16 << 20

// head keeps the start of a stream, and counts the rest.
type head struct {
	kept []byte
	size int64
}

func (h *head) Write(data []byte) (int, error) {
	h.kept = append(h.kept, data[:min(len(data), MaxValueSize+len("\n")-len(h.kept))]...)
	h.size += int64(len(data))
	return len(data), nil
}

// collect reads the outputs that are text.
func collect(sources []Output, stdout *head) Result {
	result := Result{Texts: map[string]string{}}
	for _, source := range sources {
		if source.Type == TypeArtifact {
			continue
		}
		content, err := stdout, error(nil)
		if source.Path != "" {
			content, err = readHead(expand(source.Path), MaxValueSize+int64(len("\n")))
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			result.refuse(OutputProblem{Output: source.Name, Detail: fmt.Sprintf("%.80s", err)})
			continue
		}
		switch text := bytes.TrimSuffix(content.kept, []byte("\n")); {
		case content.size > int64(len(content.kept)) || len(text) > MaxValueSize:
			result.refuse(OutputProblem{Output: source.Name, Size: content.size})
		case !utf8.Valid(text):
			result.refuse(OutputProblem{Output: source.Name, Detail: "it is not UTF-8 text; make it an artifact, or encode it"})
		default:
			result.Texts[source.Name] = string(text)
		}
	}
	return result
}

// fitted returns the result without its largest outputs, if it has no room for them.
func (r Result) fitted(limit int) Result {
	r.Texts, r.Refs = maps.Clone(r.Texts), maps.Clone(r.Refs)
	bySize := slices.SortedFunc(maps.Keys(r.Texts), func(a, b string) int { return len(r.Texts[b]) - len(r.Texts[a]) })
	for _, name := range slices.Concat(bySize, slices.Sorted(maps.Keys(r.Refs))) {
		if len(r.Texts[name]) <= limit && len(r.Encode()) <= limit {
			break
		}
		r.refuse(OutputProblem{Output: name, Size: max(int64(len(r.Texts[name])), 1), Limit: limit})
		delete(r.Texts, name)
		delete(r.Refs, name)
	}
	return r
}

func (r *Result) refuse(problem OutputProblem) {
	if r.OutputProblem == nil {
		r.OutputProblem = &problem
	}
}

// readNote returns the start of the message that the command left in a file.
func readNote(path string) string {
	content, err := readHead(path, MaxResultSize)
	if err != nil {
		return ""
	}
	return string(content.kept)
}

func readHead(path string, limit int64) (*head, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file; for a folder, set type: artifact")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	kept := bytes.NewBuffer(make([]byte, 0, min(info.Size(), limit)+bytes.MinRead))
	size, err := kept.ReadFrom(io.LimitReader(file, limit))
	if size == limit {
		size = max(size, info.Size())
	}
	return &head{kept: kept.Bytes(), size: size}, err
}
