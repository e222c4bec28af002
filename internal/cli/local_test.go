package cli_test

import (
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestInterruptingLocalModeStopsEverything(t *testing.T) {
	skipIfShort(t)
	g := NewWithT(t)
	input := inline("name: long, namespace: fresh", scripted(`echo "pid $$."; exec sleep 3600`))
	command := start(t, input, "run", "--local", "-")
	g.Eventually(command.err).Should(gbytes.Say(`pid \d+\.`))
	g.Expect(command.signal(g, os.Interrupt)).To(Equal(130))

	said := string(command.err.Contents())
	g.Expect(strings.Count(said, "images are ignored")).To(Equal(1))
	g.Expect(said).To(HaveSuffix("WorkflowRun long is stopped, with local mode.\n"))
	pid, err := strconv.Atoi(regexp.MustCompile(`pid (\d+)`).FindStringSubmatch(said)[1])
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(func() error { return syscall.Kill(pid, 0) }).Should(MatchError(syscall.ESRCH))
}

func TestDevServesUntilItIsTerminated(t *testing.T) {
	skipIfShort(t)
	g := NewWithT(t)
	dev := start(t, "", "dev")
	g.Eventually(dev.out).Should(gbytes.Say("^export KUBECONFIG=.+\n"))
	g.Eventually(dev.err).Should(gbytes.Say(`The gateway is at https://127\.0\.0\.1:\d+`))
	g.Eventually(dev.err).Should(gbytes.Say(`The UI is at http://127\.0\.0\.1:\d+/\?token=\w+\n`))
	address := regexp.MustCompile(`http://\S+`).FindString(string(dev.err.Contents()))
	//nolint:noctx,bodyclose // it is local, and the matcher closes it
	g.Expect(http.Get(address)).To(HaveHTTPBody(ContainSubstring("No runs here")))
	kubeconfig := strings.Trim(strings.TrimPrefix(string(dev.out.Contents()), "export KUBECONFIG="), "'\n")
	info, err := os.Stat(kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(info.Mode().Perm()).To(Equal(fs.FileMode(0o600)))
	copied, err := os.ReadFile(kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	hello := []string{"run", "--kubeconfig", file(t, "kubeconfig", string(copied)), "../../examples/hello.yaml"}
	g.Expect(windlass(t, "", hello...).Code).To(BeZero())

	g.Expect(dev.signal(g, syscall.SIGTERM)).To(BeZero())
	g.Expect(kubeconfig).NotTo(BeAnExistingFile())
	g.Expect(windlass(t, "", hello...)).
		To(And(HaveField("Code", 5), HaveField("Err", ContainSubstring("cannot reach the cluster"))))
}
