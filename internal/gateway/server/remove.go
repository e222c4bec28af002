package server

import (
	"net/http"
	"strings"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/retention"
)

// remove deletes a retained blob, or a folder of them. It succeeds if there is none.
func (g *Gateway) remove(w http.ResponseWriter, r *http.Request, from caller) error {
	key := r.PathValue("key")
	namespace, _, _ := strings.Cut(key, "/")
	if !keys.IsKeyOrFolder(key, keys.Retained) || !strings.HasPrefix(key, keys.RetainedFolder(namespace)) {
		return protocol.Errorf(http.StatusBadRequest,
			"only a key below NAMESPACE/retained/ can be deleted, or a folder there with a slash at its end; the rest goes with its run")
	}
	if err := g.mayDelete(r.Context(), from, namespace); err != nil {
		return err
	}
	source, err := g.openRepository(r, from, namespace)
	if err != nil {
		return err
	}
	if strings.HasSuffix(key, "/") {
		err = retention.DeleteAll(r.Context(), source, key, func(key string) bool { return keys.Parse(key).Class == keys.Retained })
	} else {
		err = source.Delete(r.Context(), key)
	}
	if err == nil {
		g.options.Log.Info("Deleted what was retained", "repository", r.PathValue("repository"), "key", key, "user", from.user.Username)
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
