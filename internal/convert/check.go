package convert

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/engine/admission"
	"windlass.dev/windlass/internal/spec/compile"
)

var templateFieldPath = regexp.MustCompile(`^spec(?:\.workflow)?\.templates\[(\d+)\]`)

// check reports the fields that the conversion did not read, and anything in its result that admission would refuse.
func (o *inputObject) check(ctx context.Context) error {
	o.document.ReportUnread(o.log)
	if o.log.Failed() || o.kind == "" {
		return nil
	}
	object := o.converted[len(o.converted)-1]
	mistakes, err := admission.ValidateEnvelope(object)
	if err != nil {
		return err
	}
	request := admission.Request{Kind: v1alpha1.KindWorkflow, Namespace: o.namespace(), Object: object}
	request.FindWorkflow = func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if library := o.libraries.resolve(o, name); library != nil && !library.log.Failed() {
			return library.workflow, nil
		}
		return nil, nil
	}
	if o.kind == argoWorkflow {
		request.Kind = v1alpha1.KindWorkflowRun
	} else if o.isLibrary() {
		request.Name = o.name
	}
	review, err := admission.Reviewer{Programs: compile.NewCache()}.Review(ctx, request)
	for _, mistake := range slices.Concat(mistakes, review.Errors) {
		// A run's required params can be given when it is started.
		param, isParam := strings.CutPrefix(mistake.Field, "spec.params.")
		if isParam && mistake.Type == field.ErrorTypeRequired {
			o.log.Warnf(o.spec, "the param %s has no value: give it with -p", param)
		} else {
			o.log.Errorf(o.sourceOf(mistake.Field), "Windlass would refuse what this becomes: %s", mistake.Error())
		}
	}
	return err
}

// sourceOf returns the part of the Argo manifest that a field of the result was converted from.
func (o *inputObject) sourceOf(path string) *source.Node {
	if strings.HasPrefix(path, "spec.triggers") {
		own := o.document.Get("spec")
		return cmp.Or(own.Get("schedules"), own.Get("schedule"), own)
	}
	name := ""
	if match := templateFieldPath.FindStringSubmatch(path); match != nil {
		index, _ := strconv.Atoi(match[1]) // The pattern matched only digits.
		name = o.workflow.Templates[index].Name
	}
	if node := o.templateSources[name]; node != nil {
		return node
	}
	return o.spec
}
