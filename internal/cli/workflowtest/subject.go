package workflowtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/spec/compile"
)

// defaultStart is when a run starts if its case has no `scheduledAt`. It is fixed so that a case always ends alike.
var defaultStart = metav1.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Subject is the Workflow under test, compiled.
type Subject struct {
	// Name is the Workflow's name.
	Name        string
	namespace   string
	definitions compile.Definitions
	programs    *compile.Cache
	program     *compile.Program
	// lookups holds the keys of the ConfigMaps in the files, for params with `valueFrom`.
	lookups map[string]string
}

// NewSubject finds a Workflow among some objects, and compiles it. The name may be empty if only one has stages.
func NewSubject(ctx context.Context, objects []manifest.Object, name string) (*Subject, error) {
	workflow, err := chooseWorkflow(objects, name)
	if err != nil {
		return nil, err
	}
	spec, err := manifest.DecodeSpec[v1alpha1.WorkflowSpec](workflow)
	if err != nil {
		return nil, err
	}
	path := field.NewPath("spec")
	definitions, missing, err := compile.GatherDefinitions(ctx, spec, path, manifest.WorkflowFinder(objects, workflow))
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s: it uses Workflow %s: give that file too", workflow, missing[0].Name)
	}
	subject := &Subject{
		Name:        workflow.GetName(),
		namespace:   cmp.Or(workflow.GetNamespace(), metav1.NamespaceDefault),
		definitions: definitions,
		programs:    compile.NewCache(),
		lookups:     readConfigMaps(objects),
	}
	var errs field.ErrorList
	if subject.program, errs = subject.programs.Workflow(definitions, path); errs != nil {
		return nil, fmt.Errorf("%s: %w", workflow, errs.ToAggregate())
	}
	return subject, nil
}

func chooseWorkflow(objects []manifest.Object, name string) (manifest.Object, error) {
	var names []string
	var chosen []manifest.Object
	for _, workflow := range manifest.Workflows(objects) {
		if _, hasStages, _ := unstructured.NestedFieldNoCopy(workflow.Object, "spec", "stages"); !hasStages {
			continue
		}
		names = append(names, workflow.GetName())
		if name == "" || name == workflow.GetName() {
			chosen = append(chosen, workflow)
		}
	}
	switch {
	case len(chosen) == 1:
		return chosen[0], nil
	case len(names) == 0:
		return manifest.Object{}, fmt.Errorf("the files have no %s with stages", v1alpha1.KindWorkflow)
	case name != "" && len(chosen) > 1:
		return manifest.Object{}, fmt.Errorf("%s is also in %s: give only one of the files", chosen[0], chosen[1].File)
	}
	slices.Sort(names)
	return manifest.Object{}, fmt.Errorf("set `workflow` in the file of cases to one of %s", strings.Join(names, ", "))
}

func readConfigMaps(objects []manifest.Object) map[string]string {
	lookups := map[string]string{}
	for _, object := range objects {
		if object.GetAPIVersion() != "v1" || object.GetKind() != "ConfigMap" {
			continue
		}
		data, _, _ := unstructured.NestedStringMap(object.Object, "data") // Check reports a key that is missing.
		for key, text := range data {
			lookups[compile.LookupKey(v1alpha1.KeyRef{Name: object.GetName(), Key: key})] = text
		}
	}
	return lookups
}

// newRun returns the outermost run of a case.
func (s *Subject) newRun(testCase *Case) *v1alpha1.WorkflowRun {
	return &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         s.namespace,
			Name:              s.Name + "-test",
			UID:               "00000000-0000-0000-0000-000000000000",
			Labels:            testCase.Labels,
			CreationTimestamp: *cmp.Or(testCase.ScheduledAt, &defaultStart),
		},
		Spec: v1alpha1.WorkflowRunSpec{
			WorkflowRef: &v1alpha1.WorkflowRef{Name: s.Name},
			Params:      testCase.Params,
			Targets:     testCase.Targets,
			ScheduledAt: testCase.ScheduledAt,
			TimeZone:    testCase.TimeZone,
		},
	}
}
