package ui

import (
	"cmp"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/storage/archive"
	"windlass.dev/windlass/internal/view/runtree"
)

// artifact sends a file or a large value as it is, and a folder as a compressed tar.
func (s *Server) artifact(w http.ResponseWriter, r *http.Request) error {
	seen, err := s.lookAtRound(r)
	if err != nil {
		return err
	}
	node, err := find(seen.Root(), r.FormValue("stage"))
	if err != nil {
		return err
	}
	artifacts := runtree.OwnArtifacts(node)
	i := slices.IndexFunc(artifacts, func(artifact runtree.Artifact) bool {
		return artifact.Name == r.FormValue("artifact") && artifact.Blob != nil
	})
	if i < 0 {
		return runtree.UserErrorf("%s has no artifact %.200q", node.Title(), r.FormValue("artifact"))
	}
	gateway, err := s.Gateway.ForNamespace(r.Context(), seen.Run.Namespace)
	if err != nil {
		return err
	}
	export := func(w io.Writer, value io.Reader) error {
		_, err := io.Copy(w, value)
		return err
	}
	switch artifacts[i].Kind {
	case runtree.ArtifactFile:
		export = archive.ExportFile
	case runtree.ArtifactFolder:
		export = archive.ExportFolder
	default:
	}
	attach(w, downloadName(node, artifacts[i]))
	body := &counted{Writer: w}
	switch err := gateway.Get(r.Context(), protocol.Blob(*artifacts[i].Blob), func(content io.Reader) error { return export(body, content) }); {
	case err != nil && body.written:
		panic(http.ErrAbortHandler) // so that the browser does not keep a damaged file as a whole one
	case gatewayclient.IsNotFound(err):
		return runtree.ArtifactGoneError(artifacts[i].Name)
	default:
		return err
	}
}

// downloadName gives a file the name that it had, and anything else an extension that says what it is.
func downloadName(node *runtree.Node, artifact runtree.Artifact) string {
	// The dot in STAGE.OUTPUT would pass for an extension.
	name := cmp.Or(artifact.FileName, declaredName(node, artifact), strings.ReplaceAll(artifact.Name, ".", "-"))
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

// declaredName returns the end of the path that a stage declares for a file, if that has an extension.
// It serves references that were stored without the file's name.
func declaredName(node *runtree.Node, artifact runtree.Artifact) string {
	for _, output := range node.Work().Outputs {
		name := path.Base(output.Path)
		own := artifact.Kind == runtree.ArtifactFile && artifact.Name == node.Path+"."+output.Name
		if own && path.Ext(output.Path) != "" && !expr.HasExpr(output.Path) {
			return name
		}
	}
	return ""
}

type counted struct {
	io.Writer
	written bool
}

func (c *counted) Write(data []byte) (int, error) {
	c.written = true
	return c.Writer.Write(data)
}
