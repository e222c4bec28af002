package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
)

var (
	// looksLikeJSON tells JSONSchema from YAML in its flow style, whose first key has no quotes.
	looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`)
	yamlPrefix    = regexp.MustCompile(`^(yaml: )?(line \d+: )?`)
)

// syntaxOf does what kubectl's decoder does not. It keeps positions, counted from the top of the file,
// and in YAML it refuses a repeated key, by which a forgotten `---` would drop a whole object.
func syntaxOf(text string) (documents []*yamlv3.Node, line, column int, err error) {
	if !looksLikeJSON.MatchString(text) {
		if documents, err = yamlSyntax(text); err != nil {
			line, column, err = explainYAML(text, err)
		}
		return documents, line, column, err
	}
	if documents, line, column, err = jsonSyntax(text); err != nil {
		// kubectl reads it as YAML then, which allows a comment or a last comma.
		if documents, err := yamlSyntax(text); err == nil {
			return documents, 0, 0, nil
		}
	}
	return documents, line, column, err
}

func yamlSyntax(text string) (documents []*yamlv3.Node, err error) {
	for decoder := yamlv3.NewDecoder(strings.NewReader(text)); ; {
		var document yamlv3.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err == nil {
			err = document.Decode(new(any))
		}
		if repeats, ok := errors.AsType[*yamlv3.TypeError](err); ok {
			repeats.Errors = repeats.Errors[:1]
		}
		if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			documents = append(documents, root)
		}
	}
}

// explainYAML places a mistake at the start of its line. The parser names the line on which the block
// around it begins, or none, so the line is found as the first by whose end the same mistake has been made.
func explainYAML(text string, err error) (line, column int, _ error) {
	lines := strings.SplitAfter(text, "\n")
	index := sort.Search(len(lines)-1, func(last int) bool {
		_, sooner := yamlSyntax(strings.Join(lines[:last+1], ""))
		return sooner != nil && sooner.Error() == err.Error()
	})
	message := err.Error() + " (indent with spaces, and quote a value that holds `${{` or `: `)"
	if repeats, ok := errors.AsType[*yamlv3.TypeError](err); ok {
		message = repeats.Errors[0] + ": remove one, or put a line of --- between two objects"
	} else if strings.Contains(message, "unknown anchor") {
		message = err.Error() + ": define it earlier with &, or quote a value that starts with *"
	}
	return index + 1, len(lines[index]) - len(strings.TrimLeft(lines[index], " ")) + 1, errors.New(yamlPrefix.ReplaceAllString(message, ""))
}

// jsonReader makes the nodes that YAML's parser would, which cannot read all of JSONSchema's escapes, nor a stream of objects.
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
