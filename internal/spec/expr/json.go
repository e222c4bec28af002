package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/tidwall/gjson"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxSpan is the size up to which a part of a large value stays text, and is parsed each time that it is read.
// Parsed whole, 16 MiB of small objects would take a gigabyte.
const maxSpan = 2 << 10

var (
	errTooDeep = errors.New("the value is over the limit of 100 levels of nesting")
	// indexing has large values parsed one at a time, since that takes several times their size.
	indexing sync.Mutex
)

// ParseJSON reads one JSON value. Integers keep all their digits.
func ParseJSON(data []byte) (ref.Val, error) { return parseJSON(data, false) }

// parseJSON finds artifacts only in what is stored, which Windlass or a workflow's author has written.
func parseJSON(data []byte, stored bool) (ref.Val, error) {
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage))
		if strings.HasSuffix(err.Error(), "exceeded max depth") {
			return nil, errTooDeep
		}
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	d := &document{stored: stored}
	if len(data) > MaxInlineSize {
		d.parsed = map[span]ref.Val{}
		indexing.Lock()
		defer indexing.Unlock()
	}
	d.text = restoreFractions(string(data))
	return d.parseValue(gjson.Parse(d.text), 0)
}

// document is valid JSON. It is a types.Adapter for the spans in its lists and maps.
type document struct {
	text   string
	stored bool
	// parsed holds the spans over maxSpan. It is nil for a small document, which is parsed whole.
	parsed map[span]ref.Val
}

type span struct{ start, end uint32 }

func (d *document) NativeToValue(native any) ref.Val {
	at, isSpan := native.(span)
	if !isSpan {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	if at.end-at.start > maxSpan {
		return d.parsed[at]
	}
	value, _ := d.parseValue(gjson.Parse(d.text[at.start:at.end]), 0) // it has been checked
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

// unquote mends broken characters as encoding/json does.
func unquote(node gjson.Result) (text string) {
	if !strings.Contains(node.Raw, `\`) && utf8.ValidString(node.Raw) {
		return node.Str
	}
	_ = json.Unmarshal([]byte(node.Raw), &text) // it is valid
	return text
}

func (d *document) staysText(node gjson.Result) bool {
	return d.parsed != nil && len(node.Raw) > maxSpan
}

// recordSpan returns the place of a part of a node that defers.
func (d *document) recordSpan(part gjson.Result, value ref.Val) span {
	at := span{uint32(part.Index), uint32(part.Index + len(part.Raw))} //nolint:gosec // no document has 4 GiB
	if len(part.Raw) > maxSpan {
		d.parsed[at] = value
	}
	return at
}

func (d *document) parseList(node gjson.Result, depth int) (ref.Val, error) {
	var (
		items []ref.Val
		spans []span
	)
	for _, part := range node.ForEach {
		item, err := d.parseValue(part, depth+1)
		switch {
		case err != nil:
			return nil, err
		case d.staysText(node):
			spans = append(spans, d.recordSpan(part, item))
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
	fields := map[string]any{}
	for key, part := range node.ForEach {
		name := unquote(key)
		if name == v1alpha1.KeyArtifact && d.stored {
			return parseStoredArtifact([]byte(part.Raw))
		}
		field, err := d.parseValue(part, depth+1)
		if err != nil {
			return nil, err
		}
		if fields[name] = field; d.staysText(node) {
			fields[name] = d.recordSpan(part, field)
		}
	}
	return sortKeys(types.NewStringInterfaceMap(d, fields)), nil
}
