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

// fieldPrefix keeps the names of value fields apart from the form's other fields. forms.js has it too.
const fieldPrefix = "value."

// formField is a field for one typed value: a Workflow's param, or an output of an approval.
type formField struct {
	Name        string
	Type        v1alpha1.ValueType
	Description string
	IsRequired  bool
	// Default is the text that the field starts with, if HasDefault is true.
	Default    string
	HasDefault bool
	// Fallback describes what is used if the field is left empty, where that is not a fixed value.
	Fallback string
	// Choices lists the allowed values, if the field is a drop-down list.
	Choices []string
}

// InputName returns the field's name in the HTML form.
func (f formField) InputName() string { return fieldPrefix + f.Name }

// IsMultiline reports whether the value may have several lines. It then needs a textarea, because an input element
// would join them.
func (f formField) IsMultiline() bool {
	return f.Type != v1alpha1.TypeInteger && f.Type != v1alpha1.TypeNumber
}

func newField(name string, valueType v1alpha1.ValueType, defaultValue *v1alpha1.Value) formField {
	f := formField{Name: name, Type: cmp.Or(valueType, v1alpha1.TypeString)}
	if f.Type == v1alpha1.TypeBoolean {
		f.Choices = []string{"true", "false"}
	}
	if defaultValue == nil {
		f.IsRequired = true
		return f
	}
	text := runtree.ValueText(*defaultValue)
	if expr.HasExpr(text) {
		// An expression cannot be filled in, because a submitted value is never evaluated.
		f.Fallback = text
	} else {
		f.Default = text
		f.HasDefault = true
	}
	return f
}

// paramFields returns the fields for the params of a Workflow.
func paramFields(params []v1alpha1.Param) []formField {
	var formFields []formField
	for _, param := range params {
		f := newField(param.Name, param.Type, param.Default)
		f.Description = param.Description
		if param.ValueFrom != nil {
			f.IsRequired = false
			f.Fallback = "from the ConfigMap " + param.ValueFrom.ConfigMapKeyRef.Name
		}
		if param.Enum != nil {
			f.Choices = nil
			for _, choice := range param.Enum {
				f.Choices = append(f.Choices, runtree.ValueText(choice))
			}
		}
		formFields = append(formFields, f)
	}
	return formFields
}

// outputFields returns the fields for the outputs that an approver provides. An output with a `value` is computed, so
// it gets no field.
func outputFields(outputs []v1alpha1.Output) []formField {
	var formFields []formField
	for _, output := range outputs {
		if output.Value != nil {
			continue
		}
		f := newField(output.Name, output.Type, output.Default)
		if output.Optional {
			f.IsRequired = false
		}
		formFields = append(formFields, f)
	}
	return formFields
}

// startForm is the form that starts a run of a Workflow.
type startForm struct {
	// Version is a hash of the fields. It lets the script and the server notice that the params have changed while the
	// user was filling them in. Other changes to the Workflow do not affect it.
	Version string
	Fields  []formField
}

func newStartForm(workflow *v1alpha1.Workflow) startForm {
	formFields := paramFields(workflow.Spec.Params)
	version := names.Hash(workflow.Namespace+"/"+workflow.Name, fmt.Sprintf("%#v", formFields))
	return startForm{Version: version, Fields: formFields}
}

// parseFields returns the values that the user has entered. They are all strings, and admission converts them to their
// types. A field that still has its default gives no value, and neither does an optional field that was left empty.
//
// The error has a line for each invalid field, which starts with the field's name.
func parseFields(formFields []formField, form url.Values) (v1alpha1.Values, error) {
	// A browser sends every kind of line break as CRLF.
	normalizeNewlines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace
	texts := map[string]string{}
	var problems []string
	for _, f := range formFields {
		text := normalizeNewlines(form.Get(f.InputName()))
		if f.Type != v1alpha1.TypeString {
			text = strings.TrimSpace(text)
		}
		isUnchanged := f.HasDefault && text == normalizeNewlines(f.Default)
		isLeftEmpty := text == "" && !f.HasDefault && !f.IsRequired
		if !form.Has(f.InputName()) || isUnchanged || isLeftEmpty {
			continue
		}
		if problem := f.describeProblem(text); problem != "" {
			problems = append(problems, f.Name+": "+problem)
		}
		texts[f.Name] = text
	}
	if problems != nil {
		return nil, runtree.UserErrorf("%s", strings.Join(problems, "\n"))
	}
	return actions.StringValues(texts), nil
}
