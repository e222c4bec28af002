package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ReadParams reads a map of names to values, in YAML or JSONSchema. Each value comes as `-p` would take it: a
// scalar as it is written, so that its param's type decides whether 1.10 is a number, and the rest as JSONSchema.
func ReadParams(file string, source io.Reader) (map[string]string, error) {
	text, documents, err := parse(file, source)
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	if last := documents[len(documents)-1]; len(documents) > 1 || last.Kind != yamlv3.MappingNode {
		return nil, Error{positionOf(file, last), errors.New("a file of params holds one map: write `name: value` for each")}
	}
	var values map[string]json.RawMessage
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text)); values == nil; {
		if err := decoder.Decode(&values); err != nil {
			return nil, Error{positionOf(file, documents[0]), err}
		}
	}
	params := map[string]string{}
	for key, value := range entries(documents[0]) {
		_, overridden := params[key.Value]
		switch value = cmp.Or(value.Alias, value); {
		case overridden:
		case value.Tag == "!!null":
			return nil, Error{positionOf(file, key), fmt.Errorf(`%s has no value: give one, "" for empty text, or remove it`, key.Value)}
		case value.Kind == yamlv3.ScalarNode:
			params[key.Value] = value.Value
		case values[key.Value] == nil:
			return nil, Error{positionOf(file, key), fmt.Errorf("YAML reads %s as another type than text: quote it", key.Value)}
		default:
			if rounded := roundedByYAML(value, values[key.Value]); rounded != nil {
				return nil, Error{positionOf(file, rounded), fmt.Errorf(
					"YAML would round this integer: write %s as JSON in quotes, or make the file JSON", key.Value)}
			}
			params[key.Value] = string(values[key.Value])
		}
	}
	return params, nil
}

var longInteger = regexp.MustCompile(`^-?[1-9]\d{18,}$`)

// roundedByYAML returns an integer within a node whose digits are not in the JSONSchema that was made of it, or nil.
func roundedByYAML(node *yamlv3.Node, converted json.RawMessage) *yamlv3.Node {
	node = cmp.Or(node.Alias, node)
	if longInteger.MatchString(node.Value) && !bytes.Contains(converted, []byte(node.Value)) {
		return node
	}
	for _, child := range node.Content {
		if rounded := roundedByYAML(child, converted); rounded != nil {
			return rounded
		}
	}
	return nil
}
