package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"windlass.dev/windlass/internal/spec/strictjson"
)

// Document is a file that holds one map and is not a Kubernetes object, such as the cases of `windlass test`.
type Document[T any] struct {
	Content T
	// source has no fields, and serves only to find positions.
	source Object
}

// ReadDocument reads such a file. Unknown fields and wrong types are returned as findings, and not as the error.
func ReadDocument[T any](file string, content io.Reader) (*Document[T], []Finding, error) {
	text, trees, err := readAndParse(file, content)
	if err != nil {
		return nil, nil, err
	}
	notOneMap := Error{Position{File: file}, errors.New("the file must hold exactly one map")}
	if len(trees) != 1 {
		return nil, nil, notOneMap
	}
	var raw json.RawMessage
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text))
	for len(raw) == 0 || string(raw) == "null" { // Skip any empty documents before the map.
		if err := decoder.Decode(&raw); err != nil {
			return nil, nil, errorAt(positionOf(file, trees[0]), err)
		}
	}
	tree, err := strictjson.Parse(raw)
	if err != nil {
		return nil, nil, notOneMap
	}
	document := &Document[T]{source: Object{File: file, syntaxTree: trees[0]}}
	errs, err := strictjson.Decode(tree, &document.Content, nil)
	return document, document.Findings(errs), err
}

// Findings returns errors in the document's fields, with their positions.
func (d *Document[T]) Findings(errs field.ErrorList) []Finding {
	var findings []Finding
	for _, err := range errs {
		findings = append(findings, Finding{
			Position: d.source.Locate(err.Field),
			Severity: SeverityError,
			Field:    err.Field,
			Message:  err.ErrorBody(),
		})
	}
	return findings
}
