package server

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// namespaceFor returns the namespace that has a name now. It refuses a token that was issued for an earlier namespace
// of that name: a reader's token outlives its namespace, and the review of any token is cached.
func (g *Gateway) namespaceFor(ctx context.Context, from caller, name string) (namespaces.Identity, error) {
	namespace, err := g.namespaces.Current(ctx, name)
	if err != nil {
		return namespace, err
	}
	isForNamespace := from.reader || !from.manager && from.namespace == name
	if isForNamespace && from.issued.Before(namespace.Created) {
		return namespaces.Identity{}, protocol.Errorf(http.StatusUnauthorized,
			"the token is older than namespace %s, so it was issued for an earlier one: get a new token", name)
	}
	return namespace, nil
}

// openRepository returns the files that the namespace of a name has in the repository of a request.
func (g *Gateway) openRepository(r *http.Request, from caller, name string) (store.Store, error) {
	namespace, err := g.namespaceFor(r.Context(), from, name)
	if err != nil {
		return nil, err
	}
	return g.repositories.Open(r.Context(), r.PathValue("repository"), namespace)
}

// issuedAt reads when a service account's token was issued, which a review does not tell. The API server must have
// accepted the token, since its signature is not checked here. Any other kind of token gets the start of 1970.
func issuedAt(token string) time.Time {
	var claims struct {
		IssuedAt int64 `json:"iat"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1]) // what cannot be decoded is not JSON either
		_ = json.Unmarshal(payload, &claims)                       // the time then stays zero
	}
	return time.Unix(claims.IssuedAt, 0)
}
