package cachekey

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/podpatch"
	"windlass.dev/windlass/internal/workload/pod"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
)

// addPod adds what a pod reads, apart from what Windlass itself gives it.
func (d *Dependencies) addPod(built *corev1.Pod, launch attempt.Launch) {
	// Pull secrets are read in this cluster, as for an entrypoint.
	if !inOtherCluster(launch) {
		built.Namespace = pod.Namespace(launch)
	}
	reader := podReader{Dependencies: d, pod: built, launch: launch}
	for _, container := range slices.Concat(built.Spec.InitContainers, built.Spec.Containers) {
		if !strings.HasPrefix(container.Name, podpatch.ReservedPrefix) {
			reader.addContainer(&container)
		}
	}
	for _, volume := range built.Spec.Volumes {
		if !strings.HasPrefix(volume.Name, podpatch.ReservedPrefix) {
			reader.addVolume(&volume)
		}
	}
}

func inOtherCluster(launch attempt.Launch) bool {
	place := launch.Spec.Origin.Execution
	return place != nil && place.KubeconfigSecretRef != nil
}

// addPodObject adds a KindConfigMap or a Secret of the namespace that a launch's pod runs in.
func (d *Dependencies) addPodObject(launch attempt.Launch, kind, name string) {
	if inOtherCluster(launch) {
		d.unknown("reads the %s %s of another cluster", kind, name)
		return
	}
	d.Objects = append(d.Objects, Object{kind, pod.Namespace(launch), name})
}

// AddPlugin adds the container of a plugin that may take a task. A plugin's pod outlasts many stages, so what
// that has read or pulled may be older than what a lookup finds.
func (d *Dependencies) AddPlugin(name string, container *corev1.Container) {
	d.addFact(name)
	d.addFact(container)
	fromOutside := func(variable corev1.EnvVar) bool { return variable.ValueFrom != nil }
	if len(container.EnvFrom) > 0 || slices.ContainsFunc(container.Env, fromOutside) {
		d.unknown("uses the plugin %s, whose pod may have read its environment long ago", name)
	}
	if entrypoint.IsAlwaysPulled(container.Image, container.ImagePullPolicy) {
		d.unknown("uses the plugin %s, whose pod may have pulled the image %s long ago", name, container.Image)
	}
}

type podReader struct {
	*Dependencies
	pod    *corev1.Pod
	launch attempt.Launch
}

func (r podReader) addContainer(container *corev1.Container) {
	r.addImage(container.Image, container.ImagePullPolicy)
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			r.addPodObject(r.launch, KindConfigMap, source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			r.addPodObject(r.launch, KindSecret, source.SecretRef.Name)
		}
	}
	for _, variable := range container.Env {
		r.addVariable(variable)
	}
}

func (r podReader) addVariable(variable corev1.EnvVar) {
	switch source := variable.ValueFrom; {
	case source == nil:
	case source.ConfigMapKeyRef != nil:
		r.addPodObject(r.launch, KindConfigMap, source.ConfigMapKeyRef.Name)
	case source.SecretKeyRef != nil:
		r.addPodObject(r.launch, KindSecret, source.SecretKeyRef.Name)
	case source.FieldRef != nil:
		r.addField(source.FieldRef.FieldPath)
	case source.ResourceFieldRef != nil, source.FileKeyRef != nil: // the resources and the volumes count already
	default:
		r.unknown("takes the variable %s from a source that cannot be known beforehand", variable.Name)
	}
}

func (r podReader) addImage(image string, policy corev1.PullPolicy) {
	if entrypoint.IsAlwaysPulled(image, policy) {
		r.Images = append(r.Images, Image{Name: image, Pod: r.pod})
	}
}

// addField adds what the downward API gives for a field of the pod.
func (r podReader) addField(path string) {
	known := map[string]string{
		"metadata.namespace":      pod.Namespace(r.launch),
		"spec.serviceAccountName": r.pod.Spec.ServiceAccountName,
		"metadata.labels":         string(asValue(r.pod.Labels).Raw),
	}
	for key, value := range r.pod.Labels {
		known["metadata.labels['"+key+"']"] = value
	}
	for key, value := range r.pod.Annotations {
		known["metadata.annotations['"+key+"']"] = value
	}
	value, found := known[path]
	if !found {
		r.unknown("reads %s, which is not known before its pod runs", path)
		return
	}
	r.addFact([]string{path, value})
}

func (r podReader) addFields(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		if file.FieldRef != nil {
			r.addField(file.FieldRef.FieldPath)
		}
	}
}

// addVolume takes any kind of volume that it does not list for one whose content cannot be known.
func (r podReader) addVolume(volume *corev1.Volume) {
	r.addFact(volume)
	if claim := volume.PersistentVolumeClaim; claim != nil && !claim.ReadOnly && r.writesTo(volume.Name) {
		r.WrittenClaims = append(r.WrittenClaims, claim.ClaimName)
	}
	switch {
	case volume.EmptyDir != nil, startsEmpty(volume.Ephemeral):
	case volume.ConfigMap != nil:
		r.addPodObject(r.launch, KindConfigMap, volume.ConfigMap.Name)
	case volume.Secret != nil:
		r.addPodObject(r.launch, KindSecret, volume.Secret.SecretName)
	case volume.DownwardAPI != nil:
		r.addFields(volume.DownwardAPI.Items)
	case volume.Image != nil:
		r.addImage(volume.Image.Reference, volume.Image.PullPolicy)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			r.addProjection(volume.Name, source)
		}
	default:
		r.unknownVolume(volume.Name)
	}
}

func (r podReader) addProjection(volume string, source corev1.VolumeProjection) {
	switch {
	case source.ServiceAccountToken != nil: // the account counts already
	case source.ConfigMap != nil:
		r.addPodObject(r.launch, KindConfigMap, source.ConfigMap.Name)
	case source.Secret != nil:
		r.addPodObject(r.launch, KindSecret, source.Secret.Name)
	case source.DownwardAPI != nil:
		r.addFields(source.DownwardAPI.Items)
	default:
		r.unknownVolume(volume)
	}
}

func (r podReader) unknownVolume(name string) {
	r.unknown("mounts the volume %s, whose content cannot be known", name)
}

func startsEmpty(volume *corev1.EphemeralVolumeSource) bool {
	if volume == nil || volume.VolumeClaimTemplate == nil {
		return false
	}
	spec := volume.VolumeClaimTemplate.Spec
	return spec.DataSource == nil && spec.DataSourceRef == nil && spec.Selector == nil && spec.VolumeName == ""
}

func (r podReader) writesTo(volume string) bool {
	writable := func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly }
	attached := func(device corev1.VolumeDevice) bool { return device.Name == volume }
	containers := slices.Concat(r.pod.Spec.InitContainers, r.pod.Spec.Containers)
	return slices.ContainsFunc(containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, writable) ||
			slices.ContainsFunc(container.VolumeDevices, attached)
	})
}
