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

	"windlass.dev/windlass/internal/spec/strictjson"
)

var (
	// jsonStart tells JSON from YAML in flow style, whose first key has no quotes.
	jsonStart = regexp.MustCompile(`^\s*\{\s*"`)
	// yamlErrorPrefix matches what the YAML parser puts before its messages.
	yamlErrorPrefix = regexp.MustCompile(`^(yaml: )?(line \d+: )?`)
)

// parseSyntax returns a syntax tree for each document that is not empty. It does two things that kubectl's decoder does
// not. It keeps positions, counted from the top of the file. And in YAML it refuses a repeated key, so that a forgotten
// `---` cannot silently drop a whole object.
func parseSyntax(file, text string) ([]*yamlv3.Node, error) {
	if !jsonStart.MatchString(text) {
		trees, err := parseYAML(text)
		if err != nil {
			return nil, explainYAMLError(file, text, err)
		}
		return trees, nil
	}
	trees, jsonErr := parseJSON(file, text)
	if jsonErr == nil {
		return trees, nil
	}
	// kubectl reads invalid JSON as YAML, which allows a comment or a trailing comma.
	if trees, err := parseYAML(text); err == nil {
		return trees, nil
	}
	return nil, jsonErr
}

func parseYAML(text string) ([]*yamlv3.Node, error) {
	var trees []*yamlv3.Node
	decoder := yamlv3.NewDecoder(strings.NewReader(text))
	for {
		var document yamlv3.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return trees, nil
		}
		if err == nil {
			// Repeated keys are only found when a node is decoded.
			err = document.Decode(new(any))
		}
		if repeatedKeys, ok := errors.AsType[*yamlv3.TypeError](err); ok {
			repeatedKeys.Errors = repeatedKeys.Errors[:1]
		}
		if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			trees = append(trees, root)
		}
	}
}

// explainYAMLError gives an error of the YAML parser a position and advice. The parser reports the line on which the
// enclosing block begins, or no line at all. So this searches for the shortest prefix of the text that has the same
// error, and points to the start of its last line.
func explainYAMLError(file, text string, err error) Error {
	lines := strings.SplitAfter(text, "\n")
	index := sort.Search(len(lines)-1, func(last int) bool {
		_, prefixErr := parseYAML(strings.Join(lines[:last+1], ""))
		return prefixErr != nil && prefixErr.Error() == err.Error()
	})
	indent := len(lines[index]) - len(strings.TrimLeft(lines[index], " "))

	message := strictjson.RewordError(err).Error() + " (indent with spaces, and quote a value that holds `${{` or `: `)"
	if repeatedKeys, ok := errors.AsType[*yamlv3.TypeError](err); ok {
		message = repeatedKeys.Errors[0] + ": remove one, or put a line of --- between two objects"
	} else if strings.Contains(message, "unknown anchor") {
		message = err.Error() + ": define it earlier with &, or quote a value that starts with *"
	}
	return Error{
		Position: Position{File: file, Line: index + 1, Column: indent + 1},
		Cause:    errors.New(yamlErrorPrefix.ReplaceAllString(message, "")),
	}
}

// jsonParser builds the same syntax trees from JSON as the YAML parser would. That parser cannot be used, because it
// knows neither all of JSON's escapes nor a stream of several objects.
type jsonParser struct {
	decoder *json.Decoder
	text    string
	// position is the line and the column of the byte at offset.
	offset   int
	position Position
}

func parseJSON(file, text string) ([]*yamlv3.Node, error) {
	parser := &jsonParser{
		decoder:  json.NewDecoder(strings.NewReader(text)),
		text:     text,
		position: Position{File: file, Line: 1, Column: 1},
	}
	if err := parser.validate(); err != nil {
		return nil, err
	}
	var trees []*yamlv3.Node
	parser.decoder.UseNumber()
	for parser.decoder.More() {
		trees = append(trees, parser.parseValue())
	}
	return trees, nil
}

// validate finds any syntax error. It also refuses JSON that is nested too deeply for parseValue's recursion.
func (p *jsonParser) validate() error {
	decoder := json.NewDecoder(strings.NewReader(p.text))
	var err error
	for err == nil {
		err = decoder.Decode(new(json.RawMessage))
	}
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		p.advanceTo(int(syntaxErr.Offset) - 1)
		return Error{p.position, fmt.Errorf("this is not JSON: %w", err)}
	}
	if !errors.Is(err, io.EOF) {
		p.advanceTo(len(p.text))
		return Error{p.position, errors.New("the JSON ends too soon: close each { and [")}
	}
	return nil
}

// advanceTo moves the position forward to an offset in the text.
func (p *jsonParser) advanceTo(offset int) {
	skipped := p.text[p.offset:max(p.offset, offset)]
	if lastNewline := strings.LastIndexByte(skipped, '\n'); lastNewline >= 0 {
		p.position.Line += strings.Count(skipped, "\n")
		p.position.Column = 1
		skipped = skipped[lastNewline+1:]
	}
	p.position.Column += utf8.RuneCountInString(skipped)
	p.offset = offset
}

func (p *jsonParser) parseValue() *yamlv3.Node {
	// The decoder's offset is at the end of the previous token. The value starts after the separators.
	fromValue := strings.TrimLeft(p.text[p.decoder.InputOffset():], " \t\n,:")
	p.advanceTo(len(p.text) - len(fromValue))
	node := &yamlv3.Node{Kind: yamlv3.ScalarNode, Line: p.position.Line, Column: p.position.Column}
	token, _ := p.decoder.Token() // validate has checked the text.
	switch token {
	case nil:
		node.Tag = "!!null"
	case json.Delim('{'):
		node.Kind = yamlv3.MappingNode
		node.Content = p.parseElements()
	case json.Delim('['):
		node.Kind = yamlv3.SequenceNode
		node.Content = p.parseElements()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node
}

// parseElements reads up to and including the closing bracket. In an object, keys and values alternate.
func (p *jsonParser) parseElements() []*yamlv3.Node {
	var elements []*yamlv3.Node
	for p.decoder.More() {
		elements = append(elements, p.parseValue())
	}
	_, _ = p.decoder.Token() // The closing bracket.
	return elements
}
