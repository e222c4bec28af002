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

// Sender delivers events to the gateway's webhook triggers.
type Sender struct {
	address string
	client  *http.Client
}

// Reply is what a sender is told.
type Reply struct {
	trigger.Response
	Status int
	Text   string
}

// NewSender returns a sender to an address, whose certificate is for a host and has an authority.
func NewSender(address, host string, authority []byte) Sender {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	transport := &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true, ExpectContinueTimeout: time.Minute,
	}
	return Sender{address: address, client: &http.Client{Transport: transport}}
}

// Signature returns the header with which GitHub would sign a body.
func Signature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return "X-Hub-Signature-256: sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// Send posts a body to NAMESPACE/WORKFLOW/TRIGGER, with headers that are written as in a request.
func (s Sender) Send(path, body string, headers ...string) Reply {
	ginkgo.GinkgoHelper()
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, s.address+"/v1/hooks/"+path, strings.NewReader(body))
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
