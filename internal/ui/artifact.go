package ui

import (
	"io"
	"net/http"
	"slices"

	"windlass.dev/windlass/internal/archive"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/inspect"
	"windlass.dev/windlass/internal/transfer"
)

// artifact sends a file or a large value as it is, and a folder as a compressed tar.
func (s *Server) artifact(w http.ResponseWriter, r *http.Request) error {
	seen, err := s.look(r)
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
	name, export := artifacts[i].Name, func(w io.Writer, value io.Reader) error {
		_, err := io.Copy(w, value)
		return err
	}
	switch artifacts[i].Kind {
	case inspect.File:
		export = archive.ExportFile
	case inspect.Folder:
		name, export = name+".tar.gz", archive.ExportFolder
	default:
	}
	attach(w, name)
	body := &counted{Writer: w}
	switch err := gateway.Get(r.Context(), wire.Blob(*artifacts[i].Blob), func(content io.Reader) error { return export(body, content) }); {
	case err != nil && body.written:
		panic(http.ErrAbortHandler) // so that the browser does not keep a damaged file as a whole one
	case transfer.IsNotFound(err):
		return inspect.Gone(name)
	default:
		return err
	}
}

type counted struct {
	io.Writer
	written bool
}

func (c *counted) Write(data []byte) (int, error) {
	c.written = true
	return c.Writer.Write(data)
}
