package podlogs

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"
)

func TestEachStepIsArchivedOnceJustAfterItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		archiver := newArchiver(nil, nil, clock.RealClock{})
		defer archiver.queue.ShutDown()
		for _, c := range []struct {
			setUp, build, test string
			due                int
		}{
			{"running", "waiting", "waiting", 0},
			{"terminated", "running", "waiting", 1},
			{"terminated", "running", "waiting", 0},
			{"terminated", "terminated", "running", 1},
		} {
			var pod corev1.Pod
			err := yaml.Unmarshal([]byte(`{
				metadata: {
					uid: pod, finalizers: [windlass.dev/outcome],
					annotations: {windlass.dev/logs: "{}", windlass.dev/steps: "build,test"}},
				spec: {nodeName: node, initContainers: [{name: set-up}, {name: build}], containers: [{name: test}]},
				status: {
					initContainerStatuses: [
						{name: set-up, state: {`+c.setUp+`: {}}}, {name: build, state: {`+c.build+`: {}}}],
					containerStatuses: [{name: test, state: {`+c.test+`: {}}}]}}`), &pod)
			if err != nil {
				t.Fatal(err)
			}
			archiver.observe(&pod)
			time.Sleep(time.Second)
			if due := archiver.queue.Len(); due != c.due {
				t.Fatalf("%+v: %d checkpoints are due after a second", c, due)
			}
			for range c.due {
				uid, _ := archiver.queue.Get()
				archiver.queue.Done(uid)
			}
		}
	})
}
