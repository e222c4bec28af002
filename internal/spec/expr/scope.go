package expr

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"windlass.dev/windlass/api/v1alpha1"
)

// Each name in the scope is defined twice in this file: its shape, for admission, and right below
// it its value, for the run.

// Vars holds the values of a scope.
type Vars map[string]ref.Val

// ResolveName makes Vars a CEL activation.
func (v Vars) ResolveName(name string) (any, bool) {
	value, found := v[name]
	if !found && name == zoneKey {
		return defaultZone, true
	}
	return value, found
}

// Parent makes Vars a CEL activation.
func (Vars) Parent() interpreter.Activation { return nil }

var (
	stringShape    = ShapeOf(v1alpha1.TypeString)
	integerShape   = ShapeOf(v1alpha1.TypeInteger)
	timeShape      = &Shape{typ: cel.TimestampType}
	stringMapShape = &Shape{typ: stringMapType}
)

// ScopeShape is the scope of a workflow with these params and stages.
func ScopeShape(params, stages map[string]*Shape) *Shape {
	byName := RecordOf("stage", stages)
	byName.namedOnly = true
	return RecordOf("name", map[string]*Shape{"params": RecordOf("param", params), "stages": byName, "run": runShape})
}

// NewVars reads the values of a scope.
func NewVars(scope *v1alpha1.ExpressionScope) (Vars, error) {
	params, err := decodeTypedValues(scope.Params, Convert)
	if err != nil {
		return nil, fmt.Errorf("params.%w", err)
	}
	stages := Vars{}
	for name, facts := range scope.Stages {
		if stages[name], err = stageValue(facts); err != nil {
			return nil, fmt.Errorf("stages.%s.%w", name, err)
		}
	}
	vars := Vars{"params": params, "stages": newSortedMap(stages)}
	vars.addArtifactPaths(scope)
	if scope.Run != nil {
		vars["run"] = runValue(scope.Run)
		vars[zoneKey] = zoneOf(scope.Run)
	}
	if scope.Index == nil {
		return vars.addRefs(scope), nil
	}
	item, err := FromValue(scope.Item)
	if err != nil {
		return nil, fmt.Errorf("item: %w", err)
	}
	return vars.WithItem(item, *scope.Index).addRefs(scope), nil
}

// WithItem adds `item` and `index` to a scope.
func (s *Shape) WithItem(item *Shape) *Shape {
	return s.With(map[string]*Shape{"item": item, "index": integerShape})
}

// WithItem adds `item` and `index`.
func (v Vars) WithItem(item ref.Val, index int32) Vars {
	vars := maps.Clone(v)
	vars["item"], vars["index"] = item, types.Int(index)
	return vars
}

func decodeTypedValues(values map[string]v1alpha1.TypedValue, convert func(ref.Val, v1alpha1.ValueType) (ref.Val, error)) (ref.Val, error) {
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

// convertOutput is Convert for a stage's output. Of a loop's numbers, it converts each.
func convertOutput(value ref.Val, declared v1alpha1.ValueType) (_ ref.Val, err error) {
	list, collected := value.(traits.Lister)
	if collected && declared == v1alpha1.TypeArtifact {
		return artifactList{list}, nil
	}
	if !collected || declared != v1alpha1.TypeNumber {
		return Convert(value, declared)
	}
	numbers := listEntries(list)
	for i, entry := range numbers {
		if TypeOf(entry) == "" {
			continue
		}
		if numbers[i], err = Convert(entry, declared); err != nil {
			return nil, err
		}
	}
	return newList(numbers), nil
}

var runShape = RecordOf("field", map[string]*Shape{
	"name": stringShape, "namespace": stringShape, "uid": stringShape, "serviceAccountName": stringShape,
	"labels": stringMapShape, "annotations": stringMapShape, "createdAt": timeShape, "scheduledAt": timeShape,
	"priority": integerShape, "timeZone": stringShape,
})

// WithRunOutcome adds to `run` what only `finally` can read.
func (s *Shape) WithRunOutcome() *Shape {
	failure := RecordOf("field", map[string]*Shape{"stage": stringShape, "phase": phaseShape, "message": stringShape})
	return s.With(map[string]*Shape{"run": runShape.With(map[string]*Shape{
		"phase": phaseShape, "duration": {typ: cel.DurationType}, "failures": ListOf(failure),
	})})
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
	if ending := run.Ending; ending != nil {
		failures := make([]ref.Val, len(ending.Failures))
		for i, failure := range ending.Failures {
			failures[i] = stringMap(map[string]string{"stage": failure.Stage, "phase": string(failure.Phase), "message": failure.Message})
		}
		fields["phase"], fields["duration"], fields["failures"] = types.String(ending.Phase), types.Duration{Duration: ending.Duration.Duration}, newList(failures)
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
	phaseShape = &Shape{typ: cel.StringType, allowedValues: []string{
		string(v1alpha1.PhaseSucceeded), string(v1alpha1.PhaseFailed), string(v1alpha1.PhaseError),
		string(v1alpha1.PhaseCancelled), string(v1alpha1.PhaseSkipped), string(v1alpha1.PhaseOmitted),
	}}
	outcomeShape = RecordOf("field", map[string]*Shape{"phase": phaseShape, "reason": stringShape, "message": stringShape, "exitCode": integerShape})
)

// OutputsShape is the shape of these outputs. Nil stands for outputs whose names are not known.
func OutputsShape(outputs map[string]*Shape) *Shape {
	if outputs == nil {
		return ShapeOf(v1alpha1.TypeObject)
	}
	return RecordOf("output", outputs)
}

// StageShape is the shape of `stages.NAME` for a stage with these outputs.
func StageShape(outputs map[string]*Shape) *Shape {
	return outcomeShape.With(map[string]*Shape{"outputs": OutputsShape(outputs), "completedBy": stringShape, "startedAt": timeShape, "finishedAt": timeShape})
}

// AsDaemon adds `ip` to the shape of a stage, and lets its phase be `Running`.
func (s *Shape) AsDaemon() *Shape {
	phase := &Shape{typ: cel.StringType, allowedValues: append([]string{string(v1alpha1.PhaseRunning)}, phaseShape.allowedValues...)}
	return s.With(map[string]*Shape{"ip": stringShape, "phase": phase})
}

// WithLoopItems adds `items` to the shape of a stage that is a loop, given one item and its outputs.
func (s *Shape) WithLoopItems(item *Shape, outputs map[string]*Shape) *Shape {
	entry := RecordOf("field", map[string]*Shape{"item": item.AfterStorage().OrNull(), "phase": phaseShape, "outputs": OutputsShape(outputs)})
	return s.With(map[string]*Shape{"items": ListOf(entry)})
}

func stageValue(facts v1alpha1.StageVariables) (value ref.Val, err error) {
	fields := outcomeVars(facts.Outcome)
	if fields["outputs"], err = decodeTypedValues(facts.Outputs, convertOutput); err != nil {
		return nil, fmt.Errorf("outputs.%w", err)
	}
	if facts.Items != nil {
		if fields["items"], err = FromValue(*facts.Items); err != nil {
			return nil, fmt.Errorf("items: %w", err)
		}
	}
	if facts.IP != "" {
		fields["ip"] = types.String(facts.IP)
	}
	if facts.CompletedBy != "" {
		fields["completedBy"] = types.String(facts.CompletedBy)
	}
	if !facts.StartedAt.IsZero() {
		fields["startedAt"] = types.Timestamp{Time: facts.StartedAt.UTC()}
	}
	if !facts.FinishedAt.IsZero() {
		fields["finishedAt"] = types.Timestamp{Time: facts.FinishedAt.UTC()}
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

// WithAttempts adds `attempt`, `attempts` and `last` to a scope.
func (s *Shape) WithAttempts() *Shape {
	return s.With(map[string]*Shape{
		"attempt": integerShape, "attempts": {typ: listType, element: outcomeShape}, "last": outcomeShape,
	})
}

// WithAttempts adds `attempt`, `attempts` and `last`. On the first attempt, the fields of `last`
// are absent.
func (v Vars) WithAttempts(history v1alpha1.AttemptHistory) Vars {
	attempts := make([]ref.Val, len(history.Attempts))
	var last ref.Val = newSortedMap(nil)
	for i, outcome := range history.Attempts {
		last = newSortedMap(outcomeVars(outcome))
		attempts[i] = last
	}
	vars := maps.Clone(v)
	vars["attempt"], vars["attempts"], vars["last"] = types.Int(max(history.Attempt, 1)), newList(attempts), last
	return vars
}

// WithPod adds `pod` to a scope.
func (s *Shape) WithPod() *Shape {
	return s.With(map[string]*Shape{"pod": RecordOf("field", map[string]*Shape{"name": stringShape})})
}

// WithPod adds `pod`.
func (v Vars) WithPod(name string) Vars {
	vars := Vars{"pod": stringMap(map[string]string{"name": name})}
	maps.Copy(vars, v)
	return vars
}

// WithExchange adds `request` and `response` to a scope.
func (s *Shape) WithExchange() *Shape {
	return s.With(map[string]*Shape{
		"request": RecordOf("field", map[string]*Shape{
			"method": stringShape, "url": stringShape, "headers": stringMapShape, "body": stringShape,
		}),
		"response": RecordOf("field", map[string]*Shape{
			"statusCode": integerShape, "headers": stringMapShape, "body": stringShape, "json": ShapeOf(""),
		}),
	})
}

// HTTPExchange is an HTTP request with its response.
type HTTPExchange struct {
	Request     *http.Request
	RequestBody string
	// Hide, if set, takes the secrets out of what is shown of the request.
	Redact       func(string) string
	Response     *http.Response
	ResponseBody []byte
	// ParseJSON asks for `response.json`, which is absent if the body is not JSON.
	ParseJSON bool
}

// WithExchange adds `request` and `response`.
func (v Vars) WithExchange(exchange HTTPExchange) Vars {
	response := Vars{
		"statusCode": types.Int(exchange.Response.StatusCode),
		"headers":    newHeaders(exchange.Response.Header),
		"body":       types.String(exchange.ResponseBody),
	}
	if exchange.ParseJSON {
		if value, err := ParseJSON(exchange.ResponseBody); err == nil {
			response["json"] = value
		}
	}
	vars := maps.Clone(v)
	vars["response"] = newSortedMap(response)
	address, header := exchange.Request.URL.String(), exchange.Request.Header.Clone()
	if hide := exchange.Redact; hide != nil {
		address = hide(address)
		for _, values := range header {
			for i := range values {
				values[i] = hide(values[i])
			}
		}
	}
	vars["request"] = newSortedMap(Vars{
		"method":  types.String(exchange.Request.Method),
		"url":     types.String(address),
		"headers": newHeaders(header),
		"body":    types.String(exchange.RequestBody),
	})
	return vars
}

// WithEvent adds `event` to a scope.
func (s *Shape) WithEvent() *Shape {
	return s.With(map[string]*Shape{"event": RecordOf("field", map[string]*Shape{"headers": stringMapShape, "body": ShapeOf("")})})
}

// Event is a request that a webhook trigger has got.
type Event struct {
	Headers http.Header
	// Body comes from ParseJSON.
	Body ref.Val
}

// WithEvent adds `event`, if there is one.
func (v Vars) WithEvent(event *Event) Vars {
	if event == nil {
		return v
	}
	vars := Vars{"event": newSortedMap(Vars{"headers": newHeaders(event.Headers), "body": event.Body})}
	maps.Copy(vars, v)
	return vars
}

// headers is a map with lower-case keys that finds a name in any case.
type headers struct{ sortedMap }

func newHeaders(header http.Header) headers {
	fields := Vars{}
	for name, values := range header {
		fields[strings.ToLower(name)] = types.String(strings.Join(values, ", "))
	}
	return headers{newSortedMap(fields)}
}

func (h headers) Find(key ref.Val) (ref.Val, bool) { return h.sortedMap.Find(toLowerCase(key)) }
func (h headers) Get(key ref.Val) ref.Val          { return h.sortedMap.Get(toLowerCase(key)) }
func (h headers) Contains(key ref.Val) ref.Val     { return h.sortedMap.Contains(toLowerCase(key)) }

func toLowerCase(key ref.Val) ref.Val {
	if text, ok := key.(types.String); ok {
		return types.String(strings.ToLower(string(text)))
	}
	return key
}
