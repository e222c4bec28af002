// Package stored checks that an upgrade loses nothing. Each file in testdata is a snapshot of the objects and files
// that a released version had stored. The test loads each snapshot into a local cluster, starts the current manager,
// and finishes, reruns and repeats the runs in it.
//
// Every step prints its "era", which is `old` while a snapshot is recorded and `new` in the test. The runs' outputs
// therefore show which version ran each step, and so whether any work was lost or done again.
//
// To add the snapshot of a new release, run `go test ./test/stored -record VERSION`.
package stored

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	. "windlass.dev/windlass/test/scenario"
)

var (
	recordVersion = flag.String("record", "", "write testdata/`VERSION`.json instead of testing")

	cluster *local.Cluster
	admin   client.Client
)

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	os.Exit(m.Run())
}

func TestStored(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Stored")
}

// startCluster starts a local cluster without a manager, and creates a namespace in it. The steps there print era, and
// some of them wait until gateFile exists. Both values reach the steps through a ConfigMap, which is not part of a
// snapshot.
func startCluster(ctx context.Context, namespace, era, gateFile string) *Namespace {
	GinkgoHelper()
	var err error
	cluster, err = local.Start(ctx, local.Options{Log: GinkgoLogr, Notices: os.Stderr, NoManager: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	admin = Connect(cluster.Config)
	space := NewNamedNamespace(admin, namespace)
	Expect(space.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "now"},
		Data:       map[string]string{"ERA": era, "GATE": gateFile},
	})).To(Succeed())
	return space
}

// These are fragments of the workflows below. The snapshots contain those workflows, so their names must not change.
const (
	containerFields = `image: x, envFrom: [{configMapRef: {name: now}}]`
	waitForGate     = `until test -e "$GATE"; do sleep 0.05; done;`
	stdoutAsOutput  = `outputs: [{name: by, stdout: true}]`
)

// libraryWorkflow is the Workflow of the runs that have ended by the time of the snapshot. It has a trigger, a cache
// entry, an artifact and a large value. Its padding makes the frozen definitions too long for a run's status, so that
// they are stored in a ControllerRevision.
var libraryWorkflow = fmt.Sprintf(`
	params: [{name: fail, type: boolean, default: false}, {name: padding, default: %[3]s}]
	triggers: [{name: yearly, cron: {schedules: ["0 0 1 1 *"]}, suspend: true}]
	stages:
	  - name: make
	    cache: {maxAge: 876000h}
	    container: {%[1]s, script: 'echo $ERA >"$OUTPUTS/file"; yes $ERA | head -n 17000'}
	    outputs: [{name: file, type: artifact}, {name: large, stdout: true}]
	  - name: use
	    inputs: [{name: file, value: "${{ stages.make.outputs.file }}"}]
	    container: {%[1]s,
	      script: 'echo $(cat "$INPUTS/file") ${{ quote(stages.make.outputs.large.substring(0, 3)) }} $ERA;
	        test ${{ params.fail }}-$ERA != true-old'}
	    %[2]s
	outputs: [{name: by, value: "${{ stages.use.outputs.by }}"}]`,
	containerFields, stdoutAsOutput, strings.Repeat("x", 9000))

// midwayRun is the spec of the run that is still active in the snapshot. It is then in the middle of an approval, a
// nested run, a call, a retry, and a loop with shards and a lock.
var midwayRun = fmt.Sprintf(`
	workflow:
	  templates:
	    - name: graph
	      stages:
	        - {name: first, container: {%[1]s, script: '%[2]s echo $ERA'}, %[3]s}
	        - {name: second, needs: [first], container: {%[1]s, script: echo $ERA}, %[3]s}
	      outputs: [{name: by, value: "${{ stages.first.outputs.by }} ${{ stages.second.outputs.by }}"}]
	  stages:
	    - {name: ask, approval: {}}
	    - {name: nest, uses: {template: graph}}
	    - {name: call, http: {method: POST, url: $WEB}}
	    - {name: retried, retry: {limit: 1}, container: {%[1]s, script: '%[2]s echo $ERA; test $ERA = new'}, %[3]s}
	    - name: shards
	      forEach: range(201)
	      when: item in [0, 150, 200]
	      parallelism: 1
	      locks: [{name: db}]
	      container: {%[1]s, script: 'test ${{ item }} = 0 || { %[2]s }; echo $ERA'}
	      %[3]s
	  finally: [{name: last, container: {%[1]s, script: echo $ERA}, %[3]s}]
	  outputs:
	    - {name: nest, value: "${{ stages.nest.outputs.by }}"}
	    - {name: call, value: "${{ stages.call.outputs.body }}"}
	    - {name: retried, value: "${{ stages.retried.outputs.by }}"}
	    - {name: shards, value: "${{ stages.shards.outputs.by.filter(by, by != null) }}"}`,
	containerFields, waitForGate, stdoutAsOutput)

var _ = It("records this version", func(ctx SpecContext) {
	if *recordVersion == "" {
		Skip("it runs only with -record")
	}
	gateFile := filepath.Join(GinkgoT().TempDir(), "gate")
	mayAnswer := make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-mayAnswer
		fmt.Fprint(w, "old")
	}))
	defer web.Close()
	space := startCluster(ctx, "stored", "old", gateFile)
	Expect(cluster.StartManager()).To(Succeed())

	By("completing one run that succeeds and one that fails")
	space.Apply(v1alpha1.KindWorkflow, "library", libraryWorkflow)
	Expect(space.StartRun("done", `workflowRef: {name: library}`).WaitForEnd()).To(HaveSucceeded())
	failedRun := space.StartRun("failed", `{workflowRef: {name: library}, params: {fail: true}}`)
	Expect(failedRun.WaitForEnd().Phase).To(Equal(v1alpha1.PhaseFailed))

	By("starting a run whose stages all wait")
	run := space.StartRun("midway", strings.Replace(midwayRun, "$WEB", web.URL, 1))
	Eventually(space.Pods).Should(HaveLen(7))
	Eventually(space.TaskSets).Should(ConsistOf(HaveField("Status.Results", HaveLen(1))))
	run.WaitForStage("ask", v1alpha1.PhaseWaiting)

	By("letting three pods and a call end while no manager is running, as during an upgrade")
	cluster.StopManager()
	close(mayAnswer)
	Expect(os.WriteFile(gateFile, nil, 0o600)).To(Succeed())
	haveEnded := HaveField("Status.Phase", BeElementOf(corev1.PodSucceeded, corev1.PodFailed))
	Eventually(space.Pods).Should(HaveEach(haveEnded))
	Eventually(space.TaskSets).Should(ConsistOf(HaveField("Status.Results", ConsistOf(HaveSucceeded()))))
	writeSnapshot(ctx, space.Name, filepath.Join("testdata", *recordVersion+".json"))
})

var _ = Describe("What was stored", func() {
	files, _ := filepath.Glob("testdata/*.json") // the pattern is valid
	for _, file := range files {
		It("in "+file+" opens, and its runs finish", func(ctx SpecContext) {
			stored := readSnapshot(file)
			space := startCluster(ctx, stored.Namespace, "new", "/") // this gate exists, so no step waits
			stored.copyCacheEntryToKey("kept")
			stored.restore(ctx)
			Expect(cluster.StartManager()).To(Succeed())

			By("finishing the active run, without repeating what the old version had done")
			run := space.Run("midway")
			Expect(space.TryPatch(run.Stage("ask"), `spec: {result: {phase: Succeeded}}`)).To(Succeed())
			Expect(run.WaitForEnd()).To(And(
				HaveOutputs(`{nest: old new, call: old, retried: new, shards: [old, old, new]}`),
				HaveStages(Phases{"last": v1alpha1.PhaseSucceeded}),
			))
			Expect(space.Run("done").WaitForEnd()).To(HaveOutputs(`by: old old old`))

			By("rerunning the failed run, which reads the old artifact and the old large value")
			space.Run("failed").Patch(`{rerun: {count: 1}}`)
			Expect(space.Run("failed").WaitForEnd()).To(HaveOutputs(`by: old old new`))

			By("missing the cache, because the stage reads a ConfigMap that has changed since the entry was stored")
			Expect(space.StartRun("cached", `workflowRef: {name: library}`).WaitForEnd()).
				To(HaveOutputs(`by: new new new`))

			By("using the old cache entry when the stage has an explicit key")
			keyedWorkflow := strings.Replace(libraryWorkflow, "cache: {", "cache: {key: kept, ", 1)
			space.Apply(v1alpha1.KindWorkflow, "keyed", keyedWorkflow)
			Expect(space.StartRun("keyed", `workflowRef: {name: keyed}`).WaitForEnd()).
				To(HaveOutputs(`by: old old new`))
		})
	}
})
