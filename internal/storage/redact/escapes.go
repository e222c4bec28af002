package redact

import (
	"bytes"
	"encoding/hex"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxLayers covers JSON within JSON, a URL within JSON, and a URL within a URL.
	maxLayers = 2
	// maxGrowth is how many bytes one byte can take beneath all layers, if each is written as \u00XX.
	maxGrowth = 6 * 6
)

// escapeKind is one way to escape text.
type escapeKind struct {
	// starts has the characters that an escape can start with.
	starts string
	// read returns what the escape at the start of a text stands for, and its length, which is more than that of
	// the value. The length is 0 if there is no escape.
	read func(text []byte) (value []byte, length int)
}

var escapeKinds = []escapeKind{{"\\\r\n", readBackslash}, {"%", readPercent}}

// next splits off the start of a text: one escape, or else the plain bytes before the next possible one.
func (k escapeKind) next(text []byte) (value []byte, length int) {
	if value, length = k.read(text); length > 0 {
		return value, length
	}
	length = 1 + bytes.IndexAny(text[1:], k.starts)
	if length == 0 {
		length = len(text)
	}
	return text[:length], length
}

// decode removes one layer of escapes.
func (k escapeKind) decode(text []byte) []byte {
	if !bytes.ContainsAny(text, k.starts) {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for len(text) > 0 {
		value, length := k.next(text)
		decoded = append(decoded, value...)
		text = text[length:]
	}
	return decoded
}

// locate turns ordered spans of the decoded text into spans of the text itself.
func (k escapeKind) locate(text []byte, spans []span) []span {
	// The current piece starts at offset in the text, and at decodedOffset in the decoded text.
	var offset, decodedOffset int
	value, length := k.next(text)
	// source returns where the text has the decoded byte at an index. It can only move forward.
	source := func(index int) span {
		for index >= decodedOffset+len(value) {
			offset += length
			decodedOffset += len(value)
			value, length = k.next(text[offset:])
		}
		if length > len(value) {
			return span{offset, offset + length}
		}
		at := offset + index - decodedOffset
		return span{at, at + 1}
	}
	located := make([]span, len(spans))
	for i, decoded := range spans {
		located[i] = span{source(decoded.start).start, source(decoded.end - 1).end}
	}
	return located
}

func readPercent(text []byte) (value []byte, length int) {
	if value = hexAfter(text, "%", 2); value != nil {
		return value, len("%XX")
	}
	return nil, 0
}

// readBackslash reads the escapes of JSON, and those that Go, Python and JavaScript add. It drops line breaks,
// with which base64 is often wrapped, and which the secrets of a request cannot have.
func readBackslash(text []byte) (value []byte, length int) {
	if text[0] == '\r' || text[0] == '\n' {
		return nil, 1
	}
	if text[0] != '\\' || len(text) == 1 {
		return nil, 0
	}
	switch text[1] {
	case '"', '\'', '/', '\\':
		return text[1:2], 2
	case 't':
		return []byte{'\t'}, 2
	case 'r', 'n':
		return nil, 2
	case 'u':
		return readUnicode(text)
	}
	if value = hexAfter(text, `\x`, 2); value != nil {
		return value, len(`\xXX`)
	}
	return nil, 0
}

// readUnicode reads \uXXXX, or two of them that are a surrogate pair.
func readUnicode(text []byte) (value []byte, length int) {
	const size = len(`\uXXXX`)
	first, found := codeUnit(text)
	if !found {
		return nil, 0
	}
	second, _ := codeUnit(text[size:])
	if pair := utf16.DecodeRune(first, second); pair != unicode.ReplacementChar {
		return utf8.AppendRune(nil, pair), 2 * size
	}
	return utf8.AppendRune(nil, first), size
}

func codeUnit(text []byte) (unit rune, found bool) {
	value := hexAfter(text, `\u`, 4)
	if value == nil {
		return 0, false
	}
	return rune(value[0])<<8 | rune(value[1]), true
}

// hexAfter decodes so many hexadecimal digits after a prefix. It returns nil if the text does not start so.
func hexAfter(text []byte, prefix string, digits int) []byte {
	rest, found := bytes.CutPrefix(text, []byte(prefix))
	if !found || len(rest) < digits {
		return nil
	}
	value, err := hex.AppendDecode(nil, rest[:digits])
	if err != nil {
		return nil
	}
	return value
}
