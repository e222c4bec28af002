package redact

import (
	"bytes"
	"encoding/hex"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxEscapeLayers is how many times a secret may have been escaped. Two layers cover JSON inside JSON, a URL inside
	// JSON, and a URL inside a URL.
	maxEscapeLayers = 2
	// maxEscapeGrowth is how many bytes one byte can grow to, if both layers write every byte as \u00XX.
	maxEscapeGrowth = 6 * 6
)

// escapeKind is one way to escape text.
type escapeKind struct {
	// starts holds the characters that an escape can start with.
	starts string
	// read decodes the escape at the start of text. It returns the decoded value and the length of the escape, which
	// is always longer than the value. The length is 0 if text does not start with an escape.
	read func(text []byte) (value []byte, length int)
}

var escapeKinds = []escapeKind{{"\\\r\n", readBackslash}, {"%", readPercent}}

// next decodes the first piece of text: either one escape, or the plain bytes up to the next possible escape. It
// returns the decoded piece and its length in text.
func (k escapeKind) next(text []byte) (value []byte, length int) {
	value, length = k.read(text)
	if length > 0 {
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

// mapSpans takes spans of k.decode(text), in order, and returns the corresponding spans of text itself.
func (k escapeKind) mapSpans(text []byte, spans []span) []span {
	// The current piece starts at offset in the text, and at decodedOffset in the decoded text.
	var offset, decodedOffset int
	value, length := k.next(text)
	// source returns the span of text that was decoded to the byte at index. Each call's index must not be lower than
	// that of the previous call.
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
	if value := decodeHexAfter(text, "%", 2); value != nil {
		return value, len("%XX")
	}
	return nil, 0
}

// readBackslash decodes the escapes of JSON, and those that Go, Python and JavaScript add. It also drops line breaks,
// because base64 is often wrapped with them, and a secret in a request cannot contain one.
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
	if value := decodeHexAfter(text, `\x`, 2); value != nil {
		return value, len(`\xXX`)
	}
	return nil, 0
}

// readUnicode reads \uXXXX, or two of them that are a surrogate pair.
func readUnicode(text []byte) (value []byte, length int) {
	const size = len(`\uXXXX`)
	first, found := readCodeUnit(text)
	if !found {
		return nil, 0
	}
	second, _ := readCodeUnit(text[size:])
	if pair := utf16.DecodeRune(first, second); pair != unicode.ReplacementChar {
		return utf8.AppendRune(nil, pair), 2 * size
	}
	return utf8.AppendRune(nil, first), size
}

func readCodeUnit(text []byte) (unit rune, found bool) {
	value := decodeHexAfter(text, `\u`, 4)
	if value == nil {
		return 0, false
	}
	return rune(value[0])<<8 | rune(value[1]), true
}

// decodeHexAfter decodes the given number of hexadecimal digits after prefix. It returns nil if text does not start
// with the prefix and those digits.
func decodeHexAfter(text []byte, prefix string, digits int) []byte {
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
