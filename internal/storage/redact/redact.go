// Package redact masks secrets in what a server sends back, before that is stored. The agent uses it on
// responses and messages, and the gateway on the reports of delegates.
//
// A secret is found as it is and in base64, and either of those also beneath up to two layers of backslash
// escapes (as in JSON) or percent escapes (as in URLs), in any mix of escaped and plain characters.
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
	// Mask takes the place of a secret.
	Mask = "***"
	// minBase64 is the length of the shortest piece of base64 that is taken for a secret's.
	minBase64 = 4
)

// Redactor masks a set of secrets. The zero value knows none.
type Redactor struct {
	// forms holds the texts to look for, without escapes.
	forms [][]byte
	// digests stands in for forms that are not known here.
	digests *digestSet
}

// Add adds a secret.
func (r *Redactor) Add(secret string) {
	r.addForm(secret)
	r.addForm(strings.ReplaceAll(secret, " ", "+")) // as in a query
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := encoding.EncodeToString([]byte(secret))
		forms := append(base64Cores(encoding, secret), whole, strings.TrimRight(whole, "="))
		for _, form := range forms {
			if len(form) >= minBase64 {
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

// base64Cores returns what the encoding of a longer text has where the secret is. Base64 encodes three bytes at
// a time, so there are three alignments. The characters that also depend on the bytes around are left out.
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
		_, _ = writer.Write(chunk) // a buffer takes everything
	}
	_ = writer.Flush()
	return masked.Bytes()
}

// MaskPrefix returns the start of data, up to a length, with its secrets masked. That includes a secret which the
// cut goes through.
func (r *Redactor) MaskPrefix(data []byte, length int) []byte {
	searched := data[:min(len(data), length+r.longestSpelling())]
	masked, _ := maskUpTo(data, r.spans(searched), min(length, len(data)), false)
	return masked
}

// longestSpelling returns the most bytes that one secret can take in a text.
func (r *Redactor) longestSpelling() (length int) {
	for _, form := range r.forms {
		length = max(length, len(form)*maxGrowth)
	}
	return length
}

// jsonScalar matches a string or a number in valid JSON.
var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*`)

// MaskDocument is Bytes for what may be JSON, which then stays JSON. A number that holds a secret becomes a string.
func (r *Redactor) MaskDocument(data []byte) []byte {
	masked := r.MaskBytes(data)
	if bytes.Equal(masked, data) || !json.Valid(data) || json.Valid(masked) {
		return masked
	}
	masked = jsonScalar.ReplaceAllFunc(data, func(scalar []byte) []byte {
		if len(r.spans(scalar)) == 0 {
			return scalar
		}
		text := string(scalar)
		_ = json.Unmarshal(scalar, &text)              // a number stays as it is written
		encoded, _ := json.Marshal(r.MaskString(text)) // a string always encodes
		if len(r.spans(encoded)) > 0 {                 // it starts within an escape
			return []byte(`"` + Mask + `"`)
		}
		return encoded
	})
	return r.MaskBytes(masked) // a secret may span several values
}

// span is the range of a text that a secret takes.
type span struct{ start, end int }

// spans returns where a text has secrets, in order. Secrets that overlap have one span.
func (r *Redactor) spans(text []byte) []span {
	if len(r.forms) == 0 && r.digests == nil {
		return nil
	}
	return r.spansBeneath(text, maxLayers)
}

// spansBeneath is spans for the secrets that lie beneath up to so many layers of escapes.
func (r *Redactor) spansBeneath(text []byte, layers int) []span {
	found := r.digests.find(text)
	for _, form := range r.forms {
		found = appendOccurrences(found, text, form)
	}
	if layers == 0 {
		return merge(found)
	}
	for _, kind := range escapeKinds {
		if decoded := kind.decode(text); len(decoded) < len(text) {
			found = append(found, kind.locate(text, r.spansBeneath(decoded, layers-1))...)
		}
	}
	return merge(found)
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

func merge(spans []span) (merged []span) {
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

// maskUpTo masks a text up to a cut, and returns how much of the text that took. This is more than the cut if a
// secret lies across it. With keepLength, a mask is as long as what it replaces.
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
