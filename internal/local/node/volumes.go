package node

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// asProjectedVolume returns the projected volume that is equivalent to a volume, so that the node has to handle only
// that type. It returns nil for a volume that needs a real node.
func asProjectedVolume(volume corev1.Volume) *corev1.ProjectedVolumeSource {
	withSource := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	switch {
	case volume.EmptyDir != nil:
		return &corev1.ProjectedVolumeSource{}
	case volume.DownwardAPI != nil:
		return withSource(volume.DownwardAPI.DefaultMode, corev1.VolumeProjection{
			DownwardAPI: &corev1.DownwardAPIProjection{Items: volume.DownwardAPI.Items},
		})
	case volume.Secret != nil:
		return withSource(volume.Secret.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: volume.Secret.SecretName},
			Items:                volume.Secret.Items,
			Optional:             volume.Secret.Optional,
		}})
	}
	return volume.Projected
}

// unsupportedInVolume lists the features of a volume that need a real node.
func unsupportedInVolume(pod *corev1.Pod, volume corev1.Volume) (unsupported []string) {
	projected := asProjectedVolume(volume)
	if projected == nil {
		return []string{fmt.Sprintf("volume %s, which is not emptyDir, downwardAPI, secret or projected", volume.Name)}
	}
	for _, source := range projected.Sources {
		if source.ClusterTrustBundle != nil || source.PodCertificate != nil {
			unsupported = append(unsupported, "the certificates in volume "+volume.Name)
		}
		for _, item := range ptr.Deref(source.DownwardAPI, corev1.DownwardAPIProjection{}).Items {
			if item.FieldRef == nil {
				unsupported = append(unsupported, "the resourceFieldRef in volume "+volume.Name)
			} else if _, err := podField(pod, item.FieldRef.FieldPath); err != nil {
				unsupported = append(unsupported, "the fieldRef "+item.FieldRef.FieldPath+" in volume "+volume.Name)
			}
		}
	}
	return unsupported
}

type volumeFile struct {
	path, content string
	mode          *int32
}

// writeVolumes writes the files of the pod's volumes, unless it already has. It writes nothing until all of their
// content is available, and the caller tries again when the cluster changes. The API server has already checked that
// each file's path stays inside its volume.
func (s *sandbox) writeVolumes(ctx context.Context, pod *corev1.Pod) error {
	if s.volumesWritten {
		return nil
	}
	files := map[string]volumeFile{}
	for _, volume := range pod.Spec.Volumes {
		projected := asProjectedVolume(volume)
		for _, source := range projected.Sources {
			found, err := s.node.projectFiles(ctx, pod, source)
			if err != nil {
				return fmt.Errorf("volume %s: %w", volume.Name, err)
			}
			for _, file := range found {
				file.mode = new(ptr.Deref(file.mode, *projected.DefaultMode))
				files[s.path(volumesDir, volume.Name, file.path)] = file
			}
		}
	}
	for path, file := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(file.content), fs.FileMode(*file.mode)); err != nil {
			return err
		}
	}
	s.volumesWritten = true
	return nil
}

// projectFiles returns the files that one source of a projected volume provides.
func (n *node) projectFiles(
	ctx context.Context, pod *corev1.Pod, source corev1.VolumeProjection,
) (files []volumeFile, err error) {
	reader := sourceReader{reader: n.apiReader, pod: pod}
	token, secret, configMap := source.ServiceAccountToken, source.Secret, source.ConfigMap
	switch {
	case token != nil:
		content, err := n.projectedToken(ctx, pod, token.Audience)
		return []volumeFile{{path: token.Path, content: content}}, err
	case secret != nil:
		data, err := reader.secret(ctx, secret.Name, secret.Optional)
		if err != nil {
			return nil, err
		}
		return filesForKeys(data, secret.Items, secret.Optional, "Secret "+secret.Name)
	case configMap != nil:
		var object corev1.ConfigMap
		if err := reader.get(ctx, configMap.Name, configMap.Optional, &object); err != nil {
			return nil, err
		}
		data := toStrings(object.BinaryData)
		maps.Copy(data, object.Data)
		return filesForKeys(data, configMap.Items, configMap.Optional, "ConfigMap "+configMap.Name)
	}
	for _, item := range ptr.Deref(source.DownwardAPI, corev1.DownwardAPIProjection{}).Items {
		content, _ := podField(pod, item.FieldRef.FieldPath) // checkSupported has refused unknown fields.
		files = append(files, volumeFile{path: item.Path, content: content, mode: item.Mode})
	}
	return files, nil
}

// filesForKeys returns a file for each of the items of a Secret or a ConfigMap or, without items, for each key.
func filesForKeys(
	data map[string]string, items []corev1.KeyToPath, optional *bool, objectName string,
) (files []volumeFile, err error) {
	if len(items) == 0 {
		for _, key := range slices.Sorted(maps.Keys(data)) {
			files = append(files, volumeFile{path: key, content: data[key]})
		}
	}
	for _, item := range items {
		if content, found := data[item.Key]; found {
			files = append(files, volumeFile{path: item.Path, content: content, mode: item.Mode})
		} else if !ptr.Deref(optional, false) {
			return nil, fmt.Errorf("couldn't find key %s in %s", item.Key, objectName)
		}
	}
	return files, nil
}
