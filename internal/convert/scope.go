package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	kubejson "sigs.k8s.io/json"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/suggest"
)

// scope is a place in a workflow, in which Argo's variables have a meaning. It is passed by value.
type scope struct {
	*inputObject
	// template is nil in the workflow's own fields.
	template *template
	// params are the template's or, if top is true, the workflow's.
	params          *[]v1alpha1.Param
	isWorkflowLevel bool
	// paramSources says what each of the params stands for in the source.
	paramSources map[string]string
	graph        *graph
	// task is the one whose fields are read. With none, the whole graph has run.
	task *task
	item *translate.Value
	// inExitHandler is true in the workflow's exit handler, scheduling in a CronWorkflow's own fields, and
	// fixed where a value must be known before the run.
	inExitHandler, inSchedule, needsConstants bool
	// startingTask is the task of which a hook is told that it is running.
	startingTask *task
	currentNode  *source.Node
}

// constantScope returns a scope in which the workflow's params have the values that the file gives them.
func (o *inputObject) constantScope() scope {
	return scope{inputObject: o, isWorkflowLevel: true, needsConstants: true}
}

// WarnOfDifference implements translate.Scope.
func (s scope) WarnOfDifference(message string) { s.log.Warnf(s.currentNode, "%s", message) }

// declareParam adds the param for something of the source, unless it has one.
func (s scope) declareParam(param v1alpha1.Param, at *source.Node, meaning string) {
	if other, taken := s.paramSources[param.Name]; !taken {
		*s.params, s.paramSources[param.Name] = append(*s.params, param), meaning
	} else if other != meaning {
		s.log.Errorf(at, "%s and %s would both be the param %s: rename one", other, meaning, param.Name)
	}
}

// read translates a field from one of Argo's languages.
func (s scope) read(node *source.Node, language func(string, translate.Scope) (translate.Value, error)) translate.Value {
	s.currentNode = node
	value, err := language(node.TextOrJSON(), s)
	if err != nil {
		s.reportError(node, err)
		return translate.Literal("")
	}
	return value
}

func (s scope) reportError(at *source.Node, err error) {
	if err != nil {
		s.log.Errorf(at, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

// text translates a field that may hold tags. An absent one is empty.
func (s scope) text(node *source.Node) translate.Value { return s.read(node, translate.Tags) }

// whenCondition translates a condition. An absent one holds.
func (s scope) whenCondition(node *source.Node) translate.Value { return s.read(node, translate.When) }

// exprCondition is when for a field in expr-lang.
func (s scope) exprCondition(node *source.Node) translate.Value {
	if node.Text() == "" {
		return translate.Boolean(true)
	}
	return s.read(node, translate.Expression)
}

// constant reads a field that Windlass cannot compute.
func (s scope) constant(node *source.Node) string {
	text, known := s.text(node).Constant()
	if !known {
		s.log.Errorf(node, "%s cannot be computed: write it out", node.Key)
	} else if text != node.Text() {
		s.log.Warnf(node, "%s is %q, and does not follow the params that a run is given", node.Key, text)
	}
	return text
}

func (s scope) count(node *source.Node) *intstr.IntOrString {
	if node == nil {
		return nil
	}
	return countOf(s.text(node).Int())
}

func countOf(number translate.Value) *intstr.IntOrString {
	if text, known := number.Constant(); known {
		return new(intstr.Parse(text))
	}
	return new(intstr.FromString(number.Typed()))
}

func (s scope) duration(node *source.Node) v1alpha1.Duration {
	return v1alpha1.Duration(translate.DurationText(s.text(node)).Template())
}

// toCondition is nil for one that always holds.
func toCondition(condition translate.Value) *v1alpha1.Condition {
	switch {
	case condition.Is(true):
		return nil
	case strings.Contains(condition.Code, "${{"):
		return new(v1alpha1.Condition(condition.Typed()))
	}
	return new(v1alpha1.Condition(condition.Code))
}

// decodeWithTags reads a part that has the same form in both, but for its tags.
func decodeWithTags[T any](s scope, node *source.Node, target *T) {
	decode(s.log, node, func(text *source.Node) any { return s.text(text).Template() }, target)
}

// decode leaves the target as it is if the node is absent.
func decode[T any](log *source.Log, node *source.Node, text func(*source.Node) any, target *T) {
	if node == nil {
		return
	}
	unknown, err := kubejson.UnmarshalStrict(encode(node.Tree(text)), target)
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		log.Errorf(node.Find(misfit.Field), "%s cannot be a %s: it must be of type %s", cmp.Or(misfit.Field, node.Key), misfit.Value, misfit.Type.Kind())
	} else if err != nil {
		log.Errorf(node, "%v", err)
	}
	for _, mistake := range unknown {
		if at, ok := errors.AsType[kubejson.FieldError](mistake); ok {
			log.Errorf(node.Find(at.FieldPath()), "the field %q is unknown, or has no counterpart: remove it", at.FieldPath())
		}
	}
}

// mapChoice maps one of Argo's words. It gives the zero value for an absent field.
func mapChoice[T any](log *source.Log, node *source.Node, meanings map[string]T) T {
	meaning, found := meanings[node.Text()]
	if !found && node.Text() != "" {
		log.Errorf(node, "%s cannot be %q: %s", node.Key, node.Text(), suggest.Advice(node.Text(), slices.Sorted(maps.Keys(meanings))))
	}
	return meaning
}
