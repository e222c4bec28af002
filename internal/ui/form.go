package ui

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

// fieldPrefix keeps the names of values apart from a form's other fields.
const fieldPrefix = "value."

// formField asks for one typed value: a param, or an output of an approval.
type formField struct {
	Name        string
	Type        v1alpha1.ValueType
	Description string
	Required    bool
	// Value is the default. It is what the field begins with, if Preset.
	Value  string
	Preset bool
	// Fallback says what applies if the field is left empty.
	Fallback string
	Choices  []string
}

// Key is the field's name in its form.
func (f formField) Key() string { return fieldPrefix + f.Name }

// Long reports whether the value may have several lines, which an input would join.
func (f formField) Long() bool {
	return f.Type != v1alpha1.TypeInteger && f.Type != v1alpha1.TypeNumber
}

func newField(name string, kind v1alpha1.ValueType, preset *v1alpha1.Value) formField {
	f := formField{Name: name, Type: cmp.Or(kind, v1alpha1.TypeString), Required: preset == nil}
	if f.Type == v1alpha1.TypeBoolean {
		f.Choices = []string{"true", "false"}
	}
	switch {
	case preset == nil:
	case expr.HasExpr(runtree.ValueText(*preset)): // a value that is given would not be evaluated
		f.Fallback = runtree.ValueText(*preset)
	default:
		f.Value, f.Preset = runtree.ValueText(*preset), true
	}
	return f
}

func paramFields(params []v1alpha1.Param) (fields []formField) {
	for _, param := range params {
		f := newField(param.Name, param.Type, param.Default)
		if f.Description = param.Description; param.ValueFrom != nil {
			f.Required, f.Fallback = false, "from the ConfigMap "+param.ValueFrom.ConfigMapKeyRef.Name
		}
		if param.Enum != nil {
			f.Choices = nil
		}
		for _, choice := range param.Enum {
			f.Choices = append(f.Choices, runtree.ValueText(choice))
		}
		fields = append(fields, f)
	}
	return fields
}

func outputFields(outputs []v1alpha1.Output) (fields []formField) {
	for _, output := range outputs {
		if output.Value == nil {
			f := newField(output.Name, output.Type, output.Default)
			f.Required = f.Required && !output.Optional
			fields = append(fields, f)
		}
	}
	return fields
}

// formVersion identifies what a form shows, so that a page can tell when its fields have changed.
func formVersion(owner string, fields []formField) string {
	return names.Hash(owner, fmt.Sprintf("%#v", fields))
}

// filledIn returns the values that a person has given, as texts for admission to check against their types.
// A field that still holds its default gives no value, and neither does an empty field that has a fallback.
// The error has a line for each field that cannot be read, which begins with the field's name.
func filledIn(fields []formField, form url.Values) (v1alpha1.Values, error) {
	unix := strings.NewReplacer("\r\n", "\n", "\r", "\n") // a browser keeps no kind of newline apart
	texts := map[string]string{}
	var mistakes []string
	for _, f := range fields {
		text := unix.Replace(form.Get(f.Key()))
		if f.Type != v1alpha1.TypeString {
			text = strings.TrimSpace(text)
		}
		unchanged := f.Preset && text == unix.Replace(f.Value)
		leftOut := text == "" && !f.Preset && !f.Required
		if !form.Has(f.Key()) || unchanged || leftOut {
			continue
		}
		if mistake := f.mistakeIn(text); mistake != "" {
			mistakes = append(mistakes, f.Name+": "+mistake)
		}
		texts[f.Name] = text
	}
	if mistakes != nil {
		return nil, runtree.UserErrorf("%s", strings.Join(mistakes, "\n"))
	}
	return actions.StringValues(texts), nil
}
