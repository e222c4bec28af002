package integration

import (
	"context"
	"io"
	"net"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// tcpProxy sits between the manager and another cluster, so that a spec can cut the connection.
type tcpProxy struct {
	net.Listener
	mutex sync.Mutex
	// target is the address that connections are forwarded to. If it is empty, they are closed at once.
	target string
	// silent makes the proxy accept connections and never answer them.
	silent      bool
	connections []net.Conn
}

func newTCPProxy(ctx context.Context, target string) *tcpProxy {
	GinkgoHelper()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	p := &tcpProxy{Listener: listener, target: target}
	go func() {
		for {
			downstream, err := listener.Accept()
			if err != nil {
				return
			}
			p.forward(downstream)
		}
	}()
	return p
}

// forward connects an accepted connection to the target.
func (p *tcpProxy) forward(downstream net.Conn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.connections = append(p.connections, downstream)
	if p.silent {
		return
	}
	if p.target == "" {
		downstream.Close()
		return
	}
	upstream, err := new(net.Dialer).DialContext(context.Background(), "tcp", p.target)
	if err != nil {
		downstream.Close()
		return
	}
	copyData := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may hang up
		to.Close()
	}
	go copyData(downstream, upstream)
	go copyData(upstream, downstream)
}

// reroute closes the open connections, and sets how new ones are handled.
func (p *tcpProxy) reroute(target string, silent bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, connection := range p.connections {
		connection.Close()
	}
	p.target, p.silent, p.connections = target, silent, nil
}
