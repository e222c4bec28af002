// Package manifest decides the JSONSchema Schema with which an editor completes and checks Windlass's files. It
// comes from the Go types, since the CRDs leave the largest parts open.
package manifest

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// kinds holds those that people write.
var kinds = []reflect.Type{reflect.TypeFor[v1alpha1.Workflow](), reflect.TypeFor[v1alpha1.WorkflowRun](), reflect.TypeFor[v1alpha1.Stage]()}

// scalars holds the JSONSchema types of what decodes itself. Any other such type takes any value.
var scalars = map[reflect.Type][]string{
	reflect.TypeFor[v1alpha1.Condition](): {"string", "boolean"},
	reflect.TypeFor[v1alpha1.Quantity]():  {"string", "number"},
	reflect.TypeFor[resource.Quantity]():  {"string", "number"},
	reflect.TypeFor[intstr.IntOrString](): {"string", "integer"},
	reflect.TypeFor[metav1.Time]():        {"string", "null"},
}

// JSONSchema returns the schema. An object of another API group passes it, so a file may hold those too.
func JSONSchema() ([]byte, error) {
	known, err := readCRDs()
	if err != nil {
		return nil, err
	}
	reflector := jsonschema.Reflector{Anonymous: true, RequiredFromJSONSchemaTags: true, Namer: definitionName, Mapper: known.special, LookupComment: known.describe}
	root := &jsonschema.Schema{Version: jsonschema.Version, Title: "Windlass " + v1alpha1.GroupVersion.String(), Definitions: jsonschema.Definitions{}}
	ours := &jsonschema.Schema{Properties: jsonschema.NewProperties(), Required: []string{"kind", "spec"}}
	names := &jsonschema.Schema{Enum: []any{v1alpha1.KindTaskSet}}
	for _, kind := range kinds {
		reflected := reflector.ReflectFromType(kind)
		maps.Copy(root.Definitions, reflected.Definitions)
		names.Enum = append(names.Enum, kind.Name())
		ours.AllOf = append(ours.AllOf, &jsonschema.Schema{If: having("kind", kind.Name()), Then: &jsonschema.Schema{Ref: reflected.Ref}})
	}
	ours.Properties.Set("kind", names)
	root.If, root.Then = having("apiVersion", v1alpha1.GroupVersion.String()), ours
	return json.MarshalIndent(root, "", "  ")
}

func having(field, value string) *jsonschema.Schema {
	condition := &jsonschema.Schema{Properties: jsonschema.NewProperties(), Required: []string{field}}
	condition.Properties.Set(field, &jsonschema.Schema{Const: value})
	return condition
}

// definitionName keeps Kubernetes' types apart from Windlass's of the same name.
func definitionName(typ reflect.Type) string {
	if typ.Name() != "" && strings.HasPrefix(typ.PkgPath(), "k8s.io/") {
		return path.Base(path.Dir(typ.PkgPath())) + "." + typ.Name()
	}
	return typ.Name()
}

func (k *crdDocs) special(typ reflect.Type) *jsonschema.Schema {
	if choices := k.enums[typ]; choices != nil {
		return &jsonschema.Schema{Type: "string", Enum: choices}
	}
	if !strictjson.HasOwnDecoder(typ) {
		return nil
	}
	either := &jsonschema.Schema{}
	for _, kind := range scalars[typ] {
		either.AnyOf = append(either.AnyOf, &jsonschema.Schema{Type: kind})
	}
	return either
}
