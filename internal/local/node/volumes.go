package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// projection returns a volume as the projected one that it amounts to, or nil if it takes a real node.
func projection(volume corev1.Volume) *corev1.ProjectedVolumeSource {
	only := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	switch downward, secret := volume.DownwardAPI, volume.Secret; {
	case volume.EmptyDir != nil:
		return &corev1.ProjectedVolumeSource{}
	case downward != nil:
		return only(downward.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: downward.Items}})
	case secret != nil:
		return only(secret.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret.SecretName}, Items: secret.Items, Optional: secret.Optional,
		}})
	}
	return volume.Projected
}

// volumeNeeds names what in a volume takes a real node.
func volumeNeeds(pod *corev1.Pod, volume corev1.Volume) (needs []string) {
	projected := projection(volume)
	if projected == nil {
		return []string{fmt.Sprintf("volume %s, which is not emptyDir, downwardAPI, secret or projected", volume.Name)}
	}
	for _, source := range projected.Sources {
		if source.ClusterTrustBundle != nil || source.PodCertificate != nil {
			needs = append(needs, "the certificates in volume "+volume.Name)
		}
		for _, item := range ptr.Deref(source.DownwardAPI, corev1.DownwardAPIProjection{}).Items {
			if item.FieldRef == nil {
				needs = append(needs, "the resourceFieldRef in volume "+volume.Name)
			} else if _, err := podField(pod, item.FieldRef.FieldPath); err != nil {
				needs = append(needs, fmt.Sprintf("the fieldRef %s in volume %s", item.FieldRef.FieldPath, volume.Name))
			}
		}
	}
	return needs
}

type volumeFile struct {
	path, content string
	mode          *int32
}

// fillVolumes writes the files of the pod's volumes, once and when all can be had. An error is one
// that a change in the cluster can clear. The API server has checked that the paths lie in the volume.
func (s *sandbox) fillVolumes(ctx context.Context, pod *corev1.Pod) error {
	if s.filled {
		return nil
	}
	files := map[string]volumeFile{}
	for _, volume := range pod.Spec.Volumes {
		projected := projection(volume)
		for _, source := range projected.Sources {
			found, err := s.node.project(ctx, pod, source)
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
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(file.content), fs.FileMode(*file.mode))); err != nil {
			return err
		}
	}
	s.filled = true
	return nil
}

func (n *node) project(ctx context.Context, pod *corev1.Pod, source corev1.VolumeProjection) (files []volumeFile, err error) {
	from := sources{reader: n.live, pod: pod}
	switch token, secret, configMap := source.ServiceAccountToken, source.Secret, source.ConfigMap; {
	case token != nil:
		content, err := n.projectedToken(ctx, pod, token.Audience)
		return []volumeFile{{path: token.Path, content: content}}, err
	case secret != nil:
		data, err := from.secret(ctx, secret.Name, secret.Optional)
		if err != nil {
			return nil, err
		}
		return pick(data, secret.Items, secret.Optional, "Secret "+secret.Name)
	case configMap != nil:
		var object corev1.ConfigMap
		if err := from.get(ctx, configMap.Name, configMap.Optional, &object); err != nil {
			return nil, err
		}
		data := texts(object.BinaryData)
		maps.Copy(data, object.Data)
		return pick(data, configMap.Items, configMap.Optional, "ConfigMap "+configMap.Name)
	}
	for _, item := range ptr.Deref(source.DownwardAPI, corev1.DownwardAPIProjection{}).Items {
		content, _ := podField(pod, item.FieldRef.FieldPath) // volumeNeeds has refused any other
		files = append(files, volumeFile{path: item.Path, content: content, mode: item.Mode})
	}
	return files, nil
}

// pick returns the files for some keys of a Secret or a ConfigMap, or if none is named, for all.
func pick(data map[string]string, items []corev1.KeyToPath, optional *bool, where string) (files []volumeFile, err error) {
	if len(items) == 0 {
		for _, key := range slices.Sorted(maps.Keys(data)) {
			files = append(files, volumeFile{path: key, content: data[key]})
		}
	}
	for _, item := range items {
		if content, found := data[item.Key]; found {
			files = append(files, volumeFile{path: item.Path, content: content, mode: item.Mode})
		} else if !ptr.Deref(optional, false) {
			return nil, fmt.Errorf("couldn't find key %s in %s", item.Key, where)
		}
	}
	return files, nil
}
