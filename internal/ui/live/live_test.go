package live

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestObjectsAreListedOnceUntilTheWatchHasBeenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var listCount atomic.Int64
		countLists := func(
			ctx context.Context, cluster client.WithWatch, list client.ObjectList, options ...client.ListOption,
		) error {
			listCount.Add(1)
			return cluster.List(ctx, list, options...)
		}
		cluster := interceptor.NewClient(kubetest.NewClient(), interceptor.Funcs{List: countLists})
		watches := NewCache(t.Context(), cluster)
		g.Expect(watches.Workflows(t.Context(), "team")).To(BeEmpty())

		synctest.Wait()
		workflow := &v1alpha1.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "release"}}
		g.Expect(cluster.Create(t.Context(), workflow)).To(Succeed())
		// The sleeps advance synctest's fake clock. Each request postpones the end of the watch.
		for range 3 {
			time.Sleep(idleTimeout - time.Second)
			g.Expect(watches.Workflows(t.Context(), "team")).To(ConsistOf(HaveField("Name", "release")))
		}
		g.Expect(listCount.Load()).To(BeEquivalentTo(1))

		time.Sleep(idleTimeout + time.Second)
		g.Expect(watches.Workflows(t.Context(), "team")).To(HaveLen(1))
		g.Expect(listCount.Load()).To(BeEquivalentTo(2))
	})
}

func TestASnapshotHasTheRunEvenIfItsStagesCannotBeListed(t *testing.T) {
	g := NewWithT(t)
	forbid := func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "stages"}, "", errors.New("no role"))
	}
	watches := NewCache(t.Context(), interceptor.NewClient(kubetest.NewClient(), interceptor.Funcs{List: forbid}))
	run := &v1alpha1.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "build"}}

	snapshot, err := watches.Snapshot(t.Context(), run)
	g.Expect(err).To(Satisfy(apierrors.IsForbidden))
	g.Expect(snapshot.Run).To(BeIdenticalTo(run))
}
