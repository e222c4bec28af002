package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/yaml"

	"windlass.dev/windlass/internal/spec/strictjson"
)

// longInteger matches the integers that may not fit in 64 bits.
var longInteger = regexp.MustCompile(`^-?[1-9]\d{18,}$`)

// ReadParams reads a map of names to values, in YAML or JSON. It returns each value as the user would give it to -p.
// A list or a map becomes JSON. A scalar stays as it is written, so that the param's type determines whether 1.10 is a
// number or a version.
func ReadParams(file string, content io.Reader) (map[string]string, error) {
	text, trees, err := readAndParse(file, content)
	if err != nil || len(trees) == 0 {
		return nil, err
	}
	tree := trees[len(trees)-1]
	if len(trees) > 1 || tree.Kind != yamlv3.MappingNode {
		err := errors.New("a file of params holds one map: write `name: value` for each")
		return nil, Error{positionOf(file, tree), err}
	}
	var jsonValues map[string]json.RawMessage
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text))
	for jsonValues == nil { // Skip any empty documents before the map.
		if err := decoder.Decode(&jsonValues); err != nil {
			return nil, Error{positionOf(file, tree), strictjson.RewordError(err)}
		}
	}
	params := map[string]string{}
	for key, value := range mapEntries(tree) {
		if _, isSet := params[key.Value]; isSet {
			continue // The map's own key overrides one that it merges in.
		}
		text, err := paramText(file, key, resolveAlias(value), jsonValues[key.Value])
		if err != nil {
			return nil, err
		}
		params[key.Value] = text
	}
	return params, nil
}

// paramText returns the text of one param, given its syntax and what kubectl's decoder made of it.
func paramText(file string, key, value *yamlv3.Node, asJSON json.RawMessage) (string, error) {
	switch {
	case value.Tag == "!!null":
		err := fmt.Errorf(`%s has no value: give one, "" for empty text, or remove it`, key.Value)
		return "", Error{positionOf(file, key), err}
	case value.Kind == yamlv3.ScalarNode:
		return value.Value, nil
	case asJSON == nil:
		// The decoder has the value under another key, for example "true" for the key `on`.
		err := fmt.Errorf("YAML reads %s as another type than text: quote it", key.Value)
		return "", Error{positionOf(file, key), err}
	}
	if rounded := findRoundedInteger(value, asJSON); rounded != nil {
		err := fmt.Errorf("YAML would round this integer: write %s as JSON in quotes, or make the file JSON", key.Value)
		return "", Error{positionOf(file, rounded), err}
	}
	return string(asJSON), nil
}

// findRoundedInteger returns an integer in a YAML value whose digits are missing from the value's JSON, or nil.
func findRoundedInteger(node *yamlv3.Node, asJSON json.RawMessage) *yamlv3.Node {
	node = resolveAlias(node)
	if longInteger.MatchString(node.Value) && !bytes.Contains(asJSON, []byte(node.Value)) {
		return node
	}
	for _, child := range node.Content {
		if rounded := findRoundedInteger(child, asJSON); rounded != nil {
			return rounded
		}
	}
	return nil
}
