package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// A checkpoint is a small file that names a blob. A pod first uploads the blob, and then has the file replaced in one
// write. So a pod that is killed at any point leaves either the old checkpoint or the new one.

// maxCheckpointSize limits that file.
const maxCheckpointSize = 4 << 10

// checkpointRequest is an authorized request for one checkpoint.
type checkpointRequest struct {
	files store.Store
	key   string
	// uploadFolder is the folder of the blobs that the calling pod has uploaded.
	uploadFolder string
}

// getCheckpoint responds with the blob that a checkpoint names, or with null.
func (g *Gateway) getCheckpoint(w http.ResponseWriter, r *http.Request, from caller) error {
	request, err := g.authorizeCheckpoint(r, from)
	if err != nil {
		return err
	}
	blob, err := request.read(r.Context())
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, blob)
	return nil
}

// putCheckpoint makes a checkpoint name the blob in the request's body, and deletes the blob that it named before.
func (g *Gateway) putCheckpoint(w http.ResponseWriter, r *http.Request, from caller) error {
	request, err := g.authorizeCheckpoint(r, from)
	if err != nil {
		return err
	}
	var blob protocol.Blob
	err = json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCheckpointSize)).Decode(&blob)
	// The blob is deleted when the checkpoint is next replaced, so it must not be one that something else needs.
	isOwnUpload := keys.Parse(blob.Key).Class == keys.Blob && strings.HasPrefix(blob.Key, request.uploadFolder) &&
		blob.Repository == r.PathValue("repository")
	if err != nil || !isOwnUpload {
		return protocol.Errorf(http.StatusBadRequest, "the body must describe a blob that this pod has uploaded")
	}
	ctx := r.Context()
	if _, err := request.files.Size(ctx, blob.Key); err != nil {
		return err
	}
	previous, err := request.read(ctx)
	if err != nil {
		return err
	}
	encoded, _ := json.Marshal(blob) // Strings and a number always encode.
	if _, err := request.files.Put(ctx, request.key, bytes.NewReader(encoded), store.ManagerUploader); err != nil {
		return err
	}
	// The blobs are the same if this request repeats one whose response was lost.
	if previous != nil && previous.Key != blob.Key {
		if err := request.files.Delete(ctx, previous.Key); err != nil {
			g.options.Log.Error(err, "An old checkpoint stays until its run is deleted", "key", previous.Key)
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// authorizeCheckpoint accepts only a pod that has not ended, and whose annotation names the checkpoint in the request's
// path. The next attempt trusts what it finds there, so no other pod of the namespace may write it.
func (g *Gateway) authorizeCheckpoint(r *http.Request, from caller) (checkpointRequest, error) {
	owner, err := ownerFromPath(r, r.PathValue("kind"))
	if err != nil {
		return checkpointRequest{}, err
	}
	key := owner.CheckpointKey(r.PathValue("checkpoint"))
	refusal := protocol.Errorf(http.StatusForbidden, "only the running pod of a stage may use that stage's checkpoint")
	podName, podUID := from.boundPod()
	if podName == "" || from.isReader || from.namespace != owner.Namespace || keys.Parse(key).Class != keys.Checkpoint {
		return checkpointRequest{}, refusal
	}
	pod, err := g.findRunningPod(r.Context(), from)
	if err != nil {
		return checkpointRequest{}, err
	}
	if pod == nil || pod.Annotations[v1alpha1.AnnotationCheckpoint] != owner.String()+"/"+r.PathValue("checkpoint") {
		return checkpointRequest{}, refusal
	}
	_, files, err := g.openForWriting(r, from, owner.Namespace)
	return checkpointRequest{files: files, key: key, uploadFolder: owner.WriterFolder(podUID, false)}, err
}

// read returns the blob that the checkpoint names, or nil if there is no checkpoint.
func (c checkpointRequest) read(ctx context.Context) (*protocol.Blob, error) {
	content, _, err := c.files.Open(ctx, c.key, 0)
	if err != nil {
		return nil, protocol.IgnoreNotFound(err)
	}
	defer content.Close()
	var blob protocol.Blob
	if err := json.NewDecoder(io.LimitReader(content, maxCheckpointSize)).Decode(&blob); err != nil {
		return nil, fmt.Errorf("reading the checkpoint %s: %w", c.key, err)
	}
	return &blob, nil
}
