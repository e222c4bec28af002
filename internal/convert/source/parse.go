package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "sigs.k8s.io/yaml"
)

// The limits of a file.
const (
	MaxBytes = 16 << 20
	maxNodes = 1_000_000
	maxDepth = 200
)

var (
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	errorLine  = regexp.MustCompile(`^yaml: line (\d+): `)
	oldBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

// Parse returns the documents of a file that are not empty. Values are read as kubectl reads them.
// If the YAML is not valid, it logs an error and returns the documents before the mistake.
func Parse(file string, data []byte, log *Log) []*Node {
	whole := &Node{Position: Position{File: file}}
	if len(data) > MaxBytes {
		log.Errorf(whole, "the file is over the limit of 16 MiB: split it")
		return nil
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		log.Errorf(whole, "the text is not UTF-8: save the file as UTF-8")
		return nil
	}
	p := parser{positionOf: func(node *yaml.Node) Position { return Position{file, node.Line, node.Column} }}
	documents := p.documents(string(data))
	if p.err != nil {
		whole.Position.Line = p.line
		log.Errorf(whole, "%v", p.err)
	}
	return documents
}

// ParseEmbedded parses a string that holds one YAML document. All of its nodes get the position of that string.
func ParseEmbedded(text string, within *Node) (*Node, error) {
	p := parser{positionOf: func(*yaml.Node) Position { return within.Position }}
	documents := p.documents(text)
	switch {
	case p.err != nil:
		return nil, p.err
	case len(documents) != 1:
		return nil, fmt.Errorf("it has %d documents, and not one", len(documents))
	}
	return documents[0], nil
}

// parser turns the YAML library's nodes into Nodes, and expands aliases. It stops at the first error.
type parser struct {
	positionOf func(*yaml.Node) Position
	nodes      int
	err        error
	line       int
}

func (p *parser) fail(line int, format string, args ...any) {
	if p.err == nil {
		p.line = line
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *parser) documents(text string) (documents []*Node) {
	decoder := yaml.NewDecoder(strings.NewReader(lineEnds.Replace(text)))
	for p.err == nil {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents
		case err != nil:
			line, problem := 0, strings.TrimPrefix(err.Error(), "yaml: ")
			if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
				line, _ = strconv.Atoi(match[1])
				problem = err.Error()[len(match[0]):]
			}
			p.fail(line, "not valid YAML: %s (indent with spaces, and quote a value that holds `{{` or `: `)", problem)
		default:
			if node := p.node(document.Content[0], 0); p.err == nil && !node.isNull() {
				documents = append(documents, node)
			}
		}
	}
	return documents
}

func (p *parser) node(from *yaml.Node, depth int) *Node {
	node := &Node{Position: p.positionOf(from), anchored: from.Anchor != ""}
	p.nodes++
	if p.nodes > maxNodes || depth > maxDepth {
		p.fail(from.Line, "with its aliases expanded, the YAML is over the limit of 1,000,000 values or 200 levels")
	}
	switch {
	case p.err != nil:
	case from.Kind == yaml.AliasNode:
		node = p.node(from.Alias, depth+1)
		node.anchored = false
	case from.Kind == yaml.MappingNode:
		node.kind = mapping
		p.fields(node, from, depth)
	case from.Kind == yaml.SequenceNode:
		node.kind = list
		for _, entry := range from.Content {
			node.children = append(node.children, p.node(entry, depth+1))
		}
	default:
		node.Plain = from.Style == 0
		node.value = scalarValue(from)
	}
	return node
}

// fields reads the entries of a map. Its own keys win over those that `<<` merges into it.
func (p *parser) fields(node *Node, from *yaml.Node, depth int) {
	var merged []*Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(from.Content, 2) {
		key, value := pair[0], p.node(pair[1], depth+1)
		switch {
		case key.Kind != yaml.ScalarNode:
			p.fail(key.Line, "a key must be text: quote a value that starts with `{{`")
		case key.Tag == "!!merge" && value.IsList():
			merged = append(merged, value.children...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen[key.Value]:
			p.fail(key.Line, "the key %q is repeated: remove one, or put a line of --- between two objects",
				key.Value)
		default:
			if _, isBool := value.value.(bool); isBool && key.Value == "name" && pair[1].Kind == yaml.ScalarNode {
				value.value = pair[1].Value // A name such as `n` is not meant as a boolean.
			}
			seen[key.Value] = true
			value.Key = key.Value
			value.Position = p.positionOf(key)
			node.children = append(node.children, value)
		}
	}
	for _, other := range merged {
		if !other.IsMap() {
			p.fail(from.Line, "only a map can be merged with <<")
		}
		for _, child := range other.children {
			if !seen[child.Key] {
				seen[child.Key] = true
				node.children = append(node.children, child)
			}
		}
	}
}

// scalarValue follows YAML 1.1, as Kubernetes does: `yes` is a boolean, and `0755` is octal.
func scalarValue(from *yaml.Node) (value any) {
	isText := from.Tag == "!!str" || from.Tag == "!!timestamp"
	if isText && (from.Style != 0 || !oldBoolean.MatchString(from.Value)) {
		return from.Value
	}
	data, err := kubeyaml.YAMLToJSON([]byte(from.Value))
	if err != nil {
		return from.Value
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return from.Value
	}
	switch value.(type) {
	case nil, bool, json.Number:
		return value
	}
	return from.Value
}
