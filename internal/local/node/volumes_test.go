package node_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/spec/podenv"
)

// podWithVolume returns a pod whose script runs in a volume.
func (s *fixture) podWithVolume(volume corev1.VolumeSource, script string) *corev1.Pod {
	pod := s.pod(`cd "$` + podenv.Workspace + `"; ` + script)
	pod.Spec.Volumes = []corev1.Volume{{Name: "files", VolumeSource: volume}}
	main := &pod.Spec.Containers[0]
	main.VolumeMounts = []corev1.VolumeMount{{Name: "files", MountPath: "/.windlass/files"}}
	main.Env = append(main.Env, corev1.EnvVar{Name: podenv.Workspace, Value: "/.windlass/files"})
	return pod
}

func projected(sources ...corev1.VolumeProjection) corev1.VolumeSource {
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}
}

func TestProjectedVolumeHasEachOfItsSources(t *testing.T) {
	s := newFixture(t)
	s.create(&corev1.ConfigMap{
		ObjectMeta: s.meta("settings"),
		Data:       map[string]string{"colour": "red"},
		BinaryData: map[string][]byte{"size": []byte("9")},
	})
	s.create(&corev1.Secret{
		ObjectMeta: s.meta("keys"),
		StringData: map[string]string{"run": "echo ran", "unwanted": "x"},
	})
	pod := s.podWithVolume(projected(
		corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: named("settings")}},
		corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: named("keys"),
			Items:                []corev1.KeyToPath{{Key: "run", Path: "bin/run", Mode: new(int32(0o500))}},
		}},
		corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: named("absent"), Optional: new(true),
		}},
		corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{
			Items: []corev1.DownwardAPIVolumeFile{{Path: "name", FieldRef: fromField("metadata.name").FieldRef}},
		}},
	), `echo *; bin/run; cat colour size name; echo`)
	s.Expect(s.output(pod)).To(Equal("bin colour name size\nran\nred9pod\n"))
}

func TestProjectedTokenIsBoundToThePodWhoseAccountNeedNotExist(t *testing.T) {
	s := newFixture(t)
	pod := s.podWithVolume(projected(
		corev1.VolumeProjection{
			ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: "listener", Path: "token"},
		},
	), `cat token`)
	pod.Spec.ServiceAccountName = "builder"
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{
		Token:     strings.TrimSpace(s.output(pod)),
		Audiences: []string{"listener"},
	}}
	s.create(review)
	s.Expect(review.Status.User.Username).To(Equal("system:serviceaccount:" + s.namespace + ":builder"))
	s.Expect(review.Status.User.Extra).
		To(HaveKeyWithValue("authentication.kubernetes.io/pod-uid", ConsistOf(string(pod.UID))))
}

func TestSecretOfAVolumeIsWaitedFor(t *testing.T) {
	s := newFixture(t)
	pod := s.podWithVolume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys"}}, `cat key`)
	s.create(pod)
	s.waitFor(pod, HaveField("ContainerStatuses", ConsistOf(HaveField("State.Waiting",
		Equal(&corev1.ContainerStateWaiting{
			Reason:  "CreateContainerConfigError",
			Message: `volume files: secrets "keys" not found`,
		})))))

	s.create(&corev1.Secret{ObjectMeta: s.meta("keys"), StringData: map[string]string{"key": "here\n"}})
	s.waitForEnd(pod)
	s.Expect(s.log(pod, corev1.PodLogOptions{})).To(Equal("here\n"))
}

func TestVolumeThatTakesARealNodeIsRefused(t *testing.T) {
	s := newFixture(t)
	files := []corev1.DownwardAPIVolumeFile{
		{Path: "cpu", ResourceFieldRef: &corev1.ResourceFieldSelector{ContainerName: "main", Resource: "limits.cpu"}},
		{Path: "labels", FieldRef: fromField("metadata.labels").FieldRef},
	}
	downwardAPI := &corev1.DownwardAPIProjection{Items: files}
	pod := s.podWithVolume(projected(corev1.VolumeProjection{DownwardAPI: downwardAPI}), "true")
	s.Expect(s.run(pod).Message).
		To(HaveSuffix("the resourceFieldRef in volume files; the fieldRef metadata.labels in volume files"))
}
