package scenario

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"windlass.dev/windlass/internal/engine/trigger"
)

// Sender sends deliveries to the gateway's webhook triggers.
type Sender struct {
	address string
	client  *http.Client
}

// Reply is the gateway's response to a delivery. Status is the HTTP status code, and Text is the body.
type Reply struct {
	trigger.Response
	Status int
	Text   string
}

// NewSender returns a Sender for the gateway at an address. The gateway's certificate must be signed by an authority in
// caBundle, and be valid for host. An empty host means the host in the address.
func NewSender(address, host string, caBundle []byte) Sender {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caBundle)
	transport := &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true, ExpectContinueTimeout: time.Minute,
	}
	return Sender{address: address, client: &http.Client{Transport: transport}}
}

// Signature returns the header line with which GitHub would sign a body.
func Signature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return "X-Hub-Signature-256: sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// Send posts a body to the trigger at path, which is NAMESPACE/WORKFLOW/TRIGGER. Each header is a line such as
// "X-GitHub-Event: push".
func (s Sender) Send(path, body string, headers ...string) Reply {
	ginkgo.GinkgoHelper()
	url := s.address + "/v1/hooks/" + path
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, strings.NewReader(body))
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Add(name, value)
	}
	response, err := s.client.Do(request)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	reply := Reply{Status: response.StatusCode, Text: string(text)}
	if response.Header.Get("Content-Type") == "application/json" {
		gomega.Expect(json.Unmarshal(text, &reply.Response)).To(gomega.Succeed())
	}
	return reply
}
