package node_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestWhatCannotRunEndsAtOnceAndSaysWhy(t *testing.T) {
	check := &corev1.ExecAction{Command: []string{"true"}}
	const (
		noEntrypoint   = "the entrypoint of image ignored (set command or script) in container main"
		volumeAndMount = "volume data, which is not emptyDir, downwardAPI, secret or projected; " +
			"the mount at /data in container main"
		lifecycleAndProbe = "lifecycle in container main; livenessProbe in container main"
	)
	for message, change := range map[string]func(*corev1.PodSpec, *corev1.Container){
		noEntrypoint: func(_ *corev1.PodSpec, main *corev1.Container) {
			main.Command = nil
		},
		"restartPolicy Always": func(spec *corev1.PodSpec, _ *corev1.Container) {
			spec.RestartPolicy = corev1.RestartPolicyAlways
		},
		"hostAliases; the nameservers and searches of dnsConfig": func(spec *corev1.PodSpec, _ *corev1.Container) {
			spec.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{"db"}}}
			spec.DNSConfig = &corev1.PodDNSConfig{Searches: []string{"example.com"}}
		},
		"restartPolicy in container sidecar": func(spec *corev1.PodSpec, main *corev1.Container) {
			spec.InitContainers = []corev1.Container{{
				Name:          "sidecar",
				Image:         main.Image,
				Command:       main.Command,
				RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
			}}
		},
		volumeAndMount: func(spec *corev1.PodSpec, main *corev1.Container) {
			spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
			}}}
			main.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		},
		lifecycleAndProbe: func(_ *corev1.PodSpec, main *corev1.Container) {
			main.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: check}}
			main.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: check}}
		},
		"the resourceFieldRef of variable CPU": func(_ *corev1.PodSpec, main *corev1.Container) {
			main.Env = []corev1.EnvVar{{Name: "CPU", ValueFrom: &corev1.EnvVarSource{
				ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"},
			}}}
		},
		`"no-such-program" is not in this machine's $PATH`: func(_ *corev1.PodSpec, main *corev1.Container) {
			main.Command = []string{"no-such-program"}
		},
		`"/no/such/program" is not a program on this machine`: func(_ *corev1.PodSpec, main *corev1.Container) {
			main.Command = []string{"/no/such/program"}
		},
		"workingDir /no/such/folder is not a folder on this machine": func(_ *corev1.PodSpec, main *corev1.Container) {
			main.WorkingDir = "/no/such/folder"
		},
	} {
		t.Run(message, func(t *testing.T) {
			s := newFixture(t)
			pod := s.pod(`touch "$DIR/ran"`)
			change(&pod.Spec, &pod.Spec.Containers[0])
			s.Expect(s.run(pod)).
				To(And(HaveField("Reason", "StartError"), HaveField("Message", ContainSubstring(message))))
			s.Expect(pod.Status.Phase).To(Equal(corev1.PodFailed))
			s.Expect(s.log(pod, corev1.PodLogOptions{Container: "main", Follow: true})).To(BeEmpty())
			s.Expect(s.dir + "/ran").NotTo(BeAnExistingFile())
		})
	}
}
