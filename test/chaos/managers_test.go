//go:build chaos

package chaos

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"windlass.dev/windlass/internal/manager"
)

// life is one process of the manager.
type life struct {
	*line
	manager ctrlmanager.Manager
	// terminate has it stop in good order, and hand over its lease.
	terminate context.CancelFunc
}

func (l *life) kill() {
	l.cut()
	l.terminate()
}

func (l *life) leads() bool {
	select {
	case <-l.manager.Elected():
		return l.alive.Err() == nil
	default:
		return false
	}
}

// replicas holds the current lives of two managers.
type replicas [2]atomic.Pointer[life]

func (r *replicas) find(leader bool) *life {
	for i := range r {
		if l := r[i].Load(); l != nil && l.leads() == leader {
			return l
		}
	}
	return nil
}

// keepUp starts a replica again whenever it ends. The first has the webhooks' port.
func (w *world) keepUp(ctx context.Context, replica int) {
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		l := &life{line: &line{mishaps: w.mishaps, unguarded: w.unguarded}}
		l.alive, l.cut = context.WithCancel(ctx)
		var err error
		l.manager, err = w.cluster.NewManager(func(config *rest.Config, options *manager.Options) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return lineTransport{l.line, next} })
			if l.unguarded {
				config.ContentType = "application/json"
			}
			m := &options.Manager
			m.LeaderElection, m.LeaderElectionReleaseOnCancel, m.LeaderElectionID, m.LeaderElectionNamespace = true, true, "windlass-manager", "windlass-system"
			m.LeaseDuration, m.RenewDeadline, m.RetryPeriod = new(4*time.Second), new(2500*time.Millisecond), new(200*time.Millisecond)
			if replica > 0 {
				m.WebhookServer = deaf{m.WebhookServer}
			}
		})
		if err == nil { // else the API server is down
			running, terminate := context.WithCancel(ctx)
			l.terminate = terminate
			w.replicas[replica].Store(l)
			_ = l.manager.Start(running) // it fails if it loses its lease
			terminate()
		}
		l.cut()
	}
}

// deaf is a webhook server that does not listen.
type deaf struct{ webhook.Server }

func (deaf) Start(context.Context) error { return nil }
