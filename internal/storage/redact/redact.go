// Package redact masks secrets in what a server sends back, before that is stored. The agent uses it on responses and
// messages, the gateway on the reports of delegates, and package external on error messages.
//
// It looks for each secret in several forms: as it is, and in base64. It also finds a form that has been escaped once
// or twice with backslashes (as in JSON) or percent signs (as in URLs), even if only some characters are escaped.
package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

const (
	// Mask is the text that replaces a secret.
	Mask = "***"
	// minBase64Length is the length of the shortest base64 form that is masked. Shorter ones would match by chance.
	minBase64Length = 4
)

// Redactor masks a set of secrets. The zero value is an empty set.
type Redactor struct {
	// forms holds the unescaped texts to look for.
	forms [][]byte
	// digests is set instead of forms in a Redactor that FromDigests returned.
	digests *digestSet
}

// Add adds a secret to the set.
func (r *Redactor) Add(secret string) {
	r.addForm(secret)
	r.addForm(strings.ReplaceAll(secret, " ", "+")) // as in a URL's query
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := encoding.EncodeToString([]byte(secret))
		forms := append(base64Cores(encoding, secret), whole, strings.TrimRight(whole, "="))
		for _, form := range forms {
			if len(form) >= minBase64Length {
				r.addForm(form)
			}
		}
	}
}

func (r *Redactor) addForm(form string) {
	if form != "" && !slices.ContainsFunc(r.forms, func(known []byte) bool { return string(known) == form }) {
		r.forms = append(r.forms, []byte(form))
	}
}

// base64Cores returns the forms that the secret takes when it is encoded as part of a longer text. Base64 encodes
// three bytes at a time, so there is one form for each of three alignments. Each form leaves out the characters at
// its ends that also depend on the neighbouring bytes.
func base64Cores(encoding *base64.Encoding, secret string) (cores []string) {
	const bitsPerChar = 6
	for offset := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
		start := (8*offset + bitsPerChar - 1) / bitsPerChar
		end := 8 * (offset + len(secret)) / bitsPerChar
		cores = append(cores, encoded[start:max(start, end)])
	}
	return cores
}

// MaskString returns a text with its secrets masked.
func (r *Redactor) MaskString(text string) string { return string(r.MaskBytes([]byte(text))) }

// MaskBytes returns data with its secrets masked. The result may share memory with data.
func (r *Redactor) MaskBytes(data []byte) []byte {
	if len(data) <= chunkSize || len(r.forms) == 0 {
		return r.MaskPrefix(data, len(data))
	}
	// Decoding all of a large text at once would take several times its size in memory.
	masked := bytes.NewBuffer(make([]byte, 0, len(data)))
	writer := r.NewWriter(masked)
	for chunk := range slices.Chunk(data, chunkSize) {
		_, _ = writer.Write(chunk) // Writing to a buffer cannot fail.
	}
	_ = writer.Flush()
	return masked.Bytes()
}

// MaskPrefix returns the first length bytes of data, with secrets masked. A secret that starts in those bytes is
// masked even if it ends after them.
func (r *Redactor) MaskPrefix(data []byte, length int) []byte {
	searched := data[:min(len(data), length+r.maxEscapedLength())]
	masked, _ := maskUpTo(data, r.findSpans(searched), min(length, len(data)), false)
	return masked
}

// maxEscapedLength returns the largest number of bytes that one secret can take in a text, once it is escaped.
func (r *Redactor) maxEscapedLength() (length int) {
	for _, form := range r.forms {
		length = max(length, len(form)*maxEscapeGrowth)
	}
	return length
}

// jsonScalar matches a string or a number in valid JSON.
var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*`)

// MaskDocument is like MaskBytes, but keeps valid JSON valid. A number that contains a secret becomes a string.
func (r *Redactor) MaskDocument(data []byte) []byte {
	masked := r.MaskBytes(data)
	if bytes.Equal(masked, data) || !json.Valid(data) || json.Valid(masked) {
		return masked
	}
	masked = jsonScalar.ReplaceAllFunc(data, func(scalar []byte) []byte {
		if len(r.findSpans(scalar)) == 0 {
			return scalar
		}
		text := string(scalar)
		_ = json.Unmarshal(scalar, &text)              // This unquotes a string, and leaves a number as it is written.
		encoded, _ := json.Marshal(r.MaskString(text)) // A string always encodes.
		// The secret is still there if it starts in the middle of an escape.
		if len(r.findSpans(encoded)) > 0 {
			return []byte(`"` + Mask + `"`)
		}
		return encoded
	})
	return r.MaskBytes(masked) // A secret may span several JSON values.
}

// span is the range of bytes that a secret takes in a text.
type span struct{ start, end int }

// findSpans returns the positions of the secrets in text, in order. Overlapping secrets share one span.
func (r *Redactor) findSpans(text []byte) []span {
	if len(r.forms) == 0 && r.digests == nil {
		return nil
	}
	return r.findEscapedSpans(text, maxEscapeLayers)
}

// findEscapedSpans is like findSpans, but removes at most the given number of layers of escapes.
func (r *Redactor) findEscapedSpans(text []byte, layers int) []span {
	found := r.digests.find(text)
	for _, form := range r.forms {
		found = appendOccurrences(found, text, form)
	}
	if layers == 0 {
		return mergeSpans(found)
	}
	for _, kind := range escapeKinds {
		if decoded := kind.decode(text); len(decoded) < len(text) {
			found = append(found, kind.mapSpans(text, r.findEscapedSpans(decoded, layers-1))...)
		}
	}
	return mergeSpans(found)
}

func appendOccurrences(found []span, text, form []byte) []span {
	for from := 0; ; {
		at := bytes.Index(text[from:], form)
		if at < 0 {
			return found
		}
		start := from + at
		from = start + len(form)
		found = append(found, span{start, from})
	}
}

func mergeSpans(spans []span) (merged []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, next := range spans {
		if last := len(merged) - 1; last >= 0 && next.start < merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// maskUpTo returns text[:cut] with the spans masked, and the number of bytes of text that it consumed. That number is
// greater than cut if a secret crosses the cut. With keepLength, each mask is as long as the secret that it replaces.
func maskUpTo(text []byte, spans []span, cut int, keepLength bool) (masked []byte, taken int) {
	if len(spans) == 0 {
		return text[:cut], cut
	}
	for _, secret := range spans {
		if secret.start >= cut {
			break
		}
		masked = append(masked, text[taken:secret.start]...)
		if keepLength {
			masked = append(masked, strings.Repeat("*", secret.end-secret.start)...)
		} else {
			masked = append(masked, Mask...)
		}
		taken = secret.end
	}
	cut = max(cut, taken)
	return append(masked, text[taken:cut]...), cut
}
