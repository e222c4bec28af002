// Package stored opens what released versions have stored, and finishes the runs that they left under way.
// Each step says which version ran it, `old` or `new`, so the outputs show what was lost or run again.
package stored

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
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

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	. "windlass.dev/windlass/test/scenario"
)

var (
	record = flag.String("record", "", "write testdata/`VERSION`.json, in the place of testing")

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

// enter starts a cluster with no manager, in which the steps of a namespace say an era, and some wait for a file.
func enter(ctx context.Context, namespace, era, gate string) *Space {
	GinkgoHelper()
	var err error
	cluster, err = local.Start(ctx, local.Options{Log: GinkgoLogr, Notices: os.Stderr, NoManager: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	admin = Connect(cluster.Config)
	space := NamedSpace(admin, namespace)
	Expect(space.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "now"}, Data: map[string]string{"ERA": era, "GATE": gate}})).To(Succeed())
	return space
}

const (
	step  = `image: x, envFrom: [{configMapRef: {name: now}}]`
	await = `until test -e "$GATE"; do sleep 0.05; done;`
	says  = `outputs: [{name: by, stdout: true}]`
)

// The padding makes the definitions too long for a run's status.
var library = fmt.Sprintf(`
	params: [{name: fail, type: boolean, default: false}, {name: padding, default: %[3]s}]
	triggers: [{name: yearly, cron: {schedules: ["0 0 1 1 *"]}, suspend: true}]
	stages:
	  - name: make
	    cache: {maxAge: 876000h}
	    container: {%[1]s, script: 'echo $ERA >"$OUTPUTS/file"; yes $ERA | head -n 17000'}
	    outputs: [{name: file, type: artifact}, {name: large, stdout: true}]
	  - name: use
	    inputs: [{name: file, value: "${{ stages.make.outputs.file }}"}]
	    container: {%[1]s, script: 'echo $(cat "$INPUTS/file") ${{ quote(stages.make.outputs.large.substring(0, 3)) }} $ERA; test ${{ params.fail }}-$ERA != true-old'}
	    %[2]s
	outputs: [{name: by, value: "${{ stages.use.outputs.by }}"}]`, step, says, strings.Repeat("x", 9000))

var midway = fmt.Sprintf(`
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
	    - {name: shards, value: "${{ stages.shards.outputs.by.filter(by, by != null) }}"}`, step, await, says)

var _ = It("records this version", func(ctx SpecContext) {
	if *record == "" {
		Skip("it takes -record")
	}
	gate, answer := filepath.Join(GinkgoT().TempDir(), "gate"), make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-answer
		fmt.Fprint(w, "old")
	}))
	defer web.Close()
	space := enter(ctx, "stored", "old", gate)
	Expect(cluster.StartManager()).To(Succeed())
	space.Apply(api.KindWorkflow, "library", library)
	Expect(space.StartRun("done", `workflowRef: {name: library}`).End()).To(HaveSucceeded())
	Expect(space.StartRun("failed", `{workflowRef: {name: library}, params: {fail: true}}`).End().Phase).To(Equal(api.PhaseFailed))
	run := space.StartRun("midway", strings.Replace(midway, "$WEB", web.URL, 1))
	Eventually(space.Pods).Should(HaveLen(7))
	Eventually(space.TaskSets).Should(ConsistOf(HaveField("Status.Results", HaveLen(1))))
	run.Await("ask", api.PhaseWaiting)

	// Three pods and a call end while no manager is up, as during an upgrade.
	cluster.StopManager()
	close(answer)
	Expect(os.WriteFile(gate, nil, 0o600)).To(Succeed())
	Eventually(space.Pods).Should(HaveEach(HaveField("Status.Phase", BeElementOf(corev1.PodSucceeded, corev1.PodFailed))))
	Eventually(space.TaskSets).Should(ConsistOf(HaveField("Status.Results", ConsistOf(HaveSucceeded()))))
	save(ctx, space.Name, filepath.Join("testdata", *record+".json"))
})

var _ = Describe("What was stored", func() {
	files, _ := filepath.Glob("testdata/*.json") // the pattern is valid
	for _, file := range files {
		It("in "+file+" opens, and its runs finish", func(ctx SpecContext) {
			stored := read(file)
			space := enter(ctx, stored.Namespace, "new", "/")
			stored.rekeyCacheEntry("kept")
			stored.restore(ctx)
			Expect(cluster.StartManager()).To(Succeed())

			run := space.Run("midway")
			Expect(space.TryPatch(run.Stage("ask"), `spec: {result: {phase: Succeeded}}`)).To(Succeed())
			Expect(run.End()).To(And(
				HaveOutputs(`{nest: old new, call: old, retried: new, shards: [old, old, new]}`), HaveStages(Phases{"last": api.PhaseSucceeded})))
			Expect(space.Run("done").End()).To(HaveOutputs(`by: old old old`))

			space.Run("failed").Patch(`{rerun: {count: 1}}`)
			Expect(space.Run("failed").End()).To(HaveOutputs(`by: old old new`))
			// The cached stage reads a ConfigMap that has changed since its entry was stored.
			Expect(space.StartRun("cached", `workflowRef: {name: library}`).End()).To(HaveOutputs(`by: new new new`))
			keyed := strings.Replace(library, "cache: {", "cache: {key: kept, ", 1)
			space.Apply(api.KindWorkflow, "keyed", keyed)
			Expect(space.StartRun("keyed", `workflowRef: {name: keyed}`).End()).To(HaveOutputs(`by: old old new`))
		})
	}
})

// rekeyCacheEntry copies the snapshot's cache entry to where its version would have stored one with that `key`.
func (s snapshot) rekeyCacheEntry(key string) {
	folder := s.Namespace + "/cache/"
	for name, content := range maps.Clone(s.Files) {
		if strings.HasPrefix(name, folder) {
			s.Files[fmt.Sprintf("%s%x", folder, sha256.Sum256(fmt.Appendf(nil, "%d:%s", len(key), key)))] = content
		}
	}
}
