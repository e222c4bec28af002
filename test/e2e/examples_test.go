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

// course is how an example goes, where it does more than succeed.
type course struct {
	args []string
	code int
	// cues holds, for each command in its comments but `windlass run`, the output that a person would wait for.
	cues []string
	// meanwhile, if set, does what else the run waits for.
	meanwhile func(context.Context, *gbytes.Buffer)
	says      string
}

var courses = map[string]course{
	"http.yaml":               {args: []string{"-p", "url=http://witness/cgi-bin/mark"}},
	"ci.yaml":                 {args: []string{"-p", `source={"archive": "Tar", "http": {"url": "http://witness/source.tgz"}}`}, says: "unit C.UTF-8 ok\napi C.UTF-8 ok"},
	"release.yaml":            {args: []string{"-p", "url=http://witness/cgi-bin/healthy"}, cues: []string{"to approve"}, says: `\[rollback\] Skipped`},
	"delegate.yaml":           {args: []string{"-p", "url=http://witness/cgi-bin/delegate"}, meanwhile: playDelegate, says: "words=4"},
	"plugin.yaml":             {says: "said=ahoy, Beagle"},
	"word-frequency.yaml":     {args: []string{"-p", "files=3"}, says: `[1-9]\d* words in 3 files under /etc`},
	"loops.yaml":              {says: `quotients=\[28,null,21\]`},
	"run-policy.yaml":         {code: 1, says: `\[soak\] Cancelled`},
	"approval.yaml":           {cues: []string{"to approve"}, says: "rolling out to 25%"},
	"suspend-and-cancel.yaml": {code: 4, cues: []string{"to resume", "sleeping"}, says: "after a run that is Cancelled"},
	"rerun.yaml":              {code: 1, cues: []string{"WorkflowRun rerun Failed", ""}, says: "there is no target"},
}

// furnish gives the witness what the examples ask of it: a source to test, a deployment service and a delegate.
const furnish = `
cd /tmp; printf '#!/bin/sh\necho $SUITE $LOCALE $(wget -qO- $SERVICE/health)' > test.sh; chmod +x test.sh; tar czf /site/source.tgz test.sh
cd /site/cgi-bin
printf '#!/bin/sh\necho Content-Type: application/json; echo; echo %s' "'{\"state\": \"healthy\"}'" > healthy
printf '#!/bin/sh\nhead -c $CONTENT_LENGTH > /tmp/order; echo Content-Type: text/plain; echo' > delegate
chmod +x healthy delegate`

// playDelegate reports to the callback that the witness was sent. The TLS of busybox is too old to do that.
func playDelegate(ctx context.Context, said *gbytes.Buffer) {
	GinkgoHelper()
	Eventually(said.Contents).Should(ContainSubstring("waiting for the delegate's result"))
	var order struct {
		Callback struct{ URL, Token, CABundle string }
	}
	Expect(json.Unmarshal([]byte(kubectl("exec", "witness", "--", "cat", "/tmp/order")), &order)).To(Succeed())
	roots, address := x509.NewCertPool(), forwardGateway(ctx)
	roots.AppendCertsFromPEM([]byte(order.Callback.CABundle))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, order.Callback.URL, strings.NewReader(`{"phase": "Succeeded", "outputs": {"words": 4}}`))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Authorization", "Bearer "+order.Callback.Token)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}).RoundTrip(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	Expect(response).To(HaveHTTPStatus(http.StatusNoContent))
}

// playPerson runs the commands in an example's comments, as they stand, each at its cue.
func playPerson(ctx context.Context, home, path string, cues []string, said *gbytes.Buffer) {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	commands := regexp.MustCompile(`(?m)^# {3}((?:kubectl|windlass (?:approve|resume|stop|rerun)) .+)$`).FindAllStringSubmatch(string(text), -1)
	Expect(commands).To(HaveLen(len(cues)))
	for i, command := range commands {
		Eventually(said.Contents).Should(MatchRegexp(cues[i]))
		script := `kubectl() { command kubectl --namespace "$0" "$@"; }; home=$1; windlass() { "$home/windlass" --namespace "$0" "$@"; }; ` + command[1]
		output, err := exec.CommandContext(ctx, "sh", "-c", script, space.Name, home).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
}

var _ = Describe("The CLI, installed outside the checkout", Ordered, ContinueOnFailure, func() {
	var home string
	BeforeAll(func(ctx context.Context) {
		home = GinkgoT().TempDir()
		output, err := exec.CommandContext(ctx, "go", "build", "-o", home, "../../cmd/windlass").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	})

	examples, _ := filepath.Glob("../../examples/*.yaml") // the pattern is sound
	onCluster, _ := filepath.Glob("../../examples/cluster/*.yaml")
	for _, example := range append(examples, onCluster...) {
		It("runs "+filepath.Base(example), func(ctx context.Context) {
			path, err := filepath.Abs(example)
			Expect(err).NotTo(HaveOccurred())
			want, said := courses[filepath.Base(example)], gbytes.NewBuffer()
			if strings.Contains(strings.Join(want.args, ""), "//witness/") {
				witness()
				kubectl("exec", "witness", "--", "sh", "-ec", furnish)
			}
			command := exec.CommandContext(ctx, "./windlass", append([]string{"run", "--namespace", space.Name, path}, want.args...)...)
			command.Dir = home
			both := io.MultiWriter(said, GinkgoWriter)
			session, err := gexec.Start(command, both, both)
			Expect(err).NotTo(HaveOccurred())
			playPerson(ctx, home, path, want.cues, said)
			if want.meanwhile != nil {
				want.meanwhile(ctx, said)
			}
			Eventually(session).Should(gexec.Exit(want.code))
			Expect(string(said.Contents())).To(MatchRegexp(cmp.Or(want.says, "Succeeded")))
		})
	}
})
