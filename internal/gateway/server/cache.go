package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const maxMessage = 16 << 20

func (g *Gateway) remember(w http.ResponseWriter, r *http.Request, from caller) error {
	entry, err := decode[protocol.CacheEntry](w, r)
	if err != nil {
		return err
	}
	namespace, err := g.namespaceFor(r.Context(), from, r.PathValue("namespace"))
	if err != nil {
		return err
	}
	err = g.keeper.PutCacheEntry(r.Context(), r.PathValue("repository"), namespace, r.PathValue("hash"), entry)
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (g *Gateway) recall(w http.ResponseWriter, r *http.Request, from caller) error {
	use, err := decode[protocol.CacheLookup](w, r)
	if err != nil {
		return err
	}
	namespace, err := g.namespaceFor(r.Context(), from, r.PathValue("namespace"))
	if err != nil {
		return err
	}
	entry, err := g.keeper.LookupCacheEntry(r.Context(), r.PathValue("repository"), namespace, r.PathValue("hash"), use)
	if entry != nil {
		reply(w, http.StatusOK, entry)
	} else if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func decode[T protocol.CacheEntry | protocol.CacheLookup](w http.ResponseWriter, r *http.Request) (message T, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
	if errors.As(err, new(*http.MaxBytesError)) {
		_, _ = io.Copy(io.Discard, r.Body) // so that the client gets the answer
		return message, protocol.Errorf(http.StatusRequestEntityTooLarge, "a cache entry may have at most %d MiB", maxMessage>>20)
	}
	if err != nil {
		return message, fmt.Errorf("reading the request: %w", err)
	}
	if err := json.Unmarshal(data, &message); err != nil {
		return message, protocol.Errorf(http.StatusBadRequest, "the body is not the JSON that this route takes: %v", err)
	}
	return message, nil
}
