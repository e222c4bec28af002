package node

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func newTestContainer(command string) *corev1.Container {
	return &corev1.Container{
		Name:                   "main",
		Command:                strings.Fields(command),
		TerminationMessagePath: "/w/result",
		VolumeMounts:           []corev1.VolumeMount{{Name: "in", MountPath: "/w/in"}, {Name: "work", MountPath: "/w"}},
	}
}

func TestHostPath(t *testing.T) {
	s := &sandbox{dir: "/pod"}
	for path, want := range map[string]string{
		"/w":        "/pod/volumes/work",
		"/w/a":      "/pod/volumes/work/a",
		"/w/in/a":   "/pod/volumes/in/a",
		"/w/inner":  "/pod/volumes/work/inner",
		"/w/result": "/pod/messages/main",
		"/www":      "/www",
	} {
		NewWithT(t).Expect(s.hostPath(newTestContainer(""), path)).To(Equal(want))
	}
}

func TestOnlyTheWordsThatWindlassWroteAreTranslated(t *testing.T) {
	s := &sandbox{dir: "/pod"}
	for _, tc := range []struct{ command, want string }{
		{"cat /w/a $(NAME) $(UNSET) $$", "cat /w/a value $(UNSET) $"},
		{
			"/w/windlass-runner -work /w -- cat /w/a",
			"/pod/volumes/work/windlass-runner -work /pod/volumes/work -- cat /w/a",
		},
		{"/windlass-runner -work /w", "/windlass-runner -work /pod/volumes/work"},
		{"/windlass-agent --plan /w/in", "/windlass-agent --plan /pod/volumes/in"},
	} {
		got := s.commandLine(newTestContainer(tc.command), environment{"NAME": "value"})
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(tc.want))
	}
}
