package submit_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/kube/kubetest"
)

const (
	sleepSpec     = `{stages: [{name: s, sleep: 1s}]}`
	editedSpec    = `{stages: [{name: s, sleep: 2s}]}`
	triggeredSpec = `{stages: [{name: s, sleep: 1s}], triggers: [{name: t, cron: {schedules: ["@daily"]}}]}`
	callerSpec    = `{stages: [{name: s, uses: {workflow: w}}]}`
	librarySpec   = `{templates: [{name: t, sleep: 1s}]}`
)

func document(kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: windlass.dev/v1alpha1\nkind: %s\nmetadata: {%s}\nspec: %s\n",
		kind, metadata, spec)
}

func workflow(name, spec string) string { return document("Workflow", "name: "+name, spec) }

func runOf(workflowName string) string {
	return document("WorkflowRun", "name: r", "{workflowRef: {name: "+workflowName+"}}")
}

func read(t *testing.T, text string) []manifest.Object {
	t.Helper()
	objects, errs := manifest.Read([]string{"-"}, strings.NewReader(text))
	NewWithT(t).Expect(errs).To(BeEmpty())
	return objects
}

// newCluster returns a fake cluster that has some objects in the namespace ci.
func newCluster(t *testing.T, stored string) client.Client {
	t.Helper()
	var objects []client.Object
	for _, object := range read(t, stored) {
		object.SetNamespace("ci")
		objects = append(objects, object.Unstructured)
	}
	mapper := testrestmapper.TestOnlyStaticRESTMapper(kubetest.NewClient().Scheme())
	return kubetest.NewBuilder(objects...).WithRESTMapper(mapper).Build()
}

func TestChooseWorkflow(t *testing.T) {
	for name, test := range map[string]struct{ files, name, want, wantErr string }{
		"the only one":         {files: workflow("w", sleepSpec), want: "w"},
		"not a library":        {files: workflow("lib", librarySpec) + workflow("w", sleepSpec), want: "w"},
		"not one that is used": {files: workflow("w", sleepSpec) + workflow("caller", callerSpec), want: "caller"},
		"by name":              {files: workflow("a", sleepSpec) + workflow("b", sleepSpec), name: "b", want: "b"},
		"none":                 {wantErr: "nothing to run"},
		"only a library":       {files: workflow("lib", librarySpec), wantErr: "is a library"},
		"several":              {files: workflow("a", sleepSpec) + workflow("b", sleepSpec), wantErr: "2 Workflows"},
		"a misspelt name":      {files: workflow("build", sleepSpec), name: "biuld", wantErr: `did you mean "build"`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			chosen, err := submit.ChooseWorkflow(read(t, test.files), test.name)
			if test.wantErr != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.wantErr)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(chosen.GetName()).To(Equal(test.want))
		})
	}
}

func TestSettingsOverrideTheFiles(t *testing.T) {
	g := NewWithT(t)
	objects := read(t, workflow("w", sleepSpec)+
		document("WorkflowRun", "name: r, labels: {a: file, b: file}", "{params: null}"))
	settings := submit.Settings{
		Params:  map[string]string{"version": "1.10"},
		Labels:  map[string]string{"a": "flag"},
		Targets: []string{"s"},
	}
	settings.Apply(objects)

	g.Expect(objects[0].GetLabels()).To(BeEmpty())
	g.Expect(objects[1].GetLabels()).To(Equal(map[string]string{"a": "flag", "b": "file"}))
	g.Expect(objects[1].Object["spec"]).To(Equal(map[string]any{
		"params":  map[string]any{"version": "1.10"},
		"targets": []any{"s"},
	}))
}

func TestWhatIsStoredAndWhatIsEmbeddedInTheRun(t *testing.T) {
	for name, test := range map[string]struct {
		stored, files string
		apply         bool
		// wantStored has the `sleep` of the first stage of each Workflow in the cluster afterwards.
		wantStored   map[string]string
		wantEmbedded []string
	}{
		"a new Workflow is stored": {
			files:      runOf("w") + workflow("w", sleepSpec),
			wantStored: map[string]string{"w": "1s"},
		},
		"an unchanged Workflow is used as it is": {
			stored:     workflow("w", sleepSpec),
			files:      workflow("w", sleepSpec) + runOf("w"),
			wantStored: map[string]string{"w": "1s"},
		},
		"an edited Workflow is embedded": {
			stored:       workflow("w", sleepSpec),
			files:        workflow("w", editedSpec) + runOf("w"),
			wantStored:   map[string]string{"w": "1s"},
			wantEmbedded: []string{"w"},
		},
		"an edited Workflow is stored with --apply": {
			stored:     workflow("w", sleepSpec),
			files:      workflow("w", editedSpec) + runOf("w"),
			apply:      true,
			wantStored: map[string]string{"w": "2s"},
		},
		"a Workflow with a trigger is embedded": {
			files:        workflow("w", triggeredSpec) + runOf("w"),
			wantStored:   map[string]string{},
			wantEmbedded: []string{"w"},
		},
		"a new caller of an edited Workflow is embedded too": {
			stored:       workflow("w", sleepSpec),
			files:        workflow("w", editedSpec) + workflow("caller", callerSpec) + runOf("caller"),
			wantStored:   map[string]string{"w": "1s"},
			wantEmbedded: []string{"caller", "w"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			cluster := newCluster(t, test.stored)
			var notes []string
			submitter := submit.Submitter{
				Client:    cluster,
				Namespace: "ci",
				Apply:     test.apply,
				Note:      func(note string) { notes = append(notes, note) },
			}
			g.Expect(submitter.Submit(t.Context(), read(t, test.files))).To(HaveLen(1))

			var workflows v1alpha1.WorkflowList
			g.Expect(cluster.List(t.Context(), &workflows)).To(Succeed())
			stored := map[string]string{}
			for _, workflow := range workflows.Items {
				stored[workflow.Name] = string(workflow.Spec.Stages[0].Sleep)
			}
			g.Expect(stored).To(Equal(test.wantStored))

			var run v1alpha1.WorkflowRun
			g.Expect(cluster.Get(t.Context(), client.ObjectKey{Namespace: "ci", Name: "r"}, &run)).To(Succeed())
			g.Expect(run.Spec.Definitions).To(HaveLen(len(test.wantEmbedded)))
			g.Expect(notes).To(HaveLen(len(test.wantEmbedded)))
			for _, embedded := range test.wantEmbedded {
				g.Expect(run.Spec.Definitions).To(HaveKeyWithValue(embedded, HaveField("Triggers", BeEmpty())))
			}
		})
	}
}

func TestSubmitRefusesBeforeItWritesAnything(t *testing.T) {
	for name, test := range map[string]struct{ stored, files, wantErr string }{
		"a run that exists":    {stored: runOf("w"), files: runOf("w"), wantErr: "already exists, and runs only once"},
		"two of the same name": {files: runOf("w") + runOf("w"), wantErr: "has one of the same name"},
		"another namespace": {
			files:   document("WorkflowRun", "name: r, namespace: other", "{}"),
			wantErr: `metadata.namespace is "other", but --namespace is "ci"`,
		},
		"a Stage that uses an edited Workflow": {
			stored:  workflow("w", sleepSpec),
			files:   workflow("w", editedSpec) + document("Stage", "name: s", "{uses: {workflow: w}}"),
			wantErr: "a Stage can use only what the cluster has",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			cluster := newCluster(t, test.stored)
			submitter := submit.Submitter{Client: cluster, Namespace: "ci", EnforceNamespace: true}

			_, err := submitter.Submit(t.Context(), read(t, workflow("new", sleepSpec)+test.files))

			g.Expect(err).To(MatchError(ContainSubstring(test.wantErr)))
			key := client.ObjectKey{Namespace: "ci", Name: "new"}
			g.Expect(cluster.Get(t.Context(), key, &v1alpha1.Workflow{})).To(MatchError(ContainSubstring("not found")))
		})
	}
}
