package node_test

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLogIsFollowedToItsEnd(t *testing.T) {
	s := newFixture(t)
	pod := s.pod("echo before; " + gate + "; echo error >/dev/stderr; printf after")
	s.create(pod)
	s.waitFor(pod, HaveField("Phase", corev1.PodRunning))
	options := &corev1.PodLogOptions{Follow: true}
	stream, err := clientset.CoreV1().Pods(s.namespace).GetLogs(pod.Name, options).Stream(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	defer stream.Close()
	lines := bufio.NewReader(stream)
	s.Expect(lines.ReadString('\n')).To(Equal("before\n"))
	s.Expect(s.log(pod, corev1.PodLogOptions{})).To(Equal("before\n"))

	s.openGate()
	s.Expect(io.ReadAll(lines)).To(BeEquivalentTo("error\nafter"))
}

func TestLogOptions(t *testing.T) {
	s := newFixture(t)
	pod := s.pod(`printf 'one\n\n%0200000d\nlast\n' 0`)
	long := strings.Repeat("0", 200000) + "\n"
	whole := "one\n\n" + long + "last\n"
	s.Expect(s.output(pod)).To(Equal(whole))
	s.Expect(s.log(pod, corev1.PodLogOptions{Follow: true})).To(Equal(whole))
	s.Expect(s.log(pod, corev1.PodLogOptions{TailLines: new(int64(2))})).To(Equal(long + "last\n"))
	s.Expect(s.log(pod, corev1.PodLogOptions{TailLines: new(int64(0))})).To(BeEmpty())
	s.Expect(s.log(pod, corev1.PodLogOptions{TailLines: new(int64(9))})).To(Equal(whole))
	s.Expect(s.log(pod, corev1.PodLogOptions{LimitBytes: new(int64(7))})).To(Equal("one\n\n00"))
	s.Expect(s.log(pod, corev1.PodLogOptions{SinceSeconds: new(int64(3600))})).To(Equal(whole))

	stamped, err := s.log(pod, corev1.PodLogOptions{Timestamps: true})
	s.Expect(err).NotTo(HaveOccurred())
	var (
		texts string
		times []time.Time
	)
	for line := range strings.Lines(stamped) {
		stamp, text, _ := strings.Cut(line, " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		s.Expect(err).NotTo(HaveOccurred())
		texts, times = texts+text, append(times, at)
	}
	s.Expect(texts).To(Equal(whole))
	s.Expect(s.log(pod, corev1.PodLogOptions{SinceTime: &metav1.Time{Time: times[0]}})).To(Equal(whole))
	s.Expect(s.log(pod, corev1.PodLogOptions{SinceTime: &metav1.Time{Time: times[3].Add(time.Second)}})).To(BeEmpty())
}
