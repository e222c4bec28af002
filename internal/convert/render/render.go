// Package render writes the converter's objects as YAML that a person can read and keep: keys come in a natural
// order, short lists and maps stand on one line, and scripts are block literals.
package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFlowWidth is the most text that a list or a map may hold, and still be written on one line.
const maxFlowWidth = 80

var (
	// plainWord matches the text that never needs quotes, unless it is a keyword: words, quantities and flags.
	plainWord = regexp.MustCompile(`^[A-Za-z/_][A-Za-z0-9/_.-]*( [A-Za-z0-9/_.-]+)*$` +
		`|^[0-9]+(ms|s|m|h|Mi|Gi)$` +
		`|^--?[a-zA-Z][a-zA-Z-]*$`)
	keyword = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)

	// keyOrder ranks the keys of a map. First comes what a thing is, then when it runs, then what it does, and last
	// what it produces. Any other key has rank 0.
	keyOrder = map[string]int{
		"apiVersion": -9, "kind": -8, "metadata": -7, "name": -6, "image": -5, "params": -5,
		"command": -4, "needs": -4, "always": -3, "when": -2,
		"script": 1, "pod": 2, "stages": 3, "finally": 4, "outputs": 5, "templates": 6,
	}
)

// YAML writes a JSON object as a YAML document.
func YAML(object []byte) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	root, err := readNode(decoder)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return "", err
	}
	err = encoder.Close()
	return text.String(), err
}

// readNode reads one JSON value as a YAML node. It reads tokens, because decoding into a map would lose the key order.
func readNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch value := token.(type) {
	case string:
		return stringNode(value), nil
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	case json.Delim:
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}, nil
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for decoder.More() {
		child, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	if token == json.Delim('{') {
		pairs := slices.Collect(slices.Chunk(node.Content, 2))
		slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int {
			return cmp.Compare(keyOrder[a[0].Value], keyOrder[b[0].Value])
		})
		node.Kind = yaml.MappingNode
		node.Content = slices.Concat(pairs...)
	}
	if fitsLine(node) {
		node.Style = yaml.FlowStyle
	}
	_, err = decoder.Token()
	return node, err
}

// stringNode returns a node for a string, in the quoting style that reads best.
func stringNode(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	switch {
	case plainWord.MatchString(value) && !keyword.MatchString(value):
	case strings.Contains(value, "\n") && strings.TrimLeft(value, " \t\n") == value:
		node.Style = yaml.LiteralStyle
	case strings.Contains(value, `"`) && !strings.ContainsAny(value, "'\n"):
		node.Style = yaml.SingleQuotedStyle
	default:
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func fitsLine(node *yaml.Node) bool {
	width := 0
	for _, child := range node.Content {
		if child.Kind != yaml.ScalarNode || strings.Contains(child.Value, "\n") {
			return false
		}
		width += len(child.Value) + len(", ")
	}
	return width <= maxFlowWidth
}
