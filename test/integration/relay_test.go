package integration

import (
	"context"
	"io"
	"net"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// relay is the network between the manager and another cluster.
type relay struct {
	net.Listener
	mutex sync.Mutex
	// target is where connections lead. Without one they are closed, or if silent is set, never answered.
	target string
	silent bool
	open   []net.Conn
}

func newRelay(ctx context.Context, target string) *relay {
	GinkgoHelper()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	r := &relay{Listener: listener, target: target}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			r.carry(near)
		}
	}()
	return r
}

func (r *relay) carry(near net.Conn) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.open = append(r.open, near); r.silent {
		return
	}
	if r.target == "" {
		near.Close()
		return
	}
	far, err := new(net.Dialer).DialContext(context.Background(), "tcp", r.target)
	if err != nil {
		near.Close()
		return
	}
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may hang up
		to.Close()
	}
	go pump(near, far)
	go pump(far, near)
}

// route breaks the connections that are open, and says what becomes of new ones.
func (r *relay) route(target string, silent bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, connection := range r.open {
		connection.Close()
	}
	r.target, r.silent, r.open = target, silent, nil
}
