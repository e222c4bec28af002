//go:build e2e

package e2e

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A restore from a backup", func() {
	It("repeats no pod or call, and shows the outcome once history is handed back", func(ctx SpecContext) {
		marks := startWitness()
		finished := ns.Start(`
			stages:
			- {name: pod, container: {image: $IMAGE, script: "wget -qO- http://witness/cgi-bin/mark?pod; echo charged"}}
			- {name: call, http: {url: "http://witness/cgi-bin/mark?call", method: POST}}`)
		ns.Apply(api.KindStage, "alone", `
			container:
			  image: $IMAGE
			  script: trap exit TERM; wget -qO- http://witness/cgi-bin/mark?alone; sleep 600 & wait`)
		Expect(finished.WaitForEnd()).To(HaveSucceeded())
		Eventually(marks).Should(ConsistOf("pod", "call", "alone"))
		Expect(ns.Pods()).To(HaveEach(HaveField("Labels", HaveKeyWithValue(api.LabelExcludeFromBackup, "true"))))
		saved := ns.Backup()
		Eventually(func() string { return windlass(ctx, 0, "", "list", "--history") }).
			Should(ContainSubstring(finished.Name))
		kubectl("delete", "namespace", ns.Name)

		ns = NewNamedNamespace(admin, ns.Name)
		Eventually(Getter[corev1.ServiceAccount](ns, "default")).ShouldNot(BeNil())
		marks = startWitness()
		ns.Restore(saved, RestoreOptions{})
		Expect(finished.WaitForEnd()).To(HaveState(api.PhaseError, api.ReasonRestored))
		windlass(ctx, 0, "", "storage", "hand-back", ns.Name)
		Eventually(finished.Status).Should(HaveSucceeded())
		Eventually(Getter[api.Stage](ns, "alone")).
			Should(HaveField("Status", HaveState(api.PhaseError, api.ReasonRestored)))
		Expect(windlass(ctx, 0, "", "logs", finished.Name, "pod")).To(ContainSubstring("charged"))
		Eventually(func() string {
			return kubectl("get", "pods", "--selector", api.LabelComponent+"=step", "--output", "name")
		}).Should(BeEmpty())
		Expect(marks()).To(BeEmpty())

		ns.MustDelete(finished.Get())
		Eventually(ns.Backup).Should(HaveLen(1), "the children are deleted with their run")
	})
})

var _ = Describe("A trigger that `windlass run --apply` has stored", func() {
	const (
		bare = `{"apiVersion": "windlass.dev/v1alpha1", "kind": "Workflow", "metadata": {"name": "w"},
			"spec": {"stages": [{"name": "a", "sleep": "0s"}]`
		scheduled = bare + `, "triggers": [{"name": "t", "cron": {"schedules": ["@yearly"]}}]`
	)

	DescribeTable("can be removed by kubectl apply", func(ctx SpecContext, flag string) {
		windlass(ctx, 0, scheduled+"}}", "run", "--apply", "-")
		edit := filepath.Join(GinkgoT().TempDir(), "edit.json")
		Expect(os.WriteFile(edit, []byte(bare+"}}"), 0o600)).To(Succeed())
		kubectl("apply", flag, "--filename", edit)
		Expect(Getter[api.Workflow](ns, "w")()).To(HaveField("Spec.Triggers", BeEmpty()))
	}, Entry("client-side", "--server-side=false"), Entry("server-side", "--server-side=true"))
})
