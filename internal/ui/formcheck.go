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

// Numbers are taken only in forms that mean the same in every country. For example, 1.000 is no integer here.
var (
	integerForm = regexp.MustCompile(`^-?(0|[1-9][0-9]*)$`)
	numberForm  = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
)

var jsonExamples = map[v1alpha1.ValueType]string{
	v1alpha1.TypeArray:    `["a", "b"]`,
	v1alpha1.TypeObject:   `{"key": "value"}`,
	v1alpha1.TypeArtifact: `{"http": {"url": "https://example.com/file"}}`,
}

// mistakeIn says in plain words why a text cannot be the field's value. It returns "" if the text is well formed.
func (f formField) mistakeIn(text string) string {
	example, isJSON := jsonExamples[f.Type]
	switch {
	case f.Type == v1alpha1.TypeString:
		return ""
	case text == "" && f.Preset:
		return fmt.Sprintf("it is empty. Enter a value, or its default, which is %s", shorten(f.Value, maxLine))
	case text == "":
		return "it is empty. Enter a value"
	case f.Type == v1alpha1.TypeInteger && !integerForm.MatchString(text):
		return fmt.Sprintf("%q is not a whole number. Write only its digits, as in 1500", shorten(text, maxLine))
	case f.Type == v1alpha1.TypeNumber && !numberForm.MatchString(text):
		return fmt.Sprintf("%q is not a number. Write it with a point and without separators, as in 0.5 or 1500",
			shorten(text, maxLine))
	case isJSON && !json.Valid([]byte(text)):
		return fmt.Sprintf("%s. Write JSON, as in %s", jsonMistake(text), example)
	}
	return ""
}

// jsonMistake says where a text stops being JSON, and what is the likely cause.
func jsonMistake(text string) string {
	var value json.RawMessage
	err := json.NewDecoder(strings.NewReader(text)).Decode(&value)
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case err == nil:
		rest := strings.TrimLeftFunc(text[len(value):], unicode.IsSpace)
		return "there is more after the end of the value, " + placeOf(text, len(text)-len(rest))
	case !isSyntax:
		return "it ends too early, so a quote or a bracket is not closed"
	}
	offset := int(syntax.Offset) - 1
	before := strings.TrimRightFunc(text[:offset], unicode.IsSpace)
	found, _ := utf8.DecodeRuneInString(text[offset:])
	cause := fmt.Sprintf("%q does not belong", found)
	switch message := syntax.Error(); {
	case strings.Contains(message, "in string"):
		cause = `a backslash in a string must be doubled, and a new line written as \n`
	case strings.ContainsRune("]}", found) && strings.HasSuffix(before, ","):
		cause = "a comma must not follow the last entry"
	case strings.HasSuffix(message, "after object key"):
		cause = "a colon is missing"
	case strings.Contains(message, "after ") && !strings.ContainsRune("]}", found):
		cause = "a comma is missing"
	case unicode.IsLetter(found) || strings.ContainsRune("'‘“„", found):
		cause = "text must be in straight double quotes"
	}
	return cause + ", " + placeOf(text, offset)
}

// placeOf names the line and the column of a byte of a text.
func placeOf(text string, offset int) string {
	before := text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Sprintf("at line %d, column %d", strings.Count(before, "\n")+1, column)
}
