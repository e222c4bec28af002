package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/config"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	managerNamespace = "windlass-system"
	managerAccount   = "windlass-manager"
	// ManagerUser is the name under which the manager talks to the API server.
	ManagerUser = "system:serviceaccount:" + managerNamespace + ":" + managerAccount
)

// StartManager starts the reconcilers and the webhooks, and returns once the webhooks answer. Each
// adjust may change what the manager is made from.
func (c *Cluster) StartManager(adjust ...func(*rest.Config, *manager.Options)) error {
	return c.startManager(context.Background(), adjust...)
}

func (c *Cluster) startManager(ctx context.Context, adjust ...func(*rest.Config, *manager.Options)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.manager != nil {
		return errors.New("the manager is already running")
	}
	mgr, err := c.newManager(adjust)
	if err == nil {
		serving := mgr.GetWebhookServer().StartedChecker()
		c.manager, err = run(ctx, mgr, func() bool { return serving(&http.Request{}) == nil })
	}
	if err != nil {
		return fmt.Errorf("starting the manager: %w", err)
	}
	return nil
}

// NewManager returns a manager like that of StartManager, for the caller to run.
func (c *Cluster) NewManager(adjust ...func(*rest.Config, *manager.Options)) (ctrlmanager.Manager, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.newManager(adjust)
}

func (c *Cluster) newManager(adjust []func(*rest.Config, *manager.Options)) (ctrlmanager.Manager, error) {
	account, err := c.addUser(ManagerUser, "system:serviceaccounts", "system:serviceaccounts:"+managerNamespace)
	if err != nil {
		return nil, err
	}
	hooks := c.plane.WebhookInstallOptions
	options := manager.Options{
		Manager: c.managerOptions("manager"), Image: pod.Image{Name: "windlass:local"}, Gateway: c.endpoint, IgnoreImages: true,
	}
	options.Manager.WebhookServer = webhook.NewServer(webhook.Options{
		Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir,
	})
	for _, change := range adjust {
		change(account, &options)
	}
	return manager.New(account, options)
}

// StopManager stops the manager, if it is running, and waits for its end. Pods go on meanwhile, and
// the API server refuses what needs a webhook.
func (c *Cluster) StopManager() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := c.manager.stop(); err != nil {
		c.log.Error(err, "The manager failed")
	}
	c.manager = nil
}

func (c *Cluster) managerOptions(name string) ctrlmanager.Options {
	return ctrlmanager.Options{
		Logger:  c.log.WithName(name),
		Metrics: metrics.Options{BindAddress: "0"},
		// A manager that is started again has controllers of the same names.
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
}

// running is a controller-runtime manager, or a server, in the background.
type running struct {
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

// background calls start with a context that only stop and interrupt end.
func background(ctx context.Context, start func(context.Context) error) *running {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r := &running{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		r.err = start(life)
	}()
	return r
}

// run starts a manager and waits until it is ready. ctx bounds only the wait.
func run(ctx context.Context, mgr ctrlmanager.Manager, ready func() bool) (*running, error) {
	r := background(ctx, mgr.Start)
	err := await(ctx, func(context.Context) (bool, error) {
		select {
		case <-r.ended:
			return false, errors.New("it ended at once")
		case <-mgr.Elected():
			return ready(), nil
		default:
			return false, nil
		}
	})
	if err != nil {
		return nil, errors.Join(err, r.stop())
	}
	return r, nil
}

func (r *running) interrupt() {
	if r != nil {
		r.cancel()
	}
}

func (r *running) stop() error {
	if r == nil {
		return nil
	}
	r.cancel()
	<-r.ended
	return r.err
}
