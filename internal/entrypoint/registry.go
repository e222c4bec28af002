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
)

const (
	lookupTimeout = 30 * time.Second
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
}

// ask tries each login, and then none. It reports the first failure if all fail.
func (q query) ask(ctx context.Context) Answer {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var logins []authn.Authenticator
	for _, login := range q.Logins {
		logins = append(logins, authn.FromConfig(login))
	}
	var first error
	for _, login := range append(logins, authn.Anonymous) {
		config, err := q.config(ctx, login)
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		if len(strings.Join(slices.Concat(config.Entrypoint, config.Cmd), " ")) > maxCommand {
			return Answer{Err: errors.New("its command line is over the limit of 128 KiB")}
		}
		return Answer{Entrypoint: config.Entrypoint, Cmd: config.Cmd}
	}
	// The user chose the host and the manager reached it, so the body of its answer is not the user's to read.
	if refusal, ok := errors.AsType[*transport.Error](first); ok {
		return Answer{Err: fmt.Errorf("the registry answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))}
	}
	return Answer{Err: fmt.Errorf("%.300s", first.Error())}
}

func (q query) config(ctx context.Context, login authn.Authenticator) (v1.Config, error) {
	found, err := remote.Get(q.image, remote.WithContext(ctx), remote.WithAuth(login), remote.WithTransport(bounded{remote.DefaultTransport}))
	if err != nil {
		return v1.Config{}, err
	}
	image, err := q.choose(found)
	if err != nil {
		return v1.Config{}, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return v1.Config{}, err
	}
	return file.Config, nil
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
