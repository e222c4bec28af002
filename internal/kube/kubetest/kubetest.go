// Package kubetest has a fake client, a fake clock and other helpers for the reconcilers' unit tests.
// Only tests import it.
package kubetest

import (
	"context"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

// Now is the time at which a clock from NewClock starts: 2030-01-01T12:00:00Z.
var Now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// NewClock returns a clock that stands still at Now until the test moves it.
func NewClock() *clocktesting.FakeClock { return clocktesting.NewFakeClock(Now) }

// Builder builds a fake client. It is also a client.FieldIndexer, so a test can add the real indexes.
type Builder struct {
	*fake.ClientBuilder
}

// NewBuilder returns a Builder for a client that knows Windlass's kinds and Kubernetes' own, and holds the objects.
func NewBuilder(objects ...client.Object) Builder {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	// The default tracker also maintains managedFields, which is slow to set up.
	tracker := clienttesting.NewObjectTracker(scheme, clientgoscheme.Codecs.UniversalDecoder())
	builder := fake.NewClientBuilder().
		WithScheme(scheme).
		WithObjectTracker(tracker).
		WithStatusSubresource(&v1alpha1.Workflow{}, &v1alpha1.WorkflowRun{}, &v1alpha1.Stage{}, &v1alpha1.TaskSet{}).
		WithObjects(objects...)
	return Builder{builder}
}

// IndexField implements client.FieldIndexer.
func (b Builder) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	b.WithIndex(object, field, extract)
	return nil
}

// NewClient returns a fake client without indexes that holds the objects.
func NewClient(objects ...client.Object) client.WithWatch { return NewBuilder(objects...).Build() }

// Decode returns the object that a YAML text describes. It fails the test on an unknown field.
func Decode[Object any](t *testing.T, text string) *Object {
	t.Helper()
	var object Object
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatalf("decoding %s: %v", text, err)
	}
	return &object
}

// Reconcile reconciles one object, and fails the test on an error.
func Reconcile(t *testing.T, reconciler reconcile.Reconciler, object client.Object) reconcile.Result {
	t.Helper()
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}
	result, err := reconciler.Reconcile(t.Context(), request)
	if err != nil {
		t.Fatalf("reconciling %s: %v", object.GetName(), err)
	}
	return result
}

// Reload returns the stored version of an object, or nil if it has been deleted.
func Reload[Object client.Object](t *testing.T, reader client.Reader, object Object) Object {
	t.Helper()
	stored := object.DeepCopyObject().(Object)
	err := reader.Get(t.Context(), client.ObjectKeyFromObject(object), stored)
	if apierrors.IsNotFound(err) {
		var none Object
		return none
	}
	if err != nil {
		t.Fatalf("reading %s: %v", object.GetName(), err)
	}
	return stored
}

// DrainEvents returns the events that have been recorded since the last call, each as "TYPE REASON MESSAGE".
func DrainEvents(recorder *events.FakeRecorder) []string {
	var recorded []string
	for len(recorder.Events) > 0 {
		recorded = append(recorded, <-recorder.Events)
	}
	return recorded
}
