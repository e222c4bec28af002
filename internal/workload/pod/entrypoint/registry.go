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
	lookupTimeout = 30 * time.Second
	// digestTimeout is shorter because a stage that waits for a digest can also run without it.
	digestTimeout = 10 * time.Second
	// maxResponse bounds a manifest and an image's configuration, and maxCommand what is kept of that.
	maxResponse = 4 << 20
	maxCommand  = 128 << 10
)

// query is all that an answer depends on.
type query struct {
	image  name.Reference
	Logins []authn.AuthConfig
	// Architectures are those that the pod may run on. It is empty if the pod does not say.
	Architectures []string
	// DigestFor, if set, is the object that asks for the image's digest, and not for its entrypoint.
	DigestFor types.UID
}

// ask tries each login, and then none. It reports the first failure if all fail.
func (q query) ask(ctx context.Context) Result {
	try, timeout := q.command, lookupTimeout
	if q.DigestFor != "" {
		try, timeout = q.digest, digestTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var logins []authn.Authenticator
	for _, login := range q.Logins {
		logins = append(logins, authn.FromConfig(login))
	}
	var first error
	for _, login := range append(logins, authn.Anonymous) {
		answer, err := try(
			remote.WithContext(ctx), remote.WithAuth(login), remote.WithTransport(bounded{remote.DefaultTransport}))
		if err == nil {
			return answer
		}
		first = cmp.Or(first, err)
	}
	// The user chose the host and the manager reached it, so the body of its answer is not the user's to read.
	if refusal, ok := errors.AsType[*transport.Error](first); ok {
		return Result{Err: fmt.Errorf("the registry answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))}
	}
	return Result{Err: fmt.Errorf("%.300s", first.Error())}
}

// digest asks with HEAD, which registries do not count as a pull. Not all of them answer that with a digest.
func (q query) digest(options ...remote.Option) (Result, error) {
	if found, err := remote.Head(q.image, options...); err == nil {
		return Result{Digest: found.Digest.String()}, nil
	}
	found, err := remote.Get(q.image, options...)
	if err != nil {
		return Result{}, err
	}
	return Result{Digest: found.Digest.String()}, nil
}

func (q query) command(options ...remote.Option) (Result, error) {
	found, err := remote.Get(q.image, options...)
	if err != nil {
		return Result{}, err
	}
	image, err := q.choose(found)
	if err != nil {
		return Result{}, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return Result{}, err
	}
	if len(strings.Join(slices.Concat(file.Config.Entrypoint, file.Config.Cmd), " ")) > maxCommand {
		return Result{Err: errors.New("its command line is over the limit of 128 KiB")}, nil
	}
	return Result{Entrypoint: file.Config.Entrypoint, Cmd: file.Config.Cmd}, nil
}

func (q query) choose(found *remote.Descriptor) (v1.Image, error) {
	if !found.MediaType.IsIndex() {
		return found.Image()
	}
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	digest, err := platformImage(listed.Manifests, q.Architectures)
	if err != nil {
		return nil, err
	}
	return index.Image(digest)
}

type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	}
	return response, err
}
