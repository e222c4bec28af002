package remotepod

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
)

func TestJudge(t *testing.T) {
	now := time.Now()
	launch := attempt.Launch{Stage: &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Name: "s", UID: "u"}}, Work: &v1alpha1.Work{}, Now: now}
	name := launch.ObjectMeta().Name
	in := func(state corev1.ContainerState) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.AnnotationOwner: "s/u"}},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: v1alpha1.MainContainer, State: state}}},
		}
	}
	failed := func(err error) Reply { return Reply{At: now, Err: err, RetryAt: now.Add(time.Second)} }
	forbidden := func(why string) Reply {
		return failed(apierrors.NewForbidden(corev1.Resource("pods"), name, errors.New(why)))
	}
	stopping := func(ago time.Duration) v1alpha1.Launch {
		return v1alpha1.Launch{Name: name, Stop: &v1alpha1.StopRequest{State: v1alpha1.State{Reason: "Cancelled"}, At: metav1.NewMicroTime(now.Add(-ago))}}
	}
	var (
		running, exited = in(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}), in(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}})
		up, down        = WatchState{Synced: true}, WatchState{Err: errors.New("down")}
		fresh, made     = v1alpha1.Launch{}, v1alpha1.Launch{Name: name}
	)
	for title, c := range map[string]struct {
		facts    facts
		record   v1alpha1.Launch
		progress attempt.Progress
		reason   string
	}{
		"due":                      {facts{reach: up}, fresh, attempt.NotCreated, ""},
		"before the first list":    {facts{reach: WatchState{Since: now}}, fresh, attempt.Pending, ""},
		"slow to connect":          {facts{reach: WatchState{Since: now.Add(-time.Minute)}}, fresh, attempt.Pending, "Cluster"},
		"ended before its create":  {facts{reach: up, watched: exited, create: Reply{InFlight: true, At: now}}, fresh, attempt.Pending, ""},
		"made, and not yet seen":   {facts{reach: up, create: Reply{At: now, Pods: []corev1.Pod{*running}}}, fresh, attempt.Running, ""},
		"a stranger has the name":  {facts{reach: up, create: Reply{At: now, Pods: []corev1.Pod{{}}}}, fresh, attempt.Ended, "Refused"},
		"forbidden":                {facts{reach: up, create: forbidden("no")}, fresh, attempt.Ended, "Refused"},
		"over quota":               {facts{reach: up, create: forbidden("exceeded quota")}, fresh, attempt.Pending, "Quota"},
		"no Secret":                {facts{reach: down, create: failed(&SecretError{})}, fresh, attempt.Pending, "Kubeconfig"},
		"a bad kubeconfig":         {facts{reach: down, create: failed(&SecretError{Refused: true})}, fresh, attempt.Ended, "Kubeconfig"},
		"out of reach":             {facts{reach: down, watched: running}, made, attempt.Pending, "Cluster"},
		"ended, then out of reach": {facts{reach: down, watched: exited}, made, attempt.Ended, ""},
		"unseen and out of reach":  {facts{reach: down}, made, attempt.Pending, "Cluster"},
		"unseen, and not answered": {facts{reach: up, lookup: failed(errors.New("down"))}, made, attempt.Pending, "Cluster"},
		"confirmed to be gone":     {facts{reach: up, lookup: Reply{At: now}}, made, attempt.Ended, "PodLost"},
		"stopping out of reach":    {facts{reach: down, watched: running}, stopping(time.Second), attempt.Pending, "Cluster"},
		"never confirmed to stop":  {facts{reach: down, watched: running}, stopping(30 * time.Second), attempt.Ended, "Cancelled"},
	} {
		launch.Status, c.facts.stopPatience = c.record, 30*time.Second
		if seen := c.facts.judge(launch); seen.Progress != c.progress || seen.Wait.Reason+seen.Outcome.Reason != c.reason {
			t.Errorf("%s: got %+v", title, seen)
		}
	}
}

func TestOnlyALaunchWithoutAPodGivesUpOnItsSecret(t *testing.T) {
	g, missing := NewWithT(t), Reply{Err: &SecretError{}}
	g.Expect(facts{}.await(attempt.Launch{}, missing).Wait.Stuck).To(BeTrue())
	g.Expect(facts{}.await(attempt.Launch{Status: v1alpha1.Launch{Name: "p"}}, missing).Wait.Stuck).To(BeFalse())
}
