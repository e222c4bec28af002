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

var inTemplate = regexp.MustCompile(`^spec(?:\.workflow)?\.templates\[(\d+)\]`)

// check finds what the conversion has passed over, and what admission would refuse of its result.
func (u *unit) check(ctx context.Context) error {
	if u.document.Unread(u.log); u.log.Failed() || u.kind == "" {
		return nil
	}
	object := u.objects[len(u.objects)-1]
	mistakes, err := admission.ValidateEnvelope(object)
	if err != nil {
		return err
	}
	request := admission.Request{Kind: v1alpha1.KindWorkflow, Namespace: u.namespace(), Object: object}
	request.FindWorkflow = func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if library := u.libraries.seenFrom(u, name); library != nil && !library.log.Failed() {
			return library.workflow, nil
		}
		return nil, nil
	}
	if u.kind == argoWorkflow {
		request.Kind = v1alpha1.KindWorkflowRun
	} else if u.isLibrary() {
		request.Name = u.name
	}
	verdict, err := admission.Reviewer{Programs: compile.NewCache()}.Review(ctx, request)
	for _, mistake := range slices.Concat(mistakes, verdict.Errors) {
		// A run's required params can be given when it is started.
		if param, isParam := strings.CutPrefix(mistake.Field, "spec.params."); isParam && mistake.Type == field.ErrorTypeRequired {
			u.log.Warnf(u.spec, "the param %s has no value: give it with -p", param)
		} else {
			u.log.Errorf(u.origin(mistake.Field), "Windlass would refuse what this becomes: %s", mistake.Error())
		}
	}
	return err
}

// origin returns the part of the source that a field of the result comes from.
func (u *unit) origin(path string) *source.Node {
	if strings.HasPrefix(path, "spec.triggers") {
		own := u.document.Get("spec")
		return cmp.Or(own.Get("schedules"), own.Get("schedule"), own)
	}
	name := ""
	if match := inTemplate.FindStringSubmatch(path); match != nil {
		index, _ := strconv.Atoi(match[1]) // it matched
		name = u.workflow.Templates[index].Name
	}
	if node := u.origins[name]; node != nil {
		return node
	}
	return u.spec
}
