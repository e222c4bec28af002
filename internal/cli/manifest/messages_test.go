package manifest_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/test/gosyntax"
)

// validRun is a valid manifest. Each value between < and > is one that the test replaces with wrong ones.
const validRun = `apiVersion: <windlass.dev/v1alpha1>
kind: <WorkflowRun>
metadata:
  name: <one>
  namespace: <default>
  labels: {a: <b>}
  annotations: <{}>
spec:
  params: <{}>
  timeZone: <UTC>
  workflow:
    params: [{name: files, type: artifact, default: {s3: <{bucket: b, key: k}>}}]
    stages:
      - name: <a>
        when: <"true">
        timeout: <1s>
        retry: {limit: <1>}
        container: {image: <i>, resources: {limits: {cpu: <1>}}}
        pod: {patch: {hostname: <h>, containers: [<{name: main}>]}}
      - name: b
        forEach: <[1]>
        resource:
          action: create
          manifest: |
            {apiVersion: v1, kind: ConfigMap, metadata: {name: <c>}}
`

var replaceable = regexp.MustCompile(`<(.*?)>`)

// lintMessages returns what `windlass lint` says about a text.
func lintMessages(t *testing.T, text string) string {
	t.Helper()
	objects, err := read(text)
	if err != nil {
		return err.Error()
	}
	report, err := manifest.Lint(t.Context(), objects)
	if err != nil {
		return err.Error()
	}
	var messages strings.Builder
	for _, finding := range report.Findings {
		fmt.Fprintln(&messages, finding)
	}
	return messages.String()
}

func TestLintShowsNoGoSyntax(t *testing.T) {
	if messages := lintMessages(t, replaceable.ReplaceAllString(validRun, "$1")); messages != "" {
		t.Fatalf("the valid manifest is refused: %s", messages)
	}
	for _, bounds := range replaceable.FindAllStringIndex(validRun, -1) {
		for _, wrong := range []string{"1.5", "true", "[[1]]", "{bucket: [1]}", "{{ x }}", "{~: 1}", ".inf"} {
			text := replaceable.ReplaceAllString(validRun[:bounds[0]]+wrong+validRun[bounds[1]:], "$1")
			messages := lintMessages(t, text)
			if found := gosyntax.Find(messages); found != "" {
				t.Errorf("%s for %s: the message shows %q: %s", wrong, validRun[bounds[0]:bounds[1]], found, messages)
			}
		}
	}
}

func TestAFileOfParamsShowsNoGoSyntax(t *testing.T) {
	for _, text := range []string{"a: {{ x }}", "a: {~: 1}"} {
		_, err := manifest.ReadParams("params.yaml", strings.NewReader(text))
		if err == nil || gosyntax.Find(err.Error()) != "" {
			t.Errorf("%s: got %v, want an error without Go syntax", text, err)
		}
	}
}
