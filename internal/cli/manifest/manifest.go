// Package manifest decides which objects the files on a command line hold. Values are read as
// kubectl reads them, so a file means the same to both.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

var extensions = []string{".yaml", ".yml", ".json"}

// lineEnds is for kubectl's decoder, which misses a `---` after a lone CR and drops what follows.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns the objects in files, in folders, and in stdin for the path "-". It goes on after
// a file that cannot be read, and returns an error for each.
func Read(paths []string, stdin io.Reader) ([]Object, []error) {
	r := reader{seen: map[string]bool{}}
	for _, path := range paths {
		if path == "-" {
			r.stream("standard input", stdin)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			r.folder(path)
		} else {
			r.file(path)
		}
	}
	return r.objects, r.errs
}

type reader struct {
	objects []Object
	errs    []error
	// seen keeps a file that is named twice, say also through its folder, from being run twice.
	seen map[string]bool
}

func (r *reader) fail(where string, err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	r.errs = append(r.errs, fmt.Errorf("%s: %w", where, err))
}

func (r *reader) folder(path string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		r.fail(path, err)
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
		case entry.IsDir():
			r.folder(filepath.Join(path, name))
		case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			r.file(filepath.Join(path, name))
		}
	}
}

func (r *reader) file(path string) {
	if r.seen[filepath.Clean(path)] {
		return
	}
	r.seen[filepath.Clean(path)] = true
	file, err := os.Open(path)
	if err != nil {
		r.fail(path, err)
		return
	}
	defer file.Close()
	r.stream(path, file)
}

func (r *reader) stream(file string, source io.Reader) {
	text, err := io.ReadAll(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	if err == nil {
		err = checkSyntax(text)
	}
	if err != nil {
		r.fail(file, err)
		return
	}
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(lineEnds.Replace(string(text))), len(text))
	for number := 1; ; number++ {
		var (
			raw      json.RawMessage
			document any
		)
		err := decoder.Decode(&raw)
		if err == nil && len(raw) > 0 {
			err = utiljson.Unmarshal(raw, &document)
		}
		switch place := fmt.Sprintf("%s: document %d", file, number); {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			r.fail(place, err)
			return
		case document != nil:
			r.add(file, place, document)
		}
	}
}

// checkSyntax does two things that kubectl's decoder does not. It counts lines from the top of the
// file, and it refuses a repeated key, by which a forgotten `---` would drop a whole object.
func checkSyntax(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("the text is not UTF-8: save the file as UTF-8")
	}
	if yaml.IsJSONBuffer(text) {
		return nil
	}
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	for {
		err := decoder.Decode(new(any))
		if repeats, ok := errors.AsType[*yamlv3.TypeError](err); ok {
			return fmt.Errorf("%s: remove one, or put a line of --- between two objects", repeats.Errors[0])
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%w (indent with spaces, and quote a value that holds `${{` or `: `)", err)
		}
	}
}

func (r *reader) add(file, place string, document any) {
	fields, _ := document.(map[string]any)
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, File: file}
	items, hasItems := fields["items"].([]any)
	switch {
	case fields == nil:
		r.fail(place, errors.New("not a Kubernetes object: write a map with apiVersion, kind, metadata and spec"))
	case object.GetKind() == "":
		r.fail(place, errors.New("kind is missing: add one, such as `kind: Workflow`"))
	case object.GetAPIVersion() == "":
		r.fail(place, fmt.Errorf("apiVersion is missing from the %s: Windlass's is `apiVersion: %s`", object.GetKind(), v1alpha1.GroupVersion))
	case hasItems && strings.HasSuffix(object.GetKind(), "List"):
		for i, item := range items {
			r.add(file, fmt.Sprintf("%s: items[%d]", place, i), item)
		}
	default:
		r.objects = append(r.objects, object)
	}
}
