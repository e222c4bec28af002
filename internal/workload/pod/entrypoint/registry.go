package entrypoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"k8s.io/apimachinery/pkg/types"
)

const (
	entrypointTimeout = 30 * time.Second
	// digestTimeout is shorter, because a stage that waits for a digest for its cache key can also run without one.
	digestTimeout = 10 * time.Second
	// maxResponseSize limits a manifest and an image's configuration.
	maxResponseSize = 4 << 20
	// maxCommandSize limits the entrypoint and its arguments, which are cached.
	maxCommandSize = 128 << 10
)

// query is all that the result of a lookup depends on. Its fields are exported so that they are hashed as JSON.
type query struct {
	image  name.Reference
	Logins []authn.AuthConfig
	// Architectures lists those that the pod may run on. It is empty if the pod may run on any.
	Architectures []string
	// DigestFor makes this a query for the image's digest, and not its entrypoint. It is the UID of the waiting object.
	DigestFor types.UID
}

// run asks the registry with each login, and then anonymously. If all of those fail, it reports the first failure.
func (q query) run(ctx context.Context) Result {
	fetch, timeout := q.fetchEntrypoint, entrypointTimeout
	if q.DigestFor != "" {
		fetch, timeout = q.fetchDigest, digestTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var authenticators []authn.Authenticator
	for _, login := range q.Logins {
		authenticators = append(authenticators, authn.FromConfig(login))
	}
	authenticators = append(authenticators, authn.Anonymous)

	var firstErr error
	withSizeLimit := remote.WithTransport(sizeLimitedTransport{next: remote.DefaultTransport})
	for _, authenticator := range authenticators {
		result, err := fetch(remote.WithContext(ctx), remote.WithAuth(authenticator), withSizeLimit)
		if err == nil {
			return result
		}
		firstErr = cmp.Or(firstErr, err)
	}
	// The response's body is left out. A user can name any host that the manager can reach, and must not get to read
	// what it answers.
	if httpErr, ok := errors.AsType[*transport.Error](firstErr); ok {
		code := httpErr.StatusCode
		return Result{Err: fmt.Errorf("the registry answered %d %s", code, http.StatusText(code))}
	}
	return Result{Err: fmt.Errorf("%.300s", firstErr.Error())}
}

// fetchDigest tries HEAD first, which registries do not count as a pull. Not all of them answer it with a digest.
func (q query) fetchDigest(options ...remote.Option) (Result, error) {
	if descriptor, err := remote.Head(q.image, options...); err == nil {
		return Result{Digest: descriptor.Digest.String()}, nil
	}
	descriptor, err := remote.Get(q.image, options...)
	if err != nil {
		return Result{}, err
	}
	return Result{Digest: descriptor.Digest.String()}, nil
}

// fetchEntrypoint reads the image's configuration. It returns an error if another login is worth trying.
func (q query) fetchEntrypoint(options ...remote.Option) (Result, error) {
	descriptor, err := remote.Get(q.image, options...)
	if err != nil {
		return Result{}, err
	}
	image, err := q.selectImage(descriptor)
	if err != nil {
		return Result{}, err
	}
	configFile, err := image.ConfigFile()
	if err != nil {
		return Result{}, err
	}
	config := &configFile.Config
	if len(strings.Join(slices.Concat(config.Entrypoint, config.Cmd), " ")) > maxCommandSize {
		return Result{Err: errors.New("its command line is over the limit of 128 KiB")}, nil
	}
	return Result{Entrypoint: config.Entrypoint, Cmd: config.Cmd}, nil
}

// selectImage returns the image that a manifest describes. For a multi-platform index, it picks the pod's platform.
func (q query) selectImage(descriptor *remote.Descriptor) (v1.Image, error) {
	if !descriptor.MediaType.IsIndex() {
		return descriptor.Image()
	}
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	digest, err := choosePlatform(manifest.Manifests, q.Architectures)
	if err != nil {
		return nil, err
	}
	return index.Image(digest)
}

// sizeLimitedTransport fails the read of a response that is larger than maxResponseSize.
type sizeLimitedTransport struct{ next http.RoundTripper }

func (t sizeLimitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseSize)
	}
	return response, err
}
