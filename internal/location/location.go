// Package location decides how files are read from and written to places outside Windlass: buckets,
// URLs and git repositories. It takes locations whose expressions are already rendered.
package location

import (
	"errors"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// ErrNotFound is wrapped when the object, folder, URL or revision does not exist. A missing bucket or
// repository, or a refused login, is another error: an optional input must not hide those.
var ErrNotFound = errors.New("not found")

var backoff = wait.Backoff{Steps: 4, Duration: time.Second, Factor: 2, Jitter: 0.2}

// transport leaves a body as it is stored, even if it is labelled as gzip.
var transport = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableCompression = true
	return t
}()
