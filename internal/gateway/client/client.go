// Package client is the gateway's client. It decides which failures are worth another try, and
// lets no damaged or short blob pass for a whole one.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// The files in the folder that a pod is given to reach the gateway with.
const (
	AddressFile = "address"
	CAFile      = "ca.crt"
	TokenFile   = "token"
)

const (
	// PodRetryTimeout is how long a pod keeps trying a transfer that makes no progress.
	PodRetryTimeout = 10 * time.Minute

	minPause   = 100 * time.Millisecond
	maxPause   = 5 * time.Second
	bufferSize = 256 << 10
	maxRefusal = 500
)

// Endpoint is how the manager reaches the gateway, and tells pods to.
type Endpoint struct {
	// Address is the gateway's URL, with no path.
	Address string
	// CABundle returns, as PEM, the authority that has signed the gateway's certificate. It must not wait.
	CABundle func() ([]byte, error)
	// Token returns the manager's token.
	Token func() (string, error)
}

// Client talks to one gateway.
type Client struct {
	// RetryTimeout is how long a failure that may clear is tried again. With zero, there is one try.
	RetryTimeout time.Duration
	// Notify, if set, is told of the first failure of each request that is tried again.
	OnRetry func(error)
	// NoGateway is set in a pod that is given no gateway. Each request then fails with ErrNoGateway.
	NoGateway bool
	// DropToken, if set, has the next token be a new one. A GET whose token is refused is then sent once more.
	InvalidateToken func()

	address string
	token   func() (string, error)
	http    *http.Client
	proxied bool
}

// New returns a client that trusts only the given authority. It asks for the token at each
// request, since tokens are rotated.
func New(address string, authority []byte, token func() (string, error)) *Client {
	// HTTP/1.1 moves one large stream faster than HTTP/2, and no proxy is to see the token.
	return &Client{address: address, token: token, http: &http.Client{Transport: &http.Transport{
		TLSClientConfig:       trust(authority),
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: 10 * time.Second,
		ResponseHeaderTimeout: PodRetryTimeout,
		IdleConnTimeout:       time.Minute,
		MaxIdleConnsPerHost:   16,
		WriteBufferSize:       bufferSize,
		DisableCompression:    true,
	}}}
}

// NewForPod returns the client of a pod that has its files in dir.
func NewForPod(dir string) (*Client, error) {
	address, err := os.ReadFile(filepath.Join(dir, AddressFile))
	client := New(string(address), nil, TokenFromFile(filepath.Join(dir, TokenFile)))
	client.http.Transport.(*http.Transport).DialTLSContext = trusting(filepath.Join(dir, CAFile))
	client.RetryTimeout, client.NoGateway = PodRetryTimeout, len(address) == 0
	client.OnRetry = func(err error) { fmt.Fprintf(os.Stderr, "windlass: trying again for up to ten minutes: %v\n", err) }
	return client, err
}

// trusting reads the authority for each connection, since the manager tells a pod of a new one.
func trusting(file string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		authority, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 15 * time.Second}, Config: trust(authority)}
		return dialer.DialContext(ctx, network, address)
	}
}

func trust(authority []byte) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}
}

// TokenFromFile reads a token from a file.
func TokenFromFile(file string) func() (string, error) {
	return func() (string, error) {
		token, err := os.ReadFile(file)
		return string(token), err
	}
}

// ErrNoGateway is the failure of every request from a pod that is given no gateway.
var ErrNoGateway = errors.New("artifacts and large values need the gateway, which a pod that runs elsewhere cannot use")

// UnavailableError is a failure that may clear.
type UnavailableError struct{ Cause error }

func (o *UnavailableError) Error() string { return "the gateway is not available: " + o.Cause.Error() }
func (o *UnavailableError) Unwrap() error { return o.Cause }

// ResponseError is an answer that another try would not change.
type ResponseError struct {
	Code    int
	Message string
}

func (r *ResponseError) Error() string { return r.Message }

// IsUnavailable reports whether an error may clear.
func IsUnavailable(err error) bool {
	return errors.As(err, new(*UnavailableError))
}

// IsHistoryDisabled reports whether an error says that history is off.
func IsHistoryDisabled(err error) bool {
	refusal, refused := errors.AsType[*ResponseError](err)
	return refused && refusal.Code == protocol.StatusNoHistory
}

// IsNotFound reports whether the gateway does not have what was asked for.
func IsNotFound(err error) bool {
	refusal, refused := errors.AsType[*ResponseError](err)
	return refused && refusal.Code == http.StatusNotFound
}

// persist repeats a try until it is not an outage, or outages have lasted for the client's patience.
func (c *Client) persist(ctx context.Context, try func() error) error {
	var deadline time.Time
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		err := try()
		first := deadline.IsZero()
		if first {
			deadline = time.Now().Add(c.RetryTimeout)
		}
		if !IsUnavailable(err) || ctx.Err() != nil || time.Until(deadline) < pause {
			return err
		}
		if first && c.OnRetry != nil {
			c.OnRetry(err)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func (c *Client) request(ctx context.Context, method string, body io.Reader, route ...string) (*http.Request, error) {
	if c.NoGateway {
		return nil, ErrNoGateway
	}
	token, err := c.token()
	if err != nil {
		return nil, fmt.Errorf("reading the gateway's token: %w", err)
	}
	path := url.URL{Path: "/v1/" + strings.Join(route, "/")}
	request, err := http.NewRequestWithContext(ctx, method, c.address+path.EscapedPath(), body)
	if err != nil {
		return nil, err
	}
	c.authorize(request, token)
	return request, nil
}

func (c *Client) authorize(request *http.Request, token string) {
	if c.proxied {
		request.Header.Set(protocol.TokenHeader, token)
	} else {
		request.Header.Set("Authorization", "Bearer "+token)
	}
}

// do sends a request. A token stops being valid when its namespace is made again, so a refused one may be renewed.
func (c *Client) do(request *http.Request) (*http.Response, error) {
	response, err := c.http.Do(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized || c.InvalidateToken == nil || request.Method != http.MethodGet {
		return response, err
	}
	c.InvalidateToken()
	token, renewErr := c.token()
	if renewErr != nil {
		return response, nil //nolint:nilerr // the gateway's refusal says more
	}
	_ = response.Body.Close() // it is replaced
	request = request.Clone(request.Context())
	c.authorize(request, token)
	return c.http.Do(request)
}

// send returns a response that is a success, or an *Outage or a *Refusal.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	response, err := c.do(request)
	if err != nil {
		return nil, &UnavailableError{errors.Unwrap(err)} // without the URL, which is long
	}
	code := response.StatusCode
	if code/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status is the answer
	refusal := &ResponseError{Code: code, Message: strings.TrimSpace(string(text))}
	if status := (struct{ Message string }{}); json.Unmarshal(text, &status) == nil && status.Message != "" { // the proxy's own
		refusal.Message = status.Message
	}
	if code >= http.StatusInternalServerError && code != http.StatusInsufficientStorage || code == http.StatusTooManyRequests {
		return nil, &UnavailableError{refusal}
	}
	return nil, refusal
}

// answer sends a request, and decodes the response into a T, unless it has no content.
func answer[T any](c *Client, request *http.Request) (decoded T, err error) {
	response, err := c.send(request)
	if err != nil {
		return decoded, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return decoded, nil
	}
	if err := json.NewDecoder(response.Body).Decode(&decoded); err != nil {
		return decoded, &UnavailableError{err}
	}
	return decoded, nil
}

// exchange sends a message as JSON, with retries, and returns the answer.
func exchange[Answer, Message any](ctx context.Context, c *Client, method string, message Message, route ...string) (got Answer, err error) {
	body, err := json.Marshal(message)
	if err != nil {
		return got, err
	}
	err = c.persist(ctx, func() error {
		request, err := c.request(ctx, method, bytes.NewReader(body), route...)
		if err == nil {
			got, err = answer[Answer](c, request)
		}
		return err
	})
	return got, err
}
