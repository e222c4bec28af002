package podlogs

import (
	"context"
	"errors"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestWhetherAnEndedPodIsKeptAfterAnAttempt(t *testing.T) {
	outage := &gatewayclient.UnavailableError{Cause: errors.New("refused")}
	full := &gatewayclient.ResponseError{Code: http.StatusInsufficientStorage}
	for name, c := range map[string]struct {
		failure    error
		isDeleted  bool
		wantKept   bool
		wantEvents int
	}{
		"its logs are archived":           {},
		"the gateway is down":             {failure: outage, wantKept: true},
		"it is deleted during the outage": {failure: outage, isDeleted: true},
		"the repository is full":          {failure: full, wantKept: true, wantEvents: 1},
		"there is no log":                 {failure: &gatewayclient.ResponseError{Code: 404}, wantEvents: 1},
	} {
		t.Run(name, func(t *testing.T) {
			g, ctx, recorder := NewWithT(t), t.Context(), events.NewFakeRecorder(2)
			pod := kubetest.Decode[corev1.Pod](t, `{
				metadata: {name: p, uid: p, finalizers: [windlass.dev/outcome], annotations: {windlass.dev/logs: "{}"}},
				spec: {nodeName: node, containers: [name: main]}, status: {phase: Succeeded}}`)
			if c.isDeleted {
				pod.DeletionTimestamp = &metav1.Time{Time: kubetest.Now}
			}
			archiver := newArchiver(kubetest.NewClient(pod), recorder, kubetest.NewClock())
			defer archiver.queue.ShutDown()
			archiver.archive = func(context.Context, protocol.Scope, string) error { return c.failure }
			watcher := archiver.NewWatcher()
			requeued := workqueue.NewTypedRateLimitingQueue(
				workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
			defer requeued.ShutDown()
			g.Expect(watcher.Start(ctx, requeued)).To(Succeed())

			g.Expect(watcher.MustKeepPod(ctx, pod)).To(BeTrue())
			archiver.process(ctx, pod.UID)
			g.Expect(requeued.Len()).To(Equal(1))
			g.Expect(watcher.MustKeepPod(ctx, pod)).To(Equal(c.wantKept))
			g.Expect(kubetest.DrainEvents(recorder)).To(HaveLen(c.wantEvents))
		})
	}
}
