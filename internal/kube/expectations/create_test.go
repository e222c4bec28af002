package expectations

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestACreateResponseReplacesOneReadOfThatVersion(t *testing.T) {
	for name, c := range map[string]struct {
		then  func(*Tracker, client.Object)
		reads int
	}{
		"at once": {func(*Tracker, client.Object) {}, 0},
		"twice": {
			func(tracker *Tracker, object client.Object) { _, _ = tracker.IsLatest(t.Context(), object) },
			1,
		},
		"too late":        {func(*Tracker, client.Object) { time.Sleep(createValidity) }, 1},
		"another version": {func(_ *Tracker, object client.Object) { object.SetResourceVersion("7") }, 1},
		"after a refusal": {
			func(tracker *Tracker, object client.Object) { _ = tracker.Create(t.Context(), object) },
			1,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			reads := 0
			api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
				Get: func(
					context.Context,
					client.WithWatch,
					client.ObjectKey,
					client.Object,
					...client.GetOption,
				) error {
					reads++
					return nil
				},
			}).Build()
			tracker, object := New(api, api), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
			if err := tracker.Create(t.Context(), object); err != nil {
				t.Fatal(err)
			}
			c.then(tracker, object)
			isLatest, err := tracker.IsLatest(t.Context(), object)
			if err != nil || reads != c.reads || isLatest != (reads == 0) {
				t.Errorf("%s: IsLatest is %t after %d reads, with %v", name, isLatest, reads, err)
			}
		})
	}
}
