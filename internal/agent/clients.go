package agent

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"

	"k8s.io/utils/lru"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/httpcall"
)

const (
	maxTransports = 64
	maxRedirects  = 10
)

// clients keeps a transport for each way of connecting.
type clients struct{ transports *lru.Cache }

type connecting struct {
	bundle   string
	insecure bool
	// once never reuses a connection. If a reused one drops, Go sends any request that has an
	// Idempotency-Key again, and the server may have acted on the first.
	once bool
}

func newClients() *clients {
	return &clients{transports: lru.NewWithEvictionFunc(maxTransports, func(_ lru.Key, old any) { old.(*http.Transport).CloseIdleConnections() })}
}

func (c *clients) of(call *v1alpha1.HTTP) (*http.Client, error) {
	way := connecting{bundle: call.CABundle, insecure: call.InsecureSkipVerify, once: !httpcall.IsIdempotent(call)}
	transport, found := c.transports.Get(way)
	if !found {
		roots, err := httpcall.ParseCABundle(way.bundle)
		if err != nil {
			return nil, err
		}
		made := http.DefaultTransport.(*http.Transport).Clone()
		made.MaxIdleConnsPerHost, made.DisableKeepAlives = made.MaxIdleConns, way.once
		made.TLSClientConfig = &tls.Config{RootCAs: roots, InsecureSkipVerify: way.insecure, MinVersion: tls.VersionTLS12}
		transport = made
		c.transports.Add(way, made)
	}
	return &http.Client{Transport: transport.(*http.Transport), CheckRedirect: func(next *http.Request, via []*http.Request) error {
		return redirect(call, next, via)
	}}, nil
}

// redirect keeps secrets from following a redirect to another host or port, or from HTTPS to HTTP. Go
// does so only for a few headers, and not for a subdomain.
func redirect(call *v1alpha1.HTTP, next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("it was redirected ten times")
	}
	next.Header.Del("Referer") // it repeats the URL
	if stays(via[0].URL, next.URL) {
		return nil
	}
	next.Header.Del("Authorization")
	for _, header := range call.Headers {
		if header.ValueFrom != nil {
			next.Header.Del(header.Name)
		}
	}
	return nil
}

// redirectDelegate follows only a redirect that repeats the POST on the same host. The answer to a GET
// would pass for acceptance, and the body has the callback's token.
func redirectDelegate(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects || next.Method != http.MethodPost || !stays(via[0].URL, next.URL) {
		return http.ErrUseLastResponse
	}
	return nil
}

func stays(first, next *url.URL) bool {
	return next.Host == first.Host && (next.Scheme == first.Scheme || next.Scheme == "https")
}
