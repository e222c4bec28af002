package external

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"

	"golang.org/x/net/http/httpguts"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	maxRedirects = 10
	// checksumHeader lets Artifactory check an upload.
	checksumHeader = "X-Checksum-Sha256"
)

// transport leaves a body as it is stored, even if it is labelled as gzip.
var transport = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableCompression = true
	return t
}()

var webClient = &http.Client{Transport: transport, CheckRedirect: checkRedirect}

func fetchHTTP(ctx context.Context, loc *v1alpha1.Location, s secret, target string) error {
	req, err := newRequest(ctx, http.MethodGet, loc.HTTP, s)
	if err != nil {
		return err
	}
	resp, err := do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusGone {
		return fmt.Errorf("%w (status %d)", ErrNotFound, resp.StatusCode)
	}
	if err := checkStatus(resp.StatusCode); err != nil {
		return err
	}
	return unpack(resp.Body, loc.Archive, target)
}

func sendHTTP(ctx context.Context, loc *v1alpha1.Location, s secret, path, scratchDir string) error {
	req, err := newRequest(ctx, http.MethodPut, loc.HTTP, s)
	if err != nil {
		return err
	}
	// The length and the checksum go ahead of the body, so an archive is written out first.
	if isPacked(loc) {
		packed, err := os.CreateTemp(scratchDir, ".send-")
		if err != nil {
			return err
		}
		defer os.Remove(packed.Name())
		if err := errors.Join(pack(packed, loc.Archive, path), packed.Close()); err != nil {
			return err
		}
		path = packed.Name()
	}
	file, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return put(req, file)
}

func put(req *http.Request, file *os.File) error {
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return err
	}
	body := func() io.ReadCloser {
		if size == 0 {
			return http.NoBody
		}
		return io.NopCloser(io.NewSectionReader(file, 0, size))
	}
	req.Header.Set(checksumHeader, hex.EncodeToString(sum.Sum(nil)))
	req.ContentLength = size
	req.GetBody = func() (io.ReadCloser, error) { return body(), nil }
	return withRetries(req.Context(), func() error {
		try := req.Clone(req.Context())
		try.Body = body()
		resp, err := do(try)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return checkStatus(resp.StatusCode)
	})
}

func newRequest(ctx context.Context, method string, where *v1alpha1.HTTPLocation, s secret) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, where.URL, nil)
	if err != nil || !isWeb(req.URL) {
		return nil, errors.New("url: it must be an http or https address")
	}
	for _, header := range where.Headers {
		if !httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(header.Value) {
			return nil, fmt.Errorf("headers: the name or the value of %q has a character that HTTP does not allow", header.Name)
		}
		req.Header.Add(header.Name, header.Value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	as, err := s.login()
	switch {
	case err != nil:
		return nil, err
	case !httpguts.ValidHeaderFieldValue(as.token):
		return nil, errors.New(`secretRef: "token" has a character that HTTP does not allow`)
	case as.token != "":
		req.Header.Set("Authorization", "Bearer "+as.token)
	case as.username != "":
		req.SetBasicAuth(as.username, as.password)
	}
	return req, nil
}

func do(req *http.Request) (*http.Response, error) {
	resp, err := webClient.Do(req)
	if err == nil {
		return resp, nil
	}
	// The wrapper quotes the URL with its query.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, err
	}
	return nil, passingError{err}
}

// checkStatus leaves out what the server wrote, which may repeat the request and its credentials.
func checkStatus(code int) error {
	err := fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
	switch {
	case code < http.StatusMultipleChoices:
		return nil
	case code < http.StatusBadRequest:
		return fmt.Errorf("%w; set url to where it leads", err)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("%w; check secretRef", err)
	case isPassingStatus(code):
		return passingError{err}
	}
	return err
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	// A 301, 302 or 303 turns a PUT into a GET, whose success would pass for the upload's.
	if len(via) >= maxRedirects || next.Method != first.Method {
		return http.ErrUseLastResponse
	}
	elsewhere := func(req *http.Request) bool {
		return req.URL.Host != first.URL.Host || (first.URL.Scheme == "https" && req.URL.Scheme != "https")
	}
	// This also drops the Referer, which holds the query of the URL before.
	if elsewhere(next) || slices.ContainsFunc(via, elsewhere) {
		maps.DeleteFunc(next.Header, func(name string, _ []string) bool { return name != checksumHeader })
	}
	return nil
}
