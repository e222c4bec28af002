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

// scope is the part of a workflow that is being converted, which determines what Argo's variables mean.
// It is passed by value, so a function can change its copy for the calls that it makes.
type scope struct {
	*inputObject
	// template is the current template. It is nil in the workflow's own fields.
	template *template
	// params collects the params of the current template or, if isWorkflowLevel is true, of the workflow.
	params          *[]v1alpha1.Param
	isWorkflowLevel bool
	// paramSources says, for each of the params, what it was called in the Argo manifest.
	paramSources map[string]string
	graph        *graph
	// task is the task whose fields are being read. If it is nil, the whole graph counts as having run.
	task *task
	// item is the value of {{item}}, within a loop.
	item *translate.Value
	// inExitHandler is true in the workflow's exit handler.
	inExitHandler bool
	// inSchedule is true in a CronWorkflow's own fields.
	inSchedule bool
	// needsConstants is true in a field whose value must be known before the run starts.
	needsConstants bool
	// startingTask is set in a hook that runs when that task starts. The task's status is then Running.
	startingTask *task
	// currentNode is the position to which warnings from a translation refer.
	currentNode *source.Node
}

// constantScope returns a scope in which the workflow's params have the values that the manifest gives them.
func (o *inputObject) constantScope() scope {
	return scope{inputObject: o, isWorkflowLevel: true, needsConstants: true}
}

// withoutFindings returns a copy of the scope whose warnings and errors are discarded.
func (s scope) withoutFindings() scope {
	object := *s.inputObject
	object.log = &source.Log{}
	s.inputObject = &object
	return s
}

// WarnOfDifference implements translate.Scope.
func (s scope) WarnOfDifference(message string) { s.log.Warnf(s.currentNode, "%s", message) }

// declareParam adds a param, unless it is already declared.
// It reports an error if two different things in the Argo manifest would get the same param.
func (s scope) declareParam(param v1alpha1.Param, at *source.Node, argoName string) {
	other, isDeclared := s.paramSources[param.Name]
	if !isDeclared {
		*s.params = append(*s.params, param)
		s.paramSources[param.Name] = argoName
	} else if other != argoName {
		s.log.Errorf(at, "%s and %s would both be the param %s: rename one", other, argoName, param.Name)
	}
}

// translator translates one of Argo's languages to CEL.
type translator func(text string, scope translate.Scope) (translate.Value, error)

// read translates a field. If that fails, it reports the error and returns an empty string.
func (s scope) read(node *source.Node, language translator) translate.Value {
	s.currentNode = node
	value, err := language(node.TextOrJSON(), s)
	if err != nil {
		s.reportError(node, err)
		return translate.Literal("")
	}
	return value
}

// reportError reports an error as a finding. It does nothing if err is nil.
func (s scope) reportError(at *source.Node, err error) {
	if err != nil {
		s.log.Errorf(at, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

// text translates a field that may hold tags. An absent field is an empty string.
func (s scope) text(node *source.Node) translate.Value { return s.read(node, translate.Tags) }

// whenCondition translates a `when`. An absent one is true.
func (s scope) whenCondition(node *source.Node) translate.Value { return s.read(node, translate.When) }

// exprCondition translates a condition that is written in expr-lang. An absent one is true.
func (s scope) exprCondition(node *source.Node) translate.Value {
	if node.Text() == "" {
		return translate.Boolean(true)
	}
	return s.read(node, translate.Expression)
}

// constant reads a field in which Windlass allows no expression.
func (s scope) constant(node *source.Node) string {
	text, known := s.text(node).Constant()
	if !known {
		s.log.Errorf(node, "%s cannot be computed: write it out", node.Key)
	} else if text != node.Text() {
		s.log.Warnf(node, "%s is %q, and does not follow the params that a run is given", node.Key, text)
	}
	return text
}

// count translates a field that holds a whole number. It returns nil for an absent field.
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

// duration translates a field that holds a length of time. It returns "" for an absent field.
func (s scope) duration(node *source.Node) v1alpha1.Duration {
	return v1alpha1.Duration(translate.DurationText(s.text(node)).Template())
}

// toCondition converts a boolean value to a field such as `when`. It returns nil if the value is always true.
func toCondition(condition translate.Value) *v1alpha1.Condition {
	switch {
	case condition.Is(true):
		return nil
	case strings.Contains(condition.Code, "${{"):
		return new(v1alpha1.Condition(condition.Typed()))
	}
	return new(v1alpha1.Condition(condition.Code))
}

// decodeWithTags decodes a part that has the same form in Argo and in Windlass, and translates its tags.
func decodeWithTags[T any](s scope, node *source.Node, target *T) {
	decode(s.log, node, func(text *source.Node) any { return s.text(text).Template() }, target)
}

// decode decodes a node into target, and reports unknown fields and wrong types. If text is not nil, it converts
// each string. An absent node leaves the target as it is.
func decode[T any](log *source.Log, node *source.Node, text func(*source.Node) any, target *T) {
	if node == nil {
		return
	}
	unknown, err := kubejson.UnmarshalStrict(encode(node.Tree(text)), target)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		log.Errorf(node.Find(typeErr.Field), "%s cannot be a %s: it must be of type %s",
			cmp.Or(typeErr.Field, node.Key), typeErr.Value, typeErr.Type.Kind())
	} else if err != nil {
		log.Errorf(node, "%v", err)
	}
	for _, mistake := range unknown {
		if fieldErr, ok := errors.AsType[kubejson.FieldError](mistake); ok {
			path := fieldErr.FieldPath()
			log.Errorf(node.Find(path), "the field %q is unknown, or has no counterpart: remove it", path)
		}
	}
}

// mapChoice converts a field that holds one of a few words. It returns the zero value for an absent field.
func mapChoice[T any](log *source.Log, node *source.Node, meanings map[string]T) T {
	meaning, found := meanings[node.Text()]
	if !found && node.Text() != "" {
		advice := suggest.Advice(node.Text(), slices.Sorted(maps.Keys(meanings)))
		log.Errorf(node, "%s cannot be %q: %s", node.Key, node.Text(), advice)
	}
	return meaning
}
