package follow_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

func TestLogsComeFromAnotherNamespace(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.run.Spec.Execution = &v1alpha1.ExecutionTarget{Namespace: "other"}
		sim.follow()
		stage := stageOf(sim.run, "build")
		sim.set(stage, active, "", "")
		pod := podOf(stage, 0, terminated)
		pod.Namespace, pod.Name, pod.OwnerReferences = "other", names.Launch(stage.Name, stage.UID, 0), nil
		pod.Annotations = map[string]string{v1alpha1.AnnotationOwner: stage.Name + "/" + string(stage.UID)}
		sim.start(pod, completeLog("from afar\n"))
		sim.Expect(sim.end(succeeded)).To(ContainElement("[build] | from afar"))
	})
}

func TestLogsInAnotherClusterArePointedTo(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.run.Spec.Execution = &v1alpha1.ExecutionTarget{
			KubeconfigSecretRef: &v1alpha1.KeyRef{Name: "edge", Key: "config"},
		}
		sim.follow()
		stage := stageOf(sim.run, "build")
		stage.Status.Launch.Name = "build-0"
		sim.set(stage, succeeded, "", "")
		sim.Expect(sim.end(succeeded)).
			To(ContainElement(ContainSubstring("kubectl logs --namespace ns --selector windlass.dev/run=run")))
	})
}
