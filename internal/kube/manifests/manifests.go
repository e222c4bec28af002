// Package manifests builds the objects of a Windlass installation from the copy of config/ that is embedded in the
// program. Local mode and `windlass uninstall` call it, since they run without a checkout of the repository.
package manifests

import (
	"fmt"
	"io/fs"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"windlass.dev/windlass/config"
)

// BuildDefault returns what `kustomize build config/default` would. Each object comes after those that it needs.
func BuildDefault() ([]*unstructured.Unstructured, error) {
	files, err := copyConfigToMemory()
	if err != nil {
		return nil, fmt.Errorf("reading the embedded manifests: %w", err)
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(files, "/config/default")
	if err != nil {
		return nil, fmt.Errorf("building the embedded manifests: %w", err)
	}

	var objects []*unstructured.Unstructured
	for _, resource := range resources.Resources() {
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("encoding %s: %w", resource.CurId(), err)
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(encoded); err != nil {
			return nil, fmt.Errorf("decoding %s: %w", resource.CurId(), err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// copyConfigToMemory copies the embedded files to /config in the kind of file system that kustomize reads.
func copyConfigToMemory() (filesys.FileSystem, error) {
	files := filesys.MakeFsInMemory()
	err := fs.WalkDir(config.FS, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(config.FS, name)
		if err != nil {
			return err
		}
		return files.WriteFile(path.Join("/config", name), content)
	})
	return files, err
}
