package pod

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"windlass.dev/windlass/internal/engine/attempt"
)

func TestEveryContainerReadsTheConfigMapThatStopCreates(t *testing.T) {
	g, launch := NewWithT(t), newLaunch(t, twoSteps)
	pod, err := Executor{}.buildForLaunch(launch)
	must(t, err)
	pod.Spec.NodeName = "node"
	server := fake.NewClientBuilder().WithObjects(pod).Build()
	must(t, Stop(t.Context(), server, pod))

	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		from := container.Env[len(container.Env)-1].ValueFrom.ConfigMapKeyRef
		var configMap corev1.ConfigMap
		must(t, server.Get(t.Context(), client.ObjectKey{Namespace: pod.Namespace, Name: from.Name}, &configMap))
		g.Expect(from.Optional).To(HaveValue(BeTrue()))
		g.Expect(configMap.Data[from.Key]).To(Equal("\x00"))
		g.Expect(configMap.OwnerReferences).To(ConsistOf(HaveField("Kind", "Pod"), HaveField("Kind", "Stage")))
	}
}

func TestOnlyAPodThatMayStillStartIsBlocked(t *testing.T) {
	const (
		steps     = "name: p, annotations: {windlass.dev/steps: 'a,main'}"
		firstStep = "initContainerStatuses: [{name: a, state: {running: {}}}]"
	)
	for _, c := range []struct {
		metadata, status string
		closed           bool
	}{
		{"name: p", "", true},
		{"name: p", mainWaiting("ContainerCreating"), true},
		{deletedAt20 + ", finalizers: [f]", mainWaiting("ContainerCreating"), true},
		{steps, firstStep, true},
		{"name: p", mainRunning, false},
		{"name: p", mainEnded("exitCode: 0"), false},
	} {
		pod := newPod(t, c.metadata, "startTime: @01, "+c.status)
		server := fake.NewClientBuilder().WithObjects(pod).Build()
		must(t, Stop(t.Context(), server, pod))
		must(t, server.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		Strip(pod)
		NewWithT(t).Expect(isStartBlocked(pod)).To(Equal(c.closed), c.status)
	}
}

func TestAPodThatCannotBeBlockedIsWaitedFor(t *testing.T) {
	pod, launch := newPod(t, "name: p", "startTime: @01, "+mainWaiting("ContainerCreating")), newLaunch(t, "")
	server := fake.NewClientBuilder().WithObjects(pod).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return apierrors.NewForbidden(corev1.Resource("configmaps"), "p", errors.New("exceeded quota"))
		},
	}).Build()
	must(t, Stop(t.Context(), server, pod))
	must(t, server.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
	NewWithT(t).Expect(pod.Spec.ActiveDeadlineSeconds).NotTo(BeNil())

	timeOut(&launch, time.Minute)
	expectObservation(t, "open", ObservePod(pod, launch), "Pending recheck:10:10;")
	pod.Annotations = map[string]string{startBlockedAnnotation: "true"}
	expectObservation(t, "closed", ObservePod(pod, launch), "Ended Failed TimedOut;")
	pod.Annotations = nil
	timeOut(&launch, time.Minute+attempt.StuckTimeout)
	expectObservation(t, "open for ten minutes", ObservePod(pod, launch),
		"Ended Failed TimedOut; late; its node has not confirmed")
}

func TestABlockedStartIsNotTheStepsFailure(t *testing.T) {
	pod := newPod(t, deletedAt20+", annotations: {windlass.dev/start-blocked: 'true'}",
		mainEnded("exitCode: 128, reason: StartError, finishedAt: @10"))
	launch := newLaunch(t, "")
	expectObservation(t, "deleted", ObservePod(pod, launch), "Ended untouched Error PodLost;")
	timeOut(&launch, time.Second)
	expectObservation(t, "timed out", ObservePod(pod, launch), "Ended untouched Failed TimedOut;")
}
