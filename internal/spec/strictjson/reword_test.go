package strictjson

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/test/gosyntax"
)

func expectReworded(t *testing.T, input string, err error, want string) {
	t.Helper()
	reworded := RewordError(err)
	if errors.Unwrap(reworded) == nil {
		t.Fatalf("%s: got %v, want an error that wraps %v", input, reworded, err)
	}
	if got := reworded.Error(); !strings.Contains(got, want) || gosyntax.Find(got) != "" {
		t.Errorf("%s: got %q, want %q and no Go syntax", input, got, want)
	}
}

// The errors come from the code with which the API server checks a server-side apply.
func TestRewordErrorsOfServerSideApply(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	converter := applyconfigurations.NewTypeConverter(scheme)
	for spec, want := range map[string]string{
		`{nodeName: 8080}`:                 ".spec.nodeName: must be a string, not 8080: quote it",
		`{nodeName: {a: 1}}`:               ".spec.nodeName: must be a string, not a map of fields",
		`{hostPID: [1]}`:                   ".spec.hostPID: must be true or false, not a list",
		`{priority: high}`:                 ".spec.priority: must be a number, not a string",
		`{priority: {a: 1}}`:               ".spec.priority: must be a number, not a map of fields",
		`{containers: {name: a}}`:          ".spec.containers: must be a list, not a map of fields",
		`{nodeSelector: [a], hostname: 1}`: ".spec.nodeSelector: must be a map of fields, not a list",
	} {
		pod := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, spec: "+spec+"}"), pod); err != nil {
			t.Fatal(err)
		}
		_, err := converter.ObjectToTyped(pod)
		expectReworded(t, spec, err, want)
	}
}

func TestRewordErrorsOfJSON(t *testing.T) {
	for spec, want := range map[string]string{
		`{"nodeName": 1}`:        "spec.nodeName must be a string, not a number: quote it",
		`{"containers": {}}`:     "spec.containers must be a list, not a map of fields",
		`{"nodeSelector": true}`: "spec.nodeSelector must be a map of fields, not true or false",
		`{"priority": 1.5}`:      "spec.priority cannot be a number",
		`{"affinity": "a"}`:      "spec.affinity cannot be a string",
	} {
		expectReworded(t, spec, json.Unmarshal([]byte(`{"spec": `+spec+`}`), &corev1.Pod{}), want)
	}
}

func TestRewordErrorsOfYAML(t *testing.T) {
	for _, text := range []string{"a: {{ x }}", "[a]: 1", "~: 1"} {
		_, err := yaml.YAMLToJSON([]byte(text))
		expectReworded(t, text, err, "a key must be a string")
	}
}

func TestRewordErrorLeavesOtherErrorsAlone(t *testing.T) {
	const message = `pods "a" not found`
	if got := RewordError(errors.New(message)); got.Error() != message {
		t.Errorf("got %q", got)
	}
	if got := RewordError(nil); got != nil {
		t.Errorf("got %v for nil", got)
	}
}
