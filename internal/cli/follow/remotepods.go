package follow

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// elsewhere returns where the subject's pods run, or nil if that is its own namespace.
func (s *session) elsewhere() *v1alpha1.ExecutionTarget {
	if run, ok := s.subject.(*v1alpha1.WorkflowRun); ok {
		return run.Spec.Execution.Resolve(run.Namespace)
	}
	return nil
}

// podNamespace is where this cluster has the subject's pods, if it has any.
func (s *session) podNamespace() string {
	if place := s.elsewhere(); place != nil && place.KubeconfigSecretRef == nil {
		return place.Namespace
	}
	return s.subject.GetNamespace()
}

func (s *session) namespaceOf(list client.ObjectList) string {
	if _, pods := list.(*corev1.PodList); pods {
		return s.podNamespace()
	}
	return s.subject.GetNamespace()
}

// tellPlace says why there will be no logs, if the pods are in another cluster.
func (s *session) tellPlace() {
	if place := s.elsewhere(); place != nil && place.KubeconfigSecretRef != nil && s.OpenLog != nil {
		s.Console.Printf("%s has its pods in another cluster, so their logs are not shown", title(s.subject))
		s.Console.Printf("  to read them there: kubectl logs --namespace %s --selector %s=%s --prefix --tail -1",
			place.Namespace, v1alpha1.LabelRun, s.selector()[v1alpha1.LabelRun])
	}
}
