package ui

import (
	"net/url"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestAnInvalidFieldIsExplainedInPlainWords(t *testing.T) {
	for _, c := range []struct {
		kind       v1alpha1.ValueType
		text, want string
	}{
		{v1alpha1.TypeNumber, "1,5", `"1,5" is not a number`},
		{v1alpha1.TypeNumber, " ", "it is empty. Enter a value, or its default, which is 7"},
		{v1alpha1.TypeInteger, "1.000", `"1.000" is not a whole number`},
		{v1alpha1.TypeArray, "", "it is empty"},
		{
			v1alpha1.TypeArray,
			"oslo",
			"text must be in straight double quotes, at line 1, column 1. Write JSON, as in [",
		},
		{v1alpha1.TypeArray, "[\"é\",\r\n 'b']", "text must be in straight double quotes, at line 2, column 2"},
		{v1alpha1.TypeArray, "[“a”]", "text must be in straight double quotes, at line 1, column 2"},
		{v1alpha1.TypeArray, `["é", ]`, "a comma must not follow the last entry, at line 1, column 7"},
		{v1alpha1.TypeArray, `["a" "b"]`, "a comma is missing, at line 1, column 6"},
		{v1alpha1.TypeArray, `["a"`, "it ends too early"},
		{v1alpha1.TypeArray, `"a", "b"`, "there is more after the end of the value, at line 1, column 4"},
		{v1alpha1.TypeArray, `["c:\dir"]`, "a backslash in a string must be doubled"},
		{v1alpha1.TypeArray, `[1}`, "'}' does not belong, at line 1, column 3"},
		{v1alpha1.TypeObject, `{"a" 1}`, "a colon is missing, at line 1, column 6"},
		{v1alpha1.TypeObject, `{a: 1}`, "text must be in straight double quotes, at line 1, column 2"},
	} {
		field := newField("x", c.kind, &v1alpha1.Value{Raw: []byte("7")})
		_, err := parseFields([]formField{field}, url.Values{field.InputName(): {c.text}})
		NewWithT(t).Expect(err).To(MatchError(HavePrefix("x: "+c.want)), c.text)
	}
}
