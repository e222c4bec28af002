package manifest

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"

	"github.com/invopop/jsonschema"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// schemaKinds are the kinds that people write by hand.
var schemaKinds = []reflect.Type{
	reflect.TypeFor[v1alpha1.Workflow](),
	reflect.TypeFor[v1alpha1.WorkflowRun](),
	reflect.TypeFor[v1alpha1.Stage](),
	reflect.TypeFor[v1alpha1.WorkflowPolicy](),
}

// customJSONTypes lists the JSON types that a Go type with its own UnmarshalJSON accepts. Such a type accepts any value
// if it is not listed.
var customJSONTypes = map[reflect.Type][]string{
	reflect.TypeFor[v1alpha1.Checkpoint](): {"boolean", "object"},
	reflect.TypeFor[v1alpha1.Condition]():  {"string", "boolean"},
	reflect.TypeFor[v1alpha1.Quantity]():   {"string", "number"},
	reflect.TypeFor[resource.Quantity]():   {"string", "number"},
	reflect.TypeFor[intstr.IntOrString]():  {"string", "integer"},
	reflect.TypeFor[metav1.Time]():         {"string", "null"},
}

// JSONSchema returns the schema with which an editor completes and checks Windlass's files. Objects of other API groups
// pass it, so a file may contain those too. It is generated from the Go types, because the CRDs have no schema for
// their largest fields.
func JSONSchema() ([]byte, error) {
	docs, err := readCRDDocs()
	if err != nil {
		return nil, err
	}
	reflector := jsonschema.Reflector{
		Anonymous:                  true,
		RequiredFromJSONSchemaTags: true,
		Namer:                      definitionName,
		Mapper:                     func(goType reflect.Type) *jsonschema.Schema { return customSchema(docs, goType) },
		LookupComment:              docs.describeField,
	}
	windlassObject := &jsonschema.Schema{Properties: jsonschema.NewProperties(), Required: []string{"kind", "spec"}}
	root := &jsonschema.Schema{
		Version:     jsonschema.Version,
		Title:       "Windlass " + v1alpha1.GroupVersion.String(),
		Definitions: jsonschema.Definitions{},
		If:          fieldEquals("apiVersion", v1alpha1.GroupVersion.String()),
		Then:        windlassObject,
	}
	kindNames := []any{v1alpha1.KindTaskSet}
	for _, kind := range schemaKinds {
		kindSchema := reflector.ReflectFromType(kind)
		maps.Copy(root.Definitions, kindSchema.Definitions)
		kindNames = append(kindNames, kind.Name())
		windlassObject.AllOf = append(windlassObject.AllOf, &jsonschema.Schema{
			If:   fieldEquals("kind", kind.Name()),
			Then: &jsonschema.Schema{Ref: kindSchema.Ref},
		})
	}
	windlassObject.Properties.Set("kind", &jsonschema.Schema{Enum: kindNames})
	return json.MarshalIndent(root, "", "  ")
}

// fieldEquals returns a schema that matches the objects in which a field has a value.
func fieldEquals(field, value string) *jsonschema.Schema {
	condition := &jsonschema.Schema{Properties: jsonschema.NewProperties(), Required: []string{field}}
	condition.Properties.Set(field, &jsonschema.Schema{Const: value})
	return condition
}

// definitionName prefixes a Kubernetes type with its API group, as in core.Volume, because Windlass has types of the
// same names.
func definitionName(goType reflect.Type) string {
	if goType.Name() != "" && isKubernetesType(goType) {
		return path.Base(path.Dir(goType.PkgPath())) + "." + goType.Name()
	}
	return goType.Name()
}

// customSchema returns the schema of an enum, or of a type with its own UnmarshalJSON. For any other type it returns
// nil, and the schema follows from the Go type.
func customSchema(docs *crdDocs, goType reflect.Type) *jsonschema.Schema {
	if choices := docs.enums[goType]; choices != nil {
		return &jsonschema.Schema{Type: "string", Enum: choices}
	}
	if !strictjson.HasOwnDecoder(goType) {
		return nil
	}
	schema := &jsonschema.Schema{}
	for _, jsonType := range customJSONTypes[goType] {
		schema.AnyOf = append(schema.AnyOf, &jsonschema.Schema{Type: jsonType})
	}
	return schema
}
