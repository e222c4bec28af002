package server

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// handler answers a caller whose token has been checked. It returns an error only if it has written nothing.
type handler func(w http.ResponseWriter, r *http.Request, from caller) error

func (g *Gateway) routes() http.Handler {
	const owner = "{repository}/{namespace}/{kind}/{name}/{uid}"
	mux := http.NewServeMux()
	mux.Handle(protocol.DeliveryRoute, g.newRelay())
	for pattern, handle := range map[string]handler{
		"POST /v1/blobs/" + owner:                             g.upload,
		"GET /v1/blobs/{repository}/{key...}":                 g.download,
		"DELETE /v1/blobs/{repository}/{key...}":              g.remove,
		"PUT /v1/cache/{repository}/{namespace}/{hash}":       managerOnly(g.remember),
		"POST /v1/cache/{repository}/{namespace}/{hash}/uses": managerOnly(g.recall),
		"POST /v1/logs/" + owner + "/{pod}":                   managerOnly(g.archiveLogs),
		"GET /v1/storage":                                     g.reportStorage,
		"GET /v1/history":                                     g.listRecords,
		"GET /v1/history/{namespace}":                         g.listRecords,
		"GET /v1/history/{namespace}/{run}":                   g.sendRecord,
		"GET /v1/history/{namespace}/{run}/rounds":            g.listRounds,
		"GET /v1/history/{namespace}/{run}/rounds/{round}":    g.sendRecord,
		"DELETE /v1/history/{namespace}/{name}/{uid}":         g.eraseRecord,
		"PUT /v1/history/{namespace}/{name}/{uid}":            managerOnly(g.confirmRecord),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			from, err := g.authenticate(r)
			if err == nil {
				err = handle(w, r, from)
			}
			if err != nil {
				g.fail(w, r, err)
			}
		})
	}
	mux.HandleFunc("POST "+protocol.CallbacksPath+"/{namespace}/{taskset}/{task}", func(w http.ResponseWriter, r *http.Request) {
		if err := g.callbacks.report(w, r); err != nil {
			g.fail(w, r, err)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect a path with dots in it, and decode an escaped slash into a part.
		if r.URL.RawPath != "" || path.Clean(r.URL.Path) != strings.TrimSuffix(r.URL.Path, "/") && r.URL.Path != "/" {
			http.Error(w, "the path must be plain, with no empty part, no . or .. and no needless escape", http.StatusBadRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// onlyReading serves the port that is open to all, since a network policy cannot name the API server.
// It also lets users delete history, which takes a token that only the API server can grant.
func onlyReading(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		erases := r.Method == http.MethodDelete && strings.HasPrefix(r.URL.Path, "/v1/history/")
		if r.Method != http.MethodGet && !erases {
			w.Header().Set("Allow", http.MethodGet)
			http.Error(w, "this port is only for reading", http.StatusMethodNotAllowed)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

func (g *Gateway) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := protocol.StatusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if (status >= http.StatusInternalServerError || status == protocol.StatusMisconfigured) && r.Context().Err() == nil {
		g.options.Log.Error(err, "A request has failed", "method", r.Method, "path", r.URL.Path)
	}
	http.Error(w, err.Error(), status)
}

func ownerOf(r *http.Request) (keys.Owner, error) {
	return keys.ParseOwner(r.PathValue("namespace"), r.PathValue("kind")+"/"+r.PathValue("name")+"/"+r.PathValue("uid"))
}

func reply[T any](w http.ResponseWriter, status int, answer T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(answer) // a client that has left cannot be told
}
