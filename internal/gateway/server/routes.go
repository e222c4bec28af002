package server

import (
	"context"
	"encoding/json"
	"net/http"
	"path"
	"strings"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// handler handles a request whose token has been verified. It is responsible for authorizing the caller. It may return
// an error only if it has not written a response.
type handler func(w http.ResponseWriter, r *http.Request, from caller) error

// routes returns the handler of all requests. serving ends when the gateway is told to stop.
func (g *Gateway) routes(serving context.Context) http.Handler {
	const scope = "{repository}/{namespace}/{kind}/{name}/{uid}"
	multipart := newMultipartHandler(g)
	sharedPods := newSharedPodHandler(serving, g)
	handlers := map[string]handler{
		"POST /v1/blobs/" + scope:                g.upload,
		"GET /v1/blobs/{repository}/{key...}":    g.download,
		"DELETE /v1/blobs/{repository}/{key...}": g.deleteRetained,

		"POST /v1/uploads/" + scope:                multipart.start,
		"PUT /v1/uploads/{repository}/{key...}":    multipart.complete,
		"DELETE /v1/uploads/{repository}/{key...}": multipart.abort,
		"POST /v1/parts/{repository}/{key...}":     multipart.signPart,
		"PUT /v1/parts/{repository}/{key...}":      multipart.putPart,

		"GET /v1/checkpoints/" + scope + "/{checkpoint}": g.getCheckpoint,
		"PUT /v1/checkpoints/" + scope + "/{checkpoint}": g.putCheckpoint,

		"PUT /v1/cache/{repository}/{namespace}/{hash}":       managerOnly(g.putCacheEntry),
		"POST /v1/cache/{repository}/{namespace}/{hash}/uses": managerOnly(g.lookupCacheEntry),

		"POST /v1/logs/" + scope + "/{pod}":          managerOnly(g.archiveLogs),
		"PUT /v1/logs/" + scope + "/{folder}/{file}": sharedPods.putLog,
		protocol.AttemptsRoute:                       sharedPods.forward,

		"GET /v1/history":                                  g.listRecords,
		"GET /v1/history/{namespace}":                      g.listRecords,
		"GET /v1/history/{namespace}/{run}":                g.getRecord,
		"GET /v1/history/{namespace}/{run}/rounds":         g.listRounds,
		"GET /v1/history/{namespace}/{run}/rounds/{round}": g.getRecord,
		"DELETE /v1/history/{namespace}/{name}/{uid}":      g.eraseRecord,
		"PUT /v1/history/{namespace}/{name}/{uid}":         managerOnly(g.confirmRecord),

		"GET /v1/storage": g.reportStorage,
	}
	mux := http.NewServeMux()
	for pattern, handle := range handlers {
		mux.Handle(pattern, g.reportErrors(func(w http.ResponseWriter, r *http.Request) error {
			from, err := g.authenticate(r)
			if err != nil {
				return err
			}
			return g.retryIfOutdated(handle)(w, r, from)
		}))
	}

	// The senders on these two routes are outside the cluster, and have no service account token.
	callbacks := newCallbackHandler(g.api.objects)
	mux.Handle("POST "+protocol.CallbacksPath+"/{namespace}/{taskset}/{task}", g.reportErrors(callbacks.handle))
	mux.Handle(protocol.DeliveryRoute, newDeliveryProxy(g.api.objects, g.options))

	return requirePlainPath(mux)
}

// requirePlainPath rejects a path that the mux would interpret. The mux redirects a path that contains "..", and
// decodes an escaped slash into a path value, where it could change the meaning of a key.
func requirePlainPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isClean := r.URL.Path == "/" || path.Clean(r.URL.Path) == strings.TrimSuffix(r.URL.Path, "/")
		if !isClean || r.URL.RawPath != "" {
			const message = "the path must be plain, with no empty part, no . or .. and no needless escape"
			http.Error(w, message, http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// readOnly restricts the port that the API server's proxy connects to. That port is open to the whole network, because
// a NetworkPolicy cannot select the API server. Deleting history is allowed too, because it needs a token that the API
// server issues only to users with the right to delete runs.
func readOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		erasesHistory := r.Method == http.MethodDelete && strings.HasPrefix(r.URL.Path, "/v1/history/")
		if r.Method != http.MethodGet && !erasesHistory {
			w.Header().Set("Allow", http.MethodGet)
			http.Error(w, "this port is only for reading", http.StatusMethodNotAllowed)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// reportErrors turns the error that handle returns into a response. It also logs the error, unless the client is at
// fault or has disconnected.
func (g *Gateway) reportErrors(handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := handle(w, r)
		if err == nil {
			return
		}
		status := protocol.StatusOf(err)
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		if status == http.StatusServiceUnavailable {
			// The fault may be this replica's alone, and a new connection may reach another.
			w.Header().Set("Connection", "close")
		}
		isServerFault := status >= http.StatusInternalServerError || status == protocol.StatusMisconfigured
		if isServerFault && r.Context().Err() == nil {
			g.options.Log.Error(err, "A request has failed", "method", r.Method, "path", r.URL.Path)
		}
		http.Error(w, err.Error(), status)
	}
}

// ownerFromPath returns the owner of the given kind that the path values namespace, name and uid identify.
func ownerFromPath(r *http.Request, kind string) (keys.Owner, error) {
	return keys.ParseOwner(r.PathValue("namespace"), kind+"/"+r.PathValue("name")+"/"+r.PathValue("uid"))
}

// openRepository returns a namespace's files in the repository that the request's path names.
func (g *Gateway) openRepository(r *http.Request, from caller, namespaceName string) (store.Store, error) {
	namespace, err := g.resolveNamespace(r.Context(), from, namespaceName)
	if err != nil {
		return nil, err
	}
	return g.repositories.Open(r.Context(), r.PathValue("repository"), namespace)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // This fails only if the client has disconnected.
}
