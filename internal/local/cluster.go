// Package local runs Windlass on one machine, with no cluster, Docker or root: a real API server,
// the real manager and gateway under their own permissions, and stand-ins for the node and the garbage
// collector. It decides how those are put together.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/internal/controller/gatewaysecrets"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/local/assets"
	"windlass.dev/windlass/internal/local/collector"
	"windlass.dev/windlass/internal/local/node"
	"windlass.dev/windlass/internal/local/processgroup"
)

const (
	startTimeout = time.Minute
	startPoll    = 10 * time.Millisecond
)

// Options is what a cluster is started with.
type Options struct {
	// Log gets the logs of the manager, the gateway and the stand-ins. The first cluster of a process
	// also makes it the logger of controller-runtime and client-go.
	Log logr.Logger
	// Notices gets one-line notices for a person, such as that of a first-time download.
	Notices io.Writer
	// NoNode leaves pods alone, for tests that write their statuses themselves.
	NoNode bool
	// NoManager leaves the manager to be started by StartManager.
	NoManager bool
}

// Cluster is a running local cluster.
type Cluster struct {
	// Config is an administrator's.
	Config *rest.Config
	// KubeConfig is Config as the content of a kubeconfig file.
	KubeConfig []byte

	log      logr.Logger
	tether   *processgroup.Reaper
	plane    *envtest.Environment
	standIns *running
	port     *net.TCPListener
	endpoint gatewayclient.Endpoint

	// mutex guards the fields after it, and the certificate authority that users are added with.
	mutex   sync.Mutex
	manager *running
	// Either gateway or refuser has the port.
	gateway, refuser *running
}

var setLoggers sync.Once

// Start returns a cluster that is ready for use. ctx bounds only the start: the cluster then lasts
// until Stop is called or this process ends, however it ends.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	setLoggers.Do(func() {
		logf.SetLogger(options.Log)
		klog.SetLogger(options.Log)
	})
	if options.Notices == nil {
		options.Notices = io.Discard
	}
	programs, err := assets.Find(ctx, options.Notices)
	if err != nil {
		return nil, fmt.Errorf("getting etcd and kube-apiserver: %w", err)
	}
	cluster := &Cluster{log: options.Log}
	if cluster.tether, err = processgroup.NewReaper(); err != nil {
		return nil, err
	}
	// Cutting the tether makes whichever step is under way fail.
	keep := context.AfterFunc(ctx, func() { _ = cluster.tether.Close() }) // Stop reports its error
	err = cluster.start(ctx, programs, options)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return cluster, nil
}

func (c *Cluster) start(ctx context.Context, programs string, options Options) error {
	identity, err := node.NewIdentity(c.tether.Dir)
	if err != nil {
		return err
	}
	if err := c.startControlPlane(ctx, programs, identity); err != nil {
		return err
	}
	if err := c.prepareGateway(ctx); err != nil {
		return fmt.Errorf("preparing the gateway: %w", err)
	}
	if err := c.StartGateway(); err != nil {
		return err
	}
	if err := c.startStandIns(ctx, identity, options); err != nil {
		return fmt.Errorf("starting the stand-ins: %w", err)
	}
	if options.NoManager {
		return nil
	}
	return c.startManager(ctx)
}

func (c *Cluster) startStandIns(ctx context.Context, identity *node.Identity, options Options) error {
	mgr, err := manager.New(c.Config, c.managerOptions("stand-in"))
	if err != nil {
		return err
	}
	if err := collector.Setup(ctx, mgr); err != nil {
		return err
	}
	if err := gatewaysecrets.Setup(mgr, managerNamespace); err != nil {
		return err
	}
	if !options.NoNode {
		if err := node.Setup(ctx, mgr, c.tether, identity); err != nil {
			return err
		}
	}
	c.standIns, err = run(ctx, mgr, func() bool { return true })
	return err
}

// await waits for a step of the start that cannot be watched.
func await(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, startPoll, startTimeout, true, done)
}

// AddUser returns the configuration of a new user, who may do only what RBAC grants.
func (c *Cluster) AddUser(name string, groups ...string) (*rest.Config, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.addUser(name, groups...)
}

func (c *Cluster) addUser(name string, groups ...string) (*rest.Config, error) {
	user, err := c.plane.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	if err != nil {
		return nil, err
	}
	return user.Config(), nil
}

// Stop ends every process of the cluster, those of pods too, and removes its folders. It may be
// called more than once.
func (c *Cluster) Stop() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	err := c.standIns.stop()
	// The manager is waited for last: its webhook server takes a second to dismiss a live API server.
	c.manager.interrupt()
	err = errors.Join(err, c.gateway.stop(), c.refuser.stop())
	if c.port != nil {
		_ = c.port.Close() // an earlier Stop may have
	}
	err = errors.Join(err, c.tether.Close(), c.manager.stop())
	if c.plane != nil {
		err = errors.Join(err, c.plane.WebhookInstallOptions.Cleanup())
	}
	return err
}
