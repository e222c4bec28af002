package ui

import (
	"cmp"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/archive"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/inspect"
	"windlass.dev/windlass/internal/transfer"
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
	artifacts := inspect.OwnArtifacts(node)
	i := slices.IndexFunc(artifacts, func(artifact inspect.Artifact) bool {
		return artifact.Name == r.FormValue("artifact") && artifact.Blob != nil
	})
	if i < 0 {
		return inspect.Mistakef("%s has no artifact %.200q", node.Title(), r.FormValue("artifact"))
	}
	gateway, err := s.Gateway.Client(r.Context(), seen.Run.Namespace)
	if err != nil {
		return err
	}
	export := func(w io.Writer, value io.Reader) error {
		_, err := io.Copy(w, value)
		return err
	}
	switch artifacts[i].Kind {
	case inspect.File:
		export = archive.ExportFile
	case inspect.Folder:
		export = archive.ExportFolder
	default:
	}
	attach(w, downloadName(node, artifacts[i]))
	body := &counted{Writer: w}
	switch err := gateway.Get(r.Context(), wire.Blob(*artifacts[i].Blob), func(content io.Reader) error { return export(body, content) }); {
	case err != nil && body.written:
		panic(http.ErrAbortHandler) // so that the browser does not keep a damaged file as a whole one
	case transfer.IsNotFound(err):
		return inspect.Gone(artifacts[i].Name)
	default:
		return err
	}
}

// downloadName gives a file the name that it had, and anything else an extension that says what it is.
func downloadName(node *inspect.Node, artifact inspect.Artifact) string {
	// The dot in STAGE.OUTPUT would pass for an extension.
	name := cmp.Or(artifact.FileName, declaredName(node, artifact), strings.ReplaceAll(artifact.Name, ".", "-"))
	switch {
	case artifact.Kind == inspect.Folder:
		return name + ".tar.gz"
	case artifact.Kind == inspect.LargeValue && artifact.Type == v1alpha1.TypeString:
		return name + ".txt"
	case artifact.Kind == inspect.LargeValue:
		return name + ".json"
	}
	return name
}

// declaredName returns the end of the path that a stage declares for a file, if that has an extension.
// It serves references that were stored without the file's name.
func declaredName(node *inspect.Node, artifact inspect.Artifact) string {
	for _, output := range node.Work().Outputs {
		name := path.Base(output.Path)
		own := artifact.Kind == inspect.File && artifact.Name == node.Path+"."+output.Name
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
