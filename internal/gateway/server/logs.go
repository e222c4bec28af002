package server

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/logarchive"
	"windlass.dev/windlass/internal/gateway/protocol"
)

func (g *Gateway) archiveLogs(w http.ResponseWriter, r *http.Request, from caller) error {
	owner, err := ownerOf(r)
	if err != nil {
		return err
	}
	ctx, name := r.Context(), r.PathValue("pod")
	if !keys.IsKeyOrFolder(owner.LogFolder(name), keys.Log) {
		return protocol.Errorf(http.StatusBadRequest, "%.300q is not the name of a pod", name)
	}
	to, err := g.openRepository(r, from, owner.Namespace)
	if err != nil {
		return err
	}
	pod, err := g.core.Pods(owner.Namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("asking the API server for pod %s: %w", name, err)
	case pod.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentStep:
		return protocol.Errorf(http.StatusForbidden, "pod %s is not a stage's, so its logs are not kept", name)
	default:
		erased := func(ctx context.Context) bool {
			return g.recorder != nil && g.recorder.IsErased(ctx, owner.Namespace, owner.UID)
		}
		if err := g.logs.Archive(ctx, pod, logarchive.Destination{Store: to, Owner: owner, IsErased: erased}); err != nil {
			return err
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
