// Package scenario holds the helpers and matchers that the Ginkgo suites share. A typical spec creates a Namespace,
// starts a Run there from YAML, and checks the run's final status with a matcher such as HaveSucceeded.
//
// A helper fails the spec on an error, unless its name starts with Try.
package scenario

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/manager"
)

// Namespace is the Kubernetes namespace of one spec, with an uncached client that is limited to it.
type Namespace struct {
	client.Client
	Name string
}

// Connect returns an uncached client without a rate limit.
func Connect(config *rest.Config) client.Client {
	ginkgo.GinkgoHelper()
	config = rest.CopyConfig(config)
	config.QPS = -1
	userClient, err := client.New(config, client.Options{Scheme: manager.Scheme()})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return userClient
}

// NewNamespace creates a namespace with a generated name. It is deleted, with the work in it, when the spec ends.
func NewNamespace(admin client.Client) *Namespace {
	ginkgo.GinkgoHelper()
	return NewNamedNamespace(admin, "")
}

// NewNamedNamespace is like NewNamespace, but uses the given name unless that is empty.
func NewNamedNamespace(admin client.Client, name string) *Namespace {
	ginkgo.GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, GenerateName: "test-"}}
	gomega.Expect(admin.Create(context.Background(), namespace)).To(gomega.Succeed())
	ns := &Namespace{Client: client.NewNamespacedClient(admin, namespace.Name), Name: namespace.Name}
	ginkgo.DeferCleanup(func(ctx context.Context) {
		if ginkgo.CurrentSpecReport().Failed() {
			ns.printStatuses(ctx)
		}
		// A local cluster has no namespace controller, so deleting the namespace would leave these behind.
		kinds := []client.Object{
			&v1alpha1.Workflow{}, &v1alpha1.WorkflowRun{}, &v1alpha1.Stage{}, &v1alpha1.TaskSet{}, &corev1.Pod{},
		}
		for _, kind := range kinds {
			gomega.Expect(client.IgnoreNotFound(ns.DeleteAllOf(ctx, kind))).To(gomega.Succeed())
		}
		gomega.Expect(client.IgnoreNotFound(admin.Delete(ctx, namespace))).To(gomega.Succeed())
	})
	return ns
}

// printStatuses prints the status of every run, Stage and TaskSet, to help explain a failed spec.
func (ns *Namespace) printStatuses(ctx context.Context) {
	for _, kind := range []string{v1alpha1.KindWorkflowRun, v1alpha1.KindStage, v1alpha1.KindTaskSet} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
		_ = ns.List(ctx, &list) // the spec has failed already
		for _, item := range list.Items {
			status, _ := yaml.Marshal(item.Object["status"])
			ginkgo.GinkgoWriter.Printf("%s %s:\n%.3000s\n", kind, item.GetName(), status)
		}
	}
}

// As returns the same namespace with a client that acts as another user.
func (ns *Namespace) As(user *rest.Config) *Namespace {
	ginkgo.GinkgoHelper()
	return &Namespace{Client: client.NewNamespacedClient(Connect(user), ns.Name), Name: ns.Name}
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

// toJSON converts YAML to JSON. It removes the tabs that indent the YAML within Go code, and replaces $IMAGE with the
// test image.
func toJSON(text string) []byte {
	ginkgo.GinkgoHelper()
	text = leadingTabs.ReplaceAllString(text, "")
	text = strings.ReplaceAll(text, "$IMAGE", "busybox:1.35")
	data, err := yaml.YAMLToJSON([]byte(text))
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return data
}

// TryApply creates or updates a Windlass object, given its spec as YAML.
func (ns *Namespace) TryApply(kind, name, spec string) error {
	ginkgo.GinkgoHelper()
	const manifest = `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q},"spec":%s}`
	return ns.apply(fmt.Appendf(nil, manifest, v1alpha1.GroupVersion, kind, name, toJSON(spec)))
}

// Apply is like TryApply, but fails the spec if the object is rejected.
func (ns *Namespace) Apply(kind, name, spec string) {
	ginkgo.GinkgoHelper()
	gomega.Expect(ns.TryApply(kind, name, spec)).To(gomega.Succeed())
}

// ApplyManifest creates or updates an object of any kind, given its whole manifest as YAML.
func (ns *Namespace) ApplyManifest(manifest string) {
	ginkgo.GinkgoHelper()
	gomega.Expect(ns.apply(toJSON(manifest))).To(gomega.Succeed())
}

// apply creates an object, or patches it if it exists, much as `kubectl apply` does.
func (ns *Namespace) apply(data []byte) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		return err
	}
	err := ns.Create(context.Background(), &object)
	if apierrors.IsAlreadyExists(err) {
		err = ns.Patch(context.Background(), &object, client.RawPatch(types.MergePatchType, data))
	}
	return err
}

// TryPatch applies a merge patch, given as YAML, to an object.
func (ns *Namespace) TryPatch(object client.Object, patch string) error {
	ginkgo.GinkgoHelper()
	return ns.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, toJSON(patch)))
}

// MustDelete deletes an object, and fails the spec if it cannot.
func (ns *Namespace) MustDelete(object client.Object, options ...client.DeleteOption) {
	ginkgo.GinkgoHelper()
	gomega.Expect(ns.Delete(context.Background(), object, options...)).To(gomega.Succeed())
}

// Getter returns a function that reads the named object each time it is called, for use with Eventually.
func Getter[T any, Object interface {
	*T
	client.Object
}](ns *Namespace, name string) func() (Object, error) {
	return func() (Object, error) {
		object := Object(new(T))
		return object, ns.Get(context.Background(), client.ObjectKey{Name: name}, object)
	}
}

// Pods lists the pods of all steps.
func (ns *Namespace) Pods() []corev1.Pod {
	ginkgo.GinkgoHelper()
	var pods corev1.PodList
	gomega.Expect(ns.List(context.Background(), &pods, client.HasLabels{v1alpha1.LabelStage})).To(gomega.Succeed())
	return pods.Items
}

// Stages lists the Stages.
func (ns *Namespace) Stages() []v1alpha1.Stage {
	ginkgo.GinkgoHelper()
	var stages v1alpha1.StageList
	gomega.Expect(ns.List(context.Background(), &stages)).To(gomega.Succeed())
	return stages.Items
}

// TaskSets lists the TaskSets.
func (ns *Namespace) TaskSets() []v1alpha1.TaskSet {
	ginkgo.GinkgoHelper()
	var sets v1alpha1.TaskSetList
	gomega.Expect(ns.List(context.Background(), &sets)).To(gomega.Succeed())
	return sets.Items
}

// Runs lists the WorkflowRuns.
func (ns *Namespace) Runs() []v1alpha1.WorkflowRun {
	ginkgo.GinkgoHelper()
	var runs v1alpha1.WorkflowRunList
	gomega.Expect(ns.List(context.Background(), &runs)).To(gomega.Succeed())
	return runs.Items
}

// Events lists the events, each as "Kind Type Reason".
func (ns *Namespace) Events() (lines []string) {
	ginkgo.GinkgoHelper()
	var events eventsv1.EventList
	gomega.Expect(ns.List(context.Background(), &events)).To(gomega.Succeed())
	for _, event := range events.Items {
		lines = append(lines, event.Regarding.Kind+" "+event.Type+" "+event.Reason)
	}
	return lines
}
