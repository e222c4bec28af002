package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
)

var (
	// looksLikeJSON tells JSON from YAML in its flow style, whose first key has no quotes.
	looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`)
	yamlLine      = regexp.MustCompile(`^(?:yaml: )?line (\d+): `)
)

// syntaxOf does what kubectl's decoder does not. It keeps positions, counted from the top of the file,
// and in YAML it refuses a repeated key, by which a forgotten `---` would drop a whole object.
func syntaxOf(text string) (documents []*yamlv3.Node, line, column int, err error) {
	if !looksLikeJSON.MatchString(text) {
		documents, line, err = yamlSyntax(text)
		return documents, line, 0, err
	}
	if documents, line, column, err = jsonSyntax(text); err != nil {
		// kubectl reads it as YAML then, which allows a comment or a last comma.
		if documents, _, err := yamlSyntax(text); err == nil {
			return documents, 0, 0, nil
		}
	}
	return documents, line, column, err
}

func yamlSyntax(text string) (documents []*yamlv3.Node, line int, err error) {
	for decoder := yamlv3.NewDecoder(strings.NewReader(text)); ; {
		var document yamlv3.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, 0, nil
		}
		if err == nil {
			err = document.Decode(new(any))
		}
		if err != nil {
			line, err = explainYAML(err)
			return nil, line, err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			documents = append(documents, root)
		}
	}
}

func explainYAML(err error) (line int, _ error) {
	message := err.Error() + " (indent with spaces, and quote a value that holds `${{` or `: `)"
	if repeats, ok := errors.AsType[*yamlv3.TypeError](err); ok {
		message = repeats.Errors[0] + ": remove one, or put a line of --- between two objects"
	}
	if found := yamlLine.FindStringSubmatch(message); found != nil {
		line, _ = strconv.Atoi(found[1]) // they are digits
		message = message[len(found[0]):]
	}
	return line, errors.New(message)
}

// jsonReader makes the nodes that YAML's parser would, which cannot read all of JSON's escapes, nor a stream of objects.
type jsonReader struct {
	*json.Decoder
	text                 string
	offset, line, column int
}

func jsonSyntax(text string) (documents []*yamlv3.Node, line, column int, err error) {
	r := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1, column: 1}
	// This finds the mistakes, and bounds the depth.
	for whole := json.NewDecoder(strings.NewReader(text)); err == nil; {
		err = whole.Decode(new(json.RawMessage))
	}
	if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
		r.moveTo(int(mistake.Offset) - 1)
		return nil, r.line, r.column, fmt.Errorf("this is not JSON: %w", err)
	}
	if !errors.Is(err, io.EOF) {
		r.moveTo(len(text))
		return nil, r.line, r.column, errors.New("the JSON ends too soon: close each { and [")
	}
	for r.UseNumber(); r.More(); {
		documents = append(documents, r.value())
	}
	return documents, 0, 0, nil
}

func (r *jsonReader) moveTo(offset int) {
	passed := r.text[r.offset:max(r.offset, offset)]
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		r.line, r.column, passed = r.line+strings.Count(passed, "\n"), 1, passed[last+1:]
	}
	r.offset, r.column = offset, r.column+utf8.RuneCountInString(passed)
}

func (r *jsonReader) value() *yamlv3.Node {
	r.moveTo(len(r.text) - len(strings.TrimLeft(r.text[r.InputOffset():], " \t\n,:")))
	node := &yamlv3.Node{Kind: yamlv3.ScalarNode, Line: r.line, Column: r.column}
	switch token, _ := r.Token(); token { // the text has been checked
	case nil:
		node.Tag = "!!null"
	case json.Delim('{'), json.Delim('['):
		if node.Kind = yamlv3.SequenceNode; token == json.Delim('{') {
			node.Kind = yamlv3.MappingNode
		}
		for r.More() {
			node.Content = append(node.Content, r.value())
		}
		_, _ = r.Token() // the closing bracket
	default:
		node.Value = fmt.Sprint(token)
	}
	return node
}
