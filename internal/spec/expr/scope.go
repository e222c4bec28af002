package expr

import (
	"cmp"
	"fmt"
	"maps"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"windlass.dev/windlass/api/v1alpha1"
)

// This file and httpscope.go define the names that an expression can read. Each name is defined twice: first its
// Shape, which admission checks against, and then its value in Vars, which a run evaluates against.

// Vars holds the values of a scope, by their top-level names such as "params" and "stages". The With methods return
// copies, so a Vars may be shared.
//
// Vars also has hidden entries, such as the ValueStore. Their keys start with @, so no expression can name them.
type Vars map[string]ref.Val

// ResolveName implements interpreter.Activation.
func (v Vars) ResolveName(name string) (any, bool) {
	value, found := v[name]
	if !found && name == zoneKey {
		return defaultZone, true
	}
	return value, found
}

// Parent implements interpreter.Activation.
func (Vars) Parent() interpreter.Activation { return nil }

var (
	stringShape    = ShapeOf(v1alpha1.TypeString)
	integerShape   = ShapeOf(v1alpha1.TypeInteger)
	timeShape      = &Shape{typ: cel.TimestampType}
	stringMapShape = &Shape{typ: stringMapType}
)

// fieldsShape returns the shape of a record that Windlass defines, such as `run`.
func fieldsShape(fields map[string]*Shape) *Shape { return RecordOf("field", fields) }

// ScopeShape returns the shape of a scope that has `params`, `stages` and `run`.
func ScopeShape(params, stages map[string]*Shape) *Shape {
	stagesShape := RecordOf("stage", stages)
	stagesShape.namedOnly = true
	return RecordOf("name", map[string]*Shape{
		"params": RecordOf("param", params),
		"stages": stagesShape,
		"run":    runShape,
	})
}

// NewVars parses the values of a scope.
func NewVars(scope *v1alpha1.ExpressionScope) (Vars, error) {
	params, err := decodeTypedValues(scope.Params, Convert)
	if err != nil {
		return nil, fmt.Errorf("params.%w", err)
	}
	stages := Vars{}
	for name, stage := range scope.Stages {
		stages[name], err = stageValue(stage)
		if err != nil {
			return nil, fmt.Errorf("stages.%s.%w", name, err)
		}
	}
	vars := Vars{"params": params, "stages": newSortedMap(stages)}
	vars.addArtifactPaths(scope)
	vars.addRefs(scope)
	if scope.Run != nil {
		vars["run"] = runValue(scope.Run)
		vars[zoneKey] = zoneOf(scope.Run)
	}
	if scope.Index == nil {
		return vars, nil
	}
	item, err := FromValue(scope.Item)
	if err != nil {
		return nil, fmt.Errorf("item: %w", err)
	}
	return vars.WithItem(item, *scope.Index), nil
}

// WithItem adds a loop's `item` and `index` to the shape of a scope.
func (s *Shape) WithItem(item *Shape) *Shape {
	return s.With(map[string]*Shape{"item": item, "index": integerShape})
}

// WithItem adds a loop's `item` and `index`.
func (v Vars) WithItem(item ref.Val, index int32) Vars {
	vars := maps.Clone(v)
	vars["item"] = item
	vars["index"] = types.Int(index)
	return vars
}

// converter converts a value to a declared type.
type converter func(ref.Val, v1alpha1.ValueType) (ref.Val, error)

// decodeTypedValues parses params or outputs into a CEL map. An entry that has a type but no value is left out.
func decodeTypedValues(values map[string]v1alpha1.TypedValue, convert converter) (ref.Val, error) {
	fields := Vars{}
	for name, typed := range values {
		if typed.Value.Raw == nil {
			continue
		}
		value, err := FromValue(typed.Value)
		if err == nil && AsRef(value) == nil {
			value, err = convert(value, typed.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		fields[name] = value
	}
	return newSortedMap(fields), nil
}

// convertOutput is Convert for a stage's output. A loop's output is a list, and its declared type is that of the
// entries.
func convertOutput(value ref.Val, declared v1alpha1.ValueType) (ref.Val, error) {
	list, isList := value.(traits.Lister)
	if isList && declared == v1alpha1.TypeArtifact {
		return artifactList{list}, nil
	}
	if !isList || declared != v1alpha1.TypeNumber {
		return Convert(value, declared)
	}
	numbers := listEntries(list)
	for i, entry := range numbers {
		if TypeOf(entry) == "" { // An item that did not succeed leaves null.
			continue
		}
		number, err := Convert(entry, declared)
		if err != nil {
			return nil, err
		}
		numbers[i] = number
	}
	return newList(numbers), nil
}

var runShape = fieldsShape(map[string]*Shape{
	"name":               stringShape,
	"namespace":          stringShape,
	"uid":                stringShape,
	"serviceAccountName": stringShape,
	"labels":             stringMapShape,
	"annotations":        stringMapShape,
	"createdAt":          timeShape,
	"scheduledAt":        timeShape,
	"priority":           integerShape,
	"timeZone":           stringShape,
})

// WithRunOutcome adds the fields of `run` that only `finally` can read: `phase`, `duration` and `failures`.
func (s *Shape) WithRunOutcome() *Shape {
	failure := fieldsShape(map[string]*Shape{"stage": stringShape, "phase": phaseShape, "message": stringShape})
	run := runShape.With(map[string]*Shape{
		"phase":    phaseShape,
		"duration": {typ: cel.DurationType},
		"failures": ListOf(failure),
	})
	return s.With(map[string]*Shape{"run": run})
}

func runValue(run *v1alpha1.RunVariables) ref.Val {
	fields := Vars{
		"name":               types.String(run.Name),
		"namespace":          types.String(run.Namespace),
		"uid":                types.String(run.UID),
		"serviceAccountName": types.String(run.ServiceAccountName),
		"labels":             stringMap(run.Labels),
		"annotations":        stringMap(run.Annotations),
		"createdAt":          types.Timestamp{Time: run.CreatedAt.UTC()},
		"scheduledAt":        types.Timestamp{Time: run.ScheduledAt.UTC()},
		"priority":           types.Int(run.Priority),
		"timeZone":           zoneOf(run),
	}
	if outcome := run.Ending; outcome != nil {
		failures := make([]ref.Val, len(outcome.Failures))
		for i, failure := range outcome.Failures {
			failures[i] = stringMap(map[string]string{
				"stage":   failure.Stage,
				"phase":   string(failure.Phase),
				"message": failure.Message,
			})
		}
		fields["phase"] = types.String(outcome.Phase)
		fields["duration"] = types.Duration{Duration: outcome.Duration.Duration}
		fields["failures"] = newList(failures)
	}
	return newSortedMap(fields)
}

func zoneOf(run *v1alpha1.RunVariables) types.String {
	return cmp.Or(types.String(run.TimeZone), defaultZone)
}

func stringMap(entries map[string]string) ref.Val {
	fields := Vars{}
	for key, value := range entries {
		fields[key] = types.String(value)
	}
	return newSortedMap(fields)
}

var (
	// phaseShape allows only the phases of work that has ended.
	phaseShape = &Shape{typ: cel.StringType, allowedValues: []string{
		string(v1alpha1.PhaseSucceeded), string(v1alpha1.PhaseFailed), string(v1alpha1.PhaseError),
		string(v1alpha1.PhaseCancelled), string(v1alpha1.PhaseSkipped), string(v1alpha1.PhaseOmitted),
	}}
	outcomeShape = fieldsShape(map[string]*Shape{
		"phase":    phaseShape,
		"reason":   stringShape,
		"message":  stringShape,
		"exitCode": integerShape,
	})
)

// outputsShape returns the shape of an `outputs` field. A nil map means that the outputs' names are not known.
func outputsShape(outputs map[string]*Shape) *Shape {
	if outputs == nil {
		return ShapeOf(v1alpha1.TypeObject)
	}
	return RecordOf("output", outputs)
}

// StageShape returns the shape of `stages.NAME` for a stage with these outputs. A nil map allows any output.
func StageShape(outputs map[string]*Shape) *Shape {
	return outcomeShape.With(map[string]*Shape{
		"outputs":     outputsShape(outputs),
		"completedBy": stringShape,
		"startedAt":   timeShape,
		"finishedAt":  timeShape,
	})
}

// AsDaemon adds `ip` to the shape of a stage, and allows the phase `Running`.
func (s *Shape) AsDaemon() *Shape {
	phases := append([]string{string(v1alpha1.PhaseRunning)}, phaseShape.allowedValues...)
	return s.With(map[string]*Shape{"ip": stringShape, "phase": {typ: cel.StringType, allowedValues: phases}})
}

// WithLoopItems adds `items` to the shape of a stage that is a loop, given the shapes of one item and its outputs.
func (s *Shape) WithLoopItems(item *Shape, outputs map[string]*Shape) *Shape {
	entry := fieldsShape(map[string]*Shape{
		"item":    item.AfterStorage().OrNull(),
		"phase":   phaseShape,
		"message": stringShape,
		"outputs": outputsShape(outputs),
	})
	return s.With(map[string]*Shape{"items": ListOf(entry)})
}

func stageValue(stage v1alpha1.StageVariables) (ref.Val, error) {
	outputs, err := decodeTypedValues(stage.Outputs, convertOutput)
	if err != nil {
		return nil, fmt.Errorf("outputs.%w", err)
	}
	fields := outcomeVars(stage.Outcome)
	fields["outputs"] = outputs
	if stage.Items != nil {
		fields["items"], err = FromValue(*stage.Items)
		if err != nil {
			return nil, fmt.Errorf("items: %w", err)
		}
	}
	if stage.IP != "" {
		fields["ip"] = types.String(stage.IP)
	}
	if stage.CompletedBy != "" {
		fields["completedBy"] = types.String(stage.CompletedBy)
	}
	if !stage.StartedAt.IsZero() {
		fields["startedAt"] = types.Timestamp{Time: stage.StartedAt.UTC()}
	}
	if !stage.FinishedAt.IsZero() {
		fields["finishedAt"] = types.Timestamp{Time: stage.FinishedAt.UTC()}
	}
	return newSortedMap(fields), nil
}

func outcomeVars(outcome v1alpha1.Outcome) Vars {
	fields := Vars{
		"phase":   types.String(outcome.Phase),
		"reason":  types.String(outcome.Reason),
		"message": types.String(outcome.Message),
	}
	if outcome.ExitCode != nil {
		fields["exitCode"] = types.Int(*outcome.ExitCode)
	}
	return fields
}

// WithAttempts adds `attempt`, `attempts` and `last` to the shape of a scope.
func (s *Shape) WithAttempts() *Shape {
	return s.With(map[string]*Shape{"attempt": integerShape, "attempts": ListOf(outcomeShape), "last": outcomeShape})
}

// WithAttempts adds `attempt`, `attempts` and `last`. On the first attempt, `last` is an empty map.
func (v Vars) WithAttempts(history v1alpha1.AttemptHistory) Vars {
	attempts := make([]ref.Val, len(history.Attempts))
	var last ref.Val = newSortedMap(nil)
	for i, outcome := range history.Attempts {
		last = newSortedMap(outcomeVars(outcome))
		attempts[i] = last
	}
	vars := maps.Clone(v)
	vars["attempt"] = types.Int(max(history.Attempt, 1))
	vars["attempts"] = newList(attempts)
	vars["last"] = last
	return vars
}

// WithPod adds `pod` to the shape of a scope.
func (s *Shape) WithPod() *Shape {
	return s.With(map[string]*Shape{"pod": fieldsShape(map[string]*Shape{"name": stringShape})})
}

// WithPod adds `pod`, unless v has it already.
func (v Vars) WithPod(name string) Vars {
	vars := Vars{"pod": stringMap(map[string]string{"name": name})}
	maps.Copy(vars, v)
	return vars
}

// WithResource adds `resource`, the object that a `resource` stage acts on, to the shape of a scope.
func (s *Shape) WithResource() *Shape {
	return s.With(map[string]*Shape{"resource": ShapeOf(v1alpha1.TypeObject)})
}

// WithResource adds `resource`.
func (v Vars) WithResource(resource ref.Val) Vars {
	vars := maps.Clone(v)
	vars["resource"] = resource
	return vars
}
