package ui

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/storage/archive"
	"windlass.dev/windlass/internal/view/runtree"
)

// serveArtifact sends a file or a large value as it is, and a folder as a compressed tar.
func (s *Server) serveArtifact(w http.ResponseWriter, r *http.Request) error {
	loaded, err := s.loadRound(r)
	if err != nil {
		return err
	}
	node, err := findNode(loaded.Root(), r.FormValue("stage"))
	if err != nil {
		return err
	}
	artifact, err := findStoredArtifact(node, r.FormValue("artifact"))
	if err != nil {
		return err
	}
	gateway, err := s.Gateway.ForNamespace(r.Context(), loaded.Run.Namespace)
	if err != nil {
		return err
	}

	setDownloadHeaders(w, artifactFileName(node, artifact))
	body := &trackingWriter{writer: w}
	err = gateway.Get(r.Context(), protocol.Blob(*artifact.Blob), func(content io.Reader) error {
		return exportArtifact(body, content, artifact.Kind)
	})
	switch {
	case err != nil && body.hasWritten:
		// Breaking the connection keeps the browser from saving a damaged file as if it were complete.
		panic(http.ErrAbortHandler)
	case gatewayclient.IsNotFound(err):
		return runtree.ArtifactGoneError(artifact.Name)
	}
	return err
}

// findStoredArtifact returns the node's artifact with the given name, if the gateway stores it.
func findStoredArtifact(node *runtree.Node, name string) (runtree.Artifact, error) {
	for _, artifact := range runtree.OwnArtifacts(node) {
		if artifact.Name == name && artifact.Blob != nil {
			return artifact, nil
		}
	}
	return runtree.Artifact{}, runtree.UserErrorf("%s has no artifact %.200q", node.Title(), name)
}

// exportArtifact converts a blob from the form in which it is stored to the form in which it is downloaded.
func exportArtifact(w io.Writer, content io.Reader, kind runtree.ArtifactKind) error {
	switch kind {
	case runtree.ArtifactFile:
		return archive.ExportFile(w, content)
	case runtree.ArtifactFolder:
		return archive.ExportFolder(w, content)
	default:
		_, err := io.Copy(w, content)
		return err
	}
}

// artifactFileName returns the name to save an artifact under. A file keeps the name that it had in the pod. A folder
// or a large value gets an extension that says what it is.
func artifactFileName(node *runtree.Node, artifact runtree.Artifact) string {
	// The dot in STAGE.OUTPUT is replaced, because OUTPUT would look like an extension.
	fallback := strings.ReplaceAll(artifact.Name, ".", "-")
	name := cmp.Or(artifact.FileName, declaredFileName(node, artifact), fallback)
	switch {
	case artifact.Kind == runtree.ArtifactFolder:
		return name + ".tar.gz"
	case artifact.Kind == runtree.ArtifactLargeValue && artifact.Type == v1alpha1.TypeString:
		return name + ".txt"
	case artifact.Kind == runtree.ArtifactLargeValue:
		return name + ".json"
	}
	return name
}

// declaredFileName returns the last element of the path that a stage declares for a file output, if that is a fixed
// name with an extension. It is for references that were stored without the file's name.
func declaredFileName(node *runtree.Node, artifact runtree.Artifact) string {
	if artifact.Kind != runtree.ArtifactFile {
		return ""
	}
	for _, output := range node.Work().Outputs {
		isThisOutput := artifact.Name == node.Path+"."+output.Name
		if isThisOutput && path.Ext(output.Path) != "" && !expr.HasExpr(output.Path) {
			return path.Base(output.Path)
		}
	}
	return ""
}

// setDownloadHeaders makes the browser save the response and never display it. A step's output could be HTML, whose
// scripts would otherwise run with access to the UI's token.
func setDownloadHeaders(w http.ResponseWriter, fileName string) {
	parameters := map[string]string{"filename": strings.ReplaceAll(fileName, "/", ".")}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", parameters))
}

// trackingWriter notes whether anything has been written through it.
type trackingWriter struct {
	writer     io.Writer
	hasWritten bool
}

func (w *trackingWriter) Write(data []byte) (int, error) {
	w.hasWritten = true
	return w.writer.Write(data)
}
