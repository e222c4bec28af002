package local

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"windlass.dev/windlass/internal/local/node"
)

const (
	loopback = "127.0.0.1"

	// Anyone who can write to etcd can make the node run a command. So etcd listens only on sockets in the cluster's
	// private folder, which is the working folder of both servers. A socket's name must look like HOST:PORT.
	etcdSocket     = "unix://localhost:1"
	etcdPeerSocket = "unix://localhost:2"
)

// startControlPlane starts etcd and the API server, and installs Windlass's manifests.
func (c *Cluster) startControlPlane(ctx context.Context, assetsDir string, identity *node.Identity) error {
	output, err := os.Create(filepath.Join(c.reaper.Dir, "control-plane.log"))
	if err != nil {
		return fmt.Errorf("creating the control plane's log: %w", err)
	}
	defer output.Close()
	etcd := &envtest.Etcd{DataDir: filepath.Join(c.reaper.Dir, "etcd"), Out: output, Err: output}
	etcd.Path, err = c.reaper.WrapProgram(filepath.Join(assetsDir, "etcd"))
	if err != nil {
		return err
	}
	if err := configureEtcd(ctx, etcd); err != nil {
		return err
	}
	server := &envtest.APIServer{CertDir: c.reaper.Dir, Out: output, Err: output, StopTimeout: time.Millisecond}
	server.Path, err = c.reaper.WrapProgram(filepath.Join(assetsDir, "kube-apiserver"))
	if err != nil {
		return err
	}
	configureAPIServer(server.Configure(), identity)

	c.controlPlane = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: server},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
	}
	// The manifests are built while the servers start.
	var manifests *installation
	var build errgroup.Group
	build.Go(func() (err error) {
		manifests, err = buildManifests()
		return err
	})
	c.Config, err = c.controlPlane.Start()
	if err != nil {
		return fmt.Errorf("starting etcd and kube-apiserver from %s: %w%s",
			assetsDir, err, describeLastLine(output.Name()))
	}
	c.KubeConfig = c.controlPlane.KubeConfig
	// envtest writes the webhooks' key to a temporary folder of its own. Move it to where the reaper removes it.
	webhooks := &c.controlPlane.WebhookInstallOptions
	certDir := filepath.Join(c.reaper.Dir, "webhooks")
	if err := os.Rename(webhooks.LocalServingCertDir, certDir); err != nil {
		return fmt.Errorf("moving the webhooks' certificate: %w", err)
	}
	webhooks.LocalServingCertDir = certDir
	if err := build.Wait(); err != nil {
		return fmt.Errorf("building the manifests: %w", err)
	}
	if err := manifests.install(ctx, c.controlPlane); err != nil {
		return fmt.Errorf("installing the manifests: %w", err)
	}
	return nil
}

// EtcdURL returns the URL of the socket on which etcd listens.
func (c *Cluster) EtcdURL() string {
	return "unix://" + filepath.Join(c.reaper.Dir, strings.TrimPrefix(etcdSocket, "unix://"))
}

// RestartAPIServer kills the API server, starts a new one, and returns when that is ready.
func (c *Cluster) RestartAPIServer() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	server := c.controlPlane.ControlPlane.APIServer
	_ = server.Stop() // The error only says that the server had to be killed.
	server.Out, server.Err = nil, nil
	return server.Start()
}

// configureEtcd makes etcd listen on sockets. Its only TCP port serves metrics, which envtest needs as a health check.
func configureEtcd(ctx context.Context, etcd *envtest.Etcd) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return fmt.Errorf("finding a free port for etcd: %w", err)
	}
	etcd.URL = &url.URL{Scheme: "http", Host: listener.Addr().String()}
	flags := etcd.Configure()
	flags.Set("listen-metrics-urls", etcd.URL.String()).Set("listen-peer-urls", etcdPeerSocket)
	flags.Set("listen-client-urls", etcdSocket).Set("advertise-client-urls", etcdSocket)
	flags.Set("enable-grpc-gateway", "false")
	// Even a single member waits for an election timeout before it serves, so keep that short.
	flags.Set("heartbeat-interval", "10").Set("election-timeout", "50")
	return listener.Close()
}

func configureAPIServer(flags *envtest.Arguments, identity *node.Identity) {
	flags.Set("etcd-servers", etcdSocket)
	flags.Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	// The node ignores where and as whom a pod runs, so the pod's service account, priority class and runtime class
	// need not exist. And no controller here would remove the protection finalizer from a PersistentVolumeClaim.
	flags.Set("disable-admission-plugins", "ServiceAccount,Priority,RuntimeClass,StorageObjectInUseProtection")
	// Without an address, the server looks for a default route, and an offline machine has none.
	flags.Set("advertise-address", loopback).Set("endpoint-reconciler-type", "none")
	flags.Set("enable-priority-and-fairness", "false").Set("profiling", "false")
	flags.Set("kubelet-certificate-authority", identity.CertFile)
	flags.Set("kubelet-client-certificate", identity.CertFile).Set("kubelet-client-key", identity.KeyFile)
}

// describeLastLine returns a clause for an error message that quotes the last line of a log. It returns "" if the log
// is empty or cannot be read.
func describeLastLine(path string) string {
	log, _ := os.ReadFile(path)
	text := strings.TrimSpace(string(log))
	if text == "" {
		return ""
	}
	return "; the last line of their output is: " + text[strings.LastIndexByte(text, '\n')+1:]
}
