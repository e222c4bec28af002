package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	"windlass.dev/windlass/internal/spec/strictjson"
)

// lineEndNormalizer is needed because kubectl's decoder misses a `---` after a lone CR, and drops what follows.
var lineEndNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Error says that a file, or a document in it, cannot be read.
type Error struct {
	Position
	Cause error
}

func (e Error) Error() string { return e.String() + ": " + e.Cause.Error() }

func (e Error) Unwrap() error { return e.Cause }

// errorAt returns err as an Error. If it already is one, it keeps its own position.
func errorAt(position Position, err error) error {
	if positioned, ok := errors.AsType[Error](err); ok {
		return positioned
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // The position already has the path.
	}
	return Error{position, strictjson.RewordError(err)}
}

// Read returns the objects in files and folders, and in stdin if a path is "-". It continues after a file that cannot
// be read, and returns an Error for each.
func Read(paths []string, stdin io.Reader) ([]Object, []error) {
	reader := objectReader{explicitFiles: append([]string{StdinName}, paths...)}
	fileErrs := ForEachFile(paths, stdin, reader.readFile)
	return reader.objects, append(fileErrs, reader.errs...)
}

// objectReader collects the results of one call of Read.
type objectReader struct {
	// explicitFiles holds the files that the user named, as opposed to those found in a folder.
	explicitFiles []string
	objects       []Object
	errs          []error
}

// readFile parses a file twice. The values come from kubectl's decoder, and their positions from a syntax tree.
func (r *objectReader) readFile(file string, content io.Reader) error {
	text, trees, err := readAndParse(file, content)
	if err != nil {
		return err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text))
	for {
		var tree *yamlv3.Node
		if len(trees) > 0 {
			tree = trees[0]
		}
		document, err := decodeDocument(decoder)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errorAt(positionOf(file, tree), err)
		case document != nil: // An empty document has no tree.
			r.addDocument(file, tree, document)
			trees = trees[min(1, len(trees)):]
		}
	}
}

// decodeDocument returns the next document, which may be any JSON value. It returns nil for an empty one.
func decodeDocument(decoder *yaml.YAMLOrJSONDecoder) (any, error) {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil || len(raw) == 0 {
		return nil, err
	}
	var document any
	err := utiljson.Unmarshal(raw, &document)
	return document, err
}

// readAndParse returns a file's text, and the syntax tree of each of its documents that is not empty.
func readAndParse(file string, content io.Reader) (text string, trees []*yamlv3.Node, err error) {
	position := Position{File: file}
	data, err := io.ReadAll(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", nil, errorAt(position, err)
	}
	if !utf8.Valid(data) {
		return "", nil, errorAt(position, errors.New("the text is not UTF-8: save the file as UTF-8"))
	}
	text = lineEndNormalizer.Replace(string(data))
	trees, err = parseSyntax(file, text)
	return text, trees, err
}

// addDocument adds an object, the items of a List, or an error.
func (r *objectReader) addDocument(file string, tree *yamlv3.Node, document any) {
	fields, _ := document.(map[string]any)
	looksLikeObject := fields["apiVersion"] != nil || fields["kind"] != nil || fields["spec"] != nil
	if !looksLikeObject && !slices.Contains(r.explicitFiles, file) {
		// A folder may also hold params, a schema or a kustomization.
		return
	}
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, File: file, syntaxTree: tree}
	if err := checkTypeMeta(object); err != nil {
		r.errs = append(r.errs, errorAt(positionOf(file, tree), err))
		return
	}
	items, hasItems := fields["items"].([]any)
	if !hasItems || !strings.HasSuffix(object.GetKind(), "List") {
		r.objects = append(r.objects, object)
		return
	}
	for i, item := range items {
		_, itemTree := findField(tree, fmt.Sprintf("items[%d]", i))
		r.addDocument(file, itemTree, item)
	}
}

func checkTypeMeta(object Object) error {
	switch {
	case object.Object == nil:
		return errors.New("not a Kubernetes object: write a map with apiVersion, kind, metadata and spec")
	case object.GetKind() == "":
		return errors.New("kind is missing: add one, such as `kind: Workflow`")
	case object.GetAPIVersion() == "":
		return fmt.Errorf("apiVersion is missing from the %s: Windlass's is `apiVersion: %s`",
			object.GetKind(), v1alpha1.GroupVersion)
	}
	return nil
}
