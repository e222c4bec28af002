package resource

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"cel.dev/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// ParseManifest returns a manifest with its text, if it is text, parsed. Its expressions are still in its
// strings, so that no value can change its structure.
func ParseManifest(manifest v1alpha1.Value) (v1alpha1.Value, error) {
	text, isText := asText(manifest)
	if !isText {
		return manifest, nil
	}
	if whole := strings.TrimSpace(text); isExpression(whole) {
		return expr.ToJSON(types.String(whole))
	}
	return parseYAML(text)
}

func asText(value v1alpha1.Value) (text string, isText bool) {
	return text, json.Unmarshal(value.Raw, &text) == nil
}

func isExpression(text string) bool {
	template, err := expr.ParseTemplate(text)
	return err == nil && template.SoleExpr() != nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseYAML reads YAML as kubectl does.
func parseYAML(text string) (document v1alpha1.Value, _ error) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(lineEnds.Replace(strings.TrimPrefix(text, "\ufeff")))))
	for {
		data, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			data, err = yaml.YAMLToJSONStrict(data)
		}
		switch {
		case err != nil:
			return document, fmt.Errorf("it is not valid YAML (%s): it is parsed before it is rendered, so quote each value that holds `${{` or `: `",
				strings.Join(strings.Fields(err.Error()), " "))
		case string(data) == "null":
		case document.Raw != nil:
			return document, errors.New("it has several documents, but a stage acts on one: give each a stage, or loop over them with forEach")
		default:
			document.Raw = data
		}
	}
	if document.Raw == nil {
		return document, errors.New("it is empty: write an object")
	}
	return document, nil
}

// renderManifest renders a manifest's strings. One that is a single expression may also give YAML
// text, which is parsed and not scanned again.
func renderManifest(manifest v1alpha1.Value, vars expr.Vars) (v1alpha1.Value, error) {
	document, err := ParseManifest(manifest)
	if err != nil {
		return document, err
	}
	rendered, err := vars.RenderValue(document)
	if err != nil {
		return document, err
	}
	written, _ := asText(document)
	if text, isText := rendered.(types.String); isText && isExpression(written) {
		return parseYAML(string(text))
	}
	return expr.ToJSON(rendered)
}

// refuseRounded refuses a rendered manifest that has an integer which the API server would round.
func refuseRounded(manifest v1alpha1.Value, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for at, number := range strictjson.RoundedNumbers(manifest.Raw, path) {
		errs = append(errs, field.Invalid(at, field.OmitValueType{},
			fmt.Sprintf("Kubernetes would round %s, since it keeps only 64-bit integers: make it a string", number)))
	}
	return errs
}
