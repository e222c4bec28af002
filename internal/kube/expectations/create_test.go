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

func TestACreateStandsInForOneLiveReadOfThatVersion(t *testing.T) {
	for name, c := range map[string]struct {
		then  func(*Tracker, client.Object)
		reads int
	}{
		"at once":         {func(*Tracker, client.Object) {}, 0},
		"twice":           {func(g *Tracker, object client.Object) { _, _ = g.IsLatest(t.Context(), object) }, 1},
		"too late":        {func(*Tracker, client.Object) { time.Sleep(newborn) }, 1},
		"another version": {func(_ *Tracker, object client.Object) { object.SetResourceVersion("7") }, 1},
		"after a refusal": {func(g *Tracker, object client.Object) { _ = g.Create(t.Context(), object) }, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			reads := 0
			api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
				Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
					reads++
					return nil
				},
			}).Build()
			g, object := New(api, api), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
			if err := g.Create(t.Context(), object); err != nil {
				t.Fatal(err)
			}
			c.then(g, object)
			if fresh, err := g.IsLatest(t.Context(), object); err != nil || reads != c.reads || fresh != (reads == 0) {
				t.Errorf("%s: fresh is %t after %d reads, with %v", name, fresh, reads, err)
			}
		})
	}
}
