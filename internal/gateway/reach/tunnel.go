package reach

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

const loopback = "127.0.0.1"

// tunnel is a port of this machine that the API server forwards to the gateway's pod.
type tunnel struct {
	address string
	close   context.CancelFunc
	// ended is closed once it forwards no more.
	ended chan struct{}
}

// dial does not check the gateway's certificate. The API server has vouched for the pod at the tunnel's
// end, and the authority is in a Secret with the gateway's private key, which a user should not read.
func (g *Gateway) dial(ctx context.Context) (net.Conn, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if err := g.open(ctx); err != nil {
		return nil, err
	}
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS13}}
	return dialer.DialContext(ctx, "tcp", g.tunnel.address)
}

// open makes a tunnel unless there is one that works. The mutex is held.
func (g *Gateway) open(ctx context.Context) error {
	if g.tunnel != nil {
		select {
		case <-g.tunnel.ended:
		default:
			return nil
		}
	}
	pod, err := g.findPod(ctx)
	if err != nil {
		return err
	}
	if pod == nil {
		return g.notRunning()
	}
	if g.tunnel, err = g.forward(ctx, pod); err != nil {
		return fmt.Errorf("forwarding a port to the gateway: %w", err)
	}
	return nil
}

func (g *Gateway) forward(ctx context.Context, pod *corev1.Pod) (*tunnel, error) {
	transport, upgrader, err := spdy.RoundTripperFor(g.config)
	if err != nil {
		return nil, err
	}
	url := g.core.RESTClient().Post().Resource("pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("portforward").URL()
	dialer := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	// It serves later requests too.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	ready, t := make(chan struct{}), &tunnel{close: stop, ended: make(chan struct{})}
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(lasting, dialer, []string{loopback}, []string{":" + portOf(pod)}, ready, io.Discard, io.Discard)
	if err != nil {
		stop()
		return nil, err
	}
	var failure error
	go func() {
		defer close(t.ended)
		defer stop()
		failure = forwarder.ForwardPorts()
	}()
	select {
	case <-ctx.Done():
		stop()
		return nil, ctx.Err()
	case <-t.ended:
		return nil, failure
	case <-ready:
	}
	ports, _ := forwarder.GetPorts() // it is ready
	t.address = net.JoinHostPort(loopback, strconv.Itoa(int(ports[0].Local)))
	return t, nil
}

// portOf returns the port that the gateway's Service leads to.
func portOf(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == "https" {
				return strconv.Itoa(int(port.ContainerPort))
			}
		}
	}
	return ""
}
