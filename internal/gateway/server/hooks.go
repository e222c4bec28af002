package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/deliverybody"
	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	// refusalTime is the least that a 401 takes. The manager needs longer to refuse a delivery to a
	// trigger that exists, when it has to fetch the Secret.
	refusalTime = 250 * time.Millisecond

	maxRelayed   = 64
	relayTimeout = 30 * time.Second
	// relayIdle is shorter than the manager's patience, so that the gateway is the one to close.
	relayIdle = 30 * time.Second
)

// hopHeaders concern only the sender's connection.
var hopHeaders = []string{"Connection", "Expect", "Keep-Alive", "Te", "Trailer", "Upgrade"}

// relay passes deliveries for webhook triggers to the manager, which checks them. So the gateway reads
// no user's Secret and makes no run, and the manager does not wait for a slow sender.
type relay struct {
	address   string
	intake    *deliverybody.Reader
	transport *http.Transport
	log       logr.Logger
	// complaints keeps strangers from filling the log during an outage.
	complaints rate.Sometimes
}

type relayed struct {
	status int
	header http.Header
	body   []byte
}

func (g *Gateway) newRelay() *relay {
	return &relay{
		address: cmp.Or(g.options.ManagerAddress, protocol.ManagerService+"."+g.options.Namespace+".svc:443"),
		intake:  deliverybody.NewReader(), log: g.options.Log, complaints: rate.Sometimes{Interval: time.Minute},
		transport: &http.Transport{
			DialTLSContext: g.dialManager, DisableCompression: true,
			MaxConnsPerHost: maxRelayed, MaxIdleConnsPerHost: maxRelayed, IdleConnTimeout: relayIdle,
		},
	}
}

// dialManager trusts the authority that the API server trusts for the webhooks now. The manager's Secret has it too,
// but together with the private key.
func (g *Gateway) dialManager(ctx context.Context, network, address string) (net.Conn, error) {
	lookup, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := g.cluster.Get(lookup, client.ObjectKey{Name: protocol.ValidatingWebhooks}, &configuration); err != nil {
		return nil, fmt.Errorf("reading the authority of the manager's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	for _, webhook := range configuration.Webhooks {
		roots.AppendCertsFromPEM(webhook.ClientConfig.CABundle)
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: relayTimeout}, Config: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}}
	return dialer.DialContext(ctx, network, address)
}

func (h *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var (
		answer  relayed
		arrived time.Time
	)
	err := h.intake.Read(w, r, func(body []byte) (err error) {
		arrived = time.Now()
		if answer, err = h.pass(r, body); err != nil {
			h.complaints.Do(func() { h.log.Error(err, "A delivery could not be passed to the manager") })
			return protocol.Errorf(http.StatusServiceUnavailable, "the manager has not answered: send the delivery again")
		}
		return nil
	})
	if err != nil {
		http.Error(w, err.Error(), protocol.StatusOf(err))
		return
	}
	if answer.status == http.StatusUnauthorized {
		time.Sleep(time.Until(arrived.Add(refusalTime)))
	}
	for _, name := range []string{"Content-Type", "Retry-After", "Www-Authenticate", "X-Content-Type-Options"} {
		w.Header()[name] = answer.header[name]
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // a sender that has left cannot be told
}

// pass goes on if the sender leaves, since few of them send a delivery again.
func (h *relay) pass(r *http.Request, body []byte) (relayed, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), relayTimeout)
	defer cancel()
	target := url.URL{Scheme: "https", Host: h.address, Path: r.URL.Path}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return relayed{}, err
	}
	request.Header = r.Header.Clone()
	for _, name := range hopHeaders {
		request.Header.Del(name)
	}
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return relayed{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return relayed{status: response.StatusCode, header: response.Header, body: answer}, err
}
