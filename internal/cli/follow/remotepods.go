package follow

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// executionTarget returns where the subject's pods run, or nil if they run in the subject's own namespace.
func (s *session) executionTarget() *v1alpha1.ExecutionTarget {
	if run, isRun := s.subject.(*v1alpha1.WorkflowRun); isRun {
		return run.Spec.Execution.Resolve(run.Namespace)
	}
	return nil
}

func (s *session) arePodsInOtherCluster() bool {
	target := s.executionTarget()
	return target != nil && target.KubeconfigSecretRef != nil
}

// podNamespace returns the namespace of this cluster in which to look for the subject's pods.
func (s *session) podNamespace() string {
	if target := s.executionTarget(); target != nil && !s.arePodsInOtherCluster() {
		return target.Namespace
	}
	return s.subject.GetNamespace()
}

// namespaceOf returns the namespace in which to list one kind of the subject's descendants.
func (s *session) namespaceOf(list client.ObjectList) string {
	if _, isPodList := list.(*corev1.PodList); isPodList {
		return s.podNamespace()
	}
	return s.subject.GetNamespace()
}

// noteIfPodsAreInOtherCluster tells a user who expects logs why there will be none.
func (s *session) noteIfPodsAreInOtherCluster() {
	if s.OpenLog == nil || !s.arePodsInOtherCluster() {
		return
	}
	s.Console.Printf("%s has its pods in another cluster, so their logs are not shown", Title(s.subject))
	s.Console.Printf("  to read them there: kubectl logs --namespace %s --selector %s=%s --prefix --tail -1",
		s.executionTarget().Namespace, v1alpha1.LabelRun, s.descendantSelector()[v1alpha1.LabelRun])
}
