package v1alpha1

import (
	"bytes"
	"iter"
	"regexp"
	"strconv"
)

// KeyNumber is the only key of a JSON object that holds a number as text, as in
// {"windlass.dev/number": "18446744073709551615"}. The API server rounds an integer that does not fit in
// 64 signed bits, and turns 1.0 into 1, so a Value writes those two kinds of number in this form.
const KeyNumber = "windlass.dev/number"

const (
	numberPrefix = `{"` + KeyNumber + `":"`
	numberSuffix = `"}`
)

var quotedNumber = regexp.MustCompile(
	`\{\s*"` + regexp.QuoteMeta(KeyNumber) + `"\s*:\s*"(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)"\s*\}`)

// StoredSize is the number of bytes that the value takes in an object.
func (v Value) StoredSize() int {
	size := len(v.Raw)
	for range numbersToQuote(v.Raw) {
		size += len(numberPrefix) + len(numberSuffix)
	}
	return size
}

// quoteNumbers replaces each number that the API server would change by an object with KeyNumber.
func quoteNumbers(text []byte) []byte {
	var quoted []byte
	copied := 0
	for start, end := range numbersToQuote(text) {
		quoted = append(quoted, text[copied:start]...)
		quoted = append(quoted, numberPrefix...)
		quoted = append(quoted, text[start:end]...)
		quoted = append(quoted, numberSuffix...)
		copied = end
	}
	if quoted == nil {
		return text
	}
	return append(quoted, text[copied:]...)
}

// unquoteNumbers is the reverse of quoteNumbers. It always returns a copy.
func unquoteNumbers(text []byte) []byte {
	if !bytes.Contains(text, []byte(KeyNumber)) {
		return bytes.Clone(text)
	}
	return quotedNumber.ReplaceAll(text, []byte("$1"))
}

// numbersToQuote yields the start and the end of each number in JSON text that the API server would change.
func numbersToQuote(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		inString := false
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				inString = !inString
			case c == '\\':
				i++
			case !inString && (c == '-' || '0' <= c && c <= '9'):
				end := len(text) - len(bytes.TrimLeft(text[i:], "0123456789+-.eE"))
				if changedByAPIServer(text[i:end]) && !yield(i, end) {
					return
				}
				i = end - 1
			}
		}
	}
}

func changedByAPIServer(number []byte) bool {
	// An integer of up to this many characters always fits in 64 signed bits.
	const alwaysFits = 18
	if bytes.HasSuffix(number, []byte(".0")) {
		return true
	}
	if len(number) <= alwaysFits || bytes.ContainsAny(number, ".eE") {
		return false
	}
	_, err := strconv.ParseInt(string(number), 10, 64)
	return err != nil
}
