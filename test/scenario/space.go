// Package scenario lets the integration and end-to-end suites read as a user's story: apply some
// YAML in a namespace of one's own, act, and see how the run ends.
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

// Space is the namespace of one spec. Its client has no cache.
type Space struct {
	client.Client
	Name string
}

// Connect returns a client for a user.
func Connect(config *rest.Config) client.Client {
	ginkgo.GinkgoHelper()
	config = rest.CopyConfig(config)
	config.QPS = -1
	connected, err := client.New(config, client.Options{Scheme: manager.Scheme()})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return connected
}

// NewSpace makes a namespace, whose work is deleted when the spec ends.
func NewSpace(admin client.Client) *Space {
	ginkgo.GinkgoHelper()
	return NamedSpace(admin, "")
}

// NamedSpace is NewSpace for a namespace whose name matters.
func NamedSpace(admin client.Client, name string) *Space {
	ginkgo.GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, GenerateName: "test-"}}
	gomega.Expect(admin.Create(context.Background(), namespace)).To(gomega.Succeed())
	s := &Space{Client: client.NewNamespacedClient(admin, namespace.Name), Name: namespace.Name}
	ginkgo.DeferCleanup(func(ctx context.Context) {
		if ginkgo.CurrentSpecReport().Failed() {
			s.describe(ctx)
		}
		// A local cluster has no namespace controller.
		for _, kind := range []client.Object{&v1alpha1.Workflow{}, &v1alpha1.WorkflowRun{}, &v1alpha1.Stage{}, &v1alpha1.TaskSet{}, &corev1.Pod{}} {
			gomega.Expect(client.IgnoreNotFound(s.DeleteAllOf(ctx, kind))).To(gomega.Succeed())
		}
		gomega.Expect(client.IgnoreNotFound(admin.Delete(ctx, namespace))).To(gomega.Succeed())
	})
	return s
}

func (s *Space) describe(ctx context.Context) {
	for _, kind := range []string{v1alpha1.KindWorkflowRun, v1alpha1.KindStage, v1alpha1.KindTaskSet} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
		_ = s.List(ctx, &list) // the spec has failed already
		for _, item := range list.Items {
			status, _ := yaml.Marshal(item.Object["status"])
			ginkgo.GinkgoWriter.Printf("%s %s:\n%.3000s\n", kind, item.GetName(), status)
		}
	}
}

// As returns the same namespace as another user sees it.
func (s *Space) As(user *rest.Config) *Space {
	ginkgo.GinkgoHelper()
	return &Space{Client: client.NewNamespacedClient(Connect(user), s.Name), Name: s.Name}
}

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

// toJSON reads YAML that is indented with tabs to sit in Go code. $IMAGE in it is the test image.
func toJSON(text string) []byte {
	ginkgo.GinkgoHelper()
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(leadingTabs.ReplaceAllString(text, ""), "$IMAGE", "busybox:1.35")))
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return data
}

// TryApply applies an object of one of Windlass's kinds, given its spec.
func (s *Space) TryApply(kind, name, spec string) error {
	ginkgo.GinkgoHelper()
	return s.apply(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q},"spec":%s}`, v1alpha1.GroupVersion, kind, name, toJSON(spec)))
}

// Apply is TryApply for an object that must be accepted.
func (s *Space) Apply(kind, name, spec string) {
	ginkgo.GinkgoHelper()
	gomega.Expect(s.TryApply(kind, name, spec)).To(gomega.Succeed())
}

// ApplyManifest applies a whole object of any kind.
func (s *Space) ApplyManifest(manifest string) {
	ginkgo.GinkgoHelper()
	gomega.Expect(s.apply(toJSON(manifest))).To(gomega.Succeed())
}

// apply creates or patches, as `kubectl apply` does.
func (s *Space) apply(data []byte) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		return err
	}
	err := s.Create(context.Background(), &object)
	if apierrors.IsAlreadyExists(err) {
		err = s.Patch(context.Background(), &object, client.RawPatch(types.MergePatchType, data))
	}
	return err
}

// TryPatch does what `kubectl patch --type merge` does.
func (s *Space) TryPatch(object client.Object, patch string) error {
	ginkgo.GinkgoHelper()
	return s.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, toJSON(patch)))
}

// Remove deletes an object.
func (s *Space) Remove(object client.Object, options ...client.DeleteOption) {
	ginkgo.GinkgoHelper()
	gomega.Expect(s.Delete(context.Background(), object, options...)).To(gomega.Succeed())
}

// Getter returns a function that reads an object anew, for Eventually.
func Getter[T any, Object interface {
	*T
	client.Object
}](s *Space, name string) func() (Object, error) {
	return func() (Object, error) {
		object := Object(new(T))
		return object, s.Get(context.Background(), client.ObjectKey{Name: name}, object)
	}
}

// Pods lists the pods of all steps.
func (s *Space) Pods() []corev1.Pod {
	ginkgo.GinkgoHelper()
	var pods corev1.PodList
	gomega.Expect(s.List(context.Background(), &pods, client.HasLabels{v1alpha1.LabelStage})).To(gomega.Succeed())
	return pods.Items
}

// Stages lists the Stages.
func (s *Space) Stages() []v1alpha1.Stage {
	ginkgo.GinkgoHelper()
	var stages v1alpha1.StageList
	gomega.Expect(s.List(context.Background(), &stages)).To(gomega.Succeed())
	return stages.Items
}

// TaskSets lists the TaskSets.
func (s *Space) TaskSets() []v1alpha1.TaskSet {
	ginkgo.GinkgoHelper()
	var sets v1alpha1.TaskSetList
	gomega.Expect(s.List(context.Background(), &sets)).To(gomega.Succeed())
	return sets.Items
}

// Runs lists the WorkflowRuns.
func (s *Space) Runs() []v1alpha1.WorkflowRun {
	ginkgo.GinkgoHelper()
	var runs v1alpha1.WorkflowRunList
	gomega.Expect(s.List(context.Background(), &runs)).To(gomega.Succeed())
	return runs.Items
}

// Events lists the events, each as "Kind Type Reason".
func (s *Space) Events() (lines []string) {
	ginkgo.GinkgoHelper()
	var events eventsv1.EventList
	gomega.Expect(s.List(context.Background(), &events)).To(gomega.Succeed())
	for _, event := range events.Items {
		lines = append(lines, event.Regarding.Kind+" "+event.Type+" "+event.Reason)
	}
	return lines
}
