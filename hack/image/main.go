// Image packs static programs into an image archive, as the Dockerfile would but without Docker.
// The first program is the entrypoint.
package main

import (
	"archive/tar"
	"bytes"
	"flag"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	log.SetFlags(0)
	tag := flag.String("tag", "", "the image's name and tag")
	output := flag.String("output", "", "the archive to write")
	arch := flag.String("arch", runtime.GOARCH, "the architecture that the programs were built for")
	flag.Parse()
	if *tag == "" || *output == "" || flag.NArg() == 0 {
		log.Fatal("usage: image -tag NAME:TAG -output FILE [-arch GOARCH] PROGRAM...")
	}
	if err := write(*output, *tag, *arch, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func write(output, tag, arch string, programs []string) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: "65532:65532", Entrypoint: []string{"/" + filepath.Base(programs[0])}},
	})
	if err != nil {
		return err
	}
	files, err := pack(programs)
	if err != nil {
		return err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(output, reference, image)
}

// pack leaves out times and owners, so that the same programs give the same image.
func pack(programs []string) ([]byte, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, program := range programs {
		content, err := os.ReadFile(program)
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: filepath.Base(program), Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return files.Bytes(), nil
}
