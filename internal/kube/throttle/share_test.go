package throttle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestOnlyTheRunWithASlowPassGivesWay(t *testing.T) {
	var (
		g, began = NewWithT(t), time.Now()
		share    Share
	)
	take := func(namespace, run string, after time.Duration) (func(), time.Time) {
		return share.Take(&metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{v1alpha1.LabelRun: run}}, began.Add(after))
	}
	passes := func(namespace, run string, after time.Duration) {
		done, _ := take(namespace, run, after)
		g.Expect(done).NotTo(BeNil())
		done()
	}
	slow, _ := take("a", "r", 0)
	passes("a", "r", 0)
	passes("a", "r", hogging)

	refused, turn := take("a", "r", 2*hogging)
	g.Expect(refused).To(BeNil())
	g.Expect(turn).To(Equal(began.Add(3 * hogging)))
	passes("a", "other", 2*hogging)
	passes("b", "r", 2*hogging)

	slow()
	passes("a", "r", 2*hogging)
	g.Expect(share.began).To(BeEmpty())
}
