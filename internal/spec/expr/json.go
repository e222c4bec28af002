package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/tidwall/gjson"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxSpan is the size up to which a part of a large document stays as text, and is parsed each time that an
// expression reads it. If 16 MiB of small objects were all kept parsed, they would take a gigabyte.
const maxSpan = 2 << 10

var errTooDeep = errors.New("the value is over the limit of 100 levels of nesting")

// ParseJSON parses one JSON value from outside Windlass, such as a response's body. Integers keep all their digits.
// A caller that may parse large texts concurrently calls Limiter.AcquireParsing first.
func ParseJSON(data []byte) (ref.Val, error) { return parseJSON(data, false) }

// parseJSON parses one JSON value. allowArtifacts must be true only for JSON that Windlass or the workflow's author
// wrote, because it turns objects with the key v1alpha1.KeyArtifact into artifacts.
func parseJSON(data []byte, allowArtifacts bool) (ref.Val, error) {
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage)) // Valid does not say what is wrong.
		if strings.HasSuffix(err.Error(), "exceeded max depth") {
			return nil, errTooDeep
		}
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	d := &document{text: restoreFractions(string(data)), allowArtifacts: allowArtifacts}
	if len(data) > MaxInlineSize {
		d.largeSpans = map[span]ref.Val{}
	}
	return d.parseValue(gjson.Parse(d.text), 0)
}

// document is a valid JSON text. A small one is parsed whole. In a large one, the big lists and maps hold spans
// instead of values, and CEL calls NativeToValue to parse a span when an expression reads it.
type document struct {
	text           string
	allowArtifacts bool
	// largeSpans holds the values of the spans that are longer than maxSpan. It is nil for a small document.
	largeSpans map[span]ref.Val
}

// span is the range of a document's text that holds one value.
type span struct{ start, end uint32 }

// NativeToValue implements types.Adapter.
func (d *document) NativeToValue(native any) ref.Val {
	at, isSpan := native.(span)
	if !isSpan {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	if at.end-at.start > maxSpan {
		return d.largeSpans[at]
	}
	value, _ := d.parseValue(gjson.Parse(d.text[at.start:at.end]), 0) // parseJSON has parsed it without error.
	return value
}

func (d *document) parseValue(node gjson.Result, depth int) (ref.Val, error) {
	switch {
	case depth > MaxDepth:
		return nil, errTooDeep
	case node.IsArray():
		return d.parseList(node, depth)
	case node.IsObject():
		return d.parseObject(node, depth)
	case node.Type == gjson.Number:
		return parseNumber(node.Raw)
	case node.Type == gjson.String:
		return types.String(unquote(node)), nil
	case node.IsBool():
		return types.Bool(node.Bool()), nil
	}
	return types.NullValue, nil
}

// unquote returns the text of a JSON string. It replaces invalid characters in the same way as encoding/json.
func unquote(node gjson.Result) string {
	if !strings.Contains(node.Raw, `\`) && utf8.ValidString(node.Raw) {
		return node.Str
	}
	var text string
	_ = json.Unmarshal([]byte(node.Raw), &text) // The document is valid JSON.
	return text
}

// holdsSpans reports whether a list or an object is large enough to keep its children as spans.
func (d *document) holdsSpans(node gjson.Result) bool {
	return d.largeSpans != nil && len(node.Raw) > maxSpan
}

// recordSpan returns the span of a node. It keeps the node's value only if the node is longer than maxSpan.
func (d *document) recordSpan(node gjson.Result, value ref.Val) span {
	at := span{uint32(node.Index), uint32(node.Index + len(node.Raw))} //nolint:gosec // No document has 4 GiB.
	if len(node.Raw) > maxSpan {
		d.largeSpans[at] = value
	}
	return at
}

func (d *document) parseList(node gjson.Result, depth int) (ref.Val, error) {
	var (
		items []ref.Val
		spans []span
	)
	for _, child := range node.ForEach {
		item, err := d.parseValue(child, depth+1)
		switch {
		case err != nil:
			return nil, err
		case d.holdsSpans(node):
			spans = append(spans, d.recordSpan(child, item))
		default:
			items = append(items, item)
		}
	}
	if spans != nil {
		return types.NewDynamicList(d, spans), nil
	}
	return newList(items), nil
}

func (d *document) parseObject(node gjson.Result, depth int) (ref.Val, error) {
	fields := map[string]any{} // Each is a ref.Val or a span.
	for key, child := range node.ForEach {
		name := unquote(key)
		if name == v1alpha1.KeyArtifact && d.allowArtifacts {
			return parseStoredArtifact([]byte(child.Raw))
		}
		value, err := d.parseValue(child, depth+1)
		switch {
		case err != nil:
			return nil, err
		case d.holdsSpans(node):
			fields[name] = d.recordSpan(child, value)
		default:
			fields[name] = value
		}
	}
	return sortKeys(types.NewStringInterfaceMap(d, fields)), nil
}
