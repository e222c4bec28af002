package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// Run is a handle on a WorkflowRun. Its methods read the run from the API server each time.
type Run struct {
	namespace *Namespace
	Name      string
}

// Start creates a run of an inline workflow, given as YAML. The runs are named run-1, run-2 and so on.
func (ns *Namespace) Start(workflow string) Run {
	ginkgo.GinkgoHelper()
	return ns.StartRun(fmt.Sprintf("run-%d", len(ns.Runs())+1), fmt.Sprintf(`{"workflow": %s}`, toJSON(workflow)))
}

// StartRun creates a run with a name and a spec, given as YAML.
func (ns *Namespace) StartRun(name, spec string) Run {
	ginkgo.GinkgoHelper()
	ns.Apply(v1alpha1.KindWorkflowRun, name, spec)
	return ns.Run(name)
}

// Run returns a handle on an existing run.
func (ns *Namespace) Run(name string) Run { return Run{namespace: ns, Name: name} }

// Get reads the run.
func (r Run) Get() *v1alpha1.WorkflowRun {
	ginkgo.GinkgoHelper()
	run, err := Getter[v1alpha1.WorkflowRun](r.namespace, r.Name)()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return run
}

// Status reads the run's status.
func (r Run) Status() v1alpha1.WorkflowRunStatus { return r.Get().Status }

// WaitForEnd waits until the run has ended, and returns its status. After a change of the spec, such as a rerun, it
// waits for a status that reflects the change.
func (r Run) WaitForEnd() v1alpha1.WorkflowRunStatus {
	ginkgo.GinkgoHelper()
	var run *v1alpha1.WorkflowRun
	gomega.Eventually(func() bool {
		run = r.Get()
		return run.Status.Phase.Ended() && run.Status.Conditions[0].ObservedGeneration == run.Generation
	}).Should(gomega.BeTrue(), "the run has not ended")
	return run.Status
}

// Patch applies a merge patch, given as YAML, to the run's spec.
func (r Run) Patch(spec string) {
	ginkgo.GinkgoHelper()
	gomega.Expect(r.namespace.TryPatch(r.Get(), "spec: "+spec)).To(gomega.Succeed())
}

// WaitForStage waits until the run's status shows a stage in a phase.
func (r Run) WaitForStage(stage string, phase v1alpha1.Phase) {
	ginkgo.GinkgoHelper()
	gomega.Eventually(r.Status).Should(HaveStages(Phases{stage: phase}))
}

func (r Run) labels(stage string) client.MatchingLabels {
	return client.MatchingLabels{v1alpha1.LabelRun: names.LabelValue(r.Name), v1alpha1.LabelStage: stage}
}

// Stage waits until the run has exactly one Stage for the named stage, and returns it.
func (r Run) Stage(name string) *v1alpha1.Stage {
	ginkgo.GinkgoHelper()
	var stages v1alpha1.StageList
	gomega.Eventually(func() ([]v1alpha1.Stage, error) {
		err := r.namespace.List(context.Background(), &stages, r.labels(name))
		return stages.Items, err
	}).Should(gomega.HaveLen(1))
	return &stages.Items[0]
}

// RunningPod waits until a stage has a running pod, and returns it.
func (r Run) RunningPod(stage string) *corev1.Pod {
	ginkgo.GinkgoHelper()
	var pods corev1.PodList
	gomega.Eventually(func() ([]corev1.Pod, error) {
		err := r.namespace.List(context.Background(), &pods, r.labels(stage))
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodRunning
		})
		return pods.Items, err
	}).ShouldNot(gomega.BeEmpty())
	return &pods.Items[0]
}

// Phases maps the names of stages to their phases.
type Phases map[string]v1alpha1.Phase

// HaveStages matches a run's status whose summary includes these phases.
func HaveStages(want Phases) types.GomegaMatcher {
	return gomega.WithTransform(func(status v1alpha1.WorkflowRunStatus) Phases {
		got := Phases{}
		for _, stage := range status.Stages {
			if _, isWanted := want[stage.Name]; isWanted {
				got[stage.Name] = stage.Phase
			}
		}
		return got
	}, gomega.Equal(want))
}

// HaveState matches a status that has this phase and reason, and whose message contains all the substrings.
func HaveState(phase v1alpha1.Phase, reason string, substrings ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{gomega.HaveField("Phase", phase), gomega.HaveField("Reason", reason)}
	for _, substring := range substrings {
		matchers = append(matchers, gomega.HaveField("Message", gomega.ContainSubstring(substring)))
	}
	return gomega.WithTransform(func(status any) (state v1alpha1.State, err error) {
		data, _ := json.Marshal(status) // a status always encodes
		return state, json.Unmarshal(data, &state)
	}, gomega.And(matchers...))
}

// HaveSucceeded matches the status of work that has succeeded.
func HaveSucceeded() types.GomegaMatcher { return HaveState(v1alpha1.PhaseSucceeded, "") }

// HaveOutputs matches a status with exactly these outputs, given as YAML. Numbers are compared digit for digit.
func HaveOutputs(want string) types.GomegaMatcher {
	ginkgo.GinkgoHelper()
	return gomega.HaveField("Outputs", gomega.WithTransform(func(values v1alpha1.Values) (string, error) {
		data, err := json.Marshal(values)
		return string(data), err
	}, gomega.Equal(string(toJSON(want)))))
}
