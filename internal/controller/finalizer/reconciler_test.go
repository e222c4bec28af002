package finalizer

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/throttle"
)

func TestWhenAChildIsReleased(t *testing.T) {
	const (
		ownedByStage = `{kind: Stage, name: s, uid: s, controller: true}`
		running      = `{metadata: {name: s, uid: s}, status: {phase: Running}}`
		ended        = `{metadata: {name: s, uid: s}, status: {phase: Failed}}`
		namesake     = `{metadata: {name: s, uid: other}, status: {phase: Running}}`
	)
	for name, c := range map[string]struct {
		owner, stage           string
		isUncached             bool
		mustWait, shouldDelete bool
		want                   string
		wantStopped            bool
	}{
		"the owner needs it":        {owner: ownedByStage, stage: running, want: "held"},
		"the cache lacks the owner": {owner: ownedByStage, stage: running, isUncached: true, want: "held"},
		"the outcome is recorded":   {owner: ownedByStage, stage: ended, want: "released", wantStopped: true},
		"the owner was replaced":    {owner: ownedByStage, stage: namesake, want: "released", wantStopped: true},
		"it was orphaned":           {stage: running, want: "released"},
		"another kind owns it":      {owner: `{kind: Job, name: s, controller: true}`, stage: ended, want: "held"},
		"it must wait": {
			owner: ownedByStage, stage: ended, mustWait: true, want: "held", wantStopped: true,
		},
		"it is to be deleted": {
			owner: ownedByStage, stage: ended, shouldDelete: true, want: "deleted", wantStopped: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, stopped := NewWithT(t), false
			stage := kubetest.Decode[v1alpha1.Stage](t, c.stage)
			pod := kubetest.Decode[corev1.Pod](t,
				`metadata: {name: p, uid: p, finalizers: [windlass.dev/outcome], ownerReferences: [`+c.owner+`]}`)
			cache := kubetest.NewClient(pod, stage)
			if c.isUncached {
				g.Expect(cache.Delete(t.Context(), stage)).To(Succeed())
			}
			rule := Rule[*v1alpha1.Stage, *corev1.Pod]{
				Owner: &v1alpha1.Stage{}, Child: &corev1.Pod{},
				IsNeeded:     func(stage *v1alpha1.Stage, _ *corev1.Pod) bool { return !stage.Status.Phase.Ended() },
				MustWait:     func(context.Context, *corev1.Pod) bool { return c.mustWait },
				ShouldDelete: func(context.Context, *corev1.Pod) bool { return c.shouldDelete },
				Stop: func(context.Context, client.Writer, *corev1.Pod) error {
					stopped = true
					return nil
				},
			}
			r, err := newReconciler(cache, kubetest.NewClient(stage), throttle.NewScheduler().NewGate(), rule)
			g.Expect(err).NotTo(HaveOccurred())

			g.Expect(kubetest.Reconcile(t, r, pod)).To(BeZero())
			got := "released"
			if stored := kubetest.Reload(t, cache, pod); stored == nil {
				got = "deleted"
			} else if hasFinalizer(stored) {
				got = "held"
			}
			g.Expect(got).To(Equal(c.want))
			g.Expect(stopped).To(Equal(c.wantStopped))
		})
	}
}

func TestARemovalPatchChecksWhatItRemoves(t *testing.T) {
	pod := kubetest.Decode[corev1.Pod](t, `metadata: {uid: u, finalizers: [a, b]}`)
	NewWithT(t).Expect(RemovalPatch(pod, "b").Data(pod)).To(MatchJSON(`[
		{"op": "test", "path": "/metadata/uid", "value": "u"},
		{"op": "test", "path": "/metadata/finalizers/1", "value": "b"},
		{"op": "remove", "path": "/metadata/finalizers/1"}]`))
}
