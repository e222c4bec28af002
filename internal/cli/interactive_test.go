package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"mvdan.cc/sh/v3/shell"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// runSuggestedCommand waits until the CLI prints a command after the text cue, and runs that command.
// The edits are pairs of old and new text to replace in it.
func runSuggestedCommand(t *testing.T, said *gbytes.Buffer, cue string, edits ...string) {
	t.Helper()
	g, line := NewWithT(t), regexp.MustCompile(cue+`.*: windlass (.+?)\r?\n`)
	g.Eventually(said.Contents).Should(MatchRegexp(line.String()))
	printed := string(line.FindSubmatch(said.Contents())[1])
	words, err := shell.Fields(strings.NewReplacer(edits...).Replace(printed), nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(windlass(t, "", words...)).To(says(0))
}

func (s sandbox) patchRunSpec(t *testing.T, name, spec string) *v1alpha1.WorkflowRun {
	t.Helper()
	run := &v1alpha1.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Name: name}}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`))
	NewWithT(t).Expect(s.Patch(t.Context(), run, patch)).To(Succeed())
	return run
}

// interactiveExamples has a test for each example that needs user input. The test acts as the user.
var interactiveExamples = map[string]func(t *testing.T, g Gomega, path string){
	"approval.yaml": func(t *testing.T, g Gomega, path string) {
		command := start(t, "", "run", "--local", path)
		runSuggestedCommand(t, command.err, "to approve", "percent=0", "percent=25")
		g.Expect(command.Wait()).To(Succeed())
		g.Expect(command.err).To(gbytes.Say(`\[roll-out\] \| rolling out to 25%, as \S+ said`))
		kubeconfig := regexp.MustCompile(`--kubeconfig '?([^' ]+)`).FindSubmatch(command.err.Contents())[1]
		g.Expect(string(kubeconfig)).NotTo(BeAnExistingFile())
	},
	"suspend-and-cancel.yaml": func(t *testing.T, g Gomega, path string) {
		box := newSandbox(t)
		command := start(t, "", append([]string{"run", path}, box.flags...)...)
		runSuggestedCommand(t, command.err, "to resume")
		g.Eventually(command.err).Should(gbytes.Say(`\[soak\] Waiting: sleeping`))
		box.patchRunSpec(t, "suspend-and-cancel", `{"cancel": "Stop"}`)
		g.Expect(command.Wait()).To(MatchError("exit status 4"))
		g.Expect(string(command.err.Contents())).To(And(
			ContainSubstring("[promote] Omitted"),
			ContainSubstring("[tidy] | tidying up after a run that is Cancelled\n")))
	},
	"release.yaml": func(t *testing.T, g Gomega, path string) {
		orders := make(chan string, 10)
		deployer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				orders <- r.URL.Path + " " + r.Header.Get("Authorization")
			}
			_, _ = io.WriteString(w, `{"state": "degraded"}`)
		}))
		defer deployer.Close()
		command := start(t, "", append([]string{"run", path, "-p", "url=" + deployer.URL}, newSandbox(t).flags...)...)
		runSuggestedCommand(t, command.err, "to approve")
		g.Expect(command.Wait()).To(MatchError("exit status 1"))
		g.Expect(orders).To(HaveLen(2))
		g.Expect([]string{<-orders, <-orders}).
			To(Equal([]string{"/canary Bearer an-example", "/rollback Bearer an-example"}))
	},
	"rerun.yaml": func(t *testing.T, g Gomega, path string) {
		box := newSandbox(t)
		g.Expect(box.run(t, "", path)).
			To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("there is no target"))))
		target := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "rerun-target"},
			Data:       map[string]string{"host": "staging"},
		}
		g.Expect(box.Create(t.Context(), target)).To(Succeed())
		run := box.patchRunSpec(t, "rerun", `{"rerun": {"count": 1}}`)
		g.Eventually(func() (bool, error) {
			err := box.Get(t.Context(), client.ObjectKeyFromObject(run), run)
			return run.IsFinished(), err
		}).Should(BeTrue())
		g.Expect(run.Status.Phase).To(Equal(v1alpha1.PhaseSucceeded))
		g.Expect(run.Status.Round.Kept).To(And(HaveLen(1), HaveKey("build")))
	},
}
