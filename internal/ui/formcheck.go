package ui

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"windlass.dev/windlass/api/v1alpha1"
)

// A number is accepted only in a form that means the same in every country. For example, 1.000 is not an integer.
var (
	integerPattern = regexp.MustCompile(`^-?(0|[1-9][0-9]*)$`)
	numberPattern  = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
)

// jsonExamples has an example for each type whose values are entered as JSON.
var jsonExamples = map[v1alpha1.ValueType]string{
	v1alpha1.TypeArray:    `["a", "b"]`,
	v1alpha1.TypeObject:   `{"key": "value"}`,
	v1alpha1.TypeArtifact: `{"http": {"url": "https://example.com/file"}}`,
}

// describeProblem says why a text is not a value of the field's type, in words for someone who may not know JSON.
// It returns "" if the text is well formed.
func (f formField) describeProblem(text string) string {
	example, isJSON := jsonExamples[f.Type]
	switch {
	case f.Type == v1alpha1.TypeString:
		return ""
	case text == "" && f.HasDefault:
		return "it is empty. Enter a value, or its default, which is " + shortenMiddle(f.Default, maxInlineLength)
	case text == "":
		return "it is empty. Enter a value"
	case f.Type == v1alpha1.TypeInteger && !integerPattern.MatchString(text):
		return fmt.Sprintf("%q is not a whole number. Write only its digits, as in 1500",
			shortenMiddle(text, maxInlineLength))
	case f.Type == v1alpha1.TypeNumber && !numberPattern.MatchString(text):
		return fmt.Sprintf("%q is not a number. Write it with a point and without separators, as in 0.5 or 1500",
			shortenMiddle(text, maxInlineLength))
	case isJSON && !json.Valid([]byte(text)):
		return fmt.Sprintf("%s. Write JSON, as in %s", describeJSONProblem(text), example)
	}
	return ""
}

// describeJSONProblem says where a text stops being valid JSON, and what the likely cause is.
func describeJSONProblem(text string) string {
	var firstValue json.RawMessage
	err := json.NewDecoder(strings.NewReader(text)).Decode(&firstValue)
	if err == nil {
		extra := strings.TrimLeftFunc(text[len(firstValue):], unicode.IsSpace)
		return "there is more after the end of the value, " + describePosition(text, len(text)-len(extra))
	}
	syntaxErr, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return "it ends too early, so a quote or a bracket is not closed"
	}
	// The error's offset is that of the byte after the unexpected one.
	offset := int(syntaxErr.Offset) - 1
	return guessSyntaxCause(text, offset, syntaxErr.Error()) + ", " + describePosition(text, offset)
}

// guessSyntaxCause explains the unexpected character at offset, with the help of encoding/json's message.
func guessSyntaxCause(text string, offset int, message string) string {
	unexpected, _ := utf8.DecodeRuneInString(text[offset:])
	isClosingBracket := strings.ContainsRune("]}", unexpected)
	followsComma := strings.HasSuffix(strings.TrimRightFunc(text[:offset], unicode.IsSpace), ",")
	switch {
	case strings.Contains(message, "in string"):
		return `a backslash in a string must be doubled, and a new line written as \n`
	case isClosingBracket && followsComma:
		return "a comma must not follow the last entry"
	case strings.HasSuffix(message, "after object key"):
		return "a colon is missing"
	case strings.Contains(message, "after ") && !isClosingBracket:
		return "a comma is missing"
	case unicode.IsLetter(unexpected) || strings.ContainsRune("'‘“„", unexpected):
		return "text must be in straight double quotes"
	}
	return fmt.Sprintf("%q does not belong", unexpected)
}

// describePosition gives the line and the column of the byte at offset.
func describePosition(text string, offset int) string {
	before := text[:offset]
	line := strings.Count(before, "\n") + 1
	lineStart := strings.LastIndexByte(before, '\n') + 1
	column := utf8.RuneCountInString(before[lineStart:]) + 1
	return fmt.Sprintf("at line %d, column %d", line, column)
}
