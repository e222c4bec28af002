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

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"windlass.dev/windlass/internal/local/node"
)

const (
	loopback = "127.0.0.1"

	// Whoever can write to etcd can have a command run, so it listens on sockets in the tether's
	// folder, where both servers are started. etcd wants a socket's name to look like an address.
	etcdSocket     = "unix://localhost:1"
	etcdPeerSocket = "unix://localhost:2"
)

// startControlPlane starts etcd and the API server, and installs Windlass's manifests.
func (c *Cluster) startControlPlane(ctx context.Context, programs string, identity *node.Identity) error {
	output, err := os.Create(filepath.Join(c.tether.Dir, "control-plane.log"))
	if err != nil {
		return err
	}
	defer output.Close()
	etcd := &envtest.Etcd{DataDir: filepath.Join(c.tether.Dir, "etcd"), Out: output, Err: output}
	if etcd.Path, err = c.tether.WrapProgram(filepath.Join(programs, "etcd")); err != nil {
		return err
	}
	if err := configureEtcd(ctx, etcd); err != nil {
		return err
	}
	server := &envtest.APIServer{CertDir: c.tether.Dir, Out: output, Err: output, StopTimeout: time.Millisecond}
	if server.Path, err = c.tether.WrapProgram(filepath.Join(programs, "kube-apiserver")); err != nil {
		return err
	}
	configureServer(server.Configure(), identity)

	c.plane = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: server},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
	}
	// The manifests are built while the servers start.
	var manifests *installation
	built := make(chan error, 1)
	go func() {
		var err error
		manifests, err = buildManifests()
		built <- err
	}()
	if c.Config, err = c.plane.Start(); err != nil {
		return fmt.Errorf("starting etcd and kube-apiserver from %s: %w%s", programs, err, lastLine(output.Name()))
	}
	c.KubeConfig = c.plane.KubeConfig
	// envtest puts the webhooks' key where the tether would not remove it.
	hooks, keys := &c.plane.WebhookInstallOptions, filepath.Join(c.tether.Dir, "webhooks")
	if err := os.Rename(hooks.LocalServingCertDir, keys); err != nil {
		return err
	}
	hooks.LocalServingCertDir = keys
	if err := <-built; err != nil {
		return fmt.Errorf("building the manifests: %w", err)
	}
	if err := manifests.install(ctx, c.plane); err != nil {
		return fmt.Errorf("installing the manifests: %w", err)
	}
	return nil
}

// EtcdURL returns the socket of the cluster's store.
func (c *Cluster) EtcdURL() string {
	return "unix://" + filepath.Join(c.tether.Dir, strings.TrimPrefix(etcdSocket, "unix://"))
}

// RestartAPIServer kills the API server, and returns once another answers in its place.
func (c *Cluster) RestartAPIServer() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	server := c.plane.ControlPlane.APIServer
	_ = server.Stop() // it reports that it had to kill
	server.Out, server.Err = nil, nil
	return server.Start()
}

// configureEtcd leaves etcd one port, for envtest's health check.
func configureEtcd(ctx context.Context, etcd *envtest.Etcd) error {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return err
	}
	etcd.URL = &url.URL{Scheme: "http", Host: free.Addr().String()}
	flags := etcd.Configure()
	flags.Set("listen-metrics-urls", etcd.URL.String()).Set("listen-peer-urls", etcdPeerSocket)
	flags.Set("listen-client-urls", etcdSocket).Set("advertise-client-urls", etcdSocket).Set("enable-grpc-gateway", "false")
	// Even a lone member waits for an election.
	flags.Set("heartbeat-interval", "10").Set("election-timeout", "50")
	return free.Close()
}

func configureServer(flags *envtest.Arguments, identity *node.Identity) {
	flags.Set("etcd-servers", etcdSocket)
	flags.Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	// The node ignores where and as whom a pod runs, so the account and the classes that it names need not exist.
	// Nothing here would take the protecting finalizer off a claim.
	flags.Set("disable-admission-plugins", "ServiceAccount,Priority,RuntimeClass,StorageObjectInUseProtection")
	// Left to itself the server looks for a default route, which a machine off the network lacks.
	flags.Set("advertise-address", loopback).Set("endpoint-reconciler-type", "none")
	flags.Set("enable-priority-and-fairness", "false").Set("profiling", "false")
	flags.Set("kubelet-certificate-authority", identity.CertFile)
	flags.Set("kubelet-client-certificate", identity.CertFile).Set("kubelet-client-key", identity.KeyFile)
}

// lastLine returns the last words of a log, to be added to an error.
func lastLine(path string) string {
	log, _ := os.ReadFile(path) // without it there is nothing to add
	text := strings.TrimSpace(string(log))
	if text == "" {
		return ""
	}
	return "; the last line of their output is: " + text[strings.LastIndexByte(text, '\n')+1:]
}
