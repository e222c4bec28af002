package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// serveLogs adds a server for the kubelet's containerLogs endpoint to the manager, and returns the server's port.
func (n *node) serveLogs(ctx context.Context, mgr manager.Manager, identity *Identity) (int32, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return 0, err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.containerLogs)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		const message = "local mode serves logs only; exec, attach and port-forward take a real node"
		http.Error(w, message, http.StatusBadRequest)
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	port := int32(listener.Addr().(*net.TCPAddr).Port)
	return port, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		// A graceful shutdown would wait for the clients that follow a log.
		context.AfterFunc(ctx, func() { _ = server.Close() })
		if err := server.Serve(tls.NewListener(listener, identity.tls)); ctx.Err() == nil {
			return err
		}
		return nil
	}))
}

func (n *node) containerLogs(w http.ResponseWriter, request *http.Request) {
	query, err := parseLogQuery(request.URL.Query(), http.NewResponseController(w).Flush)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	key := types.NamespacedName{Namespace: request.PathValue("namespace"), Name: request.PathValue("pod")}
	name := request.PathValue("container")
	var containers []*container
	if podSandbox := n.getSandbox(key); podSandbox != nil {
		containers = podSandbox.containers()
	}
	i := slices.IndexFunc(containers, func(c *container) bool { return c.spec.Name == name })
	if i < 0 || !containers[i].started.Load() {
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", name, key.Name), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	if err := containers[i].log.writeTo(request.Context(), w, query); err != nil {
		panic(http.ErrAbortHandler) // Break the connection, so that the client knows that the log is incomplete.
	}
}

// parseLogQuery parses the API server's query. The API server omits a boolean option that is false.
func parseLogQuery(values url.Values, flush func() error) (query logQuery, err error) {
	query = wholeLog()
	for name := range values {
		switch value := values.Get(name); {
		case name == "follow":
			query.follow = flush
		case name == "timestamps":
			query.timestamps = true
		case name == "sinceTime":
			query.since, err = time.Parse(time.RFC3339, value)
		case name == "sinceSeconds":
			var age time.Duration
			age, err = time.ParseDuration(value + "s")
			query.since = time.Now().Add(-age)
		case name == "tailLines":
			query.tailLines, err = strconv.ParseInt(value, 10, 64)
		case name == "limitBytes":
			query.limitBytes, err = strconv.ParseInt(value, 10, 64)
		case name != "stream" || value != corev1.LogStreamAll:
			err = fmt.Errorf("local mode does not have the log option %s", name)
		}
		if err != nil {
			return query, err
		}
	}
	return query, nil
}
