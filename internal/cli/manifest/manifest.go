// Package manifest decides which objects the files on a command line hold. Values are read as
// kubectl reads them, so a file means the same to both.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// lineEnds is for kubectl's decoder, which misses a `---` after a lone CR and drops what follows.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns the objects in files, in folders, and in stdin for the path "-". It goes on after
// a file that cannot be read, and returns an Error for each.
func Read(paths []string, stdin io.Reader) ([]Object, []error) {
	r := reader{named: append([]string{"standard input"}, paths...)}
	r.errs = append(ForEachFile(paths, stdin, r.stream), r.errs...)
	return r.objects, r.errs
}

type reader struct {
	// named holds the files that were asked for, and not only found in a folder.
	named   []string
	objects []Object
	errs    []error
}

// Error is a file, or a part of one, that cannot be read.
type Error struct {
	Position
	Cause error
}

func (e Error) Error() string { return e.String() + ": " + e.Cause.Error() }

func (e Error) Unwrap() error { return e.Cause }

func (r *reader) fail(where Position, err error) { r.errs = append(r.errs, failure(where, err)) }

func (r *reader) stream(file string, source io.Reader) error {
	text, sources, err := parse(file, source)
	if err != nil {
		return err
	}
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text)); ; {
		var (
			raw      json.RawMessage
			document any
			source   *yamlv3.Node
		)
		err := decoder.Decode(&raw)
		if err == nil && len(raw) > 0 {
			err = utiljson.Unmarshal(raw, &document)
		}
		if len(sources) > 0 {
			source = sources[0]
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return failure(positionOf(file, source), err)
		case document != nil:
			r.add(file, source, document)
			sources = sources[min(1, len(sources)):]
		}
	}
}

// parse returns a file's text, and the syntax of each document that is not empty.
func parse(file string, source io.Reader) (text string, documents []*yamlv3.Node, _ error) {
	data, err := io.ReadAll(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	if err == nil && !utf8.Valid(data) {
		err = errors.New("the text is not UTF-8: save the file as UTF-8")
	}
	at := Position{File: file}
	if text = lineEnds.Replace(string(data)); err == nil {
		documents, at.Line, at.Column, err = syntaxOf(text)
	}
	if err != nil {
		return "", nil, failure(at, err)
	}
	return text, documents, nil
}

func (r *reader) add(file string, source *yamlv3.Node, document any) {
	fields, _ := document.(map[string]any)
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, File: file, source: source}
	items, hasItems := fields["items"].([]any)
	switch place := positionOf(file, source); {
	case !slices.Contains(r.named, file) && fields["apiVersion"] == nil && fields["kind"] == nil && fields["spec"] == nil:
		// A folder may hold params, a schema or a kustomization too.
	case fields == nil:
		r.fail(place, errors.New("not a Kubernetes object: write a map with apiVersion, kind, metadata and spec"))
	case object.GetKind() == "":
		r.fail(place, errors.New("kind is missing: add one, such as `kind: Workflow`"))
	case object.GetAPIVersion() == "":
		r.fail(place, fmt.Errorf("apiVersion is missing from the %s: Windlass's is `apiVersion: %s`", object.GetKind(), v1alpha1.GroupVersion))
	case hasItems && strings.HasSuffix(object.GetKind(), "List"):
		for i, item := range items {
			_, entry := locate(source, fmt.Sprintf("items[%d]", i))
			r.add(file, entry, item)
		}
	default:
		r.objects = append(r.objects, object)
	}
}
