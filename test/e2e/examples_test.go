//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

// expectation says how to run an example and what should happen. An example without one must simply succeed.
type expectation struct {
	args     []string
	exitCode int
	// cues has one pattern for each command in the example's comments, except `windlass run`. The command is run once
	// the CLI's output matches its pattern.
	cues []string
	// whileRunning, if it is set, does anything else that the run is waiting for.
	whileRunning  func(context.Context, *gbytes.Buffer)
	outputPattern string
}

var expectations = map[string]expectation{
	"http.yaml": {args: []string{"-p", "url=http://witness/cgi-bin/mark"}},
	"ci.yaml": {
		args:          []string{"-p", `source={"archive": "Tar", "http": {"url": "http://witness/source.tgz"}}`},
		outputPattern: "unit C.UTF-8 ok\napi C.UTF-8 ok",
	},
	"release.yaml": {
		args:          []string{"-p", "url=http://witness/cgi-bin/healthy"},
		cues:          []string{"to approve"},
		outputPattern: `\[rollback\] Skipped`,
	},
	"delegate.yaml": {
		args:          []string{"-p", "url=http://witness/cgi-bin/delegate"},
		whileRunning:  reportAsDelegate,
		outputPattern: "words=4",
	},
	"plugin.yaml":         {outputPattern: "said=ahoy, Beagle"},
	"word-frequency.yaml": {args: []string{"-p", "files=3"}, outputPattern: `[1-9]\d* words in 3 files under /etc`},
	"checkpoint.yaml":     {outputPattern: "starting after epoch 4"},
	"sweep.yaml":          {outputPattern: "best:model with rate 2"},
	"reuse.yaml":          {outputPattern: `largest=39601`},
	"loops.yaml":          {outputPattern: `quotients=\[28,null,21\]`},
	"run-policy.yaml":     {exitCode: 1, outputPattern: `\[soak\] Cancelled`},
	"approval.yaml":       {cues: []string{"to approve"}, outputPattern: "rolling out to 25%"},
	"suspend-and-cancel.yaml": {
		exitCode:      4,
		cues:          []string{"to resume", "sleeping"},
		outputPattern: "after a run that is Cancelled",
	},
	"rerun.yaml": {
		exitCode:      1,
		cues:          []string{"WorkflowRun rerun Failed", ""},
		outputPattern: "there is no target",
	},
}

// setUpExampleServices is a script that makes the witness server provide what the examples need: source code to test, a
// deployment service and a delegate.
const setUpExampleServices = `
cd /tmp; printf '#!/bin/sh\necho $SUITE $LOCALE $(wget -qO- $SERVICE/health)' > test.sh; chmod +x test.sh; tar czf /site/source.tgz test.sh
cd /site/cgi-bin
printf '#!/bin/sh\necho Content-Type: application/json; echo; echo %s' "'{\"state\": \"healthy\"}'" > healthy
printf '#!/bin/sh\nhead -c $CONTENT_LENGTH > /tmp/order; echo Content-Type: text/plain; echo' > delegate
chmod +x healthy delegate`

// reportAsDelegate reports a result to the callback that the witness server received. The witness cannot do that
// itself, because busybox's TLS is too old.
func reportAsDelegate(ctx context.Context, cliOutput *gbytes.Buffer) {
	GinkgoHelper()
	Eventually(cliOutput.Contents).Should(ContainSubstring("waiting for the delegate's result"))
	var delegation struct {
		Callback struct{ URL, Token, CABundle string }
	}
	Expect(json.Unmarshal([]byte(kubectl("exec", "witness", "--", "cat", "/tmp/order")), &delegation)).To(Succeed())
	roots, address := x509.NewCertPool(), forwardGateway(ctx)
	roots.AppendCertsFromPEM([]byte(delegation.Callback.CABundle))
	request, err := http.NewRequestWithContext(
		ctx,
		http.MethodPost,
		delegation.Callback.URL,
		strings.NewReader(`{"phase": "Succeeded", "outputs": {"words": 4}}`),
	)
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Authorization", "Bearer "+delegation.Callback.Token)
	dialGateway := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DialContext: dialGateway}
	response, err := transport.RoundTrip(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	Expect(response).To(HaveHTTPStatus(http.StatusNoContent))
}

// runCommentedCommands runs the commands in an example's comments exactly as they are written. It runs each one when
// the CLI's output matches that command's cue.
func runCommentedCommands(ctx context.Context, binDir, path string, cues []string, cliOutput *gbytes.Buffer) {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	commandPattern := regexp.MustCompile(`(?m)^# {3}((?:kubectl|windlass (?:approve|resume|stop|rerun)) .+)$`)
	commands := commandPattern.FindAllStringSubmatch(string(text), -1)
	Expect(commands).To(HaveLen(len(cues)))
	for i, command := range commands {
		Eventually(cliOutput.Contents).Should(MatchRegexp(cues[i]))
		script := `kubectl() { command kubectl --namespace "$0" "$@"; }; ` +
			`home=$1; windlass() { "$home/windlass" --namespace "$0" "$@"; }; ` + command[1]
		output, err := exec.CommandContext(ctx, "sh", "-c", script, ns.Name, binDir).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
}

var _ = Describe("The CLI, installed outside the checkout", Ordered, ContinueOnFailure, func() {
	var binDir string
	BeforeAll(func(ctx context.Context) {
		binDir = GinkgoT().TempDir()
		output, err := exec.CommandContext(ctx, "go", "build", "-o", binDir, "../../cmd/windlass").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	})

	examples, _ := filepath.Glob("../../examples/*.yaml") // the pattern is sound
	onCluster, _ := filepath.Glob("../../examples/cluster/*.yaml")
	for _, example := range append(examples, onCluster...) {
		It("runs "+filepath.Base(example), func(ctx context.Context) {
			path, err := filepath.Abs(example)
			Expect(err).NotTo(HaveOccurred())
			want, cliOutput := expectations[filepath.Base(example)], gbytes.NewBuffer()
			if strings.Contains(strings.Join(want.args, ""), "//witness/") {
				startWitness()
				kubectl("exec", "witness", "--", "sh", "-ec", setUpExampleServices)
			}
			command := exec.CommandContext(
				ctx,
				"./windlass",
				append([]string{"run", "--namespace", ns.Name, path}, want.args...)...,
			)
			command.Dir = binDir
			writer := io.MultiWriter(cliOutput, GinkgoWriter)
			session, err := gexec.Start(command, writer, writer)
			Expect(err).NotTo(HaveOccurred())
			runCommentedCommands(ctx, binDir, path, want.cues, cliOutput)
			if want.whileRunning != nil {
				want.whileRunning(ctx, cliOutput)
			}
			Eventually(session).Should(gexec.Exit(want.exitCode))
			Expect(string(cliOutput.Contents())).To(MatchRegexp(cmp.Or(want.outputPattern, "Succeeded")))
		})
	}
})
