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
func (d *Dependencies) addPod(builtPod *corev1.Pod, launch attempt.Launch) {
	// The digest lookup reads pull secrets from the pod's namespace in this cluster, as BuildRemote explains.
	if !isInOtherCluster(launch) {
		builtPod.Namespace = pod.Namespace(launch)
	}
	scanner := podScanner{Dependencies: d, pod: builtPod, launch: launch}
	for _, container := range slices.Concat(builtPod.Spec.InitContainers, builtPod.Spec.Containers) {
		if !strings.HasPrefix(container.Name, podpatch.ReservedPrefix) {
			scanner.addContainer(&container)
		}
	}
	for _, volume := range builtPod.Spec.Volumes {
		if !strings.HasPrefix(volume.Name, podpatch.ReservedPrefix) {
			scanner.addVolume(&volume)
		}
	}
}

func isInOtherCluster(launch attempt.Launch) bool {
	target := launch.Spec.Origin.Execution
	return target != nil && target.KubeconfigSecretRef != nil
}

// addPodObject adds a KindConfigMap or a Secret of the namespace that a launch's pod runs in.
func (d *Dependencies) addPodObject(launch attempt.Launch, kind, name string) {
	if isInOtherCluster(launch) {
		d.noteUnknownInput("reads the %s %s of another cluster", kind, name)
		return
	}
	d.addObject(kind, pod.Namespace(launch), name)
}

// AddPlugin adds the container of a plugin that may take the work's task. A plugin's pod serves many stages, so the
// variables that it read and the image that it pulled may be older than what a lookup finds now.
func (d *Dependencies) AddPlugin(name string, container *corev1.Container) {
	d.addKeyPart(name)
	d.addKeyPart(container)
	hasValueFrom := func(variable corev1.EnvVar) bool { return variable.ValueFrom != nil }
	if len(container.EnvFrom) > 0 || slices.ContainsFunc(container.Env, hasValueFrom) {
		d.noteUnknownInput("uses the plugin %s, whose pod may have read its environment long ago", name)
	}
	if entrypoint.IsAlwaysPulled(container.Image, container.ImagePullPolicy) {
		d.noteUnknownInput("uses the plugin %s, whose pod may have pulled the image %s long ago", name, container.Image)
	}
}

// podScanner adds what the containers and the volumes of one pod read.
type podScanner struct {
	*Dependencies
	pod    *corev1.Pod
	launch attempt.Launch
}

func (s podScanner) addContainer(container *corev1.Container) {
	s.addImage(container.Image, container.ImagePullPolicy)
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			s.addPodObject(s.launch, KindConfigMap, source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			s.addPodObject(s.launch, KindSecret, source.SecretRef.Name)
		}
	}
	for _, variable := range container.Env {
		s.addVariable(variable)
	}
}

func (s podScanner) addVariable(variable corev1.EnvVar) {
	switch source := variable.ValueFrom; {
	case source == nil:
	case source.ConfigMapKeyRef != nil:
		s.addPodObject(s.launch, KindConfigMap, source.ConfigMapKeyRef.Name)
	case source.SecretKeyRef != nil:
		s.addPodObject(s.launch, KindSecret, source.SecretKeyRef.Name)
	case source.FieldRef != nil:
		s.addDownwardField(source.FieldRef.FieldPath)
	case source.ResourceFieldRef != nil, source.FileKeyRef != nil:
		// The resources and the volumes are in the key already.
	default:
		s.noteUnknownInput("takes the variable %s from a source that cannot be known beforehand", variable.Name)
	}
}

// addImage adds an image whose tag is resolved for each pod. For any other, its name in the spec is enough.
func (s podScanner) addImage(image string, policy corev1.PullPolicy) {
	if entrypoint.IsAlwaysPulled(image, policy) {
		s.Images = append(s.Images, Image{Name: image, Pod: s.pod})
	}
}

// addDownwardField adds what the downward API gives for a field of the pod.
func (s podScanner) addDownwardField(path string) {
	knownFields := map[string]string{
		"metadata.namespace":      pod.Namespace(s.launch),
		"spec.serviceAccountName": s.pod.Spec.ServiceAccountName,
		"metadata.labels":         string(encode(s.pod.Labels).Raw),
	}
	for key, value := range s.pod.Labels {
		knownFields["metadata.labels['"+key+"']"] = value
	}
	for key, value := range s.pod.Annotations {
		knownFields["metadata.annotations['"+key+"']"] = value
	}
	value, found := knownFields[path]
	if !found {
		s.noteUnknownInput("reads %s, which is not known before its pod runs", path)
		return
	}
	s.addKeyPart([]string{path, value})
}

func (s podScanner) addDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		if file.FieldRef != nil {
			s.addDownwardField(file.FieldRef.FieldPath)
		}
	}
}

// addVolume adds what a volume holds. The content of any type that is not listed here counts as unknown.
func (s podScanner) addVolume(volume *corev1.Volume) {
	s.addKeyPart(volume)
	if claim := volume.PersistentVolumeClaim; claim != nil && !claim.ReadOnly && s.mayWriteTo(volume.Name) {
		s.WrittenClaims = append(s.WrittenClaims, claim.ClaimName)
	}
	switch {
	case volume.EmptyDir != nil, startsEmpty(volume.Ephemeral):
	case volume.ConfigMap != nil:
		s.addPodObject(s.launch, KindConfigMap, volume.ConfigMap.Name)
	case volume.Secret != nil:
		s.addPodObject(s.launch, KindSecret, volume.Secret.SecretName)
	case volume.DownwardAPI != nil:
		s.addDownwardFiles(volume.DownwardAPI.Items)
	case volume.Image != nil:
		s.addImage(volume.Image.Reference, volume.Image.PullPolicy)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			s.addProjection(volume.Name, source)
		}
	default:
		s.noteUnknownVolume(volume.Name)
	}
}

func (s podScanner) addProjection(volume string, source corev1.VolumeProjection) {
	switch {
	case source.ServiceAccountToken != nil:
		// The service account is in the key already.
	case source.ConfigMap != nil:
		s.addPodObject(s.launch, KindConfigMap, source.ConfigMap.Name)
	case source.Secret != nil:
		s.addPodObject(s.launch, KindSecret, source.Secret.Name)
	case source.DownwardAPI != nil:
		s.addDownwardFiles(source.DownwardAPI.Items)
	default:
		s.noteUnknownVolume(volume)
	}
}

func (s podScanner) noteUnknownVolume(name string) {
	s.noteUnknownInput("mounts the volume %s, whose content cannot be known", name)
}

// startsEmpty reports whether an ephemeral volume, which may be nil, is provisioned without any content.
func startsEmpty(volume *corev1.EphemeralVolumeSource) bool {
	if volume == nil || volume.VolumeClaimTemplate == nil {
		return false
	}
	spec := volume.VolumeClaimTemplate.Spec
	return spec.DataSource == nil && spec.DataSourceRef == nil && spec.Selector == nil && spec.VolumeName == ""
}

// mayWriteTo reports whether a container mounts a volume without readOnly, or has it as a block device.
func (s podScanner) mayWriteTo(volume string) bool {
	mountsWritable := func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly }
	attachesDevice := func(device corev1.VolumeDevice) bool { return device.Name == volume }
	containers := slices.Concat(s.pod.Spec.InitContainers, s.pod.Spec.Containers)
	return slices.ContainsFunc(containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, mountsWritable) ||
			slices.ContainsFunc(container.VolumeDevices, attachesDevice)
	})
}
