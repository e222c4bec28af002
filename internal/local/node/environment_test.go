package node_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func named(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }

func fromField(path string) *corev1.EnvVarSource {
	return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}
}

func fromSecret(name, key string, optional bool) *corev1.EnvVarSource {
	return &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named(name), Key: key, Optional: &optional},
	}
}

func TestExpansionIsTheKubelets(t *testing.T) {
	s := newFixture(t)
	pod := s.pod("")
	main := &pod.Spec.Containers[0]
	main.Command = []string{"printf", `%s\n`}
	main.Env = []corev1.EnvVar{{Name: "A", Value: "a"}, {Name: "B", Value: "$(A)$(C)"}, {Name: "C", Value: "$$(A)"}}
	var wanted strings.Builder
	for _, pair := range [][2]string{
		{"$(A)-$(A)", "a-a"}, {"$(B)", "a$(C)"}, {"$(C)", "$(A)"}, {"$$(A)", "$(A)"}, {"$$$(A)", "$a"}, {"$$$$", "$$"},
		{"$A ${A} $", "$A ${A} $"}, {"$(A $$", "$(A $"}, {"$(x$$y) $()", "$(x$$y) $()"},
		{"$($(A))", "$($(A))"}, {"$(PATH)", "$(PATH)"},
	} {
		main.Args = append(main.Args, pair[0])
		wanted.WriteString(pair[1] + "\n")
	}
	s.Expect(s.output(pod)).To(Equal(wanted.String()))
}

func TestEnvironmentHoldsOnlyWhatIsDeclaredAndTheBasics(t *testing.T) {
	s := newFixture(t)
	s.create(&corev1.ConfigMap{
		ObjectMeta: s.meta("settings"),
		Data:       map[string]string{"COLOUR": "red", "SIZE": "$(DIR)"},
	})
	s.create(&corev1.Secret{ObjectMeta: s.meta("keys"), StringData: map[string]string{"KEY": "s3cr$$t"}})
	pod := s.pod("")
	pod.Labels = map[string]string{"team": "blue"}
	main := &pod.Spec.Containers[0]
	main.Command = []string{"env"}
	main.EnvFrom = []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("settings")}},
		{Prefix: "MY_", SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("keys")}},
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("absent"), Optional: new(true)}},
	}
	main.Env = []corev1.EnvVar{
		{Name: "COLOUR", Value: "dark $(COLOUR)"},
		{Name: "NAME", ValueFrom: fromField("metadata.name")},
		{Name: "TEAM", ValueFrom: fromField("metadata.labels['team']")},
		{Name: "KEY", ValueFrom: fromSecret("keys", "KEY", false)},
		{Name: "NO_KEY", ValueFrom: fromSecret("keys", "other", true)},
		{Name: "NO_SECRET", ValueFrom: fromSecret("absent", "KEY", true)},
		{Name: "PAINT", ValueFrom: &corev1.EnvVarSource{
			ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: named("settings"), Key: "COLOUR"},
		}},
	}
	s.Expect(strings.Split(strings.TrimSpace(s.output(pod)), "\n")).To(ConsistOf(
		"COLOUR=dark red", "SIZE=$(DIR)", "MY_KEY=s3cr$$t", "NAME=pod", "TEAM=blue", "KEY=s3cr$$t", "PAINT=red",
		"PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"), "HOSTNAME=pod", HavePrefix("TMPDIR=")))
}

func TestMissingSecretIsWaitedFor(t *testing.T) {
	s := newFixture(t)
	waiting := func(message string) OmegaMatcher {
		return HaveField("ContainerStatuses", ConsistOf(HaveField("State.Waiting",
			Equal(&corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: message}))))
	}
	pod := s.pod(`echo "$KEY"`)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "KEY", ValueFrom: fromSecret("keys", "KEY", false)}}
	s.create(pod)
	s.waitFor(pod, waiting(`secrets "keys" not found`))

	secret := &corev1.Secret{ObjectMeta: s.meta("keys")}
	s.create(secret)
	s.waitFor(pod, waiting("couldn't find key KEY in Secret keys"))

	secret.StringData = map[string]string{"KEY": "here"}
	s.Expect(admin.Update(s.ctx, secret)).To(Succeed())
	s.waitForEnd(pod)
	s.Expect(s.log(pod, corev1.PodLogOptions{})).To(Equal("here\n"))
}

func TestCommandIsFoundInTheContainersPath(t *testing.T) {
	s := newFixture(t)
	s.writeProgram("greet", "echo hello")
	pod := s.pod("")
	pod.Spec.Containers[0].Command = []string{"greet"}
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PATH", Value: "/absent:" + s.dir}}
	s.Expect(s.output(pod)).To(Equal("hello\n"))
}

func TestWorkingFolderIsThePodsOwnUnlessSet(t *testing.T) {
	s := newFixture(t)
	s.writeProgram("greet", "echo hello")
	first, second, third := s.pod("touch mark; ls"), s.pod("ls"), s.pod("./greet")
	second.Name, third.Name, third.Spec.Containers[0].WorkingDir = "second", "third", s.dir
	s.Expect(s.output(first)).To(Equal("mark\n"))
	s.Expect(s.output(second)).To(BeEmpty())
	s.Expect(s.output(third)).To(Equal("hello\n"))
}
