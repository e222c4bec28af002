// Package ui tests `windlass ui` against local mode: by plain requests, and with the tag browser in Chromium.
package ui

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/cli"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/test/scenario"
)

var (
	cluster    *local.Cluster
	admin      client.Client
	kubeconfig string

	space *scenario.Space
	ui    launch
)

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	os.Exit(m.Run())
}

func TestUI(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "UI")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	cluster, err = local.Start(ctx, local.Options{Log: GinkgoLogr, Notices: os.Stderr})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	admin, kubeconfig = scenario.Connect(cluster.Config), filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(kubeconfig, cluster.KubeConfig, 0o600)).To(Succeed())
})

var _ = BeforeEach(func() {
	space = scenario.NewSpace(admin)
	ui = launchUI()
})

// launch is one use of `windlass ui`, in the spec's namespace.
type launch struct {
	link *url.URL
	// stop ends it, and returns its exit code.
	stop func() int
}

func launchUI(flags ...string) launch {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(context.Background())
	out, code, ended := gbytes.NewBuffer(), 0, make(chan struct{})
	args := append([]string{"windlass", "ui", "--kubeconfig", kubeconfig, "--namespace", space.Name}, flags...)
	go func() {
		defer close(ended)
		code = cli.Main(ctx, args, genericiooptions.IOStreams{In: strings.NewReader(""), Out: out, ErrOut: GinkgoWriter})
	}()
	l := launch{stop: func() int { cancel(); <-ended; return code }}
	DeferCleanup(func() { l.stop() })
	Eventually(out).Should(gbytes.Say(`^http://127\.0\.0\.1:\d+/\?token=\w{26}\n`))
	var err error
	l.link, err = url.Parse(strings.TrimSpace(string(out.Contents())))
	Expect(err).NotTo(HaveOccurred())
	return l
}

func (l launch) token() string { return l.link.Query().Get("token") }

// address takes a path from the root, or else from the spec's namespace.
func (l launch) address(path string) string {
	if !strings.HasPrefix(path, "/") {
		path = "/n/" + space.Name + "/" + path
	}
	return "http://" + l.link.Host + path
}

// answer is the server's. Text is what a person would read of it.
type answer struct {
	Code       int
	Header     http.Header
	Body, Text string
}

var tags = regexp.MustCompile(`(?s)<svg class="sprite".*?</svg>|<[^>]*>`)

// request has the token, unless the headers, which come in pairs, replace it.
func (l launch) request(method, path string, form url.Values, headers ...string) answer {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(context.Background(), method, l.address(path), strings.NewReader(form.Encode()))
	Expect(err).NotTo(HaveOccurred())
	request.Header = http.Header{"Authorization": {"Bearer " + l.token()}, "Content-Type": {"application/x-www-form-urlencoded"}}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	text := strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(string(body), " "))), " ")
	return answer{response.StatusCode, response.Header, string(body), text}
}

func (l launch) get(path string) answer {
	GinkgoHelper()
	return l.request(http.MethodGet, path, nil)
}

// order presses a button of a run's page. The fields come in pairs.
func (l launch) order(run scenario.Run, verb string, fields ...string) answer {
	GinkgoHelper()
	form := url.Values{"order": {verb}, "uid": {string(run.Get().UID)}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return l.request(http.MethodPost, "runs/"+run.Name, form)
}

// says matches an answer by its status, and by patterns for its text.
func says(code int, patterns ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Code", code)}
	for _, pattern := range patterns {
		matchers = append(matchers, HaveField("Text", MatchRegexp(pattern)))
	}
	return And(matchers...)
}

func shows(patterns ...string) OmegaMatcher { return says(http.StatusOK, patterns...) }

// gate returns a command that waits, and a function that lets it end.
func gate() (await string, open func()) {
	file := filepath.Join(GinkgoT().TempDir(), "gate")
	return "until test -e " + file + "; do sleep 0.02; done", func() { Expect(os.WriteFile(file, nil, 0o600)).To(Succeed()) }
}
