package manifest

import (
	"encoding/json"
	"io/fs"
	"reflect"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/config"
)

// crdDocs is what the comments and markers of the types say. A program has them only in the CRDs.
type crdDocs struct {
	descriptions map[structField]string
	enums        map[reflect.Type][]any
}

type structField struct {
	of   reflect.Type
	name string
}

func readCRDs() (*crdDocs, error) {
	k := &crdDocs{descriptions: map[structField]string{}, enums: map[reflect.Type][]any{}}
	for _, kind := range kinds {
		text, err := fs.ReadFile(config.FS, "crd/bases/"+v1alpha1.GroupVersion.Group+"_"+strings.ToLower(kind.Name())+"s.yaml")
		if err != nil {
			return nil, err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return nil, err
		}
		k.learn(kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
	return k, nil
}

// learn walks a type beside its part of a CRD.
func (k *crdDocs) learn(typ reflect.Type, props *apiextensionsv1.JSONSchemaProps) {
	switch kind := typ.Kind(); {
	case kind == reflect.Pointer:
		k.learn(typ.Elem(), props)
	case kind == reflect.Slice && props.Items != nil:
		k.learn(typ.Elem(), props.Items.Schema)
	case kind == reflect.String && typ.PkgPath() != "" && k.enums[typ] == nil:
		for _, choice := range props.Enum {
			k.enums[typ] = append(k.enums[typ], json.RawMessage(choice.Raw))
		}
	case kind == reflect.Struct:
		for field := range typ.Fields() {
			if inner, found := props.Properties[jsonName(field)]; found {
				k.descriptions[structField{typ, field.Name}] = strings.ReplaceAll(inner.Description, "\n", " ")
				k.learn(field.Type, &inner)
			} else if field.Anonymous {
				k.learn(field.Type, props)
			}
		}
	}
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// describe also knows the fields of Kubernetes' types, which describe themselves.
func (k *crdDocs) describe(typ reflect.Type, name string) string {
	if documented, ok := reflect.Zero(typ).Interface().(interface{ SwaggerDoc() map[string]string }); ok && strings.HasPrefix(typ.PkgPath(), "k8s.io/") {
		field, _ := typ.FieldByName(name)
		return documented.SwaggerDoc()[jsonName(field)]
	}
	return k.descriptions[structField{typ, name}]
}
