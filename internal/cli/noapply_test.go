package cli_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

const yearly = `
  triggers: [{name: t, cron: {schedules: ["@yearly"]}}]`

func library(word string) string {
	return object("Workflow", "name: library",
		`{stages: [{name: s, sleep: 0s}], outputs: [{name: word, value: `+word+`}]}`)
}

// caller is a Workflow whose output is a prefix, and then the output of the Workflow that it uses.
func caller(name, uses, prefix, more string) string {
	return object("Workflow", "name: "+name, `
  stages: [{name: s, uses: {workflow: `+uses+`}}]
  outputs: [{name: word, value: "`+prefix+`${{ stages.s.outputs.word }}"}]`+more)
}

func (s sandbox) workflows(t *testing.T) []v1alpha1.Workflow {
	t.Helper()
	var list v1alpha1.WorkflowList
	NewWithT(t).Expect(s.List(t.Context(), &list)).To(Succeed())
	return list.Items
}

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	var parsed unstructured.Unstructured
	NewWithT(t).Expect(yaml.Unmarshal([]byte(manifest), &parsed)).To(Succeed())
	return &parsed
}

func TestTryingAFileChangesNothingThatExists(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	live := configMap + library("old") + caller("middle", "library", "", "") + caller("w", "middle", "live-", yearly)
	g.Expect(box.run(t, live, "-")).To(says(0, "^word=live-old$", "Workflow w is not stored"))
	g.Expect(box.workflows(t)).To(ConsistOf(HaveField("Name", "library"), HaveField("Name", "middle")))
	g.Expect(box.run(t, live, "-", "--apply")).To(says(0, "^word=live-old$", "Workflow w has triggers"))
	g.Expect(box.run(t, live, "-")).To(And(says(0, "^word=live-old$"), Not(says(0, "--apply"))))

	edited := library("new") + caller("w", "middle", "edited-", "")
	g.Expect(box.run(t, edited, "-", "-w", "w")).
		To(says(0, "^word=edited-new$", "Workflow library differs", "Workflow w differs"))
	g.Expect(box.run(t, library("new"), "-", "-w", "w")).To(says(0, "^word=live-new$"))
	g.Expect(box.run(t, library("new")+object("Stage", "name: s", "{uses: {workflow: middle}}"), "-")).
		To(says(2, "add --apply"))
	g.Expect(box.run(t, strings.Replace(live, "blue", "red", 1), "-")).
		To(says(2, "ConfigMap settings differs.*add --apply"))

	g.Expect(box.workflows(t)).To(And(HaveLen(3), HaveEach(HaveField("Generation", BeEquivalentTo(1)))))
	var settings corev1.ConfigMap
	g.Expect(box.Get(t.Context(), client.ObjectKey{Name: "settings"}, &settings)).To(Succeed())
	g.Expect(settings.Data).To(Equal(map[string]string{"colour": "blue"}))
	g.Expect(box.run(t, edited, "-", "-w", "w", "--apply")).To(says(0, "^word=edited-new$"))
	g.Expect(box.run(t, "", "-w", "w")).To(says(0, "^word=edited-new$"))
}

func TestTryingANewCallerOfAnEditedLibrary(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	stored := parse(t, object("Workflow", "name: library", `{stages: [{name: s, sleep: 0s}]}`))
	g.Expect(box.Create(t.Context(), stored)).To(Succeed())

	// Only the edited library has the output that its new callers read.
	files := library("new") + caller("middle", "library", "", "") + caller("w", "middle", "tried-", "")
	g.Expect(box.run(t, files, "-")).To(says(0, "^word=tried-new$", "Workflow middle is not stored"))
	g.Expect(box.workflows(t)).To(ConsistOf(HaveField("Name", "library")))
}

func TestKubectlCanRemoveWhatRunHasApplied(t *testing.T) {
	t.Parallel()
	with, without := caller("w", "library", "", yearly), caller("w", "library", "", "")
	for name, storedAsWindlass := range map[string]bool{"new": false, "stored with the field manager windlass": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, box := NewWithT(t), newSandbox(t)
			applyAs := func(manager client.FieldOwner, manifest string) {
				configuration := client.ApplyConfigurationFromUnstructured(parse(t, manifest))
				g.Expect(box.Apply(t.Context(), configuration, manager)).To(Succeed())
			}
			if storedAsWindlass {
				g.Expect(box.Create(t.Context(), parse(t, with), client.FieldOwner("windlass"))).To(Succeed())
				applyAs("windlass", configMap)
			}
			g.Expect(box.run(t, configMap+library("x")+with, "-", "--apply")).To(says(0))

			// A client-side apply removes the fields that are in this annotation but not in the next file.
			var (
				workflow v1alpha1.Workflow
				settings corev1.ConfigMap
			)
			read := func() {
				g.Expect(box.Get(t.Context(), client.ObjectKey{Name: "w"}, &workflow)).To(Succeed())
				g.Expect(box.Get(t.Context(), client.ObjectKey{Name: "settings"}, &settings)).To(Succeed())
			}
			read()
			g.Expect(workflow.Annotations[corev1.LastAppliedConfigAnnotation]).To(ContainSubstring("@yearly"))
			g.Expect(settings.Annotations[corev1.LastAppliedConfigAnnotation]).To(ContainSubstring("colour"))

			applyAs("kubectl", without)
			applyAs("kubectl", strings.Replace(configMap, "colour", "shade", 1))
			read()
			g.Expect(workflow.Spec.Triggers).To(BeEmpty())
			g.Expect(settings.Data).To(Equal(map[string]string{"shade": "blue"}))
		})
	}
}
