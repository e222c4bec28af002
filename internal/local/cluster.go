package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/go-logr/logr"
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

// Options configures a local cluster.
type Options struct {
	// Log receives the logs of the manager, the gateway and the stand-ins. The first cluster that a process starts
	// also makes it the global logger of controller-runtime and client-go.
	Log logr.Logger
	// Notices receives one-line messages for the user, such as the one that announces a first-time download.
	Notices io.Writer
	// NoNode starts no stand-in node. It is for tests that write the statuses of pods themselves.
	NoNode bool
	// NoManager starts no manager. The caller can start one later with StartManager.
	NoManager bool
}

// Cluster is a running local cluster.
type Cluster struct {
	// Config connects to the API server as an administrator.
	Config *rest.Config
	// KubeConfig is the content of a kubeconfig file for the same administrator.
	KubeConfig []byte

	log logr.Logger
	// reaper owns the cluster's folder and all of its processes.
	reaper          *processgroup.Reaper
	controlPlane    *envtest.Environment
	standIns        *backgroundTask
	gatewayListener *net.TCPListener
	gatewayEndpoint gatewayclient.Endpoint

	// mutex guards the fields below, and the certificate authority with which controlPlane adds users.
	mutex   sync.Mutex
	manager *backgroundTask
	// Either gateway or downGateway accepts on gatewayListener. downGateway closes every connection.
	gateway, downGateway *backgroundTask
}

var setLoggers sync.Once

// Start starts a cluster, and returns when it is ready. Cancelling ctx aborts only the startup. After that, the
// cluster runs until Stop is called or this process ends, even if it is killed.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	setLoggers.Do(func() {
		logf.SetLogger(options.Log)
		klog.SetLogger(options.Log)
	})
	if options.Notices == nil {
		options.Notices = io.Discard
	}
	assetsDir, err := assets.Find(ctx, options.Notices)
	if err != nil {
		return nil, fmt.Errorf("getting etcd and kube-apiserver: %w", err)
	}
	reaper, err := processgroup.NewReaper()
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{log: options.Log, reaper: reaper}
	// Closing the reaper kills the servers, which makes the current step of the startup fail.
	stopWatching := context.AfterFunc(ctx, func() { _ = reaper.Close() }) // Stop returns the same error.
	err = cluster.start(ctx, assetsDir, options)
	if !stopWatching() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return cluster, nil
}

func (c *Cluster) start(ctx context.Context, assetsDir string, options Options) error {
	identity, err := node.NewIdentity(c.reaper.Dir)
	if err != nil {
		return fmt.Errorf("creating the node's certificate: %w", err)
	}
	if err := c.startControlPlane(ctx, assetsDir, identity); err != nil {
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

// startStandIns starts the controllers that local mode adds. They run as the administrator.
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
		if err := node.Setup(ctx, mgr, c.reaper, identity); err != nil {
			return err
		}
	}
	c.standIns, err = startAndWait(ctx, mgr, func() bool { return true })
	return err
}

// AddUser returns the configuration for a new user, who has only the permissions that RBAC grants.
func (c *Cluster) AddUser(name string, groups ...string) (*rest.Config, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.addUser(name, groups...)
}

func (c *Cluster) addUser(name string, groups ...string) (*rest.Config, error) {
	user, err := c.controlPlane.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	if err != nil {
		return nil, fmt.Errorf("adding user %s: %w", name, err)
	}
	return user.Config(), nil
}

// Stop ends all of the cluster's processes, including those of pods, and removes its folders. It is safe to call more
// than once.
func (c *Cluster) Stop() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	err := c.standIns.stop()
	// The manager is waited for last, because its webhook server takes a second to shut down while the API server is
	// still connected.
	c.manager.signalStop()
	err = errors.Join(err, c.gateway.stop(), c.downGateway.stop())
	if c.gatewayListener != nil {
		_ = c.gatewayListener.Close() // An earlier call may have closed it.
	}
	err = errors.Join(err, c.reaper.Close(), c.manager.stop())
	if c.controlPlane != nil {
		err = errors.Join(err, c.controlPlane.WebhookInstallOptions.Cleanup())
	}
	return err
}
