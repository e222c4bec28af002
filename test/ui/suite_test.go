// Package ui tests `windlass ui` against a local cluster. Most specs send plain HTTP requests. Those with the build tag
// `browser` drive Chromium.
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

	ns *scenario.Namespace
	ui uiServer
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
	ns = scenario.NewNamespace(admin)
	ui = launchUI()
})

// uiServer is a running `windlass ui` command for the spec's namespace.
type uiServer struct {
	// link is the URL that the command printed, which includes its token.
	link *url.URL
	// stop ends the command, and returns its exit code.
	stop func() int
}

// launchUI starts `windlass ui` in this process, and stops it when the spec ends.
func launchUI(flags ...string) uiServer {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(context.Background())
	out, code, ended := gbytes.NewBuffer(), 0, make(chan struct{})
	args := append([]string{"windlass", "ui", "--kubeconfig", kubeconfig, "--namespace", ns.Name}, flags...)
	go func() {
		defer close(ended)
		code = cli.Main(
			ctx,
			args,
			genericiooptions.IOStreams{In: strings.NewReader(""), Out: out, ErrOut: GinkgoWriter},
		)
	}()
	s := uiServer{stop: func() int {
		cancel()
		<-ended
		return code
	}}
	DeferCleanup(func() { s.stop() })
	Eventually(out).Should(gbytes.Say(`^http://127\.0\.0\.1:\d+/\?token=\w{26}\n`))
	var err error
	s.link, err = url.Parse(strings.TrimSpace(string(out.Contents())))
	Expect(err).NotTo(HaveOccurred())
	return s
}

func (s uiServer) token() string { return s.link.Query().Get("token") }

// address returns the URL of a page. A path without a leading slash is relative to the spec's namespace.
func (s uiServer) address(path string) string {
	if !strings.HasPrefix(path, "/") {
		path = "/n/" + ns.Name + "/" + path
	}
	return "http://" + s.link.Host + path
}

// pageResponse is a response from the UI. Text is the body without its HTML tags, as a person would read it.
type pageResponse struct {
	Code       int
	Header     http.Header
	Body, Text string
}

var htmlTags = regexp.MustCompile(`(?s)<svg class="sprite".*?</svg>|<[^>]*>`)

// request sends a request with the server's token. The headers are pairs of name and value, and may replace the token.
func (s uiServer) request(method, path string, form url.Values, headers ...string) pageResponse {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(
		context.Background(),
		method,
		s.address(path),
		strings.NewReader(form.Encode()),
	)
	Expect(err).NotTo(HaveOccurred())
	request.Header = http.Header{
		"Authorization": {"Bearer " + s.token()},
		"Content-Type":  {"application/x-www-form-urlencoded"},
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	text := strings.Join(strings.Fields(html.UnescapeString(htmlTags.ReplaceAllString(string(body), " "))), " ")
	return pageResponse{response.StatusCode, response.Header, string(body), text}
}

func (s uiServer) get(path string) pageResponse {
	GinkgoHelper()
	return s.request(http.MethodGet, path, nil)
}

// submitAction posts the form of a button on a run's page, such as "stop". The fields are pairs of name and value.
func (s uiServer) submitAction(run scenario.Run, action string, fields ...string) pageResponse {
	GinkgoHelper()
	form := url.Values{"order": {action}, "uid": {string(run.Get().UID)}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return s.request(http.MethodPost, "runs/"+run.Name, form)
}

// haveResponse matches a response that has this status code, and whose text matches all the regular expressions.
func haveResponse(code int, patterns ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Code", code)}
	for _, pattern := range patterns {
		matchers = append(matchers, HaveField("Text", MatchRegexp(pattern)))
	}
	return And(matchers...)
}

// showText is haveResponse for the status 200.
func showText(patterns ...string) OmegaMatcher { return haveResponse(http.StatusOK, patterns...) }

// newGate returns a shell command that blocks, and a function that unblocks it.
func newGate() (await string, open func()) {
	file := filepath.Join(GinkgoT().TempDir(), "gate")
	await = "until test -e " + file + "; do sleep 0.02; done"
	open = func() { Expect(os.WriteFile(file, nil, 0o600)).To(Succeed()) }
	return await, open
}
