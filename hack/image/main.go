// Image packs statically linked programs into a container image archive, as the Dockerfile would, but without Docker.
// The first program is the image's entrypoint. `make image-archive` runs it.
package main

import (
	"archive/tar"
	"bytes"
	"flag"
	"fmt"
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
	if err := writeImage(*output, *tag, *arch, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// writeImage writes the archive of an image whose only layer has the programs in its root folder.
func writeImage(output, tag, arch string, programs []string) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return fmt.Errorf("parsing -tag: %w", err)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: "65532:65532", Entrypoint: []string{"/" + filepath.Base(programs[0])}},
	})
	if err != nil {
		return fmt.Errorf("configuring the image: %w", err)
	}
	layerTar, err := tarPrograms(programs)
	if err != nil {
		return fmt.Errorf("packing the programs: %w", err)
	}
	openLayer := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layerTar)), nil }
	layer, err := tarball.LayerFromOpener(openLayer, tarball.WithCompressedCaching)
	if err != nil {
		return fmt.Errorf("making the layer: %w", err)
	}
	image, err = mutate.AppendLayers(image, layer)
	if err != nil {
		return fmt.Errorf("adding the layer: %w", err)
	}
	if err := tarball.WriteToFile(output, reference, image); err != nil {
		return fmt.Errorf("writing %s: %w", output, err)
	}
	return nil
}

// tarPrograms returns a tar archive of the programs. It leaves out times and owners, so that the same programs always
// give the same image.
func tarPrograms(programs []string) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, program := range programs {
		content, err := os.ReadFile(program)
		if err != nil {
			return nil, err
		}
		header := &tar.Header{Name: filepath.Base(program), Mode: 0o755, Size: int64(len(content))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return buffer.Bytes(), nil
}
