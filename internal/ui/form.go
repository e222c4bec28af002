package ui

import (
	"cmp"
	"net/url"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/control"
	"windlass.dev/windlass/internal/expr"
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
	case expr.HasExpr(console.Text(*preset)): // a value that is given would not be evaluated
		f.Fallback = console.Text(*preset)
	default:
		f.Value, f.Preset = console.Text(*preset), true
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
			f.Choices = append(f.Choices, console.Text(choice))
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

// filledIn returns the values that a person has given, as texts for admission to check. A field that
// is as it began gives none, so its default applies.
func filledIn(fields []formField, form url.Values) v1alpha1.Values {
	texts, unix := map[string]string{}, strings.NewReplacer("\r\n", "\n", "\r", "\n") // a browser keeps no kind of newline apart
	for _, f := range fields {
		text := unix.Replace(form.Get(f.Key()))
		if f.Type != v1alpha1.TypeString {
			text = strings.TrimSpace(text)
		}
		cleared := f.Type == v1alpha1.TypeString && (f.Preset || f.Required)
		if form.Has(f.Key()) && (!f.Preset || text != unix.Replace(f.Value)) && (text != "" || cleared) {
			texts[f.Name] = text
		}
	}
	return control.Texts(texts)
}
