package follow_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runlog"
)

// archiveOf returns a fake log archive, keyed by POD/CONTAINER, that fails until the outage has passed.
func archiveOf(logs map[string]string, outage time.Duration) runlog.ArchiveOpener {
	back := time.Now().Add(outage)
	return func(_ context.Context, _ string, _ v1alpha1.StorageScope, pod, container string) (io.ReadCloser, error) {
		if time.Now().Before(back) {
			return nil, &gatewayclient.UnavailableError{Cause: io.ErrClosedPipe}
		}
		text, found := logs[pod+"/"+container]
		if !found {
			return nil, nil
		}
		return io.NopCloser(strings.NewReader(text)), nil
	}
}

func TestNoLineIsRepeatedAfterALongOne(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		stage := stageOf(sim.run, "s")
		sim.save(stage)
		sim.launch(stage, 0, running, func(_ context.Context, options *corev1.PodLogOptions) (io.Reader, error) {
			const last = "2026-01-01T00:00:02.5Z last\n"
			if options.SinceTime != nil { // The end of the long line was stored in a later second than its start.
				return strings.NewReader("its end\n" + last), nil
			}
			return strings.NewReader("2026-01-01T00:00:00.5Z a long line and its end\n" + last), nil
		})
		time.Sleep(5 * time.Second)
		sim.set(stage, succeeded, "", "")
		sim.Expect(sim.end(succeeded)).To(Equal([]string{
			"[s] Running", "[s] | a long line and its end", "[s] | last", "[s] Succeeded", "WorkflowRun run Succeeded",
		}))
	})
}

func TestTheArchiveHasTheRestOfALogThatTheNodeHasLost(t *testing.T) {
	const gap = protocol.LogGapPrefix + ": 9 bytes]"
	for name, c := range map[string]struct {
		archived string
		rest     []string
	}{
		"it is whole":           {"a\nb\nb\nc\n", []string{"b", "c"}},
		"it has less":           {"a\n", nil},
		"its gap is ahead":      {"a\nb\nc\n" + gap + "\nz\n", []string{"c", gap, "z"}},
		"its gap is reached":    {"a\n" + gap + "\nz\n", []string{gap, "z"}},
		"its gap is behind":     {"a\n" + gap + "\nb\nz\n", []string{"z"}},
		"it has an older start": {"x\ny\na\nb\nc\n", []string{"c"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(sim *simulation) {
				stage := stageOf(sim.run, "s")
				pod, requests := podOf(stage, 0, running), 0
				pod.Annotations = map[string]string{v1alpha1.AnnotationLogs: "{}"}
				sim.archive = archiveOf(map[string]string{pod.Name + "/main": c.archived}, 10*time.Second)
				sim.follow()
				sim.save(stage)
				sim.start(pod, func(_ context.Context, options *corev1.PodLogOptions) (io.Reader, error) {
					requests++
					if requests == 1 {
						return stamped(options, "a\n", "b\n"), nil
					}
					return strings.NewReader("unable to retrieve container logs for containerd://1"), nil
				})
				want := []string{"[s] Running", "[s] | a", "[s] | b"}
				for _, line := range c.rest {
					want = append(want, "[s] | "+line)
				}
				sim.Expect(sim.end(succeeded)).To(Equal(append(want, "WorkflowRun run Succeeded")))
			})
		})
	}
}

func TestTheLogsOfPodsThatCameAndWentUnseenAreWritten(t *testing.T) {
	simulate(t, func(sim *simulation) {
		retried, loop := stageOf(sim.run, "retried"), stageOf(sim.run, "loop")
		retried.Spec.Work = v1alpha1.Work{Steps: []v1alpha1.Container{{Name: "build"}, {Name: "test"}}}
		first, second := names.Launch(retried.Name, retried.UID, 0), names.Launch(retried.Name, retried.UID, 1)
		retried.Status.Attempt, retried.Status.Launch = 2, v1alpha1.Launch{Number: 1, Name: second}
		item := names.ItemLaunch(loop.Name, loop.UID, 1, 0)
		loop.Status.Loop, loop.Status.Items = &v1alpha1.LoopStatus{Total: 2}, make([]v1alpha1.ItemStatus, 2)
		for i, pod := range []string{"of-an-earlier-round", item} {
			record := &loop.Status.Items[i]
			record.Index, record.Phase, record.Launch.Name = int32(i), succeeded, pod
		}
		sim.archive = archiveOf(map[string]string{
			first + "/build": "broken\n", second + "/build": "built\n", second + "/test": "passed\n",
			item + "/main": "one\n", "of-an-earlier-round/main": "zero\n",
		}, 0)
		sim.follow()
		sim.set(retried, succeeded, "", "")
		sim.set(loop, succeeded, "", "")
		sim.Expect(sim.end(succeeded)).To(ConsistOf(
			"[retried/build] | broken", "[retried/build] | built", "[retried/test] | passed",
			HavePrefix("[retried] Succeeded"),
			"[loop#1] | one", HavePrefix("[loop] Succeeded"), "WorkflowRun run Succeeded"))
	})
}
