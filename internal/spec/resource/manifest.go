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

// ParseManifest parses a manifest that is YAML text, and returns any other manifest unchanged. The expressions stay
// inside the strings of the result. Parsing comes before rendering, so that no value can change the structure.
func ParseManifest(manifest v1alpha1.Value) (v1alpha1.Value, error) {
	text, isText := asText(manifest)
	if !isText {
		return manifest, nil
	}
	if trimmed := strings.TrimSpace(text); isOneExpression(trimmed) {
		return expr.ToJSON(types.String(trimmed))
	}
	return parseYAML(text)
}

func asText(value v1alpha1.Value) (string, bool) {
	var text string
	err := json.Unmarshal(value.Raw, &text)
	return text, err == nil
}

func isOneExpression(text string) bool {
	template, err := expr.ParseTemplate(text)
	return err == nil && template.SoleExpr() != nil
}

var lineEndNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseYAML converts YAML to JSON as kubectl does. The text must have exactly one document that is not empty.
func parseYAML(text string) (v1alpha1.Value, error) {
	const byteOrderMark = "\ufeff"
	text = lineEndNormalizer.Replace(strings.TrimPrefix(text, byteOrderMark))
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	var document v1alpha1.Value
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
			oneLine := strings.Join(strings.Fields(strictjson.RewordError(err).Error()), " ")
			return document, fmt.Errorf("it is not valid YAML (%s): it is parsed before it is rendered, "+
				"so quote each value that holds `${{` or `: `", oneLine)
		case string(data) == "null":
			// An empty document is skipped.
		case document.Raw != nil:
			return document, errors.New("it has several documents, but a stage acts on one: " +
				"give each a stage, or loop over them with forEach")
		default:
			document.Raw = data
		}
	}
	if document.Raw == nil {
		return document, errors.New("it is empty: write an object")
	}
	return document, nil
}

// renderManifest renders the strings of a manifest. A manifest that consists of one expression may also give YAML
// text, which is then parsed, but not rendered again.
func renderManifest(manifest v1alpha1.Value, vars expr.Vars) (v1alpha1.Value, error) {
	document, err := ParseManifest(manifest)
	if err != nil {
		return document, err
	}
	rendered, err := vars.RenderValue(document)
	if err != nil {
		return document, err
	}
	source, _ := asText(document)
	if text, isText := rendered.(types.String); isText && isOneExpression(source) {
		return parseYAML(string(text))
	}
	return expr.ToJSON(rendered)
}

// checkNoRoundedNumbers returns an error for each integer in a rendered manifest that the API server would round.
func checkNoRoundedNumbers(manifest v1alpha1.Value, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for numberPath, number := range strictjson.RoundedNumbers(manifest.Raw, path) {
		errs = append(errs, field.Invalid(numberPath, field.OmitValueType{},
			fmt.Sprintf("Kubernetes would round %s, since it keeps only 64-bit integers: make it a string", number)))
	}
	return errs
}
