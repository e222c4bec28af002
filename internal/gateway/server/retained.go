package server

import (
	"net/http"
	"strings"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/retention"
)

// deleteRetained deletes a retained blob, or a folder of them. It succeeds if there is nothing to delete.
func (g *Gateway) deleteRetained(w http.ResponseWriter, r *http.Request, from caller) error {
	ctx := r.Context()
	key := r.PathValue("key")
	namespace, _, _ := strings.Cut(key, "/")
	// The second condition rejects the folder NAMESPACE/, which contains more than retained blobs.
	if !keys.IsKeyOrFolder(key, keys.Retained) || !strings.HasPrefix(key, keys.RetainedFolder(namespace)) {
		return protocol.Errorf(http.StatusBadRequest,
			"only a key below NAMESPACE/retained/ can be deleted, or a folder there with a slash at its end; "+
				"the rest goes with its run")
	}
	if err := g.authorizeDelete(ctx, from, namespace); err != nil {
		return err
	}
	files, err := g.openRepository(r, from, namespace)
	if err != nil {
		return err
	}

	if strings.HasSuffix(key, "/") {
		isRetained := func(key string) bool { return keys.Parse(key).Class == keys.Retained }
		err = retention.DeleteAll(ctx, files, key, isRetained)
	} else {
		err = files.Delete(ctx, key)
	}
	if err != nil {
		return err
	}
	g.options.Log.Info("Deleted what was retained",
		"repository", r.PathValue("repository"), "key", key, "user", from.user.Username)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
