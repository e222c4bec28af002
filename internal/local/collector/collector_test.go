package collector_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
)

var api client.Client

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	flag.Parse()
	if testing.Short() {
		m.Run() // newFixture skips the tests that need the cluster.
		return
	}
	if err := runWithCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(m *testing.M) error {
	cluster, err := local.Start(context.Background(), local.Options{NoManager: true, NoNode: true, Notices: os.Stderr})
	if err != nil {
		return err
	}
	// No webhook server is running, so the tests write as the manager, whose requests skip the webhooks.
	config, err := cluster.AddUser(local.ManagerUser, "system:masters")
	if err == nil {
		api, err = client.New(config, client.Options{Scheme: manager.Scheme()})
	}
	if err == nil {
		m.Run()
	}
	return errors.Join(err, cluster.Stop())
}

type fixture struct {
	*WithT
	ctx context.Context
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs a local cluster")
	}
	t.Parallel()
	s := fixture{WithT: NewWithT(t), ctx: t.Context()}
	s.SetDefaultEventuallyTimeout(time.Minute)
	return s
}

func newRun() client.Object {
	return &v1alpha1.WorkflowRun{Spec: v1alpha1.WorkflowRunSpec{WorkflowRef: &v1alpha1.WorkflowRef{Name: "absent"}}}
}

func newStage() client.Object { return &v1alpha1.Stage{} }

func newPod(finalizers ...string) client.Object {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Finalizers: finalizers},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "ignored"}}},
	}
}

func (s fixture) create(object client.Object, owners ...client.Object) client.Object {
	object.SetNamespace("default")
	object.SetGenerateName("test-")
	for _, owner := range owners {
		s.Expect(controllerutil.SetOwnerReference(owner, object, api.Scheme())).To(Succeed())
	}
	s.Expect(api.Create(s.ctx, object)).To(Succeed())
	return object
}

func (s fixture) read(object client.Object) (client.Object, error) {
	current := object.DeepCopyObject().(client.Object)
	current.SetOwnerReferences(nil)
	return current, api.Get(s.ctx, client.ObjectKeyFromObject(object), current)
}

func (s fixture) waitUntilGone(objects ...client.Object) {
	for _, object := range objects {
		s.Eventually(func() error {
			_, err := s.read(object)
			return err
		}).WithOffset(1).Should(Satisfy(apierrors.IsNotFound), "%T", object)
	}
}

func TestDeletionCascadesThroughEveryKind(t *testing.T) {
	s := newFixture(t)
	run := s.create(newRun())
	revision := s.create(&appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte("{}")}}, run)
	stage := s.create(newStage(), run)
	nested := s.create(newRun(), stage)
	pod := s.create(newPod(), s.create(newStage(), nested))
	taskSet := s.create(&v1alpha1.TaskSet{Spec: v1alpha1.TaskSetSpec{Tasks: []v1alpha1.Task{{Name: "call"}}}}, stage)
	bystander := s.create(newPod(), s.create(newStage()))

	s.Expect(api.Delete(s.ctx, run)).To(Succeed())
	s.waitUntilGone(revision, stage, nested, pod, taskSet)
	s.Expect(s.read(bystander)).To(HaveField("OwnerReferences", HaveLen(1)))
}

func TestNamesakeIsNotAnOwner(t *testing.T) {
	s := newFixture(t)
	earlier := s.create(newStage())
	earlier.SetUID("an-earlier-one")
	s.waitUntilGone(s.create(newPod(), earlier))
}

func TestAnotherOwnerKeepsADependent(t *testing.T) {
	otherOwners := map[string]client.Object{
		"of a collected kind": newStage(),
		"of another kind":     &corev1.ConfigMap{},
	}
	for name, other := range otherOwners {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			stage := s.create(newStage())
			pod := s.create(newPod(), stage, s.create(other.DeepCopyObject().(client.Object)))
			kept := pod.GetOwnerReferences()[1:]
			s.Expect(api.Delete(s.ctx, stage)).To(Succeed())
			s.Eventually(s.read).WithArguments(pod).Should(HaveField("OwnerReferences", kept))
		})
	}
}

func TestForegroundDeletionWaitsForDependents(t *testing.T) {
	s := newFixture(t)
	run := s.create(newRun())
	stage := s.create(newStage(), run)
	pod := s.create(newPod("example.com/hold"), stage)
	s.waitUntilSeen(stage, pod)
	s.Expect(api.Delete(s.ctx, run, client.PropagationPolicy(metav1.DeletePropagationForeground))).To(Succeed())
	s.Eventually(s.read).WithArguments(pod).ShouldNot(HaveField("DeletionTimestamp", BeNil()))
	s.Expect(s.read(run)).To(HaveField("Finalizers", ConsistOf(metav1.FinalizerDeleteDependents)))

	removeFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	s.Expect(api.Patch(s.ctx, pod, removeFinalizers)).To(Succeed())
	s.waitUntilGone(pod, stage, run)
}

func TestOrphaningDeletionKeepsDependents(t *testing.T) {
	s := newFixture(t)
	run := s.create(newRun())
	stage := s.create(newStage(), run)
	s.waitUntilSeen(stage)
	s.Expect(api.Delete(s.ctx, run, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
	s.waitUntilGone(run)
	s.Expect(s.read(stage)).To(HaveField("OwnerReferences", BeEmpty()))
}

// waitUntilSeen waits until the collector knows of objects, since a deletion waits only for dependents that it
// knows of. The sign is that the collector removes a reference to an owner that does not exist.
func (s fixture) waitUntilSeen(objects ...client.Object) {
	absent := []byte(`[{"op": "add", "path": "/metadata/ownerReferences/-",
		"value": {"apiVersion": "v1", "kind": "Pod", "name": "absent", "uid": "absent"}}]`)
	for _, object := range objects {
		s.Expect(api.Patch(s.ctx, object, client.RawPatch(types.JSONPatchType, absent))).To(Succeed())
		s.Eventually(s.read).WithArguments(object).Should(HaveField("OwnerReferences", HaveLen(1)))
	}
}
